//! Everything in the database is encrypted with a key that is not in it.

use std::io;

use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use sha2::{Digest, Sha256};

use crate::tool::Secret;
use crate::util::disk;

const NONCE_BYTES: usize = 24;

pub(super) struct Cipher(XChaCha20Poly1305);

impl Cipher {
    pub fn new(key: &Secret) -> Self {
        Self(XChaCha20Poly1305::new(&Sha256::digest(key.expose().trim())))
    }

    /// `address` ties the bytes to their row, so that whoever can write rows cannot give one user another's.
    pub fn seal(&self, address: &str, bytes: &[u8]) -> Vec<u8> {
        let nonce = disk::random_bytes::<NONCE_BYTES>();
        let sealed = self.0.encrypt(&nonce.into(), Payload { msg: bytes, aad: address.as_bytes() });
        [&nonce[..], &sealed.expect("an item is far below 256 GiB")].concat()
    }

    pub fn open(&self, address: &str, sealed: &[u8]) -> io::Result<Vec<u8>> {
        let open = || {
            let (nonce, msg) = sealed.split_at_checked(NONCE_BYTES)?;
            self.0.decrypt(&XNonce::try_from(nonce).ok()?, Payload { msg, aad: address.as_bytes() }).ok()
        };
        let refusal = "what the store holds was written with another key, or changed; give every replica the same `WASM_EXEC_STORE_KEY`";
        open().ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, refusal))
    }
}

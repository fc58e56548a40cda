//! The parts from which the prelude builds AES's modes, and scrypt.

use aes::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyInit, KeyIvInit, StreamCipher, StreamCipherSeek};
use ghash::GHash;
use ghash::universal_hash::UniversalHash;
use rquickjs::{Ctx, Object, Result};

use crate::convert::{Bytes, OrThrow, View, lend, unknown};

pub(super) fn install(native: &Object<'_>) -> Result<()> {
    lend!(native, { "aes" => aes, "ghash" => ghash, "scrypt" => scrypt });
    Ok(())
}

/// CBC takes whole blocks. `offset` is the place of `input` in a counter mode's stream.
fn aes<'js>(
    ctx: Ctx<'js>,
    mode: String,
    key: View<'js>,
    iv: View<'js>,
    input: View<'js>,
    offset: u64,
) -> Result<Bytes> {
    let (key, iv, mut data) = (key.as_bytes(), iv.as_bytes(), input.as_bytes().to_vec());
    macro_rules! count {
        ($stream:ty) => {{
            let mut stream = <$stream>::new_from_slices(key, iv).or_throw(&ctx)?;
            stream.try_seek(offset).or_throw(&ctx)?;
            stream.try_apply_keystream(&mut data).or_throw(&ctx)?
        }};
    }
    macro_rules! apply {
        ($cipher:ty) => {
            match mode.as_str() {
                "cbc-encrypt" => cbc::Encryptor::<$cipher>::new_from_slices(key, iv)
                    .or_throw(&ctx)?
                    .encrypt_blocks(aes::Block::slice_as_chunks_mut(&mut data).0),
                "cbc-decrypt" => cbc::Decryptor::<$cipher>::new_from_slices(key, iv)
                    .or_throw(&ctx)?
                    .decrypt_blocks(aes::Block::slice_as_chunks_mut(&mut data).0),
                "ctr32" => count!(ctr::Ctr32BE<$cipher>),
                "ctr128" => count!(ctr::Ctr128BE<$cipher>),
                other => return unknown(&ctx, "mode", other),
            }
        };
    }
    match key.len() {
        16 => apply!(aes::Aes128),
        24 => apply!(aes::Aes192),
        _ => apply!(aes::Aes256),
    }
    Ok(Bytes(data))
}

/// Each part is padded to whole blocks.
fn ghash<'js>(ctx: Ctx<'js>, key: View<'js>, parts: Vec<View<'js>>) -> Result<Bytes> {
    let mut hash = GHash::new_from_slice(key.as_bytes()).or_throw(&ctx)?;
    for part in &parts {
        hash.update_padded(part.as_bytes());
    }
    Ok(Bytes(hash.finalize().to_vec()))
}

fn scrypt<'js>(
    ctx: Ctx<'js>,
    password: View<'js>,
    salt: View<'js>,
    length: usize,
    costs: Object<'js>,
) -> Result<Bytes> {
    let costs = scrypt::Params::new(costs.get("logN")?, costs.get("r")?, costs.get("p")?).or_throw(&ctx)?;
    let mut key = vec![0; length];
    scrypt::scrypt(password.as_bytes(), salt.as_bytes(), &costs, &mut key).or_throw(&ctx)?;
    Ok(Bytes(key))
}

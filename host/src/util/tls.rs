//! The cryptography behind HTTPS.

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds with only a C compiler")]
pub(crate) fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub(crate) fn install_tls() {
    // Fails only if the program that embeds us has chosen a provider already.
    let _ = provider().install_default();
}

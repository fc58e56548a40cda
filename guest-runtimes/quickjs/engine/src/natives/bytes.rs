//! Text encodings, hashes and compression.

use std::io::Read;

use encoding_rs::Encoding;
use flate2::{Compression, bufread};
use rquickjs::{Ctx, Object, Result, TypedArray};
use sha2::Digest;

use crate::convert::{Bytes, OrThrow, Text, View, lend, unknown};

const BROTLI_BUFFER_BYTES: usize = 64 << 10;

pub(super) fn install(native: &Object<'_>) -> Result<()> {
    lend!(native, {
        "encodeUtf8" => encode_utf8,
        "encodingName" => |label: String| Encoding::for_label_no_replacement(label.as_bytes()).map(Encoding::name),
        "decode" => decode,
        "digest" => digest,
        "crc32" => crc32,
        "compress" => compress,
        "decompress" => decompress,
    });
    Ok(())
}

fn encode_utf8<'js>(ctx: Ctx<'js>, text: Text<'js>) -> Result<TypedArray<'js, u8>> {
    TypedArray::new_copy(ctx, text.as_bytes())
}

/// Gives nothing if `fatal` and the input is malformed.
fn decode<'js>(
    ctx: Ctx<'js>,
    input: View<'js>,
    label: String,
    fatal: bool,
) -> Result<Option<rquickjs::String<'js>>> {
    let Some(encoding) = Encoding::for_label(label.as_bytes()) else {
        return unknown(&ctx, "encoding", &label);
    };
    let (text, malformed) = encoding.decode_without_bom_handling(input.as_bytes());
    (!(fatal && malformed)).then(|| rquickjs::String::from_str(ctx, &text)).transpose()
}

fn digest<'js>(ctx: Ctx<'js>, algorithm: String, input: View<'js>) -> Result<Bytes> {
    let input = input.as_bytes();
    Ok(Bytes(match algorithm.as_str() {
        "md5" => md5::Md5::digest(input).to_vec(),
        "sha1" => sha1::Sha1::digest(input).to_vec(),
        "sha224" => sha2::Sha224::digest(input).to_vec(),
        "sha256" => sha2::Sha256::digest(input).to_vec(),
        "sha384" => sha2::Sha384::digest(input).to_vec(),
        "sha512" => sha2::Sha512::digest(input).to_vec(),
        other => return unknown(&ctx, "digest", other),
    }))
}

/// rquickjs would make a negative number of a large `u32`.
fn crc32(input: View<'_>) -> f64 {
    let mut crc = flate2::Crc::new();
    crc.update(input.as_bytes());
    crc.sum().into()
}

fn compress<'js>(ctx: Ctx<'js>, format: String, input: View<'js>, level: u32) -> Result<Bytes> {
    let (input, quality, level) = (input.as_bytes(), level.min(11), Compression::new(level.min(9)));
    match format.as_str() {
        "brotli" => drain(&ctx, &mut brotli::CompressorReader::new(input, BROTLI_BUFFER_BYTES, quality, 22)),
        "gzip" => drain(&ctx, &mut flate2::GzBuilder::new().operating_system(3).buf_read(input, level)),
        "deflate" => drain(&ctx, &mut bufread::ZlibEncoder::new(input, level)),
        _ => drain(&ctx, &mut bufread::DeflateEncoder::new(input, level)),
    }
}

fn decompress<'js>(ctx: Ctx<'js>, format: String, input: View<'js>) -> Result<Bytes> {
    let input = input.as_bytes();
    match format.as_str() {
        "brotli" => drain(&ctx, &mut brotli::Decompressor::new(input, BROTLI_BUFFER_BYTES)),
        "gzip" => drain(&ctx, &mut bufread::MultiGzDecoder::new(input)),
        "deflate" => drain(&ctx, &mut bufread::ZlibDecoder::new(input)),
        _ => drain(&ctx, &mut bufread::DeflateDecoder::new(input)),
    }
}

fn drain(ctx: &Ctx<'_>, stream: &mut dyn Read) -> Result<Bytes> {
    let mut output = Vec::new();
    stream.read_to_end(&mut output).or_throw(ctx)?;
    Ok(Bytes(output))
}

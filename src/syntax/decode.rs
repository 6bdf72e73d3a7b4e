//! From a file's bytes to text.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::foreign;
use super::rules::{ENCODING, INPUT_LIMIT};
use crate::diagnostic::Diagnostic;
use crate::span::Span;

/// Offsets are 32 bits wide, and decoding can triple a text's length.
pub const MOST_FILE_BYTES: usize = 1 << 30;

pub struct Decoded {
    /// Without a byte order mark.
    pub text: String,
    /// How the bytes were read.
    pub encoding: &'static Encoding,
    /// Why ptxas would refuse the bytes, though they could be decoded.
    pub refusal: Option<Diagnostic>,
}

/// Fails if the bytes are not text at all.
pub fn decode(bytes: Vec<u8>) -> Result<Decoded, Box<Diagnostic>> {
    let start = Span::default();
    if bytes.len() > MOST_FILE_BYTES {
        let error = INPUT_LIMIT.at(start, "the file is larger than 1 GiB");
        return Err(error.help("split it into its modules, as `cuobjdump -xptx all` does").into());
    }
    let marked = Encoding::for_bom(&bytes).or(match bytes[..] {
        [1..=127, 0, 1..=127, 0, ..] => Some((UTF_16LE, 0)),
        [0, 1..=127, 0, 1..=127, ..] => Some((UTF_16BE, 0)),
        _ => None,
    });
    if let Some((encoding, mark_length)) = marked {
        let text = encoding.decode_without_bom_handling(&bytes[mark_length..]).0.into_owned();
        let what = if encoding == UTF_8 { "starts with a byte order mark" } else { "is UTF-16" };
        let refusal = ENCODING.at(start, format!("the file {what}, which ptxas refuses"));
        return Ok(Decoded { text, encoding, refusal: Some(refusal.help("save it as ASCII")) });
    }
    if let Some(binary) = foreign::recognize_binary(&bytes) {
        return Err(binary.into());
    }
    let (text, encoding) = match String::from_utf8(bytes) {
        Ok(text) => (text, UTF_8),
        Err(error) => (
            WINDOWS_1252.decode_without_bom_handling(error.as_bytes()).0.into_owned(),
            WINDOWS_1252,
        ),
    };
    Ok(Decoded { text, encoding, refusal: None })
}

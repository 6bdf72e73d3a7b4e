//! Writes text back in the encoding that its file had.

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use crate::syntax::Decoded;

/// `original` with `new` in place of its text, and with its byte order mark if it has one. `None` if
/// decoding replaced some bytes, which writing the file would lose.
pub fn reencode(original: &[u8], old: &Decoded, new: &str) -> Option<Vec<u8>> {
    let mark_length = Encoding::for_bom(original).map_or(0, |(_, length)| length);
    let (mark, content) = original.split_at(mark_length);
    (encode(&old.text, old.encoding) == content)
        .then(|| [mark, &encode(new, old.encoding)].concat())
}

/// `encoding_rs` reads UTF-16, and does not write it.
fn encode(text: &str, encoding: &'static Encoding) -> Vec<u8> {
    if encoding == UTF_16LE {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    } else if encoding == UTF_16BE {
        text.encode_utf16().flat_map(u16::to_be_bytes).collect()
    } else {
        encoding.encode(text).0.into_owned()
    }
}

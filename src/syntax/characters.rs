//! The characters that only some toolkits refuse.

use super::lexer::{Token, tokens};
use super::rules::{ENCODING, NON_ASCII};
use crate::diagnostic::Diagnostic;
use crate::isa::Version;
use crate::span::Span;

/// Holds a module's comments, strings and final NUL against the toolkit that reads its version.
pub fn judge_characters(text: &str, module: Span, version: Version) -> Option<Diagnostic> {
    if version >= Version(9, 0) && text.as_bytes().get(module.end as usize) == Some(&0) {
        let error = ENCODING.at(
            Span::new(module.end, module.end + 1),
            "CUDA 13, which ISA 9 needs, refuses a NUL byte",
        );
        return Some(error.help("do not write the terminator of the C string"));
    }
    if module.text(text).is_ascii() {
        return None;
    }
    let mut places = tokens(text, module)
        .filter(|(token, _)| matches!(token, Token::Comment | Token::String | Token::Preprocessor))
        .filter_map(|(_, span)| {
            let (offset, character) =
                span.text(text).char_indices().find(|(_, character)| !character.is_ascii())?;
            let start = span.start + offset as u32;
            Some(Span::new(start, start + character.len_utf8() as u32))
        });
    let first = places.next()?;
    let finding = if version.0 == 8 {
        ENCODING.at(
            first,
            "CUDA 12, the reference for ISA 8, refuses characters outside ASCII, even in comments",
        )
    } else {
        NON_ASCII.at(first, "this character is outside ASCII, so CUDA 12.9 refuses the file")
    };
    Some(finding.repeats(places.count() as u32))
}

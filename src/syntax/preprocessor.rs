//! Lines that start with `#`. ptxas reads line markers, and leaves the rest to `cpp`.

use super::lexer::{Token, tokens};
use super::rules::{PREPROCESSOR, SYNTAX};
use super::tree::{LineMarker, Tree};
use crate::diagnostic::Diagnostic;
use crate::span::Span;

const DIRECTIVES: [&str; 11] = [
    "include", "define", "undef", "if", "ifdef", "ifndef", "elif", "else", "endif", "pragma",
    "error",
];

pub(super) fn read_lines(
    text: &str,
    lines: &[Span],
    tree: &mut Tree,
    errors: &mut Vec<Diagnostic>,
) {
    let mut directives = Vec::new();
    let mut malformed = Vec::new();
    for &line in lines {
        let mut words = tokens(text, Span::new(line.start + 1, line.end)).significant().peekable();
        if let Some((_, name)) = words.next_if(|(_, word)| DIRECTIVES.contains(&word.text(text))) {
            directives.push(line.to(name));
            continue;
        }
        words.next_if(|(_, word)| word.text(text) == "line");
        match (words.next(), words.next()) {
            (Some((Token::Integer, number)), Some((Token::String, file))) => {
                let number = number.text(text).parse().unwrap_or(0);
                tree.line_markers.push(LineMarker { span: line, line: number, file });
            }
            _ => malformed.push(line),
        }
    }
    if let [first, others @ ..] = &malformed[..] {
        let error =
            SYNTAX.at(*first, "a `#` line must be a marker with a line number and a file name");
        errors.push(
            error
                .help("write `#line 12 \"kernel.cu\"`; a comment starts with `//`")
                .repeats(others.len() as u32),
        );
    }
    if let [first, others @ ..] = &directives[..] {
        // With macros unexpanded, every other error may be an illusion.
        errors.clear();
        tree.needs_preprocessor = true;
        let error = PREPROCESSOR.at(
            *first,
            format!("`{}` needs the C preprocessor, which ptxas does not run", first.text(text)),
        );
        errors.push(
            error.help("run it first: `cpp file.ptx | ptxlint -`").repeats(others.len() as u32),
        );
    }
}

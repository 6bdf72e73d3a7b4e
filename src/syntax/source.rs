//! A file's decoded text, with its line index.

use std::sync::OnceLock;

use crate::span::Span;

#[derive(Debug)]
pub struct Source {
    text: String,
    /// Built on first use: a clean file that is only checked never needs it.
    line_starts: OnceLock<Vec<u32>>,
}

/// A place in a file. Both count from 1, and columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// The line.
    pub line: u32,
    /// The character in that line.
    pub column: u32,
}

impl Source {
    pub fn new(text: String) -> Self {
        Self { text, line_starts: OnceLock::new() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    fn line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            let breaks = memchr::memchr_iter(b'\n', self.text.as_bytes());
            let mut starts = Vec::with_capacity(breaks.clone().count() + 1);
            starts.push(0);
            breaks.for_each(|offset| starts.push(offset as u32 + 1));
            starts
        })
    }

    pub fn line_count(&self) -> u32 {
        self.line_starts().len() as u32
    }

    /// The line, counted from 1, that holds `offset`.
    pub fn line(&self, offset: u32) -> u32 {
        self.line_starts().partition_point(|&start| start <= offset) as u32
    }

    /// A line without its line ending. Past the last line, it is empty.
    pub fn line_span(&self, line: u32) -> Span {
        let start_of = |line: u32| {
            let start = self.line_starts().get(line.saturating_sub(1) as usize);
            start.map_or(self.text.len(), |&start| start as usize)
        };
        let start = start_of(line);
        let content =
            self.text[start..start_of(line.saturating_add(1))].trim_end_matches(['\n', '\r']);
        Span::of(start..start + content.len())
    }

    pub fn position(&self, offset: u32) -> Position {
        let line = self.line(offset);
        let before = Span::new(self.line_starts()[line as usize - 1], offset).text(&self.text);
        Position { line, column: before.chars().count() as u32 + 1 }
    }
}

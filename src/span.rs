//! Byte ranges of the decoded text.

use std::ops::Range;

/// A range of bytes in a file's decoded text. Every module of a dump counts from the file's start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// The offset of the first byte.
    pub start: u32,
    /// The offset just past the last byte.
    pub end: u32,
}

impl Span {
    pub(crate) const fn new(start: u32, end: u32) -> Self {
        Self { start, end }
    }

    /// Offsets fit, because longer files are refused before they are read.
    pub(crate) const fn of(range: Range<usize>) -> Self {
        Self::new(range.start as u32, range.end as u32)
    }

    pub(crate) const fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub(crate) fn text(self, text: &str) -> &str {
        &text[self.range()]
    }

    pub(crate) const fn to(self, last: Self) -> Self {
        Self::new(self.start, last.end)
    }

    pub(crate) const fn contains(self, offset: u32) -> bool {
        self.start <= offset && offset < self.end
    }
}

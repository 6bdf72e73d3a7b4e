//! Converts between byte offsets and the protocol's lines and UTF-16 columns.

use lsp_types::{Position, Range, TextDocumentContentChangeEvent};

use crate::span::Span;

/// Both directions are binary searches, so many findings on one long line stay cheap.
#[derive(Debug)]
pub struct Positions {
    /// Without their endings, which are `\n`, `\r\n` or `\r`.
    lines: Vec<Span>,
    /// The characters outside ASCII.
    wide: Vec<Wide>,
}

#[derive(Debug)]
struct Wide {
    bytes: Span,
    /// In UTF-16 units from the start of the text.
    units: Span,
}

impl Positions {
    pub fn new(text: &str) -> Self {
        let (bytes, mut lines, mut start) = (text.as_bytes(), Vec::new(), 0);
        for end in memchr::memchr2_iter(b'\n', b'\r', bytes) {
            if end >= start {
                lines.push(Span::of(start..end));
                start = end + if bytes[end..].starts_with(b"\r\n") { 2 } else { 1 };
            }
        }
        lines.push(Span::of(start..text.len()));
        Self { lines, wide: if text.is_ascii() { Vec::new() } else { wide_characters(text) } }
    }

    pub fn range(&self, span: Span) -> Range {
        Range::new(self.position(span.start), self.position(span.end))
    }

    fn position(&self, offset: u32) -> Position {
        let number = self.lines.partition_point(|line| line.start <= offset) - 1;
        let line = self.lines[number];
        Position::new(number as u32, self.units(offset.min(line.end)) - self.units(line.start))
    }

    /// A position past its line or the text is the end of that, and one inside a pair is its start.
    pub fn offset(&self, position: Position) -> u32 {
        let Some(line) = self.lines.get(position.line as usize) else {
            return self.lines.last().map_or(0, |line| line.end);
        };
        let units = self.units(line.start).saturating_add(position.character);
        let units = units.min(self.units(line.end));
        match self.wide[..self.wide.partition_point(|wide| wide.units.start <= units)].last() {
            Some(wide) if units < wide.units.end => wide.bytes.start,
            Some(wide) => wide.bytes.end + (units - wide.units.end),
            None => units,
        }
    }

    fn span(&self, range: Range) -> Span {
        let (start, end) = (self.offset(range.start), self.offset(range.end));
        Span::new(start.min(end), start.max(end))
    }

    fn units(&self, offset: u32) -> u32 {
        match self.wide[..self.wide.partition_point(|wide| wide.bytes.start <= offset)].last() {
            Some(wide) if offset < wide.bytes.end => wide.units.start,
            Some(wide) => wide.units.end + (offset - wide.bytes.end),
            None => offset,
        }
    }
}

fn wide_characters(text: &str) -> Vec<Wide> {
    let mut surplus = 0;
    let wide = text.char_indices().filter(|(_, c)| !c.is_ascii()).map(|(offset, c)| {
        let unit = offset - surplus;
        surplus += c.len_utf8() - c.len_utf16();
        Wide {
            bytes: Span::of(offset..offset + c.len_utf8()),
            units: Span::of(unit..unit + c.len_utf16()),
        }
    });
    wide.collect()
}

/// Each change speaks of the text that the one before it left.
pub fn apply_changes(text: &mut String, changes: Vec<TextDocumentContentChangeEvent>) {
    // Editors send a batch from the bottom up, so one index holds for all that lies above an edit.
    let mut index: Option<(Positions, Position)> = None;
    for change in changes {
        let reusable = index.take();
        let Some(range) = change.range else {
            *text = change.text;
            continue;
        };
        let positions = match reusable {
            Some((positions, edited)) if range.start.max(range.end).line < edited.line => positions,
            _ => Positions::new(text),
        };
        let span = positions.span(range);
        text.replace_range(span.range(), &change.text);
        let edited = positions.position(span.start);
        index = Some((positions, edited));
    }
}

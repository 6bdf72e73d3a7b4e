//! Text inside HTML and SVG.

use std::fmt;

use super::text::printable;

/// Safe between tags and in a quoted attribute.
pub struct Escaped<'a>(pub &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for piece in printable(self.0).split_inclusive(['&', '<', '>', '"', '\'']) {
            let entity = match piece.as_bytes().last() {
                Some(b'&') => "&amp;",
                Some(b'<') => "&lt;",
                Some(b'>') => "&gt;",
                Some(b'"') => "&quot;",
                Some(b'\'') => "&#39;",
                _ => "",
            };
            f.write_str(&piece[..piece.len() - usize::from(!entity.is_empty())])?;
            f.write_str(entity)?;
        }
        Ok(())
    }
}

//! Takes the token that a caller expects next, which is quicker than asking which one comes.

use super::lexer::{Token, first_token};
use crate::span::Span;

pub(super) struct Cursor<'a> {
    /// Up to the end of the module.
    text: &'a [u8],
    /// Never at a space, a tab or a line break.
    position: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, span: Span) -> Self {
        let mut cursor = Self { text: &text.as_bytes()[..span.end as usize], position: 0 };
        cursor.go_to(span.start as usize);
        cursor
    }

    #[inline(always)]
    pub fn position(&self) -> u32 {
        self.position as u32
    }

    /// The first byte of the next token, or 0 at the end.
    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.text.get(self.position).copied().unwrap_or(0)
    }

    /// Steps over `mark`. Where a longer token may start with it, the caller's next step must fail.
    #[inline(always)]
    pub fn mark(&mut self, mark: u8) -> Option<Span> {
        (self.peek() == mark).then(|| self.step_over(1))
    }

    #[inline(always)]
    pub fn take(&mut self, wanted: Token) -> Option<Span> {
        let (token, span) = self.token()?;
        (token == wanted).then_some(span)
    }

    #[inline(always)]
    pub fn token(&mut self) -> Option<(Token, Span)> {
        if let Some(length) = self.text[self.position..].first_chunk().and_then(register_length) {
            return Some((Token::Name, self.step_over(length)));
        }
        let (token, span) = first_token(self.text, self.position)?;
        self.go_to(span.end as usize);
        Some((token, span))
    }

    pub fn skip_comments(&mut self) {
        while self.peek() == b'/'
            && let Some((Token::Comment, span)) = first_token(self.text, self.position)
        {
            self.go_to(span.end as usize);
        }
    }

    pub fn starts_with(&self, text: &str) -> bool {
        self.text[self.position..].starts_with(text.as_bytes())
    }

    #[inline(always)]
    fn step_over(&mut self, length: usize) -> Span {
        let start = self.position;
        self.go_to(start + length);
        Span::of(start..start + length)
    }

    #[inline(always)]
    fn go_to(&mut self, position: usize) {
        self.position = position;
        while matches!(self.peek(), b' ' | b'\t' | b'\n' | b'\r') {
            self.position += 1;
        }
    }
}

/// The length of a name such as `%rd12` at the start of `bytes`, found with no loop. Half of all
/// tokens are such names.
#[inline(always)]
fn register_length(bytes: &[u8; 9]) -> Option<usize> {
    const EACH: u64 = u64::MAX / 0xFF;
    let [b'%', rest @ ..] = *bytes else { return None };
    let word = u64::from_le_bytes(rest);
    // Sets the top bit of each ASCII byte that is `least` or more.
    let from = |least: u8| word.wrapping_add(EACH * u64::from(0x80 - least));
    let in_name = (from(b'0') ^ from(b'9' + 1) | from(b'a') ^ from(b'z' + 1)) & !word;
    let length = (!in_name & EACH << 7).trailing_zeros() as usize / 8;
    let ends_there = matches!(rest.get(length)?, b',' | b';' | b']' | b'+' | b'}' | b'|' | b' ');
    (length > 0 && ends_there).then_some(1 + length)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::tokens;

    #[test]
    fn takes_the_tokens_that_the_lexer_gives() {
        let alphabet: Vec<char> = "%%%%rrd019azAZ_$.,;]+}| \t\n/:`{é\u{c}".chars().collect();
        let mut rng = fastrand::Rng::with_seed(0);
        for _ in 0..3000 {
            let text: String = (0..24).map(|_| rng.choice(&alphabet).unwrap()).collect();
            let whole = Span::of(0..text.len());
            let mut cursor = Cursor::new(&text, whole);
            assert!(std::iter::from_fn(|| cursor.token()).eq(tokens(&text, whole)), "{text:?}");
        }
    }
}

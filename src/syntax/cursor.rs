//! Takes the token that a caller expects next, which is quicker than asking which one comes.

use super::lexer::{Token, first_token};
use super::words;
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
        if let Some((length, b',' | b';' | b']' | b'+' | b'}' | b'|' | b' ')) =
            words::register(&self.text[self.position..])
        {
            return Some((Token::Name, self.step_over(length)));
        }
        let (token, span) = token_at(self.text, self.position)?;
        self.go_to(span.end as usize);
        Some((token, span))
    }

    /// A register that is a whole operand, with the `,` after it if there is one. Half of all tokens
    /// are such.
    #[inline(always)]
    pub fn register_operand(&mut self) -> Option<(Span, bool)> {
        let (length, next) = words::register(&self.text[self.position..])?;
        let (start, end) = (self.position, self.position + length);
        match next {
            b',' => self.go_to(end + 1),
            b';' => self.position = end,
            _ => return None,
        }
        Some((Span::of(start..end), next == b','))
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
    fn go_to(&mut self, mut position: usize) {
        while let Some(b' ' | b'\t' | b'\n' | b'\r') = self.text.get(position) {
            position += 1;
        }
        self.position = position;
    }
}

fn token_at(text: &[u8], position: usize) -> Option<(Token, Span)> {
    match words::word(&text[position..]) {
        Some((token, length)) => Some((token, Span::of(position..position + length))),
        None => first_token(text, position),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::tokens;

    #[test]
    fn takes_the_tokens_that_the_lexer_gives() {
        let characters = "%%%%rrd019azAZ_$...,;]+}| \t\n/::`{@[é\u{c}";
        let words = "WARP_SZ function_name inlined_at ld.shared 0x1f 0f3F800000 1e5 \
            _Z14trsm_ln_kernelIdE 1234567890123";
        let pieces = Vec::from_iter(characters.split("").chain(words.split(' ')));
        let mut rng = fastrand::Rng::with_seed(0);
        for _ in 0..3000 {
            let text: String = (0..40).map(|_| *rng.choice(&pieces).unwrap()).collect();
            let whole = Span::of(0..text.len());
            let mut cursor = Cursor::new(&text, whole);
            assert!(std::iter::from_fn(|| cursor.token()).eq(tokens(&text, whole)), "{text:?}");
        }
    }
}

//! After a syntax error: how much text the damage covers, and what can be saved of it.

use super::lexer::{Token, tokens};
use super::tree::Function;
use crate::span::Span;

/// A statement that the parser could not finish.
pub(super) struct Failure<'a> {
    pub text: &'a str,
    /// From the end of the last whole statement to the end of the module.
    rest: Span,
    /// The first and the last token that were read of the statement.
    pub read: Option<[(Token, Span); 2]>,
    /// `None` at the end of the module.
    pub found: Option<(Token, Span)>,
    /// The grammar's names for the tokens that could have come, in quotes.
    expected: Vec<String>,
}

/// Where a statement stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Module,
    /// Between a function's header and its body.
    AfterHeader,
    Body,
}

impl<'a> Failure<'a> {
    pub fn new(
        text: &'a str,
        rest: Span,
        found: Option<(Token, Span)>,
        expected: Vec<String>,
    ) -> Self {
        let stop = found.map_or(rest.end, |(_, span)| span.start);
        let mut before = tokens(text, Span::new(rest.start, stop.max(rest.start))).significant();
        let read = before.next().map(|first| [first, before.last().unwrap_or(first)]);
        Self { text, rest, read, found, expected }
    }

    pub fn expects(&self, terminal: &str) -> bool {
        self.expected.iter().any(|expected| expected.trim_matches('"') == terminal)
    }

    pub fn read_span(&self) -> Option<Span> {
        self.read.map(|[(_, first), (_, last)]| first.to(last))
    }

    /// Whether another statement could have started where the parser failed.
    pub fn may_be_whole(&self) -> bool {
        self.expects(".version")
    }

    /// The same failure, once the tokens read so far have proved to be a whole statement.
    pub fn at_statement_start(self) -> Self {
        let start = self.read_span().map_or(self.rest.start, |read| read.end);
        Self { rest: Span::new(start, self.rest.end), read: None, ..self }
    }

    pub fn is_at_end(&self) -> bool {
        self.found.is_none()
    }

    pub fn starts_with_keyword(&self) -> bool {
        self.read.is_some_and(|[(first, _), _]| first.is_keyword())
    }

    pub fn lacks_semicolon(&self) -> bool {
        let (Some([(first, _), (_, last)]), Some((found, span))) = (self.read, self.found) else {
            return false;
        };
        let starts_next = self.starts_line(last, span)
            && (found == Token::Name || surely_starts_statement(found));
        let ends_scope = found == Token::CloseBrace
            && self.is_last_on_line(span)
            && !self.is_followed_by_more(span);
        first != Token::DotWord && self.expects(";") && (starts_next || ends_scope)
    }

    fn is_last_on_line(&self, span: Span) -> bool {
        self.following(span).next().is_none_or(|(_, next)| self.starts_line(span, next))
    }

    fn is_followed_by_more(&self, span: Span) -> bool {
        matches!(self.following(span).next(), Some((Token::Comma | Token::Semicolon, _)))
    }

    pub fn following(&self, span: Span) -> impl Iterator<Item = (Token, Span)> + use<'a> {
        tokens(self.text, Span::new(span.end, self.rest.end)).significant()
    }

    pub fn starts_line(&self, previous: Span, span: Span) -> bool {
        Span::new(previous.end.min(span.start), span.start).text(self.text).contains('\n')
    }

    fn statement(&self) -> impl Iterator<Item = (Token, Span)> + Clone + use<'a> {
        tokens(self.text, self.rest).significant()
    }

    fn error_offset(&self) -> u32 {
        self.found.map_or(self.rest.end, |(_, span)| span.start)
    }

    /// The text to skip: up to a `;`, or to a line that surely starts a statement. It is never empty.
    pub fn damage(&self, place: Place) -> Span {
        let is_in_body = place == Place::Body;
        let mut statement = self.statement().peekable();
        let Some(&(first_token, first)) = statement.peek() else { return self.rest };
        let (mut last, mut depth, mut is_initializer) = (first, 0u32, false);
        for (token, span) in statement {
            let is_past_error = span.start >= self.error_offset() && span != first;
            let starts_next = match token {
                Token::CloseBrace => depth == 0 && is_in_body && !self.is_followed_by_more(span),
                _ if first_token == Token::Section => token.is_keyword(),
                Token::OpenBrace if is_initializer => false,
                Token::OpenBrace if place == Place::AfterHeader || last.text(self.text) == ")" => {
                    true
                }
                // These go on a parameter list that has lost its start.
                Token::Space
                    if !is_in_body && matches!(span.text(self.text), ".param" | ".reg") =>
                {
                    false
                }
                Token::DottedName | Token::At | Token::DotWord if !is_in_body => false,
                Token::Name => {
                    is_in_body && self.starts_line(last, span) && self.looks_like_code(span)
                }
                _ => self.starts_line(last, span) && surely_starts_statement(token),
            };
            if is_past_error && starts_next {
                break;
            }
            last = span;
            match token {
                Token::Assign => is_initializer = true,
                Token::OpenBrace => depth += 1,
                Token::CloseBrace if first_token == Token::Section => break,
                Token::CloseBrace => depth = depth.saturating_sub(1),
                Token::Semicolon
                    if first_token != Token::Section && span.start >= self.error_offset() =>
                {
                    break;
                }
                _ => {}
            }
        }
        first.to(last)
    }

    /// A label, or a branch.
    fn looks_like_code(&self, name: Span) -> bool {
        matches!(self.following(name).next(), Some((Token::Colon | Token::Name, _)))
    }

    /// If the statement is a function's header: all of it, with the name that it seems to give.
    pub fn damaged_header(&self) -> Option<Function> {
        let mut statement = self.statement();
        let (_, first) = statement.clone().next()?;
        let (keyword, mut last) = statement
            .by_ref()
            .take(3)
            .find(|(token, _)| matches!(token, Token::Entry | Token::Func))?;
        if self.starts_line(first, last) && !self.starts_with_keyword() {
            return None;
        }
        let (mut name, mut depth) = (None, 0u32);
        for (token, span) in statement {
            let ends =
                matches!(token, Token::OpenBrace | Token::Entry | Token::Func | Token::Linkage)
                    || token == Token::Semicolon && depth == 0;
            if ends && span.start >= self.error_offset() {
                break;
            }
            match token {
                Token::OpenParen => depth += 1,
                // What came before was the result, not the name.
                Token::CloseParen
                    if depth == 0
                        && self
                            .following(span)
                            .next()
                            .is_some_and(|(next, _)| next == Token::Name) =>
                {
                    name = None
                }
                Token::CloseParen => depth = depth.saturating_sub(1),
                Token::Name | Token::DottedName if depth == 0 => name = name.or(Some(span)),
                _ => {}
            }
            last = span;
        }
        let header = first.to(last);
        let name = name.unwrap_or(Span::new(header.end, header.end));
        Some(Function {
            header_is_damaged: true,
            ..Function::new(header, None, keyword == Token::Entry, name)
        })
    }
}

/// At the start of a line, that is.
fn surely_starts_statement(token: Token) -> bool {
    token.starts_with_dot()
        || matches!(
            token,
            Token::DottedName | Token::At | Token::OpenBrace | Token::CloseBrace | Token::Dwarf
        )
}

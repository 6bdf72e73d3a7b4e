//! Drives the generated parser over one module, and starts it again after each error.

use lalrpop_util::{ParseError, lalrpop_mod};

use super::builder::Builder;
use super::lexer::{Token, tokens};
use super::preprocessor;
use super::recovery::Failure;
use super::rules::{INPUT_LIMIT, SYNTAX};
use super::tree::{Directive, StatementKind, Tree};
use crate::diagnostic::Diagnostic;
use crate::span::Span;

lalrpop_mod!(#[allow(clippy::all, unused)] #[rustfmt::skip] ptx);

/// Past this many, a module is not PTX with a few faults, and more errors would help nobody.
const MOST_SYNTAX_ERRORS: usize = 200;

/// Damage that was reported once can take many restarts to get through.
const MOST_RESTARTS: usize = 50_000;

struct Parser<'a> {
    text: &'a str,
    builder: Builder<'a>,
    end: u32,
    /// `#` lines and unclosed comments. A restart may meet one twice.
    oddities: Vec<Span>,
}

/// Parses the module at the start of `span`. Its tree's span ends where a second module starts.
pub(super) fn parse_module(text: &str, span: Span) -> (Tree, Vec<Diagnostic>) {
    let mut parser =
        Parser { text, builder: Builder::new(text, span), end: span.end, oddities: Vec::new() };
    parser.skip_text_before_header();
    let mut restarts = 0;
    while let Err(failure) = parser.run(parser.end, None) {
        parser.recover(failure);
        restarts += 1;
        if parser.builder.errors.len() >= MOST_SYNTAX_ERRORS || restarts >= MOST_RESTARTS {
            parser.give_up();
        }
    }
    parser.finish()
}

impl<'a> Parser<'a> {
    /// Parses from the last whole statement up to `end`, and then the token `extra`.
    fn run(&mut self, end: u32, extra: Option<Token>) -> Result<(), Failure<'a>> {
        let (text, start) = (self.text, self.builder.done.min(end));
        let mut has_header = self.has_header();
        let mut next_module = None;
        let oddities = &mut self.oddities;
        let mut lexer = tokens(text, Span::new(start, end));
        let mut extra = extra.map(|token| (end, token, end));
        let input = std::iter::from_fn(|| {
            loop {
                let Some((token, span)) = lexer.next() else { return extra.take() };
                match token {
                    Token::Comment if span.end < end => {}
                    Token::Comment | Token::Preprocessor => oddities.push(span),
                    Token::Version
                        if std::mem::replace(&mut has_header, true)
                            && starts_module(lexer.clone().significant()) =>
                    {
                        next_module = Some(span.start);
                        return None;
                    }
                    _ => return Some((span.start, token, span.end)),
                }
            }
        });
        let result = ptx::StatementsParser::new().parse(&mut self.builder, input);
        self.end = next_module.unwrap_or(self.end);
        let (found, expected) = match result {
            Ok(()) => return Ok(()),
            Err(ParseError::UnrecognizedToken { token: (start, token, end), expected }) => {
                (Some((token, Span::new(start, end))), expected)
            }
            Err(ParseError::UnrecognizedEof { expected, .. }) => (None, expected),
            Err(ParseError::ExtraToken { .. } | ParseError::InvalidToken { .. }) => {
                (None, Vec::new())
            }
        };
        self.builder.abandon_statement();
        Err(Failure::new(
            text,
            Span::new(self.builder.done.min(self.end), self.end),
            found,
            expected,
        ))
    }

    fn has_header(&self) -> bool {
        self.builder.tree.items.iter().take(2).any(|item| {
            matches!(&item.kind, StatementKind::Directive(directive) if matches!(**directive, Directive::Version(_)))
        })
    }

    /// A title or a log above `.version` is one error, whatever it holds.
    fn skip_text_before_header(&mut self) {
        let mut ahead = tokens(self.text, self.builder.tree.span).significant();
        let Some((first_token, first)) = ahead.next() else { return };
        if first_token.is_keyword() {
            return;
        }
        let mut last = first;
        for (token, span) in ahead {
            if token == Token::Version {
                let error = SYNTAX.at(first.to(last), "stray text before the `.version` directive");
                self.builder.errors.push(error.help(
                    "a module starts with `.version`: remove this, or make it a `//` comment",
                ));
                return self.builder.skipped(first.to(last));
            }
            last = span;
        }
    }

    fn recover(&mut self, mut failure: Failure<'a>) {
        // A statement is built once the token after it is seen, so a whole one may be waiting.
        if let Some(read) = failure.read_span()
            && failure.may_be_whole()
            && self.run(read.end, None).is_ok()
        {
            failure = failure.at_statement_start();
        }
        if let Some(read) = failure.read_span()
            && failure.lacks_semicolon()
            && self.run(read.end, Some(Token::Semicolon)).is_ok()
        {
            if !self.builder.is_in_lost_function() {
                self.builder.errors.push(failure.missing_semicolon());
            }
            return self.builder.mark_damaged();
        }
        let place = self.builder.place();
        if !self.builder.is_in_lost_function()
            && (!self.builder.follows_damage() || failure.starts_with_keyword())
        {
            self.builder.errors.push(failure.explain(place));
        }
        self.builder.tree.is_truncated |= failure.is_at_end();
        match failure.damaged_header() {
            Some(header) => self.builder.function_header(Box::new(header)),
            None => self.builder.skipped(failure.damage(place)),
        }
    }

    fn give_up(&mut self) {
        let here = Span::new(self.builder.done, self.builder.done);
        self.builder
            .errors
            .push(INPUT_LIMIT.at(here, "reading stopped here, after too many syntax errors"));
        self.builder.tree.is_truncated = true;
        self.builder.done = self.end;
    }

    fn finish(mut self) -> (Tree, Vec<Diagnostic>) {
        self.oddities.sort_unstable();
        self.oddities.dedup();
        let (comments, lines): (Vec<Span>, Vec<Span>) =
            self.oddities.iter().partition(|span| span.text(self.text).starts_with('/'));
        let is_unclosed = |comment: &&Span| {
            comment.text(self.text).strip_prefix("/*").is_some_and(|rest| !rest.ends_with("*/"))
        };
        if let Some(comment) = comments.iter().find(is_unclosed) {
            let error = SYNTAX
                .at(Span::new(comment.start, comment.start + 2), "this comment is never closed");
            self.builder.errors.push(error.help("end it with `*/`"));
            self.builder.tree.is_truncated = true;
        }
        let (mut tree, mut errors) = self.builder.into_tree();
        tree.span.end = self.end;
        preprocessor::read_lines(self.text, &lines, &mut tree, &mut errors);
        (tree, errors)
    }
}

/// Whether the tokens after a `.version` go on as a module's header does.
fn starts_module(after_version: impl Iterator<Item = (Token, Span)>) -> bool {
    after_version.take(2).map(|(token, _)| token).eq([Token::Float, Token::Target])
}

//! Reads the few shapes of statement that compilers emit by the thousand.
//!
//! The grammar defines the language, and takes every statement that this does not. Its tables cost
//! several times what lexing does, so the plainest statements go round them. A test holds the two
//! to the same trees.

use super::builder::{Builder, OpenList};
use super::lexer::{Token, Tokens};
use super::tree::{
    BinaryOp, Directive, ExprId, ExprKind, ExprList, Instruction, LocPosition, StatementKind,
    UnaryOp,
};
use crate::span::Span;

struct Shortcut<'b, 'a> {
    builder: &'b mut Builder<'a>,
    tokens: Tokens<'a>,
    /// The next token. It is `Stray` at the end.
    token: Token,
    span: Span,
}

/// Builds statements until one is not plain.
pub(super) fn read_plain_statements<'a>(builder: &mut Builder<'a>, tokens: Tokens<'a>) {
    let mut shortcut = Shortcut { builder, tokens, token: Token::Stray, span: Span::default() };
    shortcut.advance();
    loop {
        let mark = shortcut.builder.mark();
        if shortcut.statement().is_none() {
            return shortcut.builder.roll_back(mark);
        }
    }
}

impl Shortcut<'_, '_> {
    /// Steps over the next token, and gives its place.
    #[inline(always)]
    fn advance(&mut self) -> Span {
        let passed = self.span;
        (self.token, self.span) = self.tokens.next().unwrap_or((Token::Stray, passed));
        passed
    }

    #[inline(always)]
    fn take(&mut self, token: Token) -> Option<Span> {
        (self.token == token).then(|| self.advance())
    }

    #[inline(always)]
    fn leaf(&mut self, token: Token, kind: ExprKind) -> Option<ExprId> {
        self.take(token).map(|span| self.builder.expr(span.start, span.end, kind))
    }

    fn is_at_plain_statement(&mut self) -> bool {
        while self.take(Token::Comment).is_some() {}
        matches!(self.token, Token::DottedName | Token::Name | Token::At | Token::Loc)
    }

    fn statement(&mut self) -> Option<()> {
        while self.take(Token::Comment).is_some() {}
        let start = self.span.start;
        let guard = match self.token {
            Token::Loc => return self.loc(),
            Token::At => Some(self.guard()?),
            _ => None,
        };
        let may_be_label = guard.is_none() && self.token == Token::Name;
        let mnemonic =
            matches!(self.token, Token::DottedName | Token::Name).then(|| self.advance())?;
        if may_be_label && let Some(colon) = self.take(Token::Colon) {
            // A dot word may make it the label of a prototype or a list.
            return self.is_at_plain_statement().then(|| {
                self.builder.statement(mnemonic.to(colon), StatementKind::Label(mnemonic))
            });
        }
        let operands =
            if self.token == Token::Semicolon { ExprList::default() } else { self.operands()? };
        let end = self.take(Token::Semicolon)?.end;
        self.builder.instruction(
            Span::new(start, end),
            Instruction { guard: guard.into(), mnemonic, operands },
        );
        Some(())
    }

    fn loc(&mut self) -> Option<()> {
        let keyword = self.advance();
        let (file, line, column) =
            (self.take(Token::Integer)?, self.take(Token::Integer)?, self.take(Token::Integer)?);
        self.is_at_plain_statement().then(|| {
            let directive =
                Directive::Loc { position: LocPosition { file, line, column }, inlining: None };
            self.builder
                .statement(keyword.to(column), StatementKind::Directive(Box::new(directive)));
        })
    }

    fn guard(&mut self) -> Option<ExprId> {
        self.advance();
        match self.token {
            Token::Bang => self.prefixed(UnaryOp::Not, Token::Name, ExprKind::Name),
            _ => self.leaf(Token::Name, ExprKind::Name),
        }
    }

    fn prefixed(&mut self, op: UnaryOp, token: Token, kind: ExprKind) -> Option<ExprId> {
        let (start, end) = (self.advance().start, self.span.end);
        let value = self.leaf(token, kind)?;
        Some(self.builder.expr(start, end, ExprKind::Unary(op, value)))
    }

    #[inline(always)]
    fn list(&mut self, member: impl Fn(&mut Self) -> Option<ExprId>) -> Option<OpenList> {
        let list = self.builder.open_list();
        loop {
            let next = member(self)?;
            self.builder.append(list, next);
            if self.take(Token::Comma).is_none() {
                return Some(list);
            }
        }
    }

    #[inline(always)]
    fn operands(&mut self) -> Option<ExprList> {
        let list = self.list(Self::operand)?;
        Some(self.builder.finish(list))
    }

    #[inline(always)]
    fn operand(&mut self) -> Option<ExprId> {
        match self.token {
            Token::Name => self.leaf(Token::Name, ExprKind::Name),
            Token::DottedName => self.leaf(Token::DottedName, ExprKind::Selected),
            Token::Float => self.leaf(Token::Float, ExprKind::Float),
            Token::OpenBracket => self.address(),
            Token::OpenBrace => self.vector(),
            _ => self.integer(),
        }
    }

    fn integer(&mut self) -> Option<ExprId> {
        match self.token {
            Token::Minus => self.prefixed(UnaryOp::Minus, Token::Integer, ExprKind::Integer),
            _ => self.leaf(Token::Integer, ExprKind::Integer),
        }
    }

    fn address(&mut self) -> Option<ExprId> {
        let start = self.advance().start;
        let name = self.take(Token::Name)?;
        let offset = if self.take(Token::Plus).is_some() { Some(self.integer()?) } else { None };
        let base = self.builder.expr(name.start, name.end, ExprKind::Name);
        let place = offset.map_or(base, |offset| self.builder.binary(base, BinaryOp::Add, offset));
        let end = self.take(Token::CloseBracket)?.end;
        let list = self.builder.begin(place);
        Some(self.builder.enclosed(start, end, ExprKind::Brackets, list))
    }

    fn vector(&mut self) -> Option<ExprId> {
        let start = self.advance().start;
        let list = self.list(|shortcut| shortcut.leaf(Token::Name, ExprKind::Name))?;
        let end = self.take(Token::CloseBrace)?.end;
        Some(self.builder.enclosed(start, end, ExprKind::Braces, list))
    }
}

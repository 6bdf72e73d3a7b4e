//! Reads the few shapes of statement that compilers emit by the thousand.
//!
//! The grammar defines the language, and takes every statement that this does not. Its tables cost
//! several times what lexing does, so the plainest statements go round them. A test holds the two
//! to the same trees.

use super::builder::Builder;
use super::cursor::Cursor;
use super::lexer::Token;
use super::tree::{
    BinaryOp, Declaration, Declarator, Directive, ExprId, ExprKind, ExprList, Instruction,
    LocPosition, Specifier, SpecifierKind, StatementKind, UnaryOp,
};
use crate::span::Span;

const MOST_OPERANDS: usize = 8;

struct Shortcut<'b, 'a> {
    builder: &'b mut Builder<'a>,
    cursor: Cursor<'a>,
}

/// Builds statements until one is not plain.
pub(super) fn read_plain_statements<'a>(builder: &mut Builder<'a>, cursor: Cursor<'a>) {
    let mut shortcut = Shortcut { builder, cursor };
    loop {
        let mark = shortcut.builder.mark();
        if shortcut.statement().is_none() {
            return shortcut.builder.roll_back(mark);
        }
    }
}

impl Shortcut<'_, '_> {
    #[inline(always)]
    fn leaf(&mut self, token: Token, kind: ExprKind) -> Option<ExprId> {
        self.cursor.take(token).map(|span| self.builder.expr(span.start, span.end, kind))
    }

    /// A statement with no `;` is whole only if what follows cannot be part of it: a dot word may
    /// make a label that of a prototype or a list.
    fn is_at_statement(&mut self) -> bool {
        self.cursor.skip_comments();
        matches!(self.cursor.peek(), b'a'..=b'z' | b'A'..=b'Z' | b'$' | b'@' | b'{' | b'}')
            || self.cursor.starts_with(".loc")
            || self.cursor.starts_with(".reg")
    }

    fn statement(&mut self) -> Option<()> {
        let first = self.cursor.position();
        let guard = match self.cursor.peek() {
            b'@' => Some(self.guard()?),
            b'.' | b'{' | b'}' | b'/' => return self.other_statement(),
            _ => None,
        };
        let (token @ (Token::DottedName | Token::Name), mnemonic) = self.cursor.token()? else {
            return None;
        };
        if guard.is_none()
            && token == Token::Name
            && let Some(colon) = self.cursor.mark(b':')
        {
            return self
                .is_at_statement()
                .then(|| self.builder.code(mnemonic.to(colon), StatementKind::Label(mnemonic)));
        }
        let operands = match self.cursor.peek() {
            b';' => ExprList::default(),
            _ => self.operands()?,
        };
        let end = self.cursor.mark(b';')?.end;
        self.builder.instruction(
            Span::new(if guard.is_some() { first } else { mnemonic.start }, end),
            Instruction { guard: guard.into(), mnemonic, operands },
        );
        Some(())
    }

    fn other_statement(&mut self) -> Option<()> {
        match self.cursor.token()? {
            (Token::Comment, _) => Some(()),
            (Token::Loc, keyword) => self.loc(keyword),
            (Token::Space, space) => self.declaration(space),
            (Token::OpenBrace, brace) if self.is_at_statement() => {
                self.builder.open_brace(brace);
                Some(())
            }
            // The parser must see where a function ends.
            (Token::CloseBrace, brace)
                if self.builder.is_in_nested_scope() && self.is_at_statement() =>
            {
                self.builder.close_brace(brace);
                Some(())
            }
            _ => None,
        }
    }

    fn loc(&mut self, keyword: Span) -> Option<()> {
        let mut number = || self.cursor.take(Token::Integer);
        let position = LocPosition { file: number()?, line: number()?, column: number()? };
        self.is_at_statement().then(|| {
            let directive = Box::new(Directive::Loc { position, inlining: None });
            self.builder
                .statement(keyword.to(position.column), StatementKind::Directive(directive));
        })
    }

    /// `.reg .b32 %r<8>;` or `.param .b32 x;`
    fn declaration(&mut self, space: Span) -> Option<()> {
        let (ty, name) = (self.cursor.take(Token::DotWord)?, self.cursor.take(Token::Name)?);
        let mut count = None;
        if self.cursor.mark(b'<').is_some() {
            count = Some(self.leaf(Token::Integer, ExprKind::Integer)?);
            self.cursor.mark(b'>')?;
        }
        let span = space.to(self.cursor.mark(b';')?);
        let specifiers = vec![
            Specifier { span: space, kind: SpecifierKind::Space { bank: None } },
            Specifier { span: ty, kind: SpecifierKind::Word },
        ];
        let declarators =
            vec![Declarator { name, count, dimensions: Vec::new(), initializer: None }];
        let declaration = Box::new(Declaration { span, specifiers, declarators });
        self.builder.statement(span, StatementKind::Declaration(declaration));
        Some(())
    }

    fn guard(&mut self) -> Option<ExprId> {
        self.cursor.mark(b'@');
        match self.cursor.mark(b'!') {
            Some(not) => self.prefixed(not, UnaryOp::Not, Token::Name, ExprKind::Name),
            None => self.leaf(Token::Name, ExprKind::Name),
        }
    }

    fn prefixed(
        &mut self,
        mark: Span,
        op: UnaryOp,
        token: Token,
        kind: ExprKind,
    ) -> Option<ExprId> {
        let span = self.cursor.take(token)?;
        let value = self.builder.expr(span.start, span.end, kind);
        Some(self.builder.expr(mark.start, span.end, ExprKind::Unary(op, value)))
    }

    #[inline(always)]
    fn operands(&mut self) -> Option<ExprList> {
        let mut operands = [ExprId::from_u32(0); MOST_OPERANDS];
        for position in 0..MOST_OPERANDS {
            let has_more;
            (operands[position], has_more) = match self.cursor.register_operand() {
                Some((Span { start, end }, has_more)) => {
                    (self.builder.expr(start, end, ExprKind::Name), has_more)
                }
                None => (self.operand()?, self.cursor.mark(b',').is_some()),
            };
            if !has_more {
                return Some(self.builder.short_list(operands, position + 1));
            }
        }
        None
    }

    #[inline(always)]
    fn operand(&mut self) -> Option<ExprId> {
        match self.cursor.peek() {
            b'[' => return self.address(),
            b'{' => return self.vector(),
            b'-' => return self.integer(),
            _ => {}
        }
        let (token, span) = self.cursor.token()?;
        let kind = match token {
            Token::Name if self.cursor.peek() == b'|' => return self.pair(span),
            Token::Name => ExprKind::Name,
            Token::Integer => ExprKind::Integer,
            Token::DottedName => ExprKind::Selected,
            Token::Float => ExprKind::Float,
            _ => return None,
        };
        Some(self.builder.expr(span.start, span.end, kind))
    }

    fn integer(&mut self) -> Option<ExprId> {
        match self.cursor.mark(b'-') {
            Some(minus) => self.prefixed(minus, UnaryOp::Minus, Token::Integer, ExprKind::Integer),
            None => self.leaf(Token::Integer, ExprKind::Integer),
        }
    }

    fn pair(&mut self, first: Span) -> Option<ExprId> {
        self.cursor.mark(b'|');
        let left = self.builder.expr(first.start, first.end, ExprKind::Name);
        let right = self.leaf(Token::Name, ExprKind::Name)?;
        Some(self.builder.binary(left, BinaryOp::BitOr, right))
    }

    fn address(&mut self) -> Option<ExprId> {
        let start = self.cursor.mark(b'[')?.start;
        let name = self.cursor.take(Token::Name)?;
        let offset = if self.cursor.mark(b'+').is_some() { Some(self.integer()?) } else { None };
        let base = self.builder.expr(name.start, name.end, ExprKind::Name);
        let place = offset.map_or(base, |offset| self.builder.binary(base, BinaryOp::Add, offset));
        let end = self.cursor.mark(b']')?.end;
        let list = self.builder.short_list([place], 1);
        Some(self.builder.expr(start, end, ExprKind::Brackets(list)))
    }

    fn vector(&mut self) -> Option<ExprId> {
        let start = self.cursor.mark(b'{')?.start;
        let first = self.leaf(Token::Name, ExprKind::Name)?;
        let list = self.builder.begin(first);
        while self.cursor.mark(b',').is_some() {
            let next = self.leaf(Token::Name, ExprKind::Name)?;
            self.builder.append(list, next);
        }
        let end = self.cursor.mark(b'}')?.end;
        Some(self.builder.enclosed(start, end, ExprKind::Braces, list))
    }
}

//! Says what a syntax error is, in a user's words.

use super::lexer::Token;
use super::recovery::{Failure, Place};
use super::rules::SYNTAX;
use crate::diagnostic::Diagnostic;
use crate::isa::Type;
use crate::span::Span;
use crate::wording::{clip, list, nearest};

/// The dot words that can start a statement, for suggestions.
pub const DIRECTIVES: &[&str] = &[
    ".version",
    ".target",
    ".address_size",
    ".file",
    ".loc",
    ".pragma",
    ".section",
    ".alias",
    ".entry",
    ".func",
    ".align",
    ".attribute",
    ".callprototype",
    ".calltargets",
    ".branchtargets",
    ".extern",
    ".visible",
    ".weak",
    ".common",
    ".reg",
    ".const",
    ".global",
    ".local",
    ".param",
    ".shared",
    ".maxnreg",
    ".maxntid",
    ".reqntid",
    ".minnctapersm",
    ".noreturn",
    ".reqnctapercluster",
    ".explicitcluster",
    ".maxclusterrank",
];

const HEADER_HELP: &str = "a function starts with `.entry name(…)` or `.func name(…)`";

/// The directive that an unknown dot word was probably meant to be.
pub fn near_directive(word: &str) -> Option<&'static str> {
    match word {
        ".kernel" => Some(".entry"),
        _ => nearest(word, DIRECTIVES)
            .or_else(|| DIRECTIVES.iter().find(|known| word.starts_with(**known)))
            .copied(),
    }
}

impl Failure<'_> {
    pub fn missing_semicolon(&self) -> Diagnostic {
        let last = self.read.map(|[_, (_, last)]| last).unwrap_or_default();
        let error = SYNTAX.at(last, format!("expected `;` after `{}`", clip(last.text(self.text))));
        error.fix(Span::new(last.end, last.end), ";")
    }

    pub fn explain(&self, place: Place) -> Diagnostic {
        let Some((token, span)) = self.found else {
            let last = self.read.map(|[_, (_, last)]| last).unwrap_or_default();
            return SYNTAX
                .at(last, format!("the module ends in the middle of {}", self.construct()));
        };
        (self.unknown_directive())
            .or_else(|| self.malformed_token(token, span))
            .or_else(|| self.loose_parameters(place))
            .or_else(|| self.common_mistake(token, span))
            .or_else(|| self.stray_text(token, span, place))
            .unwrap_or_else(|| self.unexpected(span))
    }

    fn unknown_directive(&self) -> Option<Diagnostic> {
        let [(first_token, first), _] = self.read?;
        let (token, word) = if first_token == Token::Linkage {
            self.following(first).next()?
        } else {
            (first_token, first)
        };
        let text = word.text(self.text);
        let is_specifier = Type::parse(text).is_some() || matches!(text, ".v2" | ".v4");
        (token == Token::DotWord && !is_specifier).then(|| {
            let error = SYNTAX.at(word, format!("unknown directive `{}`", clip(text)));
            error.suggest(word, near_directive(text))
        })
    }

    fn loose_parameters(&self, place: Place) -> Option<Diagnostic> {
        let (_, first) = self.read.map(|[first, _]| first).or(self.found)?;
        match (place, first.text(self.text)) {
            (Place::AfterHeader, ".param") => {
                Some(SYNTAX.at(first, "expected `(` before the parameters"))
            }
            (Place::Module, ".param" | "(") => {
                Some(SYNTAX.at(first, "these parameters have no function header").help(HEADER_HELP))
            }
            _ => None,
        }
    }

    fn malformed_token(&self, token: Token, span: Span) -> Option<Diagnostic> {
        let text = clip(span.text(self.text));
        match token {
            Token::MalformedNumber => {
                let error = SYNTAX.at(span, format!("`{text}` is neither a number nor a name"));
                Some(match number_hint(&text) {
                    Some(hint) => error.help(hint),
                    None => error,
                })
            }
            Token::UnclosedString => Some(SYNTAX.at(span, "this string is not closed on its line")),
            Token::Stray if self.read.is_some() => {
                let character = text.chars().next()?;
                let error = SYNTAX.at(
                    span,
                    format!(
                        "unexpected character `{}` in {}",
                        character.escape_debug(),
                        self.construct()
                    ),
                );
                Some(if character.is_ascii() {
                    error
                } else {
                    error.label(format!("U+{:04X} is not ASCII", u32::from(character)))
                })
            }
            _ => None,
        }
    }

    fn common_mistake(&self, token: Token, span: Span) -> Option<Diagnostic> {
        let text = clip(span.text(self.text));
        let last = self.read.map(|[_, last]| last);
        Some(match (last, token) {
            (Some((Token::DottedName, name)), Token::Colon) => dotted_name(name, self.text),
            (Some(_), Token::DottedName) if self.expects("name") && !text.starts_with('%') => {
                dotted_name(span, self.text)
            }
            (Some((Token::Name, _)), Token::Minus) if self.expects("+") => {
                let error = SYNTAX.at(span, "an offset cannot be subtracted");
                error.help("add a negative constant, as in `[%rd1+-4]`").fix(span, "+-")
            }
            (Some((Token::Plus, _)), Token::Name | Token::DottedName) => {
                let error = SYNTAX.at(
                    span,
                    format!("only a constant can be added here, and `{text}` is not one"),
                );
                error.help(
                    "write the name first and the constant after it, or compute the sum with `add`",
                )
            }
            (Some(_), Token::FunctionName | Token::InlinedAt | Token::Integer)
                if self.expects("name") && text.starts_with(char::is_alphabetic) =>
            {
                SYNTAX.at(span, format!("`{text}` is reserved, and cannot be a name"))
            }
            (None, Token::CallPrototype | Token::CallTargets | Token::BranchTargets) => SYNTAX
                .at(span, format!("`{text}` needs a label"))
                .help(format!("write `name: {text} …`")),
            _ => return None,
        })
    }

    fn stray_text(&self, token: Token, span: Span, place: Place) -> Option<Diagnostic> {
        let first = self.read.map_or(token, |[(first, _), _]| first);
        if place != Place::Module || first.starts_with_dot() {
            return None;
        }
        Some(
            if token == Token::CloseParen
                && matches!(self.following(span).next(), Some((Token::OpenBrace, _)))
            {
                let error =
                    SYNTAX.at(span, "the header of this function is missing, up to its `)`");
                error.help(HEADER_HELP)
            } else {
                let error = SYNTAX.at(self.damage(place), "stray text outside any function");
                error.help("remove it, or make it a `//` comment")
            },
        )
    }

    fn unexpected(&self, span: Span) -> Diagnostic {
        let found = clip(span.text(self.text));
        let Some([_, (_, last)]) = self.read else {
            return SYNTAX.at(span, format!("no statement starts with `{found}`"));
        };
        let after = clip(last.text(self.text));
        let error =
            SYNTAX.at(span, format!("expected {} after `{after}`, found `{found}`", self.wanted()));
        if self.starts_line(last, span) {
            error.related(last, format!("{} is unfinished", self.construct()))
        } else {
            error
        }
    }

    /// The few things worth naming among those that could have come.
    fn wanted(&self) -> String {
        let is_instruction = self.construct() == "an instruction";
        let closers =
            [",", ")", "]", "}", ">", ":", ";"].into_iter().filter(|&closer| self.expects(closer));
        let mut closers: Vec<String> = closers.map(|closer| format!("`{closer}`")).collect();
        if self.expects("<<") {
            closers.retain(|closer| closer != "`>`");
        }
        let value = match (self.expects("name"), self.expects("integer"), self.expects("float")) {
            (true, true, _) if is_instruction => "an operand",
            (true, true, _) => "a value",
            (true, false, _) => "a name",
            (false, true, true) => "a constant",
            (false, true, false) => "an integer",
            (false, false, true) => "a version such as `5.0`",
            _ if self.expects("string") => "a quoted string",
            _ if self.expects(".entry") && !is_instruction => "`.entry`, `.func` or a state space",
            _ if self.expects("space") && !is_instruction => {
                "a declaration such as `.param .u32 name`"
            }
            _ if !closers.is_empty() => return list(closers, "or"),
            _ if self.expects("dot word") => "a word that starts with a dot",
            _ => {
                let others = ["(", "{", "=", "function_name", "inlined_at"]
                    .into_iter()
                    .filter(|&other| self.expects(other));
                return list(others.map(|other| format!("`{other}`")), "or");
            }
        };
        value.to_owned()
    }

    fn construct(&self) -> &'static str {
        match self.read.map(|[(first, _), _]| first) {
            Some(Token::Name | Token::DottedName | Token::At) => "an instruction",
            _ if self.damaged_header().is_some() => "a function header",
            Some(
                Token::Linkage | Token::Space | Token::Align | Token::Attribute | Token::DotWord,
            ) => "a declaration",
            Some(Token::Section) => "a debug section",
            _ => "a directive",
        }
    }
}

fn dotted_name(span: Span, text: &str) -> Diagnostic {
    let name = span.text(text);
    let error =
        SYNTAX.at(span, format!("the name `{}` holds a dot, which PTX names cannot", clip(name)));
    error.help("use `_` or `$` instead").fix(span, name.replace('.', "$"))
}

fn number_hint(text: &str) -> Option<&'static str> {
    Some(match text.as_bytes() {
        [b'0', b'f' | b'F', ..] => "`0f` takes exactly 8 hexadecimal digits",
        [b'0', b'd' | b'D', ..] => "`0d` takes exactly 16 hexadecimal digits",
        [.., b'u' | b'l' | b'L'] => "the only integer suffix is a capital `U`",
        [.., b'f' | b'F'] if text.contains('.') => "floating-point literals take no suffix",
        [b'0', digits @ ..] if digits.iter().all(u8::is_ascii_digit) => {
            "a leading 0 makes a number octal"
        }
        _ => return None,
    })
}

//! One finding.

use std::fmt;
use std::ops::Range;

use crate::diagnostic::{Category, Diagnostic, Severity};
use crate::report::text::printable;
use crate::report::wire;
use crate::span::Span;
use crate::syntax::{Position, Source};

/// Something wrong or slow, at one place. It displays as `line:column: severity: message [rule]`.
#[derive(Clone, Debug)]
pub struct Finding(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    rule: String,
    category: Category,
    severity: Severity,
    message: String,
    help: Option<String>,
    span: Span,
    position: Position,
    function: Option<String>,
}

impl Finding {
    pub(super) fn reported(finding: wire::Finding) -> Self {
        Self(Box::new(Details {
            rule: finding.rule,
            category: finding.category,
            severity: finding.severity,
            message: finding.message,
            help: finding.help,
            span: finding.region.span,
            position: Position { line: finding.region.line, column: finding.region.column },
            function: finding.function,
        }))
    }

    pub(super) fn syntax(error: Diagnostic, source: &Source) -> Self {
        Self(Box::new(Details {
            rule: error.rule.name.to_owned(),
            category: error.rule.category,
            severity: error.severity,
            message: error.message,
            help: error.help,
            span: error.span,
            position: source.position(error.span.start),
            function: None,
        }))
    }

    /// The rule's name, as `ptxlint rules` lists it.
    pub fn rule(&self) -> &str {
        &self.0.rule
    }

    /// The rule's category, such as `assembler`, `correctness` or `performance`.
    pub fn category(&self) -> &str {
        self.0.category.into()
    }

    /// How sure and how serious it is.
    pub fn severity(&self) -> Severity {
        self.0.severity
    }

    /// What is wrong. The wording may change between releases.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What to do about it.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// Its first line, from 1.
    pub fn line(&self) -> u32 {
        self.0.position.line
    }

    /// Its first character in that line, from 1.
    pub fn column(&self) -> u32 {
        self.0.position.column
    }

    /// Its bytes in the decoded text, which for UTF-8 with no byte order mark is the input.
    pub fn range(&self) -> Range<usize> {
        self.0.span.range()
    }

    /// The raw name of the function that it lies in. Parsing alone does not tell it.
    pub fn function(&self) -> Option<&str> {
        self.0.function.as_deref()
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { position: Position { line, column }, severity, message, rule, .. } = &*self.0;
        write!(f, "{line}:{column}: {severity}: {} [{rule}]", printable(message))
    }
}

impl std::error::Error for Finding {}

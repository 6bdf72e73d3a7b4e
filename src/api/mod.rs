//! The public API. Its types hide their fields, so that the inside can change.

#![warn(missing_docs)]

mod finding;
mod options;
mod report;
mod tree;

pub use self::finding::Finding;
pub use self::options::{Options, OptionsError};
pub use self::report::{Access, Function, Report};
pub use self::tree::SyntaxTree;
use crate::diagnostic::Category;
pub use crate::diagnostic::Severity;
use crate::engine::Document;
use crate::printer;
pub use crate::printer::{Node, NodeKind};
use crate::report::{Checked, Depth};
use crate::settings::{Selector, Settings};
use crate::syntax::Source;

/// Parses a file. There is always a tree, and it lists its syntax errors.
pub fn parse(ptx: impl Into<Vec<u8>>) -> SyntaxTree {
    SyntaxTree::new(ptx.into())
}

/// The errors for which ptxas would reject a file, in order of position. No analysis is run.
pub fn validate(ptx: impl Into<Vec<u8>>) -> Vec<Finding> {
    let mut settings = Settings::default();
    settings.rules.disable_others(&[Selector::Category(Category::Assembler)]);
    let checked =
        Checked::new(String::new(), Document::read(ptx.into()), &settings, Depth::Findings);
    let findings = checked.report.diagnostics.into_iter();
    findings.filter(|finding| finding.severity == Severity::Error).map(Finding::reported).collect()
}

/// The findings of every rule and the figures of every function, as `ptxlint report` gives them.
pub fn analyse(ptx: impl Into<Vec<u8>>, options: &Options) -> Report {
    let document = Document::read(ptx.into());
    Report::new(Checked::new(String::new(), document, options.settings(), Depth::Figures).report)
}

/// Formats a file as `ptxlint fmt` does.
///
/// # Errors
///
/// The first syntax error, if there is one.
pub fn format(ptx: &str) -> Result<String, Finding> {
    printer::format(ptx).map_err(|error| Finding::syntax(*error, &Source::new(ptx.to_owned())))
}

//! Runs the stages over one file. The command line, the language server and the library's API all
//! come through here.

mod document;
mod rules;
mod run;
pub mod stages;
mod suppress;

pub use document::{Document, Unit};
pub use rules::{all_rules, find_rule};
pub use run::{Finding, ModuleOutcome, analyse, check};

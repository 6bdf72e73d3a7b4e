//! The constraints that the table's notation cannot state, by the names in its `check` clauses.

mod asynchronous;
mod general;
mod matrix;
mod pointers;
mod texture;

use super::statement::Statement;
use crate::diagnostic::Diagnostic;
use crate::sema::findings::Findings;
use crate::sema::gates::Gates;

/// Runs once the operands fit an overload. The gates are for features that depend on operands.
pub(super) type Constraint = fn(&Statement, &mut Gates, &mut Findings) -> Outcome;

type Outcome = Result<(), Box<Diagnostic>>;

pub(super) fn find(name: &str) -> Constraint {
    let lists = [
        general::CONSTRAINTS,
        asynchronous::CONSTRAINTS,
        matrix::CONSTRAINTS,
        pointers::CONSTRAINTS,
        texture::CONSTRAINTS,
    ];
    let mut all = lists.into_iter().flatten();
    all.find(|(known, _)| *known == name).unwrap_or_else(|| panic!("no constraint `{name}`")).1
}

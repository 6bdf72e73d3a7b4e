//! Rules that hold a kernel to the project's own configuration.

mod budget;

use super::{Check, Lint};

pub(super) static LINTS: &[Lint] =
    &[Lint { rule: &budget::RULE, check: Check::Function(budget::check) }];

//! Constraints of the matrix and asynchronous instructions.

use super::Constraint;

pub(super) const CONSTRAINTS: &[(&str, Constraint)] = &[];

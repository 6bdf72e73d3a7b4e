//! Rules on registers, occupancy and costly arithmetic.

use super::Lint;

pub(super) static LINTS: &[Lint] = &[];

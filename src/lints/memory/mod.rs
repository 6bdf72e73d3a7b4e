//! Rules on how a warp's accesses meet the memory system.

use super::Lint;

pub(super) static LINTS: &[Lint] = &[];

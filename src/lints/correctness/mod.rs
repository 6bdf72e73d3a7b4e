//! Rules on code that assembles, then hangs or computes the wrong result.

use super::Lint;

pub(super) static LINTS: &[Lint] = &[];

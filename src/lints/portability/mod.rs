//! Rules on code that only some toolkits or devices take.

use super::Lint;

pub(super) static LINTS: &[Lint] = &[];

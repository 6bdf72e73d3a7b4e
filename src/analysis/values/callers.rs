//! What a device function's callers pass to it.

use super::{Origin, Uniformity};
use crate::analysis::FunctionAnalysis;
use crate::sema::InstrId;

#[derive(Clone, Debug)]
pub(super) struct Argument {
    pub level: Uniformity,
    pub origin: Origin,
}

impl FunctionAnalysis<'_> {
    pub(super) fn argument(&self, _position: u32, _offset: i64) -> Option<&Argument> {
        None
    }

    pub(super) fn loaded_argument(&self, _instr: InstrId, _index: u32) -> Option<&Argument> {
        None
    }
}

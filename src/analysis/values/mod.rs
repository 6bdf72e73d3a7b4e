//! What each thread computes: SSA values, uniformity, lane values and memory accesses.

#[derive(Default)]
pub(super) struct ModuleCache {}

#[derive(Default)]
pub(super) struct FunctionCache {}

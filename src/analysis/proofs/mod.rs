//! Reasoning over a whole block, for the faults that need a witness.

#[derive(Default)]
pub(super) struct ModuleCache {}

#[derive(Default)]
pub(super) struct FunctionCache {}

//! What a kernel takes of a device: registers, memory and occupancy.

pub mod occupancy;
pub mod tooling;

#[derive(Default)]
pub(super) struct ModuleCache {}

#[derive(Default)]
pub(super) struct FunctionCache {}

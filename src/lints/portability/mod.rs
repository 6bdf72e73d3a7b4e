//! Rules on code that only some toolkits or devices take.

mod removed_instruction;
mod removed_runtime_call;
mod unsupported_arch;

use super::{Check, Lint};

pub(super) static LINTS: &[Lint] = &[
    Lint { rule: &removed_instruction::RULE, check: Check::Module(removed_instruction::check) },
    Lint { rule: &removed_runtime_call::RULE, check: Check::Module(removed_runtime_call::check) },
    Lint { rule: &unsupported_arch::RULE, check: Check::Module(unsupported_arch::check) },
];

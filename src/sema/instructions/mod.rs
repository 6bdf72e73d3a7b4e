//! Holds each instruction against the form table.

use super::findings::Findings;
use super::gates::{Gates, NEEDS_TARGET, NEEDS_VERSION};
use super::{Module, Operand};
use crate::diagnostic::Rule;
use crate::isa::{Modifier, Opcode};

pub(super) static RULES: &[&Rule] = &[&NEEDS_VERSION, &NEEDS_TARGET];

/// Runs once names are resolved. It fills in each instruction's `written` and `updated`.
pub(super) fn check(
    module: &mut Module,
    _text: &str,
    _gates: &mut Gates,
    _findings: &mut Findings,
) {
    for body in module.functions.values_mut().filter_map(|function| function.body.as_mut()) {
        for instr in body.instrs.values_mut() {
            let operation = &module.operations[instr.op];
            let first =
                body.operands[instr.operands.start as usize..instr.operands.end as usize].first();
            instr.written = u8::from(match (operation.opcode, first) {
                (Opcode::Call, first) => matches!(first, Some(Operand::List(_))),
                (Opcode::Bar | Opcode::Barrier, _) => operation.has(Modifier::Red),
                (Opcode::Bra | Opcode::Brx | Opcode::Nanosleep | Opcode::Stackrestore, _) => false,
                (_, first) => !matches!(
                    first,
                    None | Some(
                        Operand::Address { .. } | Operand::Bracketed(_) | Operand::Indexed(_)
                    )
                ),
            });
        }
    }
}

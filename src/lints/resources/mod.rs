//! Rules on registers, occupancy and costly arithmetic.

mod double_precision;
mod integer_division;
mod launch_resources;
mod local_memory;
mod low_occupancy;
mod register_pressure;

use rustc_hash::FxHashMap;

use super::{Check, Lint};
use crate::analysis::FunctionAnalysis;
use crate::analysis::values::{Def, Ssa, ValueId};
use crate::isa::Opcode;
use crate::sema::{InstrId, Operand};

pub(super) static LINTS: &[Lint] = &[
    Lint { rule: &launch_resources::RULE, check: Check::Function(launch_resources::check) },
    Lint { rule: &register_pressure::RULE, check: Check::Function(register_pressure::check) },
    Lint { rule: &low_occupancy::RULE, check: Check::Function(low_occupancy::check) },
    Lint { rule: &local_memory::RULE, check: Check::Function(local_memory::check) },
    Lint { rule: &double_precision::RULE, check: Check::Function(double_precision::check) },
    Lint { rule: &integer_division::RULE, check: Check::Function(integer_division::check) },
];

/// Unrolling and inlining copy one line of source many times. This keeps the first place for each
/// line, with the number of further ones. Without line information, all count as one line.
fn once_per_source_line<T>(
    function: &FunctionAnalysis,
    places: impl IntoIterator<Item = (InstrId, T)>,
) -> Vec<(InstrId, T, u32)> {
    let mut kept: Vec<(InstrId, T, u32)> = Vec::new();
    let mut by_line = FxHashMap::default();
    for (instr, detail) in places {
        let line = function.origin(instr).map(|it| (it.position.file, it.position.line));
        let index = *by_line.entry(line).or_insert(kept.len());
        match kept.get_mut(index) {
            Some((_, _, repeats)) => *repeats += 1,
            None => kept.push((instr, detail, 0)),
        }
    }
    kept
}

/// Whether a value is a literal, perhaps after a few copies and conversions.
fn is_literal(function: &FunctionAnalysis, ssa: &Ssa, mut value: ValueId) -> bool {
    const MOST_COPIES: usize = 4;
    for _ in 0..MOST_COPIES {
        let Def::Result { instr, .. } = ssa.def(value) else { return false };
        if !matches!(function.operation(instr).opcode, Opcode::Mov | Opcode::Cvt) {
            return false;
        }
        match (function.operands(instr), ssa.reads(instr)) {
            ([_, Operand::Int(_) | Operand::F32(_) | Operand::F64(_)], _) => return true,
            ([_, Operand::Reg(_)], &[source]) => value = source,
            _ => return false,
        }
    }
    false
}

//! Integer division by a run-time value, inside a loop.

use super::{is_literal, once_per_source_line};
use crate::analysis::FunctionAnalysis;
use crate::analysis::values::{Def, Ssa, ValueId};
use crate::diagnostic::{Category, Diagnostic, Example, Rule, Severity, example};
use crate::flow::LoopId;
use crate::isa::{Opcode, Operation, Space, Type};
use crate::sema::{InstrId, Operand};

pub(super) static RULE: Rule = Rule {
    name: "integer-division",
    category: Category::Performance,
    severity: Severity::Note,
    summary: "A loop divides integers by a value known only at run time",
    explanation: "GPUs have no integer divider. ptxas turns a 32-bit `div` or `rem` into about twenty \
        instructions, and a 64-bit one into a subroutine several times as long. Division by a literal \
        becomes a multiplication or a shift and is not reported, nor is one whose operands do not \
        change in the loop.\n\n\
        Make the divisor a compile-time constant, use a shift or a mask if it is a power of two, \
        keep the quotient and remainder as counters, or compute a multiplier for it once on the host.",
    example: Some(Example {
        faulty: example!(body "    .reg .u32 %i, %n, %column;
    .reg .pred %more;
    .shared .u32 last;
    mov.u32 %n, %nctaid.x;
    mov.u32 %i, 0;
next:
    rem.u32 %column, %i, %n;
    red.shared.max.u32 [last], %column;
    add.u32 %i, %i, 1;
    setp.lt.u32 %more, %i, 1000;
    @%more bra next;"),
        repaired: example!(body "    .reg .u32 %i, %n, %column;
    .reg .pred %more, %wraps;
    .shared .u32 last;
    mov.u32 %n, %nctaid.x;
    mov.u32 %i, 0;
    mov.u32 %column, 0;
next:
    red.shared.max.u32 [last], %column;
    add.u32 %column, %column, 1;
    setp.eq.u32 %wraps, %column, %n;
    selp.u32 %column, 0, %column, %wraps;
    add.u32 %i, %i, 1;
    setp.lt.u32 %more, %i, 1000;
    @%more bra next;"),
    }),
};

struct Division {
    bits: u32,
    depth: u32,
    divisor_is_invariant: bool,
}

pub(super) fn check(function: &FunctionAnalysis, found: &mut Vec<Diagnostic>) {
    if !function.operations().any(is_integer_division) {
        return;
    }
    let ids = function.body.instrs.keys();
    let mut divisions = Vec::from_iter(ids.filter_map(|id| Some((id, division(function, id)?))));
    divisions.sort_by_key(|(_, it)| std::cmp::Reverse((it.depth, it.bits)));
    for (instr, division, repeats) in once_per_source_line(function, divisions) {
        let is_remainder = function.operation(instr).opcode == Opcode::Rem;
        let what = if is_remainder { "remainder" } else { "division" };
        let message = format!("{}-bit integer {what} by a run-time value in a loop", division.bits);
        let help = match division {
            Division { bits: 64, .. } => "divide in 32 bits if the values fit, or by a constant",
            Division { divisor_is_invariant: true, .. } => {
                "the divisor does not change in the loop: compute a multiplier and a shift for it once"
            }
            _ => "if the divisor is a power of two, use a shift or a mask",
        };
        found.push(RULE.at(function.span(instr), message).help(help).repeats(repeats));
    }
}

fn is_integer_division(operation: &Operation) -> bool {
    matches!(operation.opcode, Opcode::Div | Opcode::Rem)
        && operation.ty().is_some_and(Type::is_integral)
}

fn division(function: &FunctionAnalysis, instr: InstrId) -> Option<Division> {
    let bits = Some(function.operation(instr)).filter(|it| is_integer_division(it))?.ty()?.bits();
    let &[_, _, Operand::Reg(divisor)] = function.operands(instr) else { return None };
    let inner = function.loops().innermost(function.cfg().block_of(instr))?;
    let ssa = function.ssa()?;
    let divisor = ssa.read(instr, divisor).filter(|&value| !is_literal(function, ssa, value))?;
    let is_invariant = |value| is_invariant(function, ssa, inner, value);
    (!ssa.reads(instr).iter().copied().all(is_invariant)).then(|| Division {
        bits,
        depth: function.loops()[inner].depth,
        divisor_is_invariant: is_invariant(divisor),
    })
}

/// Defined outside the loop, or read again from a parameter on each trip, as old compilers do.
fn is_invariant(function: &FunctionAnalysis, ssa: &Ssa, inner: LoopId, value: ValueId) -> bool {
    !function.loops().contains(inner, ssa.block(value))
        || matches!(ssa.def(value), Def::Result { instr, .. }
            if function.function.is_kernel()
                && ssa.reads(instr).is_empty()
                && function.operation(instr).space() == Some(Space::Param))
}

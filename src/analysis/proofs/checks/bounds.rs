//! Accesses outside the variable that their address derives from.
//!
//! An index that the code alone decides is trusted. One that an input decides is the caller's to
//! keep in range, unless the code itself bounds it and gets the bound wrong.

use super::Context;
use crate::analysis::proofs::fault::{Fault, FaultKind};
use crate::analysis::proofs::inputs::Style;
use crate::analysis::proofs::threads::Threads;
use crate::analysis::proofs::trace::{Access, Event};
use crate::analysis::proofs::value::Mark;
use crate::diagnostic::Severity;
use crate::isa::Space;
use crate::sema::{Linkage, Module, Variable};

/// If data from a type's whole range reach no further than this many times a variable's size, a mask
/// or a clamp was meant to keep them inside.
const NEAR_MISS: i64 = 4;

pub(super) fn check(context: &Context, faults: &mut Vec<Fault>) {
    context.judge_events(faults, |_, event| {
        let access = event.access()?;
        let variable = access.variable()?;
        let outside = overrunning(context.module, event, access)?;
        let thread = outside.lowest()?;
        let severity = trust(context, event, access, &outside)?;
        let (offset, bytes) = (access.address.offset(thread), access.bytes);
        let kind = FaultKind::OutOfBounds {
            variable,
            access: access.kind,
            offset,
            bytes,
            threads: outside.len(),
        };
        let fault = context.fault(event, thread, access.basis, kind);
        Some(Fault { severity: fault.severity.min(severity), ..fault })
    });
}

/// The size that accesses must keep to. Another module may define a variable as larger.
fn size(variable: &Variable) -> Option<i64> {
    let is_open = matches!(variable.linkage, Linkage::Extern | Linkage::Common);
    variable
        .bytes
        .filter(|&bytes| !is_open && (1..1 << 30).contains(&bytes))
        .map(|bytes| bytes as i64)
}

/// The active threads whose access leaves its variable, if there are any.
pub fn overrunning(module: &Module, event: &Event, access: &Access) -> Option<Threads> {
    let variable = &module.variables[access.variable()?];
    let end = size(variable).or((variable.space == Space::Shared).then_some(i32::MAX.into()))?;
    let valid = 0..=end - i64::from(access.bytes);
    let (least, most) = access.address.offset_range();
    if valid.contains(&least) && valid.contains(&most) {
        return None;
    }
    let outside = event.active.filter(|thread| !valid.contains(&access.address.offset(thread)));
    (!outside.is_empty()).then_some(outside)
}

/// The most that a fault at this access may be rated.
fn trust(context: &Context, event: &Event, access: &Access, outside: &Threads) -> Option<Severity> {
    let (basis, inputs) = (access.basis, access.basis.inputs);
    let variable = &context.module.variables[access.variable()?];
    // Only thread 0 is part of every block.
    let needs_shape = basis.has(Mark::Thread) && !outside.contains(0);
    if basis.has(Mark::Invented)
        || basis.has(Mark::OpenLoop)
        || needs_shape && !context.is_block_known
    {
        return None;
    }
    if inputs.has_data() || !inputs.scalars().is_empty() {
        return is_bounded_wrongly(context, event, access, size(variable)?)
            .then_some(Severity::Warning);
    }
    // A table with an entry for each block is as large as the grid that it was made for.
    let is_per_block = matches!(variable.space, Space::Shared | Space::Local);
    if !inputs.is_empty() && !is_per_block && context.sample.style != Style::Ragged {
        return None;
    }
    // Under `tid < n`, a large overshoot says that `n` is meant to be the bound.
    let is_limited = event.control.has(Mark::Limit) && 4 * outside.len() > event.active.len();
    Some(if is_limited && basis.has(Mark::Thread) { Severity::Note } else { Severity::Error })
}

fn is_bounded_wrongly(context: &Context, event: &Event, access: &Access, size: i64) -> bool {
    let inputs = access.basis.inputs;
    let offsets = || event.active.iter().map(|thread| access.address.offset(thread));
    if context.sample.style == Style::Wide && inputs == inputs.only_data() {
        let is_unguarded = !event.control.inputs.has_data();
        return is_unguarded && offsets().all(|offset| offset.abs() < NEAR_MISS * size);
    }
    // A test of this very index lets through the first element past the end.
    inputs.len() == 1
        && context.sample.steered().intersects(inputs)
        && event.control.inputs.intersects(inputs)
        && !access.basis.has(Mark::Thread)
        && offsets().max() == Some(size)
}

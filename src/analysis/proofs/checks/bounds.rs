//! Accesses outside the variable that their address derives from.
//!
//! An index that the code alone decides is trusted. One that an input decides is the caller's to
//! keep in range, unless the code itself bounds it and gets the bound wrong.

use super::{Context, Found};
use crate::analysis::proofs::fault::FaultKind;
use crate::analysis::proofs::inputs::{Input, Style};
use crate::analysis::proofs::threads::Threads;
use crate::analysis::proofs::trace::{Access, Event, checked_size};
use crate::analysis::proofs::value::Mark;

use crate::isa::Space;

/// If data from a type's whole range reach no further than this many times a variable's size, a mask
/// or a clamp was meant to keep them inside.
const NEAR_MISS: i64 = 4;

pub(super) fn check(context: &Context, found: &mut Found) {
    context.judge_events(&context.positions.accesses, &mut found.faults, |_, event| {
        let access = event.access()?;
        let variable = access.variable()?;
        let outside = access.overrunning(context.module, &event.active)?;
        found.has_overrun |= access.basis.is_fixed() && !outside.contains(0);
        let thread = outside.lowest().filter(|_| is_trusted(context, event, access, &outside))?;
        let (offset, bytes) = (access.address.offset(thread), access.bytes);
        let kind = FaultKind::OutOfBounds {
            variable,
            access: access.kind,
            offset,
            bytes,
            threads: outside.len(),
        };
        Some(context.fault(event, thread, access.basis, kind))
    });
}

fn is_trusted(context: &Context, event: &Event, access: &Access, outside: &Threads) -> bool {
    let (basis, inputs) = (access.basis, access.basis.inputs);
    let Some(variable) = access.variable().map(|id| &context.module.variables[id]) else {
        return false;
    };
    // Only thread 0 is part of every block.
    let needs_shape = basis.has(Mark::Thread) && !outside.contains(0);
    if basis.has(Mark::Invented)
        || basis.has(Mark::OpenLoop)
        || inputs.contains(Input::GRID_SIZE)
        || needs_shape && !context.is_block_known
    {
        return false;
    }
    if inputs.has_data() || !inputs.scalars().is_empty() {
        return checked_size(variable)
            .is_some_and(|size| is_bounded_wrongly(context, event, access, size));
    }
    // A table with an entry for each block is as large as the grid that it was made for.
    let is_per_block = matches!(variable.space, Space::Shared | Space::Local);
    if !inputs.is_empty()
        && !is_per_block
        && (!context.sample.is_first_block() || context.sample.steered().has_block_index())
    {
        return false;
    }
    // Under `tid < n`, anything but a slip by a few threads says that `n` is meant to be the bound.
    let is_slip =
        context.sample.is_roomy_in(event.control.inputs) && 4 * outside.len() <= event.active.len();
    is_slip || !(event.control.has(Mark::Limit) && basis.has(Mark::Thread))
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
        && !(access.basis.has(Mark::Thread) || access.basis.has(Mark::Entangled))
        && offsets().max() == Some(size)
}

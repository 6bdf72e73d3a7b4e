//! Accesses whose address is not a multiple of their size.
//!
//! In a roomy sample every pointer and size is a multiple of every alignment, so a remainder comes
//! from the code. It is a fault unless some other size would take it away.

use rustc_hash::FxHashMap;

use super::Context;
use crate::analysis::proofs::fault::{Fault, FaultKind};
use crate::analysis::proofs::inputs::InputSet;
use crate::analysis::proofs::trace::{Access, Event, Site};
use crate::analysis::proofs::value::Mark;
use crate::diagnostic::Severity;
use crate::isa::Space;

pub(super) fn check(context: &Context, faults: &mut Vec<Fault>) {
    let mut aligned = None;
    context.judge_events(&context.positions.accesses, faults, |_, event| {
        let access = event.access().filter(|access| is_trusted(context, access))?;
        let Some(thread) = misaligned_thread(event, access) else {
            return underaligned(context, event, access);
        };
        let aligned = aligned.get_or_insert_with(|| aligned_accesses(context));
        let is_variable = access.variable().is_some();
        let inputs = access.basis.inputs.scalars();
        let example = aligned.get(&(inputs, access.bytes)).copied().filter(|_| !is_variable);
        let remainder = |thread| access.address.get(thread) % u64::from(access.bytes);
        let is_inescapable = example.is_some()
            || inputs.len() == u32::from(!is_variable)
            || !access.basis.has(Mark::Scaled)
                && event.active.iter().any(|t| remainder(t) != remainder(thread));
        let offset =
            if is_variable { access.address.offset(thread) } else { remainder(thread) as i64 };
        let kind = FaultKind::Misaligned {
            variable: access.variable(),
            access: access.kind,
            offset,
            bytes: access.bytes,
            aligned: example,
        };
        let fault = context.fault(event, thread, access.basis, kind);
        is_inescapable.then(|| Fault { rests_on: context.steered(event.control), ..fault })
    });
}

fn is_trusted(context: &Context, access: &Access) -> bool {
    let basis = access.basis;
    access.bytes > 1
        && access.bytes.is_power_of_two()
        && !(basis.has(Mark::Invented) || basis.has(Mark::Entangled) || basis.inputs.has_data())
        && context.sample.is_roomy_in(basis.inputs)
}

fn misaligned_thread(event: &Event, access: &Access) -> Option<usize> {
    if access.address.all_aligned(access.bytes) {
        return None;
    }
    event
        .active
        .iter()
        .find(|&thread| !access.address.get(thread).is_multiple_of(access.bytes.into()))
}

/// By the inputs of its address and its size, an access that is aligned.
fn aligned_accesses(context: &Context) -> FxHashMap<(InputSet, u32), Site> {
    let outside_variables =
        context.trace.accesses().filter(|(_, access)| access.variable().is_none());
    outside_variables
        .filter(|(_, access)| {
            is_trusted(context, access) && access.address.all_aligned(access.bytes)
        })
        .map(|(event, access)| ((access.basis.inputs.scalars(), access.bytes), event.site))
        .collect()
}

/// Whether such an access works is left to the layout that ptxas happens to choose.
fn underaligned(context: &Context, event: &Event, access: &Access) -> Option<Fault> {
    let variable = access.variable()?;
    let declared = &context.module.variables[variable];
    // Dynamic shared memory starts at a multiple of 16, and parameters are copied field by field.
    if declared.align >= access.bytes || declared.bytes.is_none() || declared.space == Space::Param
    {
        return None;
    }
    let kind = FaultKind::Underaligned { variable, bytes: access.bytes };
    let fault = context.fault(event, event.active.lowest()?, access.basis, kind);
    Some(Fault { severity: Severity::Note, rests_on: InputSet::default(), ..fault })
}

//! Two threads that meet at one address with nothing to order them.
//!
//! The trace is cut into phases at the barriers that the whole block passes. A phase's accesses are
//! grouped by variable and by the inputs that shift their address, since only within such a group
//! does an overlap hold for every input. `sweep` then compares a group in linear time.

mod shadow;
mod sweep;
mod verdict;

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashSet, FxHasher};

use self::shadow::Shadow;
use super::{Context, Found};
use crate::analysis::proofs::inputs::{InputSet, Style};
use crate::analysis::proofs::trace::{Access, AccessKind, Event, EventKind, Site};
use crate::analysis::proofs::value::{Basis, Mark, Pointer};
use crate::isa::Space;
use crate::sema::VarId;

const MOST_CLEAN_GROUPS: usize = 1 << 16;

/// An access that may take part in a race.
#[derive(Clone, Copy)]
struct Member<'t> {
    event: &'t Event,
    access: &'t Access,
    group: Group,
    /// Accesses of one warp are ordered if this differs.
    warp_epoch: u32,
    /// All threads read one element, and an input picks it.
    is_picked_by_input: bool,
    /// The barrier before it.
    phase: Option<Site>,
}

/// Fingerprints of the groups in which no two threads met. Loops, runs and kernels repeat them.
#[derive(Default)]
pub struct CleanGroups(FxHashSet<u64>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Group {
    is_global: bool,
    variable: Option<VarId>,
    shifted_by: InputSet,
}

pub(super) fn check(context: &Context, clean: &mut CleanGroups, found: &mut Found) {
    if clean.0.len() > MOST_CLEAN_GROUPS {
        clean.0.clear();
    }
    let (mut phase, mut shadow) = (Vec::new(), Shadow::default());
    let (mut warp_epoch, mut last_barrier) = (0, None);
    // While threads wait for each other on different sides of a branch, the trace's order says nothing.
    let (mut is_block_tangled, mut is_warp_tangled) = (false, false);
    let mut finish = |phase: &mut Vec<Member>, is_tangled: bool| {
        if !is_tangled && phase.iter().any(|member| member.access.kind != AccessKind::Load) {
            phase.sort_by_key(|member| member.group);
            for group in phase.chunk_by(|a, b| a.group == b.group) {
                let is_written = group.iter().any(|member| member.access.kind != AccessKind::Load);
                if is_written
                    && let print = fingerprint(context, group)
                    && !clean.0.contains(&print)
                    && sweep::is_clean(context, group, &mut shadow, found)
                {
                    clean.0.insert(print);
                }
            }
        }
        phase.clear();
    };
    for (position, event) in context.trace.events.iter().enumerate() {
        match &event.kind {
            EventKind::Access(access) => {
                warp_epoch += u32::from(is_warp_tangled);
                phase.extend(member(context, event, access).map(|it| Member {
                    warp_epoch,
                    phase: last_barrier,
                    ..it
                }));
            }
            EventKind::Barrier(barrier) => {
                let is_partial = *event.active != context.all
                    && (barrier.is_counted || is_outlived(context, position));
                let is_tangled = is_partial || barrier.is_arrival;
                finish(&mut phase, is_block_tangled);
                (is_block_tangled, is_warp_tangled) = (is_tangled, false);
                last_barrier = Some(event.site);
            }
            EventKind::WarpSync { members } => {
                warp_epoch += 1;
                is_warp_tangled = !context.missing_members(event, members).is_empty();
            }
            EventKind::Handshake => {
                finish(&mut phase, is_block_tangled);
                is_block_tangled = true;
            }
            EventKind::Gap => finish(&mut phase, is_block_tangled),
            _ => {}
        }
    }
    finish(&mut phase, is_block_tangled);
}

/// Of all that decides whether two threads meet.
fn fingerprint(context: &Context, group: &[Member]) -> u64 {
    let mut hasher = FxHasher::default();
    group[0].group.variable.map(|id| context.module.variables[id].bytes).hash(&mut hasher);
    for Member { event, access, warp_epoch, is_picked_by_input, .. } in group {
        (access.kind, access.bytes, access.is_volatile, is_picked_by_input).hash(&mut hasher);
        (access.address.identity(), warp_epoch - group[0].warp_epoch).hash(&mut hasher);
        event.active.hash(&mut hasher);
    }
    hasher.finish()
}

/// Whether a thread that is not at this event works after it.
fn is_outlived(context: &Context, position: usize) -> bool {
    let active = &context.trace.events[position].active;
    (context.last_work().iter().enumerate())
        .any(|(thread, &last)| last > Some(position) && !active.contains(thread))
}

fn member<'t>(context: &Context, event: &'t Event, access: &'t Access) -> Option<Member<'t>> {
    let (variable, scalars) = (access.variable(), access.basis.inputs.scalars());
    let space = match access.pointer {
        Pointer::Variable(id, _) => context.module.variables[id].space,
        Pointer::Global => Space::Global,
        _ => access.space?,
    };
    let is_global = match space {
        Space::Shared if variable.is_some() || scalars.len() == 1 => false,
        Space::Global if context.is_block_known && access.kind == AccessKind::Store => true,
        _ => return None,
    };
    if event.control.has(Mark::Invented) || !is_trusted(context, access.basis, is_global) {
        return None;
    }
    let is_picked_by_input = variable.is_some()
        && access.kind == AccessKind::Load
        && !scalars.is_empty()
        && !access.address.varies();
    let shifted_by = if is_picked_by_input { InputSet::default() } else { scalars };
    // A size that takes the address out of its variable is not one that the code was meant for.
    if !shifted_by.is_empty() && access.overrunning(context.module, &event.active).is_some() {
        return None;
    }
    let group = Group { is_global, variable, shifted_by };
    Some(Member { event, access, group, warp_epoch: 0, is_picked_by_input, phase: None })
}

/// Whether threads that meet at such an address do so by the code's doing, not the sample's.
fn is_trusted(context: &Context, address: Basis, is_global: bool) -> bool {
    let is_by_thread = address.has(Mark::Thread);
    // Data that is added to a thread's own place may well keep inside it, unless all data are equal.
    let is_data_trusted = !is_global && (!is_by_thread || context.sample.style == Style::Flat);
    !address.has(Mark::Invented)
        && (!address.has(Mark::Entangled) || !is_global && !is_by_thread)
        && (!address.inputs.has_data() || is_data_trusted)
        && context.sample.is_roomy_in(address.inputs)
}

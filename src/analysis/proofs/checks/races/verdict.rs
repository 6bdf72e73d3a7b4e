//! Decides what it means that two threads met.

use super::Member;
use super::shadow::Writer;
use super::sweep::{Conflict, Sweep, in_one_warp};
use crate::analysis::proofs::fault::{Fault, FaultKind, Party, Race, RaceKind};
use crate::analysis::proofs::trace::AccessKind::{Atomic, Load, Store};
use crate::analysis::proofs::value::{Basis, Mark};
use crate::diagnostic::Severity;

/// How many accesses are searched for one that excuses or confirms a conflict.
const MOST_NEIGHBOURS: usize = 64;

impl Member<'_> {
    /// The threads that touch `offset`.
    fn threads_at(&self, offset: i64) -> impl Iterator<Item = usize> {
        let bytes = i64::from(self.access.bytes);
        self.event
            .active
            .iter()
            .filter(move |&thread| (0..bytes).contains(&(offset - self.offset(thread))))
    }

    fn party(&self, thread: u16) -> Party {
        Party { site: self.event.site, thread: thread.into(), access: self.access.kind }
    }
}

impl Sweep<'_, '_> {
    pub(super) fn judge(&mut self, mut conflict: Conflict) -> Option<Fault> {
        let members = self.members;
        let [own, other] = [conflict.own, conflict.other].map(|it| &members[it.access as usize]);
        if own.access.kind == Load && other.access.kind == Store {
            conflict = self.unless_written_alike(conflict)?;
        }
        let severity = self.severity(conflict.kind, [own, other])?;
        let mut writers = [conflict.other, conflict.own];
        writers.sort_by_key(|writer| writer.access);
        let [first, second] = writers.map(|it| members[it.access as usize].party(it.thread));
        let Member { group, phase, .. } = *own;
        let (kind, offset) = (conflict.kind, conflict.offset);
        let race = Race {
            variable: group.variable,
            is_global: group.is_global,
            kind,
            offset,
            first,
            second,
            phase,
        };
        let data = Basis::from((own.access.basis | other.access.basis).inputs.only_data());
        let later = members[writers[1].access as usize].event;
        Some(Fault {
            severity,
            ..self.context.fault(later, second.thread, data, FaultKind::Race(race))
        })
    }

    fn severity(&self, kind: RaceKind, pair: [&Member; 2]) -> Option<Severity> {
        let is_update = pair.iter().any(|member| self.is_update(member));
        // Data that picks the place, or the thread, may be meant to pick each only once.
        let are_placed_by_data = pair.iter().all(|member| member.access.basis.inputs.has_data());
        let are_chosen_by_data = pair.iter().all(|member| member.event.control.inputs.has_data());
        if are_placed_by_data && !is_update && pair[1].access.kind != Atomic {
            return None;
        }
        let is_warp_code =
            || kind == RaceKind::LockStep || pair.iter().any(|it| self.may_keep_to_warps(it));
        let is_suspicion =
            are_chosen_by_data && !is_update || !self.context.is_block_known && is_warp_code();
        Some(if is_suspicion { Severity::Note } else { Severity::Warning })
    }

    /// Whether a size parameter may be meant to keep each warp to itself: the access stands under
    /// `tid < n`, or in a loop up to `n` of a kernel that has no barrier at all.
    fn may_keep_to_warps(&self, member: &Member) -> bool {
        let (function, event) = (self.context.function, member.event);
        let is_in_loop = || {
            function.loops().depth(function.cfg().block_of(event.call.unwrap_or(event.site.instr)))
                > 0
        };
        event.control.has(Mark::Limit)
            || !event.control.inputs.scalars().is_empty()
                && is_in_loop()
                && !self.context.trace.has_barrier
    }

    /// A read is safe if its own thread or warp has already written what the other thread writes.
    fn unless_written_alike(&mut self, conflict: Conflict) -> Option<Conflict> {
        let (members, reader) = (self.members, conflict.own);
        let earlier = (0..reader.access).rev().take(MOST_NEIGHBOURS);
        for access in earlier.filter(|&at| members[at as usize].access.kind == Store) {
            let writers = members[access as usize].threads_at(conflict.offset);
            let writers = writers.map(|thread| Writer { access, thread: thread as u16 });
            let nearest = writers
                .filter(|&it| in_one_warp(it, reader))
                .max_by_key(|it| it.thread == reader.thread);
            let Some(nearest) = nearest else { continue };
            let is_the_other =
                (nearest.access, nearest.thread) == (conflict.other.access, conflict.other.thread);
            if is_the_other || !self.write_the_same(nearest, conflict.other)? {
                break;
            }
            return self
                .conflict(reader, nearest, conflict.offset)
                .filter(|_| nearest.thread != reader.thread);
        }
        Some(conflict)
    }

    /// Whether a store follows a load through the same address, or a load precedes such a store.
    pub(super) fn is_update(&self, member: &Member) -> bool {
        let is_twin = |other: &&Member| {
            other.event.active == member.event.active
                && other.access.address.identity() == member.access.address.identity()
        };
        let position =
            self.members.partition_point(|it| std::ptr::from_ref(it.event) < member.event);
        let nearby = self.members[position.saturating_sub(MOST_NEIGHBOURS / 2)..]
            .iter()
            .take(MOST_NEIGHBOURS);
        let mut twins = nearby.filter(is_twin).map(|it| it.access.kind);
        !member.access.is_volatile
            && twins.any(|kind| kind == Load)
            && twins.any(|kind| kind == Store)
    }
}

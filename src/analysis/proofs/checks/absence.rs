//! Finds out why threads are missing where others wait for them.
//!
//! A thread that leaves the kernel is no longer waited for, so it is only missed if it still does
//! work after it has parted from the others.

use super::Context;
use crate::analysis::proofs::fault::Absence;
use crate::analysis::proofs::threads::Threads;
use crate::analysis::proofs::trace::{Event, EventKind};
use crate::analysis::proofs::value::Basis;
use crate::isa::Space;

/// How far back the parting branch is looked for, in events.
const LOOK_BACK: usize = 4096;

impl Context<'_> {
    /// One of the `missing` threads that works on without coming to the event at `position`, and what
    /// the branch that took it away rests on.
    pub(super) fn absence(&self, position: usize, missing: Threads) -> Option<(Absence, Basis)> {
        let events = &self.trace.events;
        let present = *events[position].active;
        let last_work = self.last_work();
        let mut unexplained = missing.filter(|thread| last_work[thread].is_some());
        for (at, event) in events[..position].iter().enumerate().rev().take(LOOK_BACK) {
            if unexplained.is_empty() {
                break;
            }
            let EventKind::Branch { taken: Some(taken), condition } = &event.kind else { continue };
            let sides = [**taken, *event.active - **taken];
            let Some(side) = sides.iter().position(|side| side.intersects(&present)) else {
                continue;
            };
            let parted = sides[1 - side] & unexplained;
            if let Some(thread) = parted.iter().find(|&thread| last_work[thread] > Some(at)) {
                let work = events[at..]
                    .iter()
                    .find(|it| it.active.contains(thread) && self.is_work(it))?;
                return Some((Absence { thread, branch: event.site, work: work.site }, *condition));
            }
            unexplained = unexplained - parted;
        }
        None
    }

    pub(super) fn last_work(&self) -> &[Option<usize>] {
        self.last_work.get_or_init(|| {
            let mut last_work = vec![None; self.block.threads()];
            let mut unseen = self.all - self.trace.aborted;
            for (position, event) in self.trace.events.iter().enumerate().rev() {
                if self.is_work(event) {
                    (unseen & *event.active)
                        .iter()
                        .for_each(|thread| last_work[thread] = Some(position));
                    unseen = unseen - *event.active;
                    if unseen.is_empty() {
                        break;
                    }
                }
            }
            last_work
        })
    }

    /// A barrier, a call, or an access to memory that other threads can see.
    fn is_work(&self, event: &Event) -> bool {
        match &event.kind {
            EventKind::Access(access) => {
                let space =
                    access.variable().map(|id| self.module.variables[id].space).or(access.space);
                !matches!(space, Some(Space::Param | Space::Local | Space::Const))
            }
            EventKind::Barrier(_) | EventKind::Work => true,
            _ => false,
        }
    }
}

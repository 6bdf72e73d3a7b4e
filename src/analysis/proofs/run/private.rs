//! The memory that each thread has to itself: local variables and the parameters of calls.
//!
//! A value stored where all threads use one offset is kept whole, which covers arguments and the
//! stack slots of a debug build. For other stores, only the fact that a word was written is kept.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::memory::Element;
use super::{Frame, Register};
use crate::analysis::proofs::inputs::mix;
use crate::analysis::proofs::lanes::Lanes;
use crate::analysis::proofs::threads::Threads;
use crate::analysis::proofs::trace::{Storage, Unwritten};
use crate::analysis::proofs::value::{Mark, Value};
use crate::isa::Space;
use crate::sema::VarId;

const WORD: i64 = 4;
const WIDEST_ELEMENT: i64 = 16;

#[derive(Debug, Default)]
pub(super) struct PrivateMemory {
    variables: FxHashMap<VarId, Contents>,
    /// Counts the times that something unknown may have written any local variable.
    generation: u32,
    /// Counts the stores that gave a local variable a defined value.
    pub local_writes: u32,
}

#[derive(Clone, Debug, Default)]
struct Contents {
    /// By offset: a size in bytes, and what was stored.
    cells: BTreeMap<i64, (u32, Register)>,
    /// By word: the threads that wrote to it.
    written: FxHashMap<i64, Threads>,
    /// An input chose where a store went, so any word may have been written.
    is_scattered: bool,
    generation: u32,
}

impl PrivateMemory {
    pub(super) fn forget_locals(&mut self) {
        self.generation += 1;
    }

    /// Hands an argument to a callee, or a result back.
    pub(super) fn pass(&mut self, from: VarId, to: VarId) {
        let contents = self.variables.get(&from).cloned().unwrap_or_default();
        self.variables.insert(to, contents);
    }

    pub(super) fn clear(&mut self, variable: VarId) {
        self.variables
            .insert(variable, Contents { generation: self.generation, ..Contents::default() });
    }

    /// Whether a variable holds something computed from an address.
    pub(super) fn holds_address(&self, variable: VarId) -> bool {
        let mut cells = self.variables.get(&variable).into_iter().flat_map(|it| it.cells.values());
        cells.any(|(_, cell)| cell.value.as_ref().is_some_and(|it| it.basis.has(Mark::Address)))
    }

    fn contents(&mut self, variable: VarId, space: Space) -> &mut Contents {
        let contents = self.variables.entry(variable).or_default();
        if space == Space::Local && contents.generation != self.generation {
            *contents =
                Contents { is_scattered: true, generation: self.generation, ..Contents::default() };
        }
        contents
    }
}

impl Frame<'_, '_, '_> {
    fn contents(&mut self, variable: VarId) -> &mut Contents {
        self.run.private.contents(variable, self.run.module.variables[variable].space)
    }

    pub(super) fn store_private(&mut self, variable: VarId, to: &Element, mut content: Register) {
        let Value { lanes, basis, .. } = to.address;
        let (active, bytes) = (self.active.clone(), to.ty.bytes());
        let start = |thread| lanes.offset(thread) + i64::from(to.offset);
        if lanes.varies() {
            self.run.runner.work += self.run.threads as u64 / 4;
        }
        // Adding to a counter that was never cleared does not define it.
        let defines = content.unwritten.as_ref().is_none_or(|it| it.threads != *active);
        let is_local = self.run.module.variables[variable].space == Space::Local;
        self.run.private.local_writes += u32::from(defines && is_local);
        let contents = self.contents(variable);
        contents.is_scattered |= defines && !basis.is_fixed();
        if lanes.varies() || !basis.is_fixed() {
            contents.cells.clear();
            if defines && !contents.is_scattered {
                for thread in active.iter() {
                    let words = words(start(thread), bytes);
                    words.for_each(|word| contents.written.entry(word).or_default().insert(thread));
                }
            }
            return;
        }

        let start = start(0);
        for word in words(start, bytes).filter(|_| defines && is_local) {
            let writers = contents.written.entry(word).or_default();
            *writers = *writers | *active;
        }
        let nearby = start - WIDEST_ELEMENT..start + i64::from(bytes);
        let overlapped =
            contents.cells.extract_if(nearby, |&at, (size, _)| at + i64::from(*size) > start);
        let old = overlapped.filter(|&(at, (size, _))| (at, size) == (start, bytes)).last();
        if let Some((_, (_, old))) = old
            && active.len() + self.run.exited.len() < self.run.threads
            && let Some((new, old)) = content.value.take().zip(old.value)
        {
            content.value = Some(self.run.blend(&active, new, old, self.control.basis()));
        }
        self.contents(variable).cells.insert(start, (bytes, content));
    }

    pub(super) fn load_private(&mut self, variable: VarId, from: &Element) -> Register {
        let Value { lanes, basis, .. } = from.address;
        let start = |thread| lanes.offset(thread) + i64::from(from.offset);
        let cell =
            (!lanes.varies()).then(|| self.contents(variable).cells.get(&start(0))).flatten();
        let mut found = match cell {
            Some((bytes, cell)) if *bytes == from.ty.bytes() => cell.clone(),
            _ => Register::default(),
        };
        if let Some(value) = &mut found.value {
            value.basis |= basis.of_choice();
        } else if self.program.computes(self.instr) && self.contents(variable).is_scattered {
            // It differs between threads as far as anyone knows.
            self.run.charge_vector();
            let lanes = Lanes::from_fn(self.run.threads, |thread| mix(3, thread as u64) & 3);
            found.value = Some(Value::new(lanes, Mark::Invented.into()));
        }
        if found.unwritten.is_none() && self.run.module.variables[variable].space == Space::Local {
            let threads = self.threads_without_write(variable, from);
            let read = Some((self.site(), self.run.trace.events.len()));
            found.unwritten = (!threads.is_empty())
                .then(|| Rc::new(Unwritten { threads, storage: Storage::Local(variable), read }));
        }
        found
    }

    /// The active threads that have written no part of an element.
    fn threads_without_write(&mut self, variable: VarId, element: &Element) -> Threads {
        let Value { lanes, basis, .. } = element.address;
        let size = self.run.module.variables[variable].bytes.unwrap_or(0) as i64;
        let start = |thread| lanes.offset(thread) + i64::from(element.offset);
        let (active, bytes) = (*self.active, element.ty.bytes());
        if lanes.varies() {
            self.run.runner.work += self.run.threads as u64 / 4;
        }
        let is_sampled = basis.has(Mark::Invented)
            || basis.has(Mark::OpenLoop)
            || !basis.inputs.scalars().is_empty();
        let Contents { written, is_scattered, .. } = &*self.contents(variable);
        let writers = |start| words(start, bytes).filter_map(|word| written.get(&word));
        if *is_scattered {
            Threads::default()
        } else if written.is_empty() {
            active
        } else if is_sampled {
            Threads::default()
        } else if lanes.varies() {
            active.filter(|t| {
                (0..size).contains(&start(t)) && !writers(start(t)).any(|it| it.contains(t))
            })
        } else if (0..size).contains(&start(0)) {
            writers(start(0)).fold(active, |rest, writers| rest - *writers)
        } else {
            Threads::default()
        }
    }
}

pub(super) fn words(start: i64, bytes: u32) -> impl Iterator<Item = i64> {
    start.div_euclid(WORD)..=(start + i64::from(bytes) - 1).div_euclid(WORD)
}

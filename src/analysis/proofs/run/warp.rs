//! Barriers, and the instructions by which lanes exchange values.

use super::Frame;
use super::compute::basis_of;
use crate::analysis::proofs::action::Action;
use crate::analysis::proofs::lanes::Lanes;
use crate::analysis::proofs::threads::Threads;
use crate::analysis::proofs::trace::{Barrier, EventKind};
use crate::analysis::proofs::value::{Mark, Value};
use crate::analysis::values::WARP_SIZE;
use crate::isa::{Modifier, Opcode, Operation};
use crate::sema::Operand;

impl Frame<'_, '_, '_> {
    pub(super) fn barrier(&mut self, barrier: Barrier) {
        let function = &self.program.function;
        // A reduction has a result and a predicate besides the barrier's number.
        let uncounted = if function.operation(self.instr).has(Modifier::Red) { 3 } else { 1 };
        let is_counted = function.operands(self.instr).len() > uncounted;
        self.run.barriers += 1;
        self.record(EventKind::Barrier(Barrier { is_counted, ..barrier }));
    }

    pub(super) fn meet_in_warp(&mut self) {
        if let Some(mask) = self.program.function.operands(self.instr).last() {
            let members = self.read(mask);
            self.record(EventKind::WarpSync { members });
        }
    }

    pub(super) fn exchange(
        &mut self,
        operation: &Operation,
        destination: &Operand,
        values: &[Value],
    ) {
        // Which lanes take part is an input too, if a branch on one led here.
        let basis = basis_of(values) | self.control.basis().of_choice();
        let result = match (operation.opcode, values) {
            (Opcode::Shfl, [_, _, _, ..]) => return self.shuffle(operation, destination, values),
            (Opcode::Activemask, _) => Value::new(self.by_warp(|_, active| active.into()), basis),
            (Opcode::Vote, [vote, ..]) => {
                let yes = self.voters(vote);
                let members =
                    |thread| values.get(1).map_or(u32::MAX, |mask| mask.lanes.get(thread) as u32);
                let count = |thread, active: u32| {
                    let asked = active & members(thread);
                    tally(operation, yes.lanes(thread / WARP_SIZE) & asked, asked)
                };
                Value::new(self.by_warp(count), basis)
            }
            (Opcode::Bar | Opcode::Barrier, [.., vote]) => {
                let yes = self.voters(vote).len();
                let number = match operation.has(Modifier::Popc) {
                    true => yes as u64,
                    false if operation.has(Modifier::And) => u64::from(yes == self.active.len()),
                    false => u64::from(yes > 0),
                };
                Value::new(Lanes::same(number), basis | Mark::Entangled)
            }
            _ => return self.opaque(Action::Handshake, operation, &[]),
        };
        self.write(destination, result);
    }

    fn voters(&self, vote: &Value) -> Threads {
        self.part(vote.lanes.truth()).0.map_or_else(Threads::default, |yes| *yes)
    }

    /// Computes each thread's number from the active lanes of its warp.
    fn by_warp(&mut self, number: impl Fn(usize, u32) -> u64) -> Lanes {
        self.run.charge_vector();
        Lanes::from_fn(self.run.threads, |thread| {
            number(thread, self.active.lanes(thread / WARP_SIZE))
        })
    }

    fn shuffle(&mut self, operation: &Operation, destination: &Operand, values: &[Value]) {
        let mode = [Modifier::Up, Modifier::Down, Modifier::Bfly]
            .into_iter()
            .find(|&mode| operation.has(mode));
        let threads = self.run.threads;
        let source = |thread: usize| {
            let [selector, bounds] = [1, 2].map(|at| values[at].lanes.get(thread) as usize);
            let lane = source_lane(mode, thread % WARP_SIZE, selector, bounds)?;
            Some(thread / WARP_SIZE * WARP_SIZE + lane).filter(|&source| source < threads)
        };
        let (result, in_range) = match destination.children().map(|pair| &self.body[pair]) {
            Some([result, in_range]) => (result, Some(in_range)),
            _ => (destination, None),
        };
        let basis = basis_of(&values[..3]);
        if let Some(in_range) =
            in_range.filter(|it| it.register().is_some_and(|reg| self.program.needs(reg)))
        {
            let lanes = self.by_warp(|thread, _| source(thread).is_some().into());
            self.write(in_range, Value::new(lanes, basis_of(&values[1..3]) | Mark::Thread));
        }
        let lanes = match values[0].lanes.varies() {
            true => self.by_warp(|thread, _| values[0].lanes.get(source(thread).unwrap_or(thread))),
            false => values[0].lanes.clone(),
        };
        self.write(result, Value::new(lanes, basis));
    }
}

fn tally(operation: &Operation, yes: u32, asked: u32) -> u64 {
    if operation.has(Modifier::Ballot) {
        yes.into()
    } else if operation.has(Modifier::Any) {
        (yes != 0).into()
    } else {
        (yes == asked || yes == 0 && operation.has(Modifier::Uni)).into()
    }
}

/// The lane that `shfl` reads, unless it lies outside the segment. No `mode` is `.idx`.
fn source_lane(
    mode: Option<Modifier>,
    lane: usize,
    selector: usize,
    bounds: usize,
) -> Option<usize> {
    let (selector, segment) = (selector % WARP_SIZE, (bounds >> 8) % WARP_SIZE);
    let edge = (lane & segment) | ((bounds % WARP_SIZE) & !segment);
    let source = match mode {
        Some(Modifier::Up) => return lane.checked_sub(selector).filter(|&source| source >= edge),
        Some(Modifier::Down) => lane + selector,
        Some(_) => lane ^ selector,
        None => (lane & segment) | (selector & !segment),
    };
    (source <= edge).then_some(source)
}

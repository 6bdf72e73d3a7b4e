//! Follows values that nothing wrote until they have an effect.
//!
//! Compilers leave registers undefined on purpose, then copy them, compute on them and pack them
//! with other fields. So reading one is no fault yet. It becomes one when a thread branches on the
//! result, uses it as an address, or stores it where the host can see it.

use std::rc::Rc;

use cranelift_entity::EntityRef;

use super::memory::Element;
use super::private::words;
use super::{Frame, Register};
use crate::analysis::proofs::action::Action;
use crate::analysis::proofs::threads::Threads;
use crate::analysis::proofs::trace::{Effect, EventKind, Storage, Unwritten};
use crate::isa::{Opcode, Type};
use crate::sema::{Operand, RegId, VarId};

impl Unwritten {
    fn among(self: &Rc<Self>, threads: Threads) -> Option<Rc<Self>> {
        match self.threads & threads {
            none if none.is_empty() => None,
            all if all == self.threads => Some(self.clone()),
            threads => Some(Rc::new(Self { threads, ..**self })),
        }
    }
}

impl Frame<'_, '_, '_> {
    pub(super) fn mark_undefined_registers(&mut self) {
        for &reg in &self.program.undefined {
            let unwritten =
                Unwritten { threads: *self.active, storage: Storage::Register(reg), read: None };
            self.registers[reg.index()].unwritten = Some(Rc::new(unwritten));
        }
        self.unwritten_registers = self.program.undefined.len();
    }

    /// The active threads in which `operand` is unwritten.
    pub(super) fn unwritten(&self, operand: &Operand) -> Option<Rc<Unwritten>> {
        let held = self.registers[operand.register()?.index()].unwritten.as_ref()?;
        let mut found = held.among(*self.active)?;
        if found.read.is_none() {
            Rc::make_mut(&mut found).read = Some((self.site(), self.run.trace.events.len()));
        }
        Some(found)
    }

    /// All that a store or a call copies from `operand`.
    pub(super) fn content(&mut self, operand: &Operand) -> Register {
        let is_computed = operand.register().is_none_or(|reg| self.program.needs(reg));
        Register {
            value: is_computed.then(|| self.read(operand)),
            unwritten: self.unwritten(operand),
        }
    }

    /// Replaces what is known of the active threads. A register remembers one cause.
    pub(super) fn set_unwritten(&mut self, reg: RegId, new: Option<Rc<Unwritten>>) {
        if new.is_none() && self.unwritten_registers == 0 {
            return;
        }
        let kept = self.take_unwritten(reg).and_then(|old| old.among(old.threads - *self.active));
        let held = new.and_then(|new| new.among(*self.active)).or(kept);
        self.unwritten_registers += usize::from(held.is_some());
        self.registers[reg.index()].unwritten = held;
    }

    pub(super) fn take_unwritten(&mut self, reg: RegId) -> Option<Rc<Unwritten>> {
        self.registers[reg.index()].unwritten.take().inspect(|_| self.unwritten_registers -= 1)
    }

    pub(super) fn observe(&mut self, operand: &Operand, effect: Effect) {
        if self.unwritten_registers > 0 {
            self.observe_together(&[operand], effect);
        }
    }

    /// Only threads in which all of `operands` are unwritten count: one alone may be padding.
    pub(super) fn observe_together(&mut self, operands: &[&Operand], effect: Effect) {
        if let Some(value) = self.unwritten_in_all(operands.iter().copied()) {
            self.record(EventKind::Unwritten { value, effect });
            for reg in operands.iter().filter_map(|operand| operand.register()) {
                self.set_unwritten(reg, None);
            }
        }
    }

    fn unwritten_in_all<'o>(
        &self,
        mut operands: impl Iterator<Item = &'o Operand>,
    ) -> Option<Rc<Unwritten>> {
        let first = self.unwritten(operands.next()?)?;
        operands.try_fold(first, |so_far, operand| so_far.among(self.unwritten(operand)?.threads))
    }

    #[inline]
    pub(super) fn pass_on_unwritten(&mut self, action: Action) {
        if matches!(action, Action::Warp { .. })
            && self.program.function.operation(self.instr).opcode == Opcode::Shfl
        {
            return self.shuffle_unwritten();
        }
        let holds_one = |reg: RegId| self.registers[reg.index()].unwritten.is_some();
        if self.unwritten_registers > 0
            && (self.uses.reads(self.instr).any(holds_one)
                || self.uses.writes(self.instr).iter().any(|write| holds_one(write.reg)))
        {
            let operands = self.program.function.operands(self.instr);
            let result = self.unwritten_result(action, operands.get(1..).unwrap_or_default());
            for write in self.uses.writes(self.instr) {
                self.set_unwritten(write.reg, result.clone());
            }
        }
    }

    fn unwritten_result(&mut self, action: Action, sources: &[Operand]) -> Option<Rc<Unwritten>> {
        use Opcode::*;
        let operation = self.program.function.operation(self.instr);
        match (operation.opcode, sources) {
            _ if action.has_effect() || matches!(action, Action::Warp { .. }) => None,
            (Selp, [first, second, condition]) => self.unwritten(condition).or_else(|| {
                // With a condition that was not computed, either may be the one that is dropped.
                if !condition.register().is_some_and(|reg| self.program.needs(reg)) {
                    return self.unwritten_in_all([first, second].into_iter());
                }
                let truth = self.read(condition).lanes;
                let (holds, fails) = self.part(truth.truth());
                let chosen = |threads: Option<Rc<Threads>>, operand| {
                    self.unwritten(operand)?.among(*threads?)
                };
                chosen(holds, first).or_else(|| chosen(fails, second))
            }),
            (Mov, [packed]) if packed.children().is_some() => {
                self.unwritten_in_all(self.body[packed.children()?].iter())
            }
            // A written operand may mask the other out, or fill the only bits that are used.
            (And | Or | Bfi | Prmt | Lop3 | Shf | Slct, _) => {
                let is_logic = operation.ty() == Some(Type::Pred);
                self.unwritten_in_all(
                    sources.iter().filter(|it| is_logic || it.register().is_some()),
                )
            }
            _ => sources.iter().find_map(|source| self.unwritten(source)),
        }
    }

    pub(super) fn store_unwritten_in_shared(
        &mut self,
        variable: VarId,
        to: &Element,
        value: Option<Rc<Unwritten>>,
    ) {
        if value.is_none() && self.run.unwritten_shared.is_empty() {
            return;
        }
        self.run.runner.work += self.run.threads as u64 / 4;
        for thread in self.active.iter() {
            let value =
                value.as_ref().filter(|it| it.threads.contains(thread) && to.ty.bytes() >= 4);
            for word in words(to.address.lanes.offset(thread) + i64::from(to.offset), to.ty.bytes())
            {
                match value.filter(|_| to.address.basis.inputs.is_empty()) {
                    Some(value) => {
                        self.run.unwritten_shared.insert((variable, word), value.clone())
                    }
                    None => self.run.unwritten_shared.remove(&(variable, word)),
                };
            }
        }
    }

    pub(super) fn unwritten_in_shared(
        &mut self,
        variable: VarId,
        from: &Element,
    ) -> Option<Rc<Unwritten>> {
        if self.run.unwritten_shared.is_empty() || !from.address.basis.inputs.is_empty() {
            return None;
        }
        self.run.runner.work += self.run.threads as u64 / 4;
        let held = |thread| {
            let word =
                words(from.address.lanes.offset(thread) + i64::from(from.offset), 1).next()?;
            self.run.unwritten_shared.get(&(variable, word))
        };
        let threads = self.active.filter(|thread| held(thread).is_some());
        Some(Rc::new(Unwritten { threads, ..**held(threads.lowest()?)? }))
    }
}

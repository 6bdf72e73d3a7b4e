//! A function made ready to run: its schedule, and the instructions worth computing.
//!
//! Only the backward slice of addresses, guards and member masks is computed, which leaves out the
//! floating-point bulk of most kernels. The slice is taken over registers, whatever their place.

use std::ops::Deref;

use cranelift_entity::EntityRef;
use fixedbitset::FixedBitSet;

use super::action::Action;
use super::schedule::Schedule;
use super::trace::AccessKind;
use crate::analysis::FunctionAnalysis;
use crate::analysis::liveness::Liveness;
use crate::analysis::register_uses::Write;
use crate::flow::Cfg;
use crate::isa::{Opcode, Space};
use crate::sema::{Instr, InstrId, Operand, RegId, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Addresses,
    /// Also what stores write, to tell whether two of them write the same.
    StoredValues,
}

/// The function under analysis has its analyses at hand; a callee's are made for the purpose.
pub enum Subject<'a> {
    Root(&'a FunctionAnalysis<'a>),
    Callee(Box<FunctionAnalysis<'a>>),
}

pub struct Program<'a> {
    pub function: Subject<'a>,
    pub schedule: Schedule,
    actions: &'a [Action],
    needed: FixedBitSet,
    computed: FixedBitSet,
    /// The registers that some path reads before it writes them.
    pub undefined: Vec<RegId>,
    /// Whether a value that nothing wrote can arise here, or be passed in.
    pub may_meet_unwritten: bool,
}

impl<'a> Deref for Subject<'a> {
    type Target = FunctionAnalysis<'a>;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Root(function) => function,
            Self::Callee(function) => function,
        }
    }
}

impl<'a> Program<'a> {
    /// `None` if the function has errors, or is too large to analyse.
    pub fn new(function: Subject<'a>, detail: Detail) -> Option<Self> {
        let (body, module) = (function.body, function.module);
        let liveness = function.liveness().filter(|_| !body.has_errors)?;
        let is_plain = |&reg: &RegId| {
            let register = &body.registers[reg];
            register.vector == 1 && !matches!(register.role, Role::Parameter(_))
        };
        let undefined: Vec<RegId> = liveness.live_in(Cfg::ENTRY).filter(is_plain).collect();
        let has_locals =
            body.variables.iter().any(|&id| module.variables[id].space == Space::Local);
        let shares_locals = has_locals || matches!(function, Subject::Callee(_));
        let has_calls = !function.parent.call_graph().sites(function.id).is_empty();
        let mut program = Self {
            schedule: Schedule::new(&function),
            actions: function.parent.actions(),
            needed: FixedBitSet::with_capacity(body.registers.len()),
            computed: FixedBitSet::with_capacity(body.instrs.len()),
            may_meet_unwritten: shares_locals || has_calls || !undefined.is_empty(),
            undefined,
            function,
        };
        program.slice(detail, shares_locals);
        Some(program)
    }

    pub fn action(&self, instr: &Instr) -> Action {
        self.actions[instr.op.index()]
    }

    /// Whether something needs a result of `instr`.
    pub fn computes(&self, instr: InstrId) -> bool {
        self.computed.contains(instr.index())
    }

    pub fn needs(&self, reg: RegId) -> bool {
        self.needed.contains(reg.index())
    }

    pub fn liveness(&self) -> Option<&Liveness> {
        self.function.liveness()
    }

    fn slice(&mut self, detail: Detail, shares_locals: bool) {
        const NONE: u32 = u32::MAX;
        let (body, uses) = (self.function.body, self.function.register_uses());
        // Each register's writers, as a linked list through `writers`.
        let mut last_writer = vec![NONE; body.registers.len()];
        let mut writers: Vec<(InstrId, u32)> = Vec::with_capacity(body.instrs.len());
        let returned = body.registers.iter().filter(|(_, register)| register.role == Role::Return);
        let mut wanted = Vec::with_capacity(body.instrs.len());
        wanted.extend(returned.map(|(reg, _)| reg));
        for (id, instr) in &body.instrs {
            for &Write { reg, .. } in uses.writes(id) {
                writers.push((id, last_writer[reg.index()]));
                last_writer[reg.index()] = writers.len() as u32 - 1;
            }
            let action = self.action(instr);
            if instr.guard.is_some() || action.has_effect() || matches!(action, Action::Jump) {
                self.add_roots(id, detail, shares_locals, &mut wanted);
            }
        }
        while let Some(reg) = wanted.pop() {
            if self.needed.put(reg.index()) {
                continue;
            }
            let mut link = last_writer[reg.index()];
            while let Some(&(writer, earlier)) = writers.get(link as usize) {
                if !self.computed.put(writer.index()) {
                    for &reg in uses.reads(writer) {
                        if !self.needs(reg) {
                            wanted.push(reg);
                        }
                    }
                }
                link = earlier;
            }
        }
    }

    /// Adds the registers that `instr` needs for its own sake.
    fn add_roots(&self, id: InstrId, detail: Detail, shares_locals: bool, wanted: &mut Vec<RegId>) {
        let body = self.function.body;
        let instr = &body.instrs[id];
        let operands = &body[instr.operands];
        wanted.extend(instr.guard.map(|guard| guard.reg));
        let needs_all = match self.action(instr) {
            Action::Access(kind) => {
                let address = operands.get(usize::from(instr.writes_operand(0)));
                if let Some(address) = address {
                    body.for_each_leaf(address, &mut |leaf| wanted.extend(leaf.register()));
                }
                let operation = self.function.module.operation(instr);
                let is_integral = operation.ty().is_some_and(|ty| ty.is_integral());
                kind == AccessKind::Store
                    && match operation.space() {
                        _ if detail == Detail::StoredValues => true,
                        Some(Space::Param) => true,
                        Some(Space::Local) | None => shares_locals && is_integral,
                        _ => false,
                    }
            }
            Action::Warp { has_members: true } => {
                // The member mask, and for a shuffle what picks the source lane.
                let first = operands.len().saturating_sub(if operands.len() == 5 { 3 } else { 1 });
                wanted.extend(operands[first..].iter().filter_map(Operand::register));
                false
            }
            Action::Call => true,
            Action::Jump => self.function.module.operation(instr).opcode == Opcode::Brx,
            _ => false,
        };
        if needs_all {
            wanted.extend(self.function.register_uses().reads(id));
        }
    }
}

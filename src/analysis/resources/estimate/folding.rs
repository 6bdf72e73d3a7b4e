//! Which PTX registers need machine registers of their own, and how many.
//!
//! Two sparse passes. Backwards from the instructions with effects, each register learns whether
//! none, the low word or all of it is needed. Forwards, a register that is written once learns
//! whether it is a constant, only another register in disguise, or cheap to compute again.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};

use super::behaviour::{Behaviour, Kind};
use crate::analysis::FunctionAnalysis;
use crate::analysis::register_uses::{RegisterUses, Write};
use crate::isa::{SpecialRegister, Type};
use crate::sema::{Body, Instr, InstrId, Module, OpId, Operand, RegId, Role};

/// The longest chain of instructions that ptxas repeats to save a register.
const MOST_STEPS: u8 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    #[default]
    Nothing,
    LowWord,
    All,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Home {
    #[default]
    Own,
    /// An immediate, or a place in the constant bank.
    Constant,
    /// Recomputed for free from a register that is written once.
    Alias(RegId),
}

#[derive(Clone, Copy, Default)]
struct Facts {
    need: Need,
    home: Home,
    /// As declared, until the needs are known.
    words: u8,
    /// The instructions in a row that compute it from constants and special registers, if few do.
    steps: Option<u8>,
    /// 2 stands for more.
    writes: u8,
    /// Something reads it other than as the base of an address.
    is_data: bool,
    /// The latest entry of `Folding::writes` for it.
    last_write: PackedOption<WriteId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct WriteId(u32);
cranelift_entity::entity_impl!(WriteId);

/// What an instruction's result is in terms of its operands.
#[derive(Clone, Copy, Default)]
pub enum Fold {
    /// It must be computed.
    #[default]
    No,
    /// It is a constant if its operands are.
    IfConstant,
    /// It is also free if just one operand is in a register: it then stands for that one.
    IfOneRegister,
}

pub struct Folding<'a> {
    module: &'a Module,
    body: &'a Body,
    uses: &'a RegisterUses,
    behaviours: &'a [Behaviour],
    is_kernel: bool,
    registers: Vec<Facts>,
    /// Each write, with the one before it to the same register.
    writes: Vec<(InstrId, PackedOption<WriteId>)>,
    needs: SecondaryMap<InstrId, Need>,
    folds: SecondaryMap<InstrId, Fold>,
}

impl<'a> Folding<'a> {
    pub fn new(function: &'a FunctionAnalysis, behaviours: &'a [Behaviour]) -> Self {
        let body = function.body;
        let demotes = function.module.header.map_f64_to_f32;
        let registers = body.registers.values().map(|register| Facts {
            words: if demotes && register.ty == Type::F64 {
                register.vector
            } else {
                register.words() as u8
            },
            writes: matches!(register.role, Role::Parameter(_)).into(),
            ..Facts::default()
        });
        let mut folding = Self {
            module: function.module,
            body,
            uses: function.register_uses(),
            behaviours,
            is_kernel: function.function.is_kernel(),
            registers: registers.collect(),
            writes: Vec::with_capacity(body.instrs.len()),
            needs: SecondaryMap::new(),
            folds: SecondaryMap::new(),
        };
        folding.needs.resize(body.instrs.len());
        folding.folds.resize(body.instrs.len());
        let cfg = function.cfg();
        let reachable = || cfg.reverse_postorder().iter().flat_map(|&block| cfg.instrs(block));
        let mut roots = Vec::with_capacity(body.instrs.len());
        reachable().filter(|&id| folding.record_writes(id)).for_each(|id| roots.push(id));
        folding.spread_needs(roots);
        for facts in &mut folding.registers {
            facts.words = match facts.need {
                Need::Nothing => 0,
                Need::LowWord if facts.words == 2 => 1,
                _ => facts.words,
            };
        }
        reachable().for_each(|id| {
            if folding.is_emitted(id) {
                folding.find_home(id)
            }
        });
        folding
    }

    pub fn behaviour(&self, op: OpId) -> &'a Behaviour {
        &self.behaviours[op.index()]
    }

    /// Whether it is neither dead nor folded into the instructions that read its result.
    pub fn is_emitted(&self, instr: InstrId) -> bool {
        self.needs[instr] != Need::Nothing
    }

    /// The register that holds `reg` from region to region. A constant has none.
    pub fn owner(&self, reg: RegId) -> Option<RegId> {
        match self.registers[reg.index()].home {
            Home::Constant => None,
            Home::Alias(root) => Some(root),
            Home::Own => Some(reg),
        }
    }

    pub fn fold(&self, instr: InstrId) -> Fold {
        self.folds[instr]
    }

    /// The machine registers that it takes where it has its own.
    pub fn words(&self, reg: RegId) -> u8 {
        self.registers[reg.index()].words
    }

    pub fn is_recomputable(&self, reg: RegId) -> bool {
        self.registers[reg.index()].steps.is_some()
    }

    /// Says whether the instruction is needed for its own sake.
    fn record_writes(&mut self, id: InstrId) -> bool {
        let (body, instr) = (self.body, &self.body.instrs[id]);
        let mut is_root = instr.written == 0 || self.behaviour(instr.op).has_effect;
        for &Write { reg, kills } in self.uses.writes(id) {
            let facts = &mut self.registers[reg.index()];
            facts.writes = 2.min(facts.writes + if kills { 1 } else { 2 });
            self.writes.push((id, facts.last_write));
            facts.last_write = WriteId::new(self.writes.len() - 1).into();
            if !self.is_kernel && body.registers[reg].role == Role::Return {
                (facts.need, is_root) = (Need::All, true);
            }
        }
        if is_root {
            self.needs[id] = Need::All;
        }
        is_root
    }

    fn spread_needs(&mut self, mut work: Vec<InstrId>) {
        let body = self.body;
        while let Some(id) = work.pop() {
            let instr = &body.instrs[id];
            let &Behaviour { kind, narrows, may_take_addresses, .. } = self.behaviour(instr.op);
            let is_access = kind.is_access() || kind == Kind::LoadConstant;
            let of_address = if narrows { Need::LowWord } else { Need::All };
            let of_data = if narrows && !is_access { self.needs[id] } else { Need::All };
            if let Some(guard) = instr.guard {
                self.require(guard.reg, Need::All, &mut work);
            }
            let sources = &self.uses.reads(id)[usize::from(instr.guard.is_some())..];
            if !may_take_addresses {
                for &reg in sources {
                    self.registers[reg.index()].is_data = true;
                    self.require(reg, of_data, &mut work);
                }
                continue;
            }
            for (position, operand) in body[instr.operands].iter().enumerate() {
                if !instr.reads_operand(position) {
                    continue;
                }
                body.for_each_leaf(operand, &mut |leaf| match (leaf, leaf.register()) {
                    (Operand::RegAddress(..), Some(reg)) => {
                        self.require(reg, of_address, &mut work)
                    }
                    (_, Some(reg)) => {
                        self.registers[reg.index()].is_data = true;
                        self.require(reg, of_data, &mut work);
                    }
                    _ => {}
                });
            }
        }
    }

    #[inline(always)]
    fn require(&mut self, reg: RegId, need: Need, work: &mut Vec<InstrId>) {
        let facts = &mut self.registers[reg.index()];
        // All of a narrow register is its low word, and that is all that its writers must supply.
        let need = if facts.words == 1 { Need::LowWord } else { need };
        if facts.need >= need {
            return;
        }
        facts.need = need;
        let last_write = facts.last_write;
        self.require_of_writers(last_write, need, work);
    }

    fn require_of_writers(
        &mut self,
        mut next: PackedOption<WriteId>,
        need: Need,
        work: &mut Vec<InstrId>,
    ) {
        while let Some(write) = next.expand() {
            let (writer, earlier) = self.writes[write.index()];
            let splits =
                || matches!(self.body[self.body.instrs[writer].operands], [Operand::Vector(_), ..]);
            let need = if need == Need::All || splits() { Need::All } else { need };
            if self.needs[writer] < need {
                self.needs[writer] = need;
                work.push(writer);
            }
            next = earlier;
        }
    }

    fn find_fold(&self, instr: &Instr) -> Fold {
        let operands = &self.body[instr.operands];
        match (self.behaviour(instr.op).kind, operands) {
            _ if instr.guard.is_some() => Fold::No,
            (Kind::LoadConstant, _) => Fold::IfConstant,
            (Kind::LoadParameter, _) if self.is_kernel && !self.is_call_result(operands) => {
                Fold::IfConstant
            }
            (Kind::Copy, [_, Operand::Special { register, .. }]) => {
                let is_extent = matches!(register, SpecialRegister::Ntid | SpecialRegister::Nctaid);
                if is_extent { Fold::IfConstant } else { Fold::No }
            }
            (Kind::Copy, [Operand::Reg(_), ..]) => Fold::IfOneRegister,
            (Kind::Copy, _) => Fold::IfConstant,
            (Kind::Offset, [Operand::Reg(sum), _, Operand::Int(_)])
                if !self.registers[sum.index()].is_data =>
            {
                Fold::IfOneRegister
            }
            _ => Fold::No,
        }
    }

    fn is_call_result(&self, operands: &[Operand]) -> bool {
        matches!(operands, [_, Operand::VariableAddress(id, _)]
            if self.module.variables[*id].role == Role::Plain)
    }

    fn find_home(&mut self, id: InstrId) {
        let instr = &self.body.instrs[id];
        let fold = self.find_fold(instr);
        self.folds[id] = fold;
        let is_cheap =
            matches!(self.behaviour(instr.op).kind, Kind::Copy | Kind::Offset | Kind::Compute);
        if !is_cheap && matches!(fold, Fold::No) {
            return;
        }
        let (source, steps) = self.operands_home(id);
        let mut is_emitted = instr.written == 0;
        for &Write { reg, .. } in self.uses.writes(id) {
            if self.registers[reg.index()].writes > 1 {
                is_emitted = true;
                continue;
            }
            let home = match (&fold, source) {
                (Fold::IfConstant | Fold::IfOneRegister, Home::Constant) => source,
                (Fold::IfOneRegister, Home::Alias(root))
                    if root != reg && self.words(root) <= self.words(reg) =>
                {
                    source
                }
                _ => Home::Own,
            };
            let facts = &mut self.registers[reg.index()];
            facts.home = home;
            facts.steps = match home {
                Home::Own => steps.filter(|&it| is_cheap && it < MOST_STEPS).map(|it| it + 1),
                _ => steps,
            };
            is_emitted |= home == Home::Own;
        }
        if !is_emitted {
            self.needs[id] = Need::Nothing;
        }
    }

    /// Whether the operands are all constants, or all but one, and the most steps that recompute any.
    fn operands_home(&self, instr: InstrId) -> (Home, Option<u8>) {
        let (mut home, mut steps) = (Home::Constant, Some(0));
        for &reg in self.uses.reads(instr) {
            let facts = &self.registers[reg.index()];
            steps = steps.zip(facts.steps).map(|(most, own)| own.max(most));
            home = match (home, facts.home) {
                (home, Home::Constant) => home,
                (Home::Constant, Home::Own) if facts.writes == 1 => Home::Alias(reg),
                (Home::Constant, alias @ Home::Alias(_)) => alias,
                _ => Home::Own,
            };
        }
        (home, steps)
    }
}

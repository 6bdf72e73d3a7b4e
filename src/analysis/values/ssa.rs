//! Splits registers into values that are each defined once.
//!
//! This is pruned SSA form (Cytron et al.), kept beside the code instead of rewriting it: merges go
//! on the iterated dominance frontier of a register's writes, where it is live, and one walk of the
//! dominator tree finds the value behind every read. A guarded write is a merge too:
//!
//! ```text
//!     mov.u32 %r1, 0;       v0 = Result
//! @%p mov.u32 %r1, 7;       v1 = Result, v2 = Guarded { new: v1, old: v0 }
//! ```

use std::cell::OnceCell;
use std::ops::Range;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};

use super::frontiers::Frontiers;
use crate::analysis::FunctionAnalysis;
use crate::analysis::liveness::Liveness;
use crate::analysis::register_uses::{RegisterUses, Use};
use crate::flow::{BlockId, Cfg, Dominators};
use crate::isa::Opcode;
use crate::lists::Lists;
use crate::sema::{Body, InstrId, Operand, RegId, Role};

/// Steps in placing merges, and their inputs. Compiled code needs about one per instruction.
const MOST_STEPS_PER_INSTRUCTION: usize = 32;
const FREE_STEPS: usize = 1 << 21;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ValueId(u32);
entity_impl!(ValueId);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Def {
    /// What the register holds before any write.
    Undefined,
    /// The function's `.reg` parameter at this position.
    Parameter(u32),
    /// The instruction's result, for the `index`th register that it writes.
    Result { instr: InstrId, index: u32 },
    /// `new` where the instruction's guard lets it run, and `old` elsewhere. A write to one element
    /// of a vector register keeps part of `old` too, and may have no guard.
    Guarded { instr: InstrId, new: ValueId, old: ValueId },
    /// A merge at the start of the value's block. See `Ssa::phi_inputs`.
    Phi,
}

/// What reads a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum User {
    Instr(InstrId),
    /// A `Phi`, or a `Guarded` that takes it as `new` or `old`.
    Merge(ValueId),
}

#[derive(Clone, Copy, Debug)]
struct Value {
    def: Def,
    reg: RegId,
    block: BlockId,
}

/// Where an instruction's reads lie in `Ssa::reads`, and which values it defines.
#[derive(Clone, Debug, Default)]
struct InstrValues {
    reads: Range<u32>,
    defined: Range<u32>,
}

/// Covers reachable code only: an unreachable instruction reads and defines nothing.
#[derive(Debug, Default)]
pub struct Ssa {
    /// Phis come first, block by block.
    values: PrimaryMap<ValueId, Value>,
    instrs: Vec<InstrValues>,
    reads: Vec<ValueId>,
    initial_values: Vec<ValueId>,
    phis: SecondaryMap<BlockId, Range<u32>>,
    /// Where each phi's inputs start, and where the last ones end.
    input_starts: Vec<u32>,
    inputs: Vec<(BlockId, ValueId)>,
    users: OnceCell<Lists<ValueId, User>>,
}

impl Ssa {
    /// `None` past the budget.
    pub(super) fn new(
        function: &FunctionAnalysis,
        frontiers: &Frontiers,
        liveness: &Liveness,
    ) -> Option<Self> {
        let (body, cfg) = (function.body, function.cfg());
        let mut budget = FREE_STEPS + MOST_STEPS_PER_INSTRUCTION * body.instrs.len();
        let mut places = place_phis(function, frontiers, liveness, &mut budget)?;
        places.sort_unstable();

        let mut ssa = Self::default();
        ssa.values.reserve(places.len() + body.instrs.len() + body.instrs.len() / 4);
        ssa.instrs.resize(body.instrs.len(), InstrValues::default());
        ssa.reads.reserve(3 * body.instrs.len());
        ssa.phis.resize(cfg.block_count());
        ssa.input_starts.reserve(places.len() + 1);
        ssa.inputs.reserve(3 * places.len());
        ssa.input_starts.push(0);
        for phis in places.chunk_by(|a, b| a.0 == b.0) {
            let (block, first) = (phis[0].0, ssa.values.len() as u32);
            let input_count = cfg.predecessors(block).count();
            budget = budget.checked_sub(input_count * phis.len())?;
            for &(_, reg) in phis {
                let phi = ssa.values.push(Value { def: Def::Phi, reg, block });
                ssa.inputs.extend(std::iter::repeat_n((block, phi), input_count));
                ssa.input_starts.push(ssa.inputs.len() as u32);
            }
            ssa.phis[block] = first..ssa.values.len() as u32;
        }
        Renamer::new(&mut ssa, function).walk(function.dominators());
        Some(ssa)
    }

    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = ValueId> + use<> {
        self.values.keys()
    }

    /// The parameters and undefined values.
    pub fn initial_values(&self) -> &[ValueId] {
        &self.initial_values
    }

    /// Each value after all that it is made from, back edges aside.
    pub fn values_in_flow_order(&self, cfg: &Cfg) -> impl Iterator<Item = ValueId> {
        let of_block = |&block| {
            self.phis(block).chain(cfg.instrs(block).flat_map(|instr| self.defined(instr)))
        };
        self.initial_values.iter().copied().chain(cfg.reverse_postorder().iter().flat_map(of_block))
    }

    pub fn def(&self, value: ValueId) -> Def {
        self.values[value].def
    }

    pub fn register(&self, value: ValueId) -> RegId {
        self.values[value].reg
    }

    /// Where the value is defined: the entry, for parameters and undefined values.
    pub fn block(&self, value: ValueId) -> BlockId {
        self.values[value].block
    }

    /// The values that `instr` reads, in the order of `RegisterUses::reads`: its guard first.
    pub fn reads(&self, instr: InstrId) -> &[ValueId] {
        let reads = &self.instrs[instr.index()].reads;
        &self.reads[reads.start as usize..reads.end as usize]
    }

    /// The values that the instructions of `block` read, and those that they define, among others.
    pub fn within(
        &self,
        cfg: &Cfg,
        block: BlockId,
    ) -> (&[ValueId], impl Iterator<Item = ValueId> + use<>) {
        let Range { start, end } = cfg.range(block);
        let instrs = &self.instrs[start as usize..end as usize];
        let (reads, defined) =
            instrs.first().zip(instrs.last()).map_or((0..0, 0..0), |(first, last)| {
                (
                    first.reads.start as usize..last.reads.end as usize,
                    first.defined.start..last.defined.end,
                )
            });
        (&self.reads[reads], defined.map(ValueId))
    }

    /// The value in `reg`, if `instr` reads that register.
    pub fn read(&self, instr: InstrId, reg: RegId) -> Option<ValueId> {
        self.reads(instr).iter().copied().find(|&value| self.register(value) == reg)
    }

    /// The number that `operand` of `instr` is, if it is written out there or in a plain `mov`.
    pub fn literal(
        &self,
        function: &FunctionAnalysis,
        instr: InstrId,
        operand: &Operand,
    ) -> Option<i64> {
        if let Operand::Int(number) = *operand {
            return Some(number);
        }
        let Def::Result { instr, .. } = self.def(self.read(instr, operand.register()?)?) else {
            return None;
        };
        match (function.operation(instr).opcode, function.operands(instr)) {
            (Opcode::Mov, &[Operand::Reg(_), Operand::Int(number)]) => Some(number),
            _ => None,
        }
    }

    /// The `Result`s of `instr`, each followed by its `Guarded` if it has one.
    pub fn defined(&self, instr: InstrId) -> impl DoubleEndedIterator<Item = ValueId> + use<> {
        self.instrs[instr.index()].defined.clone().map(ValueId)
    }

    /// The one value that `instr` defines, if it writes one whole register with no guard.
    pub fn sole_result(&self, instr: InstrId) -> Option<ValueId> {
        let defined = &self.instrs[instr.index()].defined;
        (defined.len() == 1).then_some(ValueId(defined.start))
    }

    /// The value in `reg` after `instr`, if `instr` writes that register.
    pub fn written(&self, instr: InstrId, reg: RegId) -> Option<ValueId> {
        self.defined(instr).rfind(|&value| self.register(value) == reg)
    }

    pub fn phis(&self, block: BlockId) -> impl ExactSizeIterator<Item = ValueId> + use<> {
        self.phis[block].clone().map(ValueId)
    }

    /// What arrives from each reachable predecessor. Empty unless `value` is a `Phi`.
    pub fn phi_inputs(&self, value: ValueId) -> &[(BlockId, ValueId)] {
        match self.input_starts.get(value.index()..value.index() + 2) {
            Some(&[start, end]) => &self.inputs[start as usize..end as usize],
            _ => &[],
        }
    }

    /// The inputs of a `Phi` or `Guarded`.
    pub fn merged(&self, value: ValueId) -> impl Iterator<Item = ValueId> {
        let guarded = match self.def(value) {
            Def::Guarded { new, old, .. } => Some([new, old]),
            _ => None,
        };
        self.phi_inputs(value).iter().map(|&(_, input)| input).chain(guarded.into_iter().flatten())
    }

    /// One entry per read.
    pub fn users(&self, value: ValueId) -> &[User] {
        let users = self.users.get_or_init(|| {
            let mut uses = Vec::with_capacity(self.reads.len() + self.inputs.len());
            for instr in (0..self.instrs.len()).map(InstrId::new) {
                for &read in self.reads(instr) {
                    uses.push((read, User::Instr(instr)));
                }
            }
            for merge in
                self.values().filter(|&value| !matches!(self.def(value), Def::Result { .. }))
            {
                self.merged(merge).for_each(|input| uses.push((input, User::Merge(merge))));
            }
            Lists::group(self.values.len(), uses.iter().copied())
        });
        &users[value]
    }
}

/// The blocks and registers that need a phi.
fn place_phis(
    function: &FunctionAnalysis,
    frontiers: &Frontiers,
    liveness: &Liveness,
    budget: &mut usize,
) -> Option<Vec<(BlockId, RegId)>> {
    let (cfg, dominators, writers) = (function.cfg(), function.dominators(), function.writers());
    // A value on entry counts as a write too.
    let mut merged = Vec::from_iter(liveness.live_in(Cfg::ENTRY));
    merged.extend_from_slice(writers.rewritten());
    merged.sort_unstable();
    merged.dedup();

    let mut places = Vec::new();
    let mut considered = vec![None; cfg.block_count()];
    let mut pending = Vec::new();
    for reg in merged {
        pending.extend(writers.of(reg).map(|writer| cfg.block_of(writer)));
        pending.dedup();
        while let Some(block) = pending.pop() {
            *budget = budget.checked_sub(frontiers.of(block).len())?;
            for &join in frontiers.of(block) {
                if (join == block || !dominators.dominates(block, join))
                    && considered[join.index()].replace(reg) != Some(reg)
                    && liveness.is_live_in(join, reg)
                {
                    places.push((join, reg));
                    pending.push(join);
                }
            }
        }
    }
    Some(places)
}

/// Tracks the value in each register along a walk of the dominator tree.
struct Renamer<'a> {
    ssa: &'a mut Ssa,
    body: &'a Body,
    cfg: &'a Cfg,
    uses: &'a RegisterUses,
    current: Vec<PackedOption<ValueId>>,
    /// What to put back on leaving a subtree.
    overwritten: Vec<(RegId, PackedOption<ValueId>)>,
    /// How many predecessors of each block have given their inputs to its phis.
    arrived: Vec<u32>,
}

impl<'a> Renamer<'a> {
    fn new(ssa: &'a mut Ssa, function: &'a FunctionAnalysis) -> Self {
        let (body, cfg) = (function.body, function.cfg());
        let current = vec![PackedOption::default(); body.registers.len()];
        Self {
            ssa,
            body,
            cfg,
            uses: function.register_uses(),
            current,
            overwritten: Vec::with_capacity(body.instrs.len()),
            arrived: vec![0; cfg.block_count()],
        }
    }

    fn walk(mut self, dominators: &Dominators) {
        let mut open: Vec<(BlockId, usize)> = Vec::new();
        for &block in dominators.subtree(Cfg::ENTRY) {
            while let Some((_, mark)) =
                open.pop_if(|(above, _)| !dominators.dominates(*above, block))
            {
                for (reg, value) in self.overwritten.drain(mark..).rev() {
                    self.current[reg.index()] = value;
                }
            }
            open.push((block, self.overwritten.len()));
            for phi in self.ssa.phis(block) {
                self.set(self.ssa.register(phi), phi);
            }
            for instr in self.cfg.instrs(block) {
                self.rename(block, instr);
            }
            self.cfg.successors(block).for_each(|next| self.feed_phis(block, next));
        }
    }

    #[inline(always)]
    fn rename(&mut self, block: BlockId, id: InstrId) {
        let (first_read, (reads, writes)) = (self.ssa.reads.len() as u32, self.uses.of(id));
        for read in reads {
            let value = self.get(read.reg);
            self.ssa.reads.push(value);
        }
        let first_value = match *writes {
            [] => self.ssa.values.next_key(),
            [Use { reg, kills: true, .. }] => {
                let def = Def::Result { instr: id, index: 0 };
                let value = self.ssa.values.push(Value { def, reg, block });
                self.set(reg, value);
                value
            }
            _ => self.define_all(block, id, writes),
        };
        self.ssa.instrs[id.index()] = InstrValues {
            reads: first_read..self.ssa.reads.len() as u32,
            defined: first_value.0..self.ssa.values.len() as u32,
        };
    }

    /// Returns the first new value.
    #[inline(never)]
    fn define_all(&mut self, block: BlockId, id: InstrId, writes: &[Use]) -> ValueId {
        // Initial values are made first, so that this instruction's own values form one run.
        for write in writes.iter().filter(|write| !write.kills) {
            self.get(write.reg);
        }
        let first_value = self.ssa.values.next_key();
        for (index, &Use { reg, kills, .. }) in (0..).zip(writes) {
            let def = Def::Result { instr: id, index };
            let mut value = self.ssa.values.push(Value { def, reg, block });
            if !kills {
                let def = Def::Guarded { instr: id, new: value, old: self.get(reg) };
                value = self.ssa.values.push(Value { def, reg, block });
            }
            self.set(reg, value);
        }
        first_value
    }

    fn feed_phis(&mut self, from: BlockId, to: BlockId) {
        for phi in self.ssa.phis(to) {
            let slot = self.ssa.input_starts[phi.index()] + self.arrived[to.index()];
            self.ssa.inputs[slot as usize] = (from, self.get(self.ssa.register(phi)));
        }
        self.arrived[to.index()] += 1;
    }

    /// A register that nothing above has written gets its initial value, which is never undone.
    #[inline]
    fn get(&mut self, reg: RegId) -> ValueId {
        self.current[reg.index()].expand().unwrap_or_else(|| self.start(reg))
    }

    #[cold]
    fn start(&mut self, reg: RegId) -> ValueId {
        let def = match self.body.registers[reg].role {
            Role::Parameter(position) => Def::Parameter(position),
            Role::Plain | Role::Return => Def::Undefined,
        };
        let value = self.ssa.values.push(Value { def, reg, block: Cfg::ENTRY });
        self.current[reg.index()] = value.into();
        self.ssa.initial_values.push(value);
        value
    }

    fn set(&mut self, reg: RegId, value: ValueId) {
        self.overwritten
            .push((reg, std::mem::replace(&mut self.current[reg.index()], value.into())));
    }
}

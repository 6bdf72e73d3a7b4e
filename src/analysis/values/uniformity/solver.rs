//! Raises facts until nothing changes.

use super::joins::{Effect, JoinFinder};
use super::{Fact, StaggeredExit, Uniformities, Uniformity, loops_left, sources};
use crate::analysis::FunctionAnalysis;
use crate::analysis::values::frontiers::Frontiers;
use crate::analysis::values::{BlockShape, Def, Ssa, User, ValueId};
use crate::flow::{BlockId, LoopId};
use crate::isa::{Modifier, Opcode};
use crate::lists::Lists;
use crate::sema::InstrId;

const MOST_STEPS_PER_INSTRUCTION: usize = 64;
const FREE_STEPS: usize = 1 << 22;
const EVERY_BLOCK: Option<u32> = Some(u32::MAX);

/// `None` past the budget.
pub fn solve(
    function: &FunctionAnalysis,
    ssa: &Ssa,
    frontiers: &Frontiers,
) -> Option<Uniformities> {
    let mut budget = FREE_STEPS + MOST_STEPS_PER_INSTRUCTION * function.body.instrs.len();
    let mut solver = Solver {
        function,
        ssa,
        shape: function.block_shape(),
        escapes: None,
        finder: JoinFinder::new(function, frontiers, &mut budget)?,
        facts: Uniformities::default(),
        stale: Vec::new(),
        reached: None,
        irreducible: Fact::default(),
        budget,
    };
    solver.facts.values.resize(ssa.value_count());
    solver.facts.branches.resize(function.cfg().block_count());
    solver.facts.joins.resize(function.cfg().block_count());
    solver.solve()?;
    Some(solver.facts)
}

/// One reader of one value, in the block where the read takes place.
#[derive(Clone, Copy)]
struct Read {
    user: User,
    value: ValueId,
    block: BlockId,
}

/// For each loop, the reads outside it of values from inside it.
fn escaping_reads(
    function: &FunctionAnalysis,
    ssa: &Ssa,
    budget: &mut usize,
) -> Option<Lists<LoopId, Read>> {
    let (cfg, loops) = (function.cfg(), function.loops());
    let mut escapes = Vec::new();
    for &block in cfg.reverse_postorder() {
        let own_loop = loops.innermost(block);
        let is_foreign =
            |value| loops.innermost(ssa.block(value)).is_some_and(|home| Some(home) != own_loop);
        let mut add = |user, value| {
            if !is_foreign(value) {
                return Some(());
            }
            for left in loops_left(function, ssa, value, block) {
                *budget = budget.checked_sub(4)?;
                escapes.push((left, Read { user, value, block }));
            }
            Some(())
        };
        for phi in ssa.phis(block) {
            ssa.merged(phi).try_for_each(|value| add(User::Merge(phi), value))?;
        }
        let (reads, mut defined) = ssa.within(cfg, block);
        if !reads.iter().any(|&value| is_foreign(value))
            && !defined.any(|value| matches!(ssa.def(value), Def::Guarded { .. }))
        {
            continue;
        }
        for instr in cfg.instrs(block) {
            ssa.reads(instr).iter().try_for_each(|&value| add(User::Instr(instr), value))?;
            for merge in ssa.defined(instr) {
                if let Def::Guarded { old, .. } = ssa.def(merge) {
                    add(User::Merge(merge), old)?;
                }
            }
        }
    }
    Some(Lists::group(function.loops().count(), escapes.iter().copied()))
}

pub(super) struct Solver<'a> {
    pub function: &'a FunctionAnalysis<'a>,
    pub ssa: &'a Ssa,
    pub shape: BlockShape,
    /// Listed when a loop first needs them.
    escapes: Option<Lists<LoopId, Read>>,
    finder: JoinFinder<'a>,
    facts: Uniformities,
    /// Reads whose value has changed since.
    stale: Vec<Read>,
    /// The rank that the first pass has come to. It need not notify the users that lie ahead.
    reached: Option<u32>,
    /// What all merges have been raised to, where the graph has a cycle with several entries.
    irreducible: Fact,
    budget: usize,
}

impl Solver<'_> {
    fn solve(&mut self) -> Option<()> {
        let (cfg, ssa) = (self.function.cfg(), self.ssa);
        for &value in ssa.initial_values() {
            if let Def::Parameter(position) = ssa.def(value) {
                let level = sources::parameter(self.function, position);
                self.raise(value, Fact { level, ..Fact::default() });
            }
        }
        for &block in cfg.reverse_postorder() {
            self.reached = cfg.rank(block);
            for phi in ssa.phis(block) {
                for &(from, value) in ssa.phi_inputs(phi) {
                    self.raise(phi, self.read(block, value));
                    if cfg.rank(from) >= cfg.rank(block) {
                        self.stale.push(Read { user: User::Merge(phi), value, block });
                    }
                }
            }
            for instr in cfg.instrs(block) {
                self.visit(block, instr)?;
            }
        }
        self.reached = EVERY_BLOCK;
        while let Some(Read { user, value, block }) = self.stale.pop() {
            match user {
                User::Instr(instr) => {
                    self.budget = self.budget.checked_sub(ssa.reads(instr).len())?;
                    self.visit(block, instr)?;
                }
                User::Merge(merge) => self.raise(merge, self.read(block, value)),
            }
        }
        Some(())
    }

    #[inline(always)]
    pub fn read(&self, block: BlockId, value: ValueId) -> Fact {
        self.facts.read_in(self.function, self.ssa, block, value)
    }

    #[inline]
    fn raise(&mut self, value: ValueId, fact: Fact) {
        if fact.level > self.facts.values[value].level {
            self.facts.values[value] = fact;
            if self.reached == EVERY_BLOCK {
                self.notify_users(value);
            }
        }
    }

    #[inline(never)]
    fn notify_users(&mut self, value: ValueId) {
        if let Def::Result { instr, .. } = self.ssa.def(value)
            && self.function.operation(instr).has(Modifier::Cc)
        {
            let block = self.ssa.block(value);
            let readers = sources::carry_readers(self.function, block, instr);
            self.stale.extend(readers.map(|reader| Read {
                user: User::Instr(reader),
                value,
                block,
            }));
        }
        for &user in self.ssa.users(value) {
            let block = match user {
                User::Instr(instr) => self.function.cfg().block_of(instr),
                User::Merge(merge) => self.ssa.block(merge),
            };
            self.stale.push(Read { user, value, block });
        }
    }

    #[inline(always)]
    fn visit(&mut self, block: BlockId, instr: InstrId) -> Option<()> {
        let (ssa, written) = (self.ssa, &self.function.body.instrs[instr]);
        let opcode = self.function.module.operation(written).opcode;
        match ssa.sole_result(instr) {
            Some(value) if sources::follows_its_reads(self.function.body, written, opcode) => {
                self.raise(value, self.read_all(block, ssa.reads(instr)));
                Some(())
            }
            None if opcode == Opcode::St || ssa.reads(instr).is_empty() && written.written == 0 => {
                Some(())
            }
            _ => self.visit_closely(block, instr, opcode),
        }
    }

    #[inline(never)]
    fn visit_closely(&mut self, block: BlockId, instr: InstrId, opcode: Opcode) -> Option<()> {
        let (ssa, has_guard) = (self.ssa, self.function.body.instrs[instr].guard.is_some());
        let (guard, sources) = ssa.reads(instr).split_at(usize::from(has_guard));
        let guard = self.read_all(block, guard);
        if matches!(opcode, Opcode::Bra | Opcode::Brx | Opcode::Ret | Opcode::Exit | Opcode::Trap) {
            return self.raise_branch(block, guard.or(self.read_all(block, sources)));
        }
        for value in ssa.defined(instr) {
            let fact = match ssa.def(value) {
                // Threads that skip the write hold nothing worth reading.
                Def::Guarded { new, old, .. } if ssa.def(old) == Def::Undefined => {
                    self.facts.of(new)
                }
                Def::Guarded { new, old, .. } => {
                    self.facts.of(new).or(self.read(block, old)).or(guard.through(Some(instr)))
                }
                Def::Result { index, .. } => self.result(block, instr, index, sources),
                _ => continue,
            };
            self.raise(value, fact);
        }
        Some(())
    }

    #[inline(always)]
    pub fn read_all(&self, block: BlockId, values: &[ValueId]) -> Fact {
        let mut fact = Fact::default();
        for &value in values {
            fact = fact.or(self.read(block, value));
        }
        fact
    }

    fn raise_branch(&mut self, block: BlockId, fact: Fact) -> Option<()> {
        if fact.level <= self.facts.branches[block].level {
            return Some(());
        }
        self.facts.branches[block] = fact;
        let fact = fact.through(self.function.cfg().last_instr(block));
        for effect in self.finder.effects(block, &mut self.budget)? {
            match effect {
                Effect::Join(join) => self.raise_join(join, fact),
                Effect::Exit { left, to_rank } => self.raise_exit(left, to_rank, fact)?,
            }
        }
        // Such cycles have no trips to count, so no merge can be trusted.
        let fact = Fact { level: fact.level.min(Uniformity::Unknown), ..fact };
        if !self.function.loops().irreducible_edges.is_empty()
            && fact.level > self.irreducible.level
        {
            self.irreducible = fact;
            self.function
                .cfg()
                .reverse_postorder()
                .iter()
                .for_each(|&join| self.raise_join(join, fact));
        }
        Some(())
    }

    fn raise_join(&mut self, join: BlockId, fact: Fact) {
        if fact.level <= self.facts.joins[join].level {
            return;
        }
        self.facts.joins[join] = fact;
        let (ssa, loops) = (self.ssa, self.function.loops());
        // Threads that part inside a loop meet at its header by back edges only.
        let around = loops.headed_by(join).filter(|&id| {
            let mut entries =
                self.function.cfg().predecessors(join).filter(|&from| !loops.contains(id, from));
            entries.nth(1).is_none() && loops.irreducible_edges.is_empty()
        });
        for phi in ssa.phis(join) {
            let mut inputs = (ssa.phi_inputs(phi).iter())
                .filter(|&&(from, value)| {
                    ssa.def(value) != Def::Undefined
                        && around.is_none_or(|id| loops.contains(id, from))
                })
                .map(|&(_, value)| value);
            if inputs.next().is_some_and(|first| inputs.any(|other| other != first))
                && fact.level > self.facts.of(phi).level
            {
                self.facts.values[phi] = fact;
                if self.function.cfg().rank(join) <= self.reached {
                    self.notify_users(phi);
                }
            }
        }
    }

    fn raise_exit(&mut self, left: LoopId, rank: u32, fact: Fact) -> Option<()> {
        let escapes = match &mut self.escapes {
            Some(escapes) => escapes,
            unlisted => unlisted.insert(escaping_reads(self.function, self.ssa, &mut self.budget)?),
        };
        let old = self.facts.exits[left];
        if old.is_none_or(|old| fact.level > old.fact.level || rank < old.from_rank) {
            self.facts.exits[left] = Some(StaggeredExit {
                fact: old.map_or(fact, |old| old.fact.or(fact)),
                from_rank: old.map_or(rank, |old| old.from_rank.min(rank)),
            });
            self.budget = self.budget.checked_sub(escapes[left].len())?;
            self.stale.extend(&escapes[left]);
        }
        Some(())
    }
}

//! Values as polynomials over the thread index and over symbols for what only a run can tell.
//!
//! ```text
//! mad.lo.s32  %r4, %ctaid.x, %ntid.x, %tid.x      256*ctaid.x + tid.x
//! shr.u32     %r5, %r4, 1                         128*ctaid.x + (tid.x >> 1)
//! mad.wide.u32 %rd2, %r5, 4, %rd1                 param_0 + 512*ctaid.x + 4*(tid.x >> 1)
//! ```
//!
//! The block shape is fixed, so whatever depends on the thread index alone is simply computed for
//! each thread. Only the values asked for are evaluated, with the slice behind them. A loop's phi is
//! its start plus a `Drift`, so there are no cycles to solve.

mod algebra;
mod formula;
mod instructions;
mod rewrite;
mod tables;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(super) use self::algebra::{Algebra, Atom, AtomId, Expr, SumId, Term, Traits};
use super::uniformity::loops_left;
use super::warp::WarpCache;
use super::{BlockShape, Def, Ssa, Uniformities, Uniformity, ValueId};
use crate::analysis::FunctionAnalysis;
use crate::flow::{BlockId, EdgeKind};
use crate::isa::Device;
use crate::sema::InstrId;

/// Deeper values are left opaque, which bounds every recursion over atoms.
const MOST_DEPTH: u32 = 40;
/// A merge of more different values than this is left opaque.
const MOST_CHOICES: usize = 8;

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Unseen,
    Waiting,
    Done(Expr),
}

/// The text of each sum, and the constant that is left to add to it.
type Formulas = FxHashMap<SumId, (String, i64)>;

/// All that has been evaluated in one function.
pub(super) struct Evaluation {
    shape: BlockShape,
    algebra: Algebra,
    states: SecondaryMap<ValueId, State>,
    warp: WarpCache,
    formulas: Formulas,
}

/// Evaluates on demand. `FunctionAnalysis::evaluate` lends one.
pub(super) struct Evaluator<'a> {
    pub function: &'a FunctionAnalysis<'a>,
    pub ssa: &'a Ssa,
    pub facts: &'a Uniformities,
    pub shape: BlockShape,
    pub algebra: &'a mut Algebra,
    pub warp: &'a mut WarpCache,
    states: &'a mut SecondaryMap<ValueId, State>,
    formulas: &'a mut Formulas,
    /// The values that the one in hand needs first.
    missing: Vec<ValueId>,
}

impl Evaluation {
    pub fn new(shape: BlockShape) -> Self {
        let algebra = Algebra::new(shape.threads().min(Device::THREADS_PER_BLOCK) as usize);
        Self {
            shape,
            algebra,
            states: SecondaryMap::new(),
            warp: WarpCache::default(),
            formulas: Formulas::default(),
        }
    }

    pub fn evaluator<'a>(
        &'a mut self,
        function: &'a FunctionAnalysis,
        ssa: &'a Ssa,
        facts: &'a Uniformities,
    ) -> Evaluator<'a> {
        let Self { shape, algebra, states, warp, formulas } = self;
        Evaluator {
            function,
            ssa,
            facts,
            shape: *shape,
            algebra,
            warp,
            states,
            formulas,
            missing: Vec::new(),
        }
    }
}

impl Evaluator<'_> {
    /// Runs `attempt` until all the values that it reads have been evaluated.
    pub fn complete(&mut self, attempt: impl Fn(&mut Self) -> Option<Expr>) -> Option<Expr> {
        loop {
            let expr = attempt(self);
            if self.missing.is_empty() {
                return expr;
            }
            self.evaluate_missing();
        }
    }

    /// `value` as `block` reads it.
    pub fn value_in(&mut self, block: BlockId, value: ValueId) -> Expr {
        self.complete(|this| this.read(block, value)).unwrap_or_else(|| self.opaque(value))
    }

    /// The condition under which `instr` runs, if it has a guard.
    pub fn guard(&mut self, instr: InstrId) -> Option<Expr> {
        self.complete(|this| this.read_guard(instr))
    }

    /// A value waits on the stack under those that it needs, so no chain is too long.
    fn evaluate_missing(&mut self) {
        let mut stack = std::mem::take(&mut self.missing);
        while let Some(&value) = stack.last() {
            if !matches!(self.states[value], State::Done(_)) {
                self.states[value] = State::Waiting;
                let expr = self.define(value);
                if !self.missing.is_empty() {
                    stack.append(&mut self.missing);
                    continue;
                }
                let expr = expr.filter(|&expr| self.algebra.traits(expr).depth <= MOST_DEPTH);
                self.states[value] = State::Done(expr.unwrap_or_else(|| self.opaque(value)));
            }
            stack.pop();
        }
        self.missing = stack;
    }

    /// `None` if the value is still to be evaluated, which this asks for.
    fn read(&mut self, block: BlockId, value: ValueId) -> Option<Expr> {
        let expr = match self.states[value] {
            State::Done(expr) => expr,
            // Only a cycle with several entries leads back here.
            State::Waiting => self.opaque(value),
            State::Unseen => {
                self.missing.push(value);
                return None;
            }
        };
        let exits = loops_left(self.function, self.ssa, value, block)
            .map(|left| (self.facts.exit(self.function, left, block).level, left));
        match exits.max() {
            Some((level, left))
                if !level.is_warp_uniform() && self.algebra.traits(expr).is_variant =>
            {
                let traits = Traits { is_variant: true, ..Traits::symbolic(level) };
                let stagger =
                    self.algebra.symbol(Atom::Stagger { value, left, reader: block }, traits);
                Some(self.algebra.add(expr, stagger, 64))
            }
            _ => Some(expr),
        }
    }

    fn read_guard(&mut self, instr: InstrId) -> Option<Expr> {
        let guard = self.function.body.instrs[instr].guard?;
        let condition =
            self.read(self.function.cfg().block_of(instr), *self.ssa.reads(instr).first()?)?;
        Some(if guard.negated { self.negate(condition) } else { condition })
    }

    fn traits_of(&self, value: ValueId) -> Traits {
        let level = match self.ssa.def(value) {
            Def::Undefined => Uniformity::Unknown,
            _ => self.facts.of(value).level,
        };
        let is_variant = self.function.loops().depth(self.ssa.block(value)) > 0;
        Traits { is_variant, ..Traits::symbolic(level) }
    }

    fn opaque(&mut self, value: ValueId) -> Expr {
        self.algebra.symbol(Atom::Opaque(value), self.traits_of(value))
    }

    fn bits(&self, value: ValueId) -> u8 {
        self.function.body.registers[self.ssa.register(value)].ty.bits().min(64) as u8
    }

    fn define(&mut self, value: ValueId) -> Option<Expr> {
        let block = self.ssa.block(value);
        if self.function.body.registers[self.ssa.register(value)].vector != 1 {
            return None;
        }
        match self.ssa.def(value) {
            Def::Undefined => None,
            Def::Parameter(position) => {
                let atom = Atom::Parameter { position, offset: 0, bits: self.bits(value) };
                Some(self.algebra.symbol(atom, self.traits_of(value)))
            }
            Def::Result { instr, index } => self.result(value, instr, index),
            Def::Guarded { new, old, .. } if self.ssa.def(old) == Def::Undefined => {
                self.read(block, new)
            }
            Def::Guarded { instr, new, old } => {
                let (guard, new, old) =
                    (self.read_guard(instr), self.read(block, new), self.read(block, old));
                Some(self.algebra.select(guard?, new?, old?, self.bits(value)))
            }
            Def::Phi => self.phi(block, value),
        }
    }

    fn phi(&mut self, block: BlockId, phi: ValueId) -> Option<Expr> {
        let (ssa, loops) = (self.ssa, self.function.loops());
        let own_loop = loops.headed_by(block);
        let mut choices: SmallVec<[(BlockId, u32, Expr); 2]> = SmallVec::new();
        for (edge, &(from, input)) in (0..).zip(ssa.phi_inputs(phi)) {
            if ssa.def(input) != Def::Undefined
                && own_loop.is_none_or(|id| !loops.contains(id, from))
                && let Some(expr) = self.read(block, input)
                && choices.len() <= MOST_CHOICES
                && choices.iter().all(|&(_, _, other)| other != expr)
            {
                choices.push((from, edge, expr));
            }
        }
        if !self.missing.is_empty() || choices.len() > MOST_CHOICES {
            return None;
        }
        let start = self.choose(block, phi, &choices)?;
        if own_loop.is_none() {
            return Some(start);
        }
        let drift = self.algebra.symbol(Atom::Drift(phi), self.traits_of(phi));
        Some(self.algebra.add(start, drift, 64))
    }

    fn choose(
        &mut self,
        block: BlockId,
        phi: ValueId,
        choices: &[(BlockId, u32, Expr)],
    ) -> Option<Expr> {
        let bits = self.bits(phi);
        if let [(first, _, a), (second, _, b)] = *choices
            && self.ssa.phi_inputs(phi).len() == 2
            && let Some((branch, is_first_taken)) = self.deciding_branch(block, first, second)
        {
            let condition = self.read_guard(branch)?;
            let (taken, passed) = if is_first_taken { (a, b) } else { (b, a) };
            return Some(self.algebra.select(condition, taken, passed, bits));
        }
        let (&(_, _, last), others) = choices.split_last()?;
        let traits = Traits { level: self.facts.join(block).level, ..self.traits_of(phi) };
        Some(others.iter().fold(last, |rest, &(_, edge, expr)| {
            let path = self.algebra.symbol(Atom::Path(block, edge), traits);
            self.algebra.select(path, expr, rest, bits)
        }))
    }

    /// The branch whose two sides lead to `join` through `first` and through `second`, and whether
    /// `first` is on the taken side.
    fn deciding_branch(
        &self,
        join: BlockId,
        first: BlockId,
        second: BlockId,
    ) -> Option<(InstrId, bool)> {
        let (cfg, dominators, loops) =
            (self.function.cfg(), self.function.dominators(), self.function.loops());
        let fork = dominators
            .parent(join)
            .filter(|&fork| loops.innermost(fork) == loops.innermost(join))?;
        let side = |from: BlockId| {
            let leads_there = |&(next, _): &(BlockId, EdgeKind)| match from == fork {
                true => next == join,
                false => {
                    self.function.is_only_entered_from(next, fork)
                        && dominators.dominates(next, from)
                }
            };
            cfg.edges(fork).take(2).find(leads_there).map(|(_, kind)| kind)
        };
        match (side(first)?, side(second)?) {
            (EdgeKind::Taken, EdgeKind::NotTaken) => Some((cfg.last_instr(fork)?, true)),
            (EdgeKind::NotTaken, EdgeKind::Taken) => Some((cfg.last_instr(fork)?, false)),
            _ => None,
        }
    }

    /// What one trip adds to a loop's phi, if every back edge adds the same.
    pub fn step(&mut self, phi: ValueId) -> Option<Expr> {
        let (ssa, loops) = (self.ssa, self.function.loops());
        let header = ssa.block(phi);
        let own_loop =
            loops.headed_by(header).filter(|&id| loops[id].latches.len() <= MOST_CHOICES)?;
        let current = self.value_in(header, phi);
        let mut next = None;
        for &(_, input) in
            ssa.phi_inputs(phi).iter().filter(|(from, _)| loops.contains(own_loop, *from))
        {
            let expr = self.value_in(header, input);
            if next.replace(expr).is_some_and(|other| other != expr) {
                return None;
            }
        }
        Some(self.algebra.subtract(next?, current, self.bits(phi).max(2)))
    }
}

impl FunctionAnalysis<'_> {
    /// Whether every way into `block`, other than round a loop that it heads, is from `source`.
    pub(super) fn is_only_entered_from(&self, block: BlockId, source: BlockId) -> bool {
        self.cfg().predecessors(block).enumerate().all(|(seen, from)| {
            seen < MOST_CHOICES && (from == source || self.dominators().dominates(block, from))
        })
    }
}

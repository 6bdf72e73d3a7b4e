//! Kernels that differ only in their names are analysed once.
//!
//! A template is often instantiated with arguments that leave its code as it is. Analyses speak of
//! instructions, registers and blocks by number, so what they found for one twin holds for the next.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::{SmallVec, smallvec};

use super::{FunctionAnalysis, ModuleAnalysis};
use crate::isa::Opcode;
use crate::sema::{
    Body, FuncId, Function, Instr, Label, LabelKind, Module, Operand, Symbol, VarId,
};

/// A group takes one thread, so a longer one is split.
const MOST_TWINS: usize = 16;
/// A kernel is compared with this many of its own size at most.
const MOST_RIVALS: usize = 8;

/// Functions that are each the twin of the first.
pub type Twins = SmallVec<[FuncId; 2]>;

impl ModuleAnalysis<'_> {
    /// Every function with a body, in one group each.
    pub fn twins(&self) -> Vec<Twins> {
        let module = self.module;
        let mut groups: Vec<Twins> = Vec::new();
        let mut by_outline = FxHashMap::<u64, Vec<usize>>::default();
        for (id, function, body) in module.definitions() {
            let outline = (body.instrs.len(), body.all_operands().len(), &body.operations);
            let rivals = by_outline.entry(FxBuildHasher.hash_one(outline)).or_default();
            let home = rivals.iter().copied().rev().take(MOST_RIVALS).find(|&group| {
                groups[group].len() < MOST_TWINS
                    && are_twins(module, &module.functions[groups[group][0]], function)
            });
            match home {
                Some(group) => groups[group].push(id),
                None => {
                    rivals.push(groups.len());
                    groups.push(smallvec![id]);
                }
            }
        }
        groups
    }
}

impl FunctionAnalysis<'_> {
    /// Takes over what was found for a twin, unless the settings tell the two apart.
    pub fn inherit(self, twin: Self) -> Self {
        let renaming = Renaming::between(twin.body, self.body);
        let Some(renaming) = renaming.filter(|_| self.settings.block == twin.settings.block) else {
            return self;
        };
        Self {
            incomplete: twin.incomplete,
            cfg: twin.cfg,
            register_uses: twin.register_uses,
            writers: twin.writers,
            dominators: twin.dominators,
            post_dominators: twin.post_dominators,
            loops: twin.loops,
            liveness: twin.liveness,
            values: twin.values.for_twin(|id| renaming.variable(id)),
            resources: twin.resources.for_twin(),
            proofs: twin.proofs.for_twin(),
            ..self
        }
    }
}

/// Which variable of one body stands for each of another's.
struct Renaming<'a> {
    from: &'a [Symbol],
    to: Vec<Option<VarId>>,
}

impl<'a> Renaming<'a> {
    /// `None` unless the operands are equal but for their variables, which pair off.
    fn between(from: &'a Body, to: &Body) -> Option<Self> {
        use Operand::*;
        let mut renaming = Self { from: &from.symbols, to: vec![None; from.symbols.len()] };
        let are_equal = from.symbols.len() == to.symbols.len()
            && all_pairs(from.all_operands(), to.all_operands(), |a, b| match (*a, *b) {
                (Reg(a), Reg(b)) => a == b,
                (Variable(a, from), Variable(b, to))
                | (VariableAddress(a, from), VariableAddress(b, to)) => {
                    from == to && renaming.pair(a, b)
                }
                (F32(a), F32(b)) => a.to_bits() == b.to_bits(),
                (F64(a), F64(b)) => a.to_bits() == b.to_bits(),
                (a, b) => a == b,
            });
        are_equal.then_some(renaming)
    }

    fn pair(&mut self, from: VarId, to: VarId) -> bool {
        self.position(from).is_some_and(|position| *self.to[position].get_or_insert(to) == to)
    }

    fn position(&self, id: VarId) -> Option<usize> {
        self.from.binary_search(&Symbol::Variable(id)).ok()
    }

    fn variable(&self, id: VarId) -> VarId {
        self.position(id).and_then(|position| self.to[position]).unwrap_or(id)
    }

    fn changes(&self) -> impl Iterator<Item = (VarId, VarId)> {
        let pairs = self.from.iter().zip(&self.to);
        pairs.filter_map(|(from, &to)| from.variable().zip(to)).filter(|(from, to)| from != to)
    }
}

/// A device function is never a twin, since its figures depend on its callers.
fn are_twins(module: &Module, first: &Function, second: &Function) -> bool {
    let (Some(a), Some(b)) = (&first.body, &second.body) else { return false };
    // A callee may use a variable of the module too, so then it matters which one is named.
    let calls = module.has_opcode(a, Opcode::Call);
    let may_stand_for = |(from, to): (VarId, VarId)| {
        are_alike(module, from, to) && (module.variables[from].owner.is_some() || !calls)
    };
    let bounds = |function: &Function| {
        [function.tuning.reqntid, function.tuning.maxntid].map(|it| it.map(|(size, _)| size))
    };
    let code = |it: &Instr| (it.op, it.guard, it.operands);
    (first.is_kernel() && second.is_kernel() && !a.has_errors && !b.has_errors)
        && bounds(first) == bounds(second)
        && a.nounroll == b.nounroll
        && all_pairs(&a.variables, &b.variables, |&a, &b| are_alike(module, a, b))
        && Renaming::between(a, b).is_some_and(|renaming| renaming.changes().all(may_stand_for))
        && all_pairs(a.instrs.values(), b.instrs.values(), |a, b| code(a) == code(b))
        && all_pairs(a.labels.values(), b.labels.values(), mark_the_same)
        && all_pairs(a.registers.values(), b.registers.values(), |a, b| {
            (a.ty, a.vector, a.role) == (b.ty, b.vector, b.role)
        })
}

fn all_pairs<I: IntoIterator<IntoIter: ExactSizeIterator>>(
    a: I,
    b: I,
    mut test: impl FnMut(I::Item, I::Item) -> bool,
) -> bool {
    let (a, b) = (a.into_iter(), b.into_iter());
    a.len() == b.len() && a.zip(b).all(|(a, b)| test(a, b))
}

fn are_alike(module: &Module, a: VarId, b: VarId) -> bool {
    let declared = |id: VarId| {
        let it = &module.variables[id];
        let layout = (it.ty, it.vector, &it.dimensions, it.align);
        let scope = (it.space, it.linkage, it.owner.is_some(), it.role);
        it.initializer.is_none().then_some((scope, layout, it.pointee))
    };
    declared(a).is_some() && declared(a) == declared(b)
}

fn mark_the_same(a: &Label, b: &Label) -> bool {
    match (&a.kind, &b.kind) {
        (LabelKind::Code(a), LabelKind::Code(b)) => a == b,
        (LabelKind::BranchTargets(a), LabelKind::BranchTargets(b)) => a == b,
        _ => false,
    }
}

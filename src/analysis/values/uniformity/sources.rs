//! How uniform each instruction's result is, given its sources.

use super::solver::Solver;
use super::{Fact, Uniformity};
use crate::analysis::FunctionAnalysis;
use crate::analysis::values::{BlockShape, ValueId, WARP_SIZE};
use crate::flow::BlockId;
use crate::isa::{Axis, Modifier, Opcode, Space, SpecialRegister};
use crate::sema::{Body, Instr, InstrId, Operand, Symbol};

/// How far back the instruction that sets a carry may stand.
const MOST_INSTRUCTIONS_AFTER_CARRY: usize = 16;

pub fn parameter(function: &FunctionAnalysis, position: u32) -> Uniformity {
    function.argument(position, 0).map_or(Uniformity::Unknown, |passed| passed.level)
}

pub fn special_register(
    register: SpecialRegister,
    axis: Option<Axis>,
    shape: BlockShape,
) -> Uniformity {
    use SpecialRegister::*;
    let [x, y, z] = shape.dimensions.map(u64::from);
    // An axis is the same across a warp if a step along it is a whole number of warps.
    let along = |size: u64, step: u64| match size {
        1 if !shape.is_assumed() => Uniformity::Grid,
        _ if step.is_multiple_of(WARP_SIZE as u64) => Uniformity::Warp,
        _ => Uniformity::Thread,
    };
    match (register, axis) {
        (Tid, Some(Axis::X)) => along(x, 1),
        (Tid, Some(Axis::Y)) => along(y, x),
        (Tid, Some(Axis::Z)) => along(z, x * y),
        (Tid | Laneid | LanemaskEq | LanemaskLe | LanemaskLt | LanemaskGe | LanemaskGt, _) => {
            Uniformity::Thread
        }
        (Warpid | Clock | ClockHi | Clock64 | Pm(_) | Pm64(_), _) => Uniformity::Warp,
        (Globaltimer | GlobaltimerLo | GlobaltimerHi, _) => Uniformity::Warp,
        (Ctaid | Smid | Clusterid | ClusterCtaid | ClusterCtarank, _) => Uniformity::Block,
        _ => Uniformity::Grid,
    }
}

/// The commonest of the instructions whose result is as uniform as the registers that they read.
#[inline(always)]
pub fn follows_its_reads(body: &Body, instr: &Instr, opcode: Opcode) -> bool {
    use Opcode::*;
    match opcode {
        Add | Sub | Mul | Mad | Fma | And | Or | Xor | Shl | Shr | Setp | Selp => true,
        Mov | Cvt => !matches!(
            body[instr.operands],
            [_, Operand::Special { .. } | Operand::Vector(_)] | [_, _, _, ..]
        ),
        _ => false,
    }
}

/// Who sees the same contents at one address. A race on it is another rule's to find.
pub fn loaded_contents(function: &FunctionAnalysis, instr: InstrId, index: u32) -> Uniformity {
    let operation = function.operation(instr);
    let (Opcode::Ld, Some(address)) = (operation.opcode, function.operands(instr).get(1)) else {
        return Uniformity::Grid;
    };
    match operation.space().or_else(|| function.inferred_space(instr, address)) {
        Some(Space::Param) => match address.symbol() {
            Some(Symbol::Variable(id)) if function.is_kernel_parameter(id) => Uniformity::Grid,
            None if function.function.is_kernel() => Uniformity::Grid,
            _ => function
                .loaded_argument(instr, index)
                .map_or(Uniformity::Unknown, |passed| passed.level),
        },
        Some(Space::Local) => Uniformity::Unknown,
        None if function.windows().local => Uniformity::Unknown,
        Some(Space::Shared) | None => Uniformity::Block,
        Some(_) => Uniformity::Grid,
    }
}

impl Solver<'_> {
    /// The `index`th result of `instr`, which reads `sources` beside its guard.
    #[inline]
    pub fn result(&self, block: BlockId, instr: InstrId, index: u32, sources: &[ValueId]) -> Fact {
        use Opcode::*;
        let operation = self.function.operation(instr);
        let here = |level| Fact { level, source: instr.into(), ..Fact::default() };
        if operation.opcode == Call {
            return here(Uniformity::Unknown);
        }
        let inputs = self.read_all(block, sources);
        match operation.opcode {
            Ld | Ldu | Tex | Tld4 | Suld | Multimem => {
                match loaded_contents(self.function, instr, index) {
                    _ if inputs.level.is_divergent() => here(Uniformity::Data),
                    level => inputs.or(here(level)),
                }
            }
            Atom | Ldmatrix | Mma | Wmma | Wgmma | Tcgen05 | Movmatrix => here(Uniformity::Data),
            Elect => here(Uniformity::Thread),
            Mbarrier | Clusterlaunchcontrol | Unknown => here(Uniformity::Unknown),
            Bar | Barrier => here(Uniformity::Block),
            Vote if !operation.has(Modifier::Ballot) && inputs.level.is_warp_uniform() => inputs,
            Vote | Redux | Activemask => here(Uniformity::Warp),
            Match if operation.has(Modifier::All) => here(Uniformity::Warp),
            Match => inputs.or(here(Uniformity::Warp)),
            Shfl => self.shuffled(block, instr, index),
            Addc | Subc | Madc => {
                inputs.or(self.carry(block, instr).unwrap_or(here(Uniformity::Unknown)))
            }
            _ if inputs.level.is_divergent() => inputs,
            _ => inputs.or(here(self.special_operands(instr))),
        }
    }

    fn special_operands(&self, instr: InstrId) -> Uniformity {
        let mut level = Uniformity::Grid;
        for operand in self.function.operands(instr).iter().skip(1) {
            self.function.body.for_each_leaf(operand, &mut |leaf| {
                if let Operand::Special { register, axis, .. } = *leaf {
                    level = level.max(special_register(register, axis, self.shape));
                }
            });
        }
        level
    }

    fn shuffled(&self, block: BlockId, instr: InstrId, index: u32) -> Fact {
        let here = |level| Fact { level, source: instr.into(), ..Fact::default() };
        let operands = self.function.operands(instr);
        let operand = |position: usize| {
            let value = operands
                .get(position)
                .and_then(|operand| self.ssa.read(instr, operand.register()?));
            value.map(|value| self.read(block, value)).unwrap_or_default()
        };
        let spans_warp =
            operands.get(3).and_then(|clamp| self.ssa.literal(self.function, instr, clamp))
                == Some(31);
        let is_broadcast = self.function.operation(instr).has(Modifier::Idx)
            && spans_warp
            && operand(2).level.is_warp_uniform();
        match operand(1) {
            _ if index > 0 => here(Uniformity::Thread),
            value if value.level.is_warp_uniform() => value,
            _ if is_broadcast => here(Uniformity::Warp),
            value => value,
        }
    }

    /// The carry is no register, so it is taken to be as uniform as the result that came with it.
    fn carry(&self, block: BlockId, instr: InstrId) -> Option<Fact> {
        let first = self.function.cfg().instrs(block).next()?;
        let earlier = (first.as_u32()..instr.as_u32()).rev().map(InstrId::from_u32);
        let setter = earlier
            .take(MOST_INSTRUCTIONS_AFTER_CARRY)
            .find(|&earlier| self.function.operation(earlier).has(Modifier::Cc))?;
        Some(self.read(block, self.ssa.defined(setter).next()?))
    }
}

/// The instructions that may read the carry that `setter` leaves.
pub fn carry_readers(
    function: &FunctionAnalysis,
    block: BlockId,
    setter: InstrId,
) -> impl Iterator<Item = InstrId> {
    let last = function.cfg().last_instr(block).unwrap_or(setter);
    (setter.as_u32() + 1..=last.as_u32())
        .map(InstrId::from_u32)
        .take(MOST_INSTRUCTIONS_AFTER_CARRY)
        .filter(|&later| {
            matches!(function.operation(later).opcode, Opcode::Addc | Opcode::Subc | Opcode::Madc)
        })
}

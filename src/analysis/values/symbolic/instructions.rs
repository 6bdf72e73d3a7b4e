//! The polynomial that one instruction or operand stands for.

use super::{Atom, Evaluator, Expr, Traits};
use crate::analysis::values::uniformity::{loaded_contents, special_register};
use crate::analysis::values::{IntKind, IntOp, Uniformity, ValueId, WARP_SIZE};
use crate::flow::BlockId;
use crate::isa::{Axis, Modifier, Opcode, Space, SpecialRegister, Type};
use crate::sema::{InstrId, Operand, Role};

impl Evaluator<'_> {
    /// The value of a source operand, or the address that one in brackets gives.
    pub fn operand_value(
        &mut self,
        block: BlockId,
        instr: InstrId,
        operand: &Operand,
    ) -> Option<Expr> {
        self.complete(|this| this.operand(block, instr, operand))
    }

    pub(super) fn result(&mut self, value: ValueId, instr: InstrId, index: u32) -> Option<Expr> {
        let (operation, block) = (self.function.operation(instr), self.ssa.block(value));
        let (destination, sources) = self.function.operands(instr).split_first()?;
        // Its place among the destinations, which may include `_`.
        let place = match destination.children() {
            Some(children) => {
                let registers = self.function.body[children].iter().enumerate();
                registers.filter(|(_, child)| child.register().is_some()).nth(index as usize)?.0
            }
            None => 0,
        };
        match (operation.opcode, destination, sources) {
            (Opcode::Cvta, _, [pointer]) => self.operand(block, instr, pointer),
            (Opcode::Ld | Opcode::Ldu, _, [address, ..]) => self.load(value, instr, address, place),
            (Opcode::Mov, Operand::Vector(_), [whole @ Operand::Reg(_)])
                if operation.vector == 1 =>
            {
                let (whole, bits) = (self.operand(block, instr, whole)?, self.bits(value));
                let shift = IntOp::new(
                    IntKind::Shr,
                    operation.ty().filter(|ty| ty.bits() <= 64)?.bits() as u8,
                    false,
                );
                let amount = Expr::constant(i64::from(bits) * place as i64);
                let part = if place == 0 {
                    whole
                } else {
                    self.algebra.apply(shift, [whole, amount, Expr::ZERO, Expr::ZERO])
                };
                let kind = IntKind::Cvt { signed_result: false, saturate: false };
                Some(self.unary(IntOp { kind, result_bits: bits, ..shift }, part))
            }
            (Opcode::Mov, _, [Operand::Vector(parts)]) if operation.ty() == Some(Type::B64) => {
                let [low, high] = &self.function.body[*parts] else { return None };
                let (low, high) =
                    (self.operand(block, instr, low), self.operand(block, instr, high));
                let low = self.algebra.extend(low?, 32, false, 64);
                Some(self.algebra.combine(low, 1 << 32, high?, 64))
            }
            (_, Operand::Vector(_), _) => None,
            _ => {
                let op = self.function.integer_operation(instr).filter(|_| sources.len() <= 4)?;
                let op = if place == 0 { op } else { op.second_result()? };
                let mut exprs = [Some(Expr::ZERO); 4];
                for (expr, source) in exprs.iter_mut().zip(sources) {
                    *expr = self.operand(block, instr, source);
                }
                let [a, b, c, d] = exprs;
                Some(self.algebra.apply(op, [a?, b?, c?, d?]))
            }
        }
    }

    fn unary(&mut self, op: IntOp, source: Expr) -> Expr {
        self.algebra.apply(op, [source, Expr::ZERO, Expr::ZERO, Expr::ZERO])
    }

    pub fn negate(&mut self, condition: Expr) -> Expr {
        match self.algebra.as_atom(condition) {
            Some(Atom::Apply(
                op @ IntOp { kind: IntKind::Compare { with: None, .. }, .. },
                sources,
            )) => self.algebra.apply(op.second_result().unwrap_or(op), sources),
            _ => self.unary(IntOp::new(IntKind::Not, 1, false), condition),
        }
    }

    fn operand(&mut self, block: BlockId, instr: InstrId, operand: &Operand) -> Option<Expr> {
        let register = |this: &mut Self, reg| this.read(block, this.ssa.read(instr, reg)?);
        let variable =
            |this: &mut Self, id| this.algebra.symbol(Atom::Symbol(id), Traits::default());
        match *operand {
            Operand::Reg(reg) => register(self, reg),
            Operand::NotReg(reg) => register(self, reg).map(|condition| self.negate(condition)),
            Operand::RegOffset(reg, offset) | Operand::RegAddress(reg, offset) => {
                Some(register(self, reg)?.plus(offset))
            }
            Operand::Int(number) | Operand::AbsoluteAddress(number) => Some(Expr::constant(number)),
            Operand::Variable(id, offset) | Operand::VariableAddress(id, offset) => {
                Some(variable(self, id).plus(offset))
            }
            Operand::Special { register, axis, negated: false } => self.special(register, axis),
            Operand::Unified(inner) => {
                self.operand(block, instr, self.function.body[inner].first()?)
            }
            Operand::Indexed(inner) => {
                let [Operand::Variable(id, _), index] = self.function.body[inner] else {
                    return None;
                };
                let array = &self.function.module.variables[id];
                let (base, index) = (variable(self, id), self.operand(block, instr, &index)?);
                Some(self.algebra.combine(
                    base,
                    i64::from(array.ty.bytes()) * i64::from(array.vector),
                    index,
                    64,
                ))
            }
            _ => None,
        }
    }

    pub fn special(&mut self, register: SpecialRegister, axis: Option<Axis>) -> Option<Expr> {
        use SpecialRegister::*;
        let atom = Atom::Special(register, axis);
        if let Some(known) = self.algebra.find(&atom) {
            return Some(known);
        }
        let [x, y, z] = self.shape.dimensions;
        let below = |thread: u32| (1 << (thread % WARP_SIZE as u32)) - 1;
        let of_thread: &dyn Fn(u32) -> i64 = match (register, axis) {
            (Ntid, Some(axis)) => return Some(Expr::constant([x, y, z, 0][axis as usize].into())),
            (Tid, Some(Axis::X)) => &|thread| (thread % x).into(),
            (Tid, Some(Axis::Y)) => &|thread| (thread / x % y).into(),
            (Tid, Some(Axis::Z)) => &|thread| (thread / x / y).into(),
            (Laneid, _) => &|thread| (thread % WARP_SIZE as u32).into(),
            (LanemaskEq, _) => &|thread| below(thread) + 1,
            (LanemaskLt, _) => &below,
            (LanemaskLe, _) => &|thread| 2 * below(thread) + 1,
            (LanemaskGe, _) => &|thread| !below(thread),
            (LanemaskGt, _) => &|thread| !(2 * below(thread) + 1),
            // These change while a thread runs, so two reads are two values.
            (
                Tid | Clock | ClockHi | Clock64 | Pm(_) | Pm64(_) | Globaltimer | GlobaltimerLo
                | GlobaltimerHi,
                _,
            ) => return None,
            _ => {
                return Some(
                    self.algebra.symbol(
                        atom,
                        Traits::symbolic(special_register(register, axis, self.shape)),
                    ),
                );
            }
        };
        let values = (0..self.algebra.threads as u32).map(of_thread).collect();
        Some(self.algebra.tabulate(atom, 0, values))
    }

    fn load(
        &mut self,
        value: ValueId,
        instr: InstrId,
        address: &Operand,
        place: usize,
    ) -> Option<Expr> {
        let (function, block) = (self.function, self.ssa.block(value));
        let operation = function.operation(instr);
        let ty = operation.ty().filter(|ty| ty.is_integral() && ty.bits() <= 64)?;
        let address =
            self.operand(block, instr, address)?.plus(place as i64 * i64::from(ty.bytes()));
        let traits = self.traits_of(value);
        let (symbolic, offset) = self.algebra.partition(address, |_, traits| traits.is_symbolic);
        if let Some(Atom::Symbol(id)) = self.algebra.as_atom(symbolic) {
            let variable = &function.module.variables[id];
            if let (Role::Parameter(position), Space::Param, Some(offset)) =
                (variable.role, variable.space, offset.as_constant())
            {
                let atom = Atom::Parameter { position, offset, bits: ty.bits() as u8 };
                return Some(self.algebra.symbol(atom, Traits::symbolic(traits.level)));
            }
            if let Some(offset) = offset.as_constant()
                && (variable.space == Space::Const || function.is_kernel_parameter(id))
            {
                let atom = Atom::Fixed { variable: id, offset, bits: ty.bits() as u8 };
                return Some(self.algebra.symbol(atom, Traits::default()));
            }
            if !operation.has(Modifier::Volatile)
                && let Some(entries) = self.table_entries(id, offset, ty)
            {
                let depth = self.algebra.traits(address).depth;
                return Some(self.algebra.tabulate(Atom::Load { value, address }, depth, entries));
            }
        }
        if loaded_contents(function, instr, 0) == Uniformity::Unknown {
            return None;
        }
        let level = if self.algebra.level(address).is_warp_uniform() {
            Uniformity::Warp
        } else {
            Uniformity::Data
        };
        let traits =
            Traits { level: level.min(traits.level), ..traits.union(self.algebra.traits(address)) };
        Some(self.algebra.symbol(Atom::Load { value, address }, traits))
    }
}

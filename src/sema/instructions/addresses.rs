//! Addresses: their base, and its agreement with the instruction's state space.

use super::fault::Problem;
use super::operands::require;
use super::statement::{Feature, Statement};
use crate::isa::table::{Place, Pointer};
use crate::isa::{Modifier, Opcode, Space, Version};
use crate::sema::{Base, Operand, Operands, RegId, Role, Symbol, VarId};
use crate::span::Span;

impl Statement<'_> {
    #[inline]
    pub(super) fn match_address(
        &self,
        pointer: &Pointer,
        operand: Operand,
        span: Span,
    ) -> Result<(), Problem> {
        match operand {
            Operand::Address { base, .. } => self.match_base(pointer, base),
            Operand::Indexed(parts) => (self.indexed_variable(parts)?)
                .map_or(Ok(()), |array| self.match_base(pointer, Base::Variable(array))),
            Operand::Unified(inside) => {
                let is_global =
                    matches!(pointer.place, Place::Generic | Place::Space(Space::Global));
                require(pointer.unified && is_global, Problem::Unified)?;
                self.note(span, Feature::Unified);
                match self.body[inside] {
                    [Operand::Address { base, .. }] => self.match_base(pointer, base),
                    [Operand::Invalid] => Ok(()),
                    _ => Err(Problem::Kind),
                }
            }
            _ => Err(Problem::Kind),
        }
    }

    /// An address that shares its brackets with other operands.
    pub(super) fn match_pointer(&self, pointer: &Pointer, operand: Operand) -> Result<(), Problem> {
        let base = match operand {
            Operand::Reg(reg) | Operand::RegOffset(reg, _) => Base::Reg(reg),
            Operand::Symbol(Symbol::Variable(variable), _) => Base::Variable(variable),
            Operand::Address { base, .. } => base,
            _ => return Err(Problem::Kind),
        };
        self.match_base(pointer, base)
    }

    /// The array of `array[index]`, unless an error was reported for it.
    pub(super) fn indexed_variable(&self, parts: Operands) -> Result<Option<VarId>, Problem> {
        match self.body[parts] {
            [Operand::Invalid, _] | [_, Operand::Invalid] => Ok(None),
            [Operand::Symbol(Symbol::Variable(array), _), index] => {
                require(!self.module.variables[array].dimensions.is_empty(), Problem::NotArray)?;
                let is_integer = match index.register() {
                    Some(reg) => self.body.registers[reg].ty.is_integral(),
                    None => matches!(
                        index,
                        Operand::Int(_) | Operand::Symbol(..) | Operand::Special { .. }
                    ),
                };
                require(is_integer, Problem::Index).map(|()| Some(array))
            }
            _ => Err(Problem::NotArray),
        }
    }

    #[inline]
    fn match_base(&self, pointer: &Pointer, base: Base) -> Result<(), Problem> {
        match base {
            Base::Reg(reg) => self.match_base_register(pointer.place, reg),
            Base::Variable(variable) => self.match_base_variable(pointer, variable),
            Base::Absolute => {
                require(pointer.place == Place::Space(Space::Local), Problem::Absolute)
            }
        }
    }

    #[inline]
    fn match_base_register(&self, place: Place, reg: RegId) -> Result<(), Problem> {
        let register = &self.body.registers[reg];
        require(register.ty.is_integral() && register.vector == 1, Problem::AddressType)?;
        let is_refused = match place {
            Place::TensorMemory => register.ty.bits() != 32,
            Place::Generic | Place::Space(Space::Global) => {
                register.ty.bits() == 32 && self.refuses_short_address()
            }
            Place::Space(_) => false,
        };
        require(!is_refused, Problem::AddressWidth)
    }

    /// CUDA 12 dropped 32-bit global and generic addresses, and sm_90 never had them.
    pub(super) fn has_short_addresses(&self) -> bool {
        let header = &self.module.header;
        !header.version.needs_cuda_12() && header.target.sm < 90
    }

    /// ptxas does not look at the address width of matrix and asynchronous instructions.
    fn refuses_short_address(&self) -> bool {
        use Opcode::*;
        let operation = self.operation();
        !self.has_short_addresses()
            && matches!(
                operation.opcode,
                Ld | Ldu | St | Atom | Red | Prefetch | Prefetchu | Multimem
            )
            && !(operation.has(Modifier::Async) || operation.has(Modifier::Bulk))
    }

    fn match_base_variable(&self, pointer: &Pointer, id: VarId) -> Result<(), Problem> {
        let variable = &self.module.variables[id];
        require(!variable.ty.is_opaque(), Problem::Kind)?;
        let agrees = match pointer.place {
            Place::Space(space) => space == variable.space,
            Place::Generic => {
                matches!(variable.space, Space::Global | Space::Shared | Space::Local)
            }
            Place::TensorMemory => false,
        };
        require(agrees, Problem::Space)?;
        match (variable.role, pointer.is_stored_to) {
            (Role::Parameter(_), true) => Err(Problem::InputParameter),
            (Role::Return, false) => Err(Problem::ReturnParameter),
            (Role::Plain, _) if self.is_call_parameter(id) => {
                require(self.instr.guard.is_none(), Problem::Guarded)
            }
            _ => Ok(()),
        }
    }

    /// Before PTX 2.0, a `.param` in a body was one of the kernel's own.
    pub(super) fn is_call_parameter(&self, id: VarId) -> bool {
        let variable = &self.module.variables[id];
        (variable.space, variable.role) == (Space::Param, Role::Plain)
            && self.module.header.version >= Version(2, 0)
    }
}

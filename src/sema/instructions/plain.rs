//! A short cut for the registers, constants, addresses and labels that make up most operands.

use strum::IntoEnumIterator;

use crate::isa::table::{Access, Kind, Parameter, Place};
use crate::isa::{Space, Type};
use crate::sema::{Body, LabelKind, Operand, RegId};

/// The operands that a parameter takes with no further look. It may take others too.
#[derive(Clone, Copy, Default)]
pub(super) struct PlainOperands {
    /// One bit for each type of scalar register.
    registers: u64,
    /// The same, for the base of an address.
    bases: u64,
    integers: bool,
    floats: bool,
    labels: bool,
}

impl PlainOperands {
    pub fn of(parameter: &Parameter) -> Self {
        let none = Self::default();
        match &parameter.kind {
            Kind::Value(value) if value.lengths.is_none() => {
                let takes_constants = parameter.access == Access::Read && !value.register_only;
                Self {
                    registers: types(|ty| !value.constant_only && value.takes_register(ty)),
                    integers: takes_constants && value.ty.is_integral() && value.allowed.is_empty(),
                    floats: takes_constants && matches!(value.ty, Type::F32 | Type::F64),
                    ..none
                }
            }
            Kind::Address(pointer) => {
                let takes_width = |bits| match pointer.place {
                    Place::TensorMemory => bits == 32,
                    Place::Generic | Place::Space(Space::Global) => bits != 32,
                    Place::Space(_) => true,
                };
                Self { bases: types(|ty| ty.is_integral() && takes_width(ty.bits())), ..none }
            }
            Kind::Label => Self { labels: true, ..none },
            _ => none,
        }
    }

    #[inline(always)]
    pub fn contains(&self, operand: &Operand, body: &Body) -> bool {
        let is_among = |types: u64, reg: RegId| {
            let register = &body.registers[reg];
            (types >> register.ty as u8 & 1 == 1) & (register.vector == 1)
        };
        if let Operand::Reg(reg) = *operand {
            return is_among(self.registers, reg);
        }
        match *operand {
            Operand::RegAddress(reg, _) => is_among(self.bases, reg),
            Operand::Int(_) => self.integers,
            Operand::F32(_) | Operand::F64(_) => self.floats,
            Operand::Label(label) => {
                self.labels && matches!(body.labels[label].kind, LabelKind::Code(_))
            }
            _ => false,
        }
    }
}

fn types(test: impl Fn(Type) -> bool) -> u64 {
    Type::iter().filter(|&ty| test(ty)).fold(0, |types, ty| types | 1 << ty as u8)
}

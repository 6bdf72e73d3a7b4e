//! Which state space each pointer comes from.
//!
//! A variable's address, a `cvta` or a kernel's parameter starts a pointer. Offsets keep its origin,
//! and a merge keeps what its inputs agree on. Values start as plain numbers and only rise.

use cranelift_entity::SecondaryMap;

use super::{Def, Ssa, User, ValueId};
use crate::analysis::FunctionAnalysis;
use crate::isa::{Modifier, Opcode, Space, Version};
use crate::sema::{InstrId, Operand, Role, Symbol, VarId};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// No pointer went into it.
    #[default]
    Number,
    /// Loaded, returned by a call, or passed by a caller that we cannot see.
    Unknown,
    /// A kernel's parameter that is as wide as an address. The host can pass only global memory.
    Parameter,
    Pointer {
        space: Space,
        /// It is a generic address, not one within the space.
        is_generic: bool,
        variable: Option<VarId>,
    },
    /// Paths disagree.
    Mixed,
}

impl Origin {
    /// Where an access through this pointer lands.
    pub fn space(self) -> Option<Space> {
        match self {
            Self::Parameter => Some(Space::Global),
            Self::Pointer { space, .. } => Some(space),
            _ => None,
        }
    }

    pub fn variable(self) -> Option<VarId> {
        match self {
            Self::Pointer { variable, .. } => variable,
            _ => None,
        }
    }

    /// Either of the two. A number is a null pointer here.
    pub(super) fn merge(self, other: Self) -> Self {
        match (self, other) {
            (Self::Number, known) | (known, Self::Number) => known,
            _ if self == other => self,
            (Self::Pointer { space, is_generic, .. }, Self::Pointer { is_generic: also, .. })
                if other.space() == Some(space)
                    && (is_generic == also || space == Space::Global) =>
            {
                Self::Pointer { space, is_generic: is_generic && also, variable: None }
            }
            _ if self.space() == Some(Space::Global) && other.space() == self.space() => {
                Self::Parameter
            }
            _ => Self::Mixed,
        }
    }

    /// The sum of the two: the likelier pointer wins.
    fn offset(self, other: Self) -> Self {
        let rank = |origin| match origin {
            Self::Number => 0,
            Self::Unknown => 1,
            Self::Parameter => 2,
            Self::Pointer { .. } => 3,
            Self::Mixed => 4,
        };
        match (self, other) {
            (Self::Pointer { .. }, Self::Pointer { .. }) => Self::Mixed,
            _ if rank(other) > rank(self) => other,
            _ => self,
        }
    }
}

#[derive(Debug)]
pub struct Origins(SecondaryMap<ValueId, Origin>);

impl Origins {
    pub(super) fn new(function: &FunctionAnalysis, ssa: &Ssa) -> Self {
        let mut origins = Self(SecondaryMap::with_capacity(ssa.value_count()));
        let mut stale = Vec::new();
        for value in ssa.values_in_flow_order(function.cfg()) {
            origins.0[value] = origins.derive(function, ssa, value);
            stale.extend(ssa.phi_inputs(value).iter().map(|&(_, input)| (value, input)));
        }
        while let Some((value, input)) = stale.pop() {
            let new = match ssa.def(value) {
                Def::Result { .. } => origins.derive(function, ssa, value),
                _ => origins.of(input),
            };
            let merged = origins.of(value).merge(new);
            if std::mem::replace(&mut origins.0[value], merged) == merged {
                continue;
            }
            for &user in ssa.users(value) {
                match user {
                    User::Merge(merge) => stale.push((merge, value)),
                    User::Instr(instr) => {
                        stale.extend(ssa.defined(instr).take(1).map(|result| (result, value)))
                    }
                }
            }
        }
        origins
    }

    pub fn of(&self, value: ValueId) -> Origin {
        self.0[value]
    }

    /// The origin of an operand of `instr`: a register, a symbol or an address in brackets.
    pub fn of_operand(
        &self,
        function: &FunctionAnalysis,
        ssa: &Ssa,
        instr: InstrId,
        operand: &Operand,
    ) -> Origin {
        let operand = match *operand {
            Operand::Indexed(inner) | Operand::Unified(inner) => {
                function.body[inner].first().unwrap_or(operand)
            }
            _ => operand,
        };
        if let Some(Symbol::Variable(id)) = operand.symbol() {
            let space = function.module.variables[id].space;
            // Taking the address of a device function's parameter copies it to the stack.
            let is_copied = space == Space::Param && !function.function.is_kernel();
            let space = if is_copied { Space::Local } else { space };
            return Origin::Pointer { space, is_generic: false, variable: Some(id) };
        }
        let value = operand.register().and_then(|reg| ssa.read(instr, reg));
        value.map_or(Origin::Number, |value| self.of(value))
    }

    fn derive(&self, function: &FunctionAnalysis, ssa: &Ssa, value: ValueId) -> Origin {
        match ssa.def(value) {
            Def::Undefined => Origin::Number,
            Def::Parameter(position) => {
                function.argument(position, 0).map_or(Origin::Unknown, |passed| passed.origin)
            }
            Def::Phi | Def::Guarded { .. } => {
                ssa.merged(value).map(|input| self.of(input)).fold(Origin::Number, Origin::merge)
            }
            Def::Result { instr, index } => self.derive_result(function, ssa, instr, index),
        }
    }

    fn derive_result(
        &self,
        function: &FunctionAnalysis,
        ssa: &Ssa,
        instr: InstrId,
        index: u32,
    ) -> Origin {
        let operation = function.operation(instr);
        let Some(ty) = operation.ty() else { return Origin::Unknown };
        if !ty.is_integral() || ty.bits() < 32 {
            return Origin::Number;
        }
        let source = |position: usize| {
            let operand = function.operands(instr).get(position);
            operand.map_or(Origin::Number, |operand| self.of_operand(function, ssa, instr, operand))
        };
        let is_pointer_wide = ty.bits() >= u32::from(function.module.header.address_bits);
        match (operation.opcode, operation.space()) {
            (Opcode::Cvta, Some(space)) => {
                let variable = source(1).variable();
                Origin::Pointer { space, is_generic: !operation.has(Modifier::To), variable }
            }
            (Opcode::Mov | Opcode::Cvt, _) => source(1),
            (Opcode::Add | Opcode::Or | Opcode::Xor | Opcode::And, _) => {
                source(1).offset(source(2))
            }
            (Opcode::Sub, _) if matches!(source(2), Origin::Pointer { .. }) => Origin::Number,
            (Opcode::Sub, _) => source(1),
            (Opcode::Mad | Opcode::Mad24, _) => source(3),
            (Opcode::Selp | Opcode::Slct | Opcode::Min | Opcode::Max, _) => {
                source(1).merge(source(2))
            }
            (Opcode::Alloca, _) => {
                Origin::Pointer { space: Space::Local, is_generic: false, variable: None }
            }
            (Opcode::Ld, Some(Space::Param))
                if function.function.is_kernel() && is_pointer_wide =>
            {
                match source(1).variable() {
                    Some(id) if !function.is_kernel_parameter(id) => Origin::Unknown,
                    variable => match variable
                        .and_then(|id| function.module.variables[id].pointee?.space)
                    {
                        Some(space) => Origin::Pointer { space, is_generic: false, variable: None },
                        None => Origin::Parameter,
                    },
                }
            }
            (Opcode::Ld, Some(Space::Param))
                if let Some(passed) = function.loaded_argument(instr, index) =>
            {
                passed.origin
            }
            (Opcode::Ld | Opcode::Ldu | Opcode::Atom | Opcode::Shfl | Opcode::Mapa, _)
                if is_pointer_wide =>
            {
                Origin::Unknown
            }
            _ => Origin::Number,
        }
    }
}

impl FunctionAnalysis<'_> {
    /// Before ISA 2.0, kernels also declared their parameters in the body, and calls used none.
    pub(super) fn is_kernel_parameter(&self, id: VarId) -> bool {
        let variable = &self.module.variables[id];
        self.function.is_kernel()
            && variable.space == Space::Param
            && (variable.role != Role::Plain || self.module.header.version < Version(2, 0))
    }
}

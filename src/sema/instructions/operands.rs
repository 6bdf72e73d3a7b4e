//! Holds operands against an overload's parameters. This is the path of every instruction, so it
//! only names a problem; `fault` words it.

use super::fault::{Fault, Problem};
use super::plain::PlainOperands;
use super::statement::{Feature, Statement};
use crate::isa::table::{Access, Kind, Overload, Parameter, Selection, Value};
use crate::isa::{Axis, Opcode, Space, SpecialRegister, Type};
use crate::sema::{LabelKind, Operand, Operands, Role, Selector, VarId};
use crate::span::Span;

impl Statement<'_> {
    /// `plain` has an entry for each of the overload's parameters.
    #[inline(always)]
    pub(super) fn fits(&self, overload: &Overload, plain: &[PlainOperands]) -> bool {
        let operands = self.operands();
        let fits = plain.len() == operands.len()
            && plain.iter().zip(operands).enumerate().all(|(position, (plain, operand))| {
                plain.contains(operand, self.body) || self.fits_at(overload, position)
            });
        if !fits {
            self.uses.borrow_mut().clear();
        }
        fits || matches!(overload.parameters[..], [Parameter { kind: Kind::Rest, .. }])
    }

    #[inline(never)]
    fn fits_at(&self, overload: &Overload, position: usize) -> bool {
        let (operand, span) = (self.operands()[position], self.operand_span(position));
        self.match_one(&overload.parameters[position], operand, span).is_ok()
    }

    /// The caller has compared the counts.
    pub(super) fn match_all<'p>(
        &self,
        parameters: &'p [Parameter],
        operands: Operands,
    ) -> Result<(), Fault<'p>> {
        let operands = self.body[operands].iter().zip(self.body.spans(operands));
        (parameters.iter().zip(operands))
            .try_for_each(|(parameter, (&operand, &span))| self.match_one(parameter, operand, span))
    }

    pub(super) fn match_one<'p>(
        &self,
        parameter: &'p Parameter,
        operand: Operand,
        span: Span,
    ) -> Result<(), Fault<'p>> {
        let outcome = match (&parameter.kind, operand) {
            (_, Operand::Invalid) | (Kind::Rest, _) => Ok(()),
            (Kind::Value(value), Operand::Vector(elements)) => {
                return self.match_vector(parameter, value, elements, span);
            }
            (Kind::Value(value), _) => self.match_value(value, parameter.access, operand, span),
            (Kind::Address(pointer), _) => self.match_address(pointer, operand, span),
            (Kind::Pointer(pointer), _) => self.match_pointer(pointer, operand),
            (Kind::Handle(ty), _) => self.match_handle(*ty, operand, span),
            (Kind::Bracketed(parts), Operand::Bracketed(inside))
            | (Kind::Pair(parts), Operand::Pair(inside))
                if parts.len() == self.body[inside].len() =>
            {
                self.match_all(parts, inside)?;
                self.needs_a_result(inside)
            }
            (Kind::Bracketed(parts), _)
                if let ([only], Some(inside)) = (&parts[..], without_brackets(operand)) =>
            {
                return self.match_one(only, inside, span);
            }
            (Kind::Label | Kind::BranchTargets, Operand::Label(label)) => {
                match (&parameter.kind, &self.body.labels[label].kind) {
                    (Kind::Label, LabelKind::Code(_))
                    | (Kind::BranchTargets, LabelKind::BranchTargets(_)) => Ok(()),
                    _ => Err(Problem::Kind),
                }
            }
            _ => Err(Problem::Kind),
        };
        outcome.map_err(|problem| Fault { parameter, operand, span, problem })
    }

    pub(super) fn needs_a_result(&self, parts: Operands) -> Result<(), Problem> {
        require(self.body[parts].iter().any(|part| *part != Operand::Sink), Problem::OnlySinks)
    }

    /// Takes all but a vector in braces.
    fn match_value(
        &self,
        value: &Value,
        access: Access,
        operand: Operand,
        span: Span,
    ) -> Result<(), Problem> {
        let length = match operand {
            Operand::Reg(reg) => self.body.registers[reg].vector,
            Operand::Special { register, axis: None, .. } if register.is_vector() => 4,
            Operand::Sink if value.sink => return Ok(()),
            _ => 1,
        };
        match (length, &value.lengths) {
            (1, None) => {}
            (1, Some(_))
                if value.loose
                    && (value.takes_length(1) || access == Access::Read && !value.wider) => {}
            (1, Some(_)) | (_, None) => return Err(Problem::Kind),
            (_, Some(_)) => require(value.takes_length(length.into()), Problem::Length)?,
        }
        if access != Access::Read {
            let is_register = matches!(
                operand,
                Operand::Reg(_) | Operand::Element(..) | Operand::Video { negated: false, .. }
            );
            require(is_register, Problem::NotWritable)?;
        }
        require(!value.constant_only || is_constant(operand), Problem::NotConstant)?;
        require(!value.register_only || operand.register().is_some(), Problem::NotRegister)?;
        self.match_scalar(value, access, operand, span)
    }

    fn match_scalar(
        &self,
        value: &Value,
        access: Access,
        operand: Operand,
        span: Span,
    ) -> Result<(), Problem> {
        let type_of = |reg| self.body.registers[reg].ty;
        let fits = match operand {
            Operand::Reg(reg) | Operand::Element(reg, _) => value.takes_register(type_of(reg)),
            Operand::NotReg(reg) => {
                require(type_of(reg) == Type::Pred, Problem::NotOfValue)?;
                value.ty == Type::Pred
            }
            Operand::Video { reg, negated, selector } => {
                require(value.minus || !negated, Problem::Minus)?;
                let fits = |selector| selects(value.selection, access, selector);
                require(selector.is_none_or(fits), Problem::Selector)?;
                value.takes_register(type_of(reg))
            }
            Operand::RegOffset(reg, _) => {
                let ty = type_of(reg);
                value.takes_kind_of(ty) || ty.is_float() && value.ty.is_float()
            }
            Operand::Int(number) => {
                let fits = value.ty.is_integral() || value.ty == Type::Pred;
                let is_allowed = value.allowed.iter().all(|allowed| allowed.admits(number));
                require(is_allowed || !fits, Problem::OutOfRange)?;
                fits
            }
            Operand::F32(_) => matches!(value.ty, Type::F32 | Type::F64 | Type::B32),
            Operand::F64(_) => matches!(value.ty, Type::F32 | Type::F64 | Type::B64),
            Operand::Special { register, axis, negated } => {
                return self.match_special(value, register, axis, negated, span);
            }
            Operand::Function(function) => {
                if self.module.functions[function].is_kernel() {
                    self.note(span, Feature::KernelAddress);
                }
                return require(!value.is_fixed, Problem::Kind);
            }
            Operand::Variable(variable, _) => {
                return self.match_variable(value, variable, span);
            }
            Operand::Indexed(parts) if value.symbol => {
                let variable = self.indexed_variable(parts)?;
                return variable.map_or(Ok(()), |array| self.match_variable(value, array, span));
            }
            _ => return Err(Problem::Kind),
        };
        require(fits, Problem::Type)
    }

    fn match_special(
        &self,
        value: &Value,
        register: SpecialRegister,
        axis: Option<Axis>,
        negated: bool,
        span: Span,
    ) -> Result<(), Problem> {
        require(value.special, Problem::Special)?;
        require(axis.is_none() || register.is_vector(), Problem::NoElements)?;
        require(!negated || register.ty() == Type::Pred, Problem::NotOfValue)?;
        self.note(span, Feature::Special(register));
        let is_legacy_read = value.ty.is_integral()
            && (register.narrowest_bits()..register.ty().bits()).contains(&value.ty.bits());
        require(!value.ty.is_float(), Problem::Type)?;
        require(value.takes_register(register.ty()) || is_legacy_read, Problem::Type)
    }

    /// A variable's name stands for its address.
    fn match_variable(&self, value: &Value, id: VarId, span: Span) -> Result<(), Problem> {
        let (variable, operation) = (&self.module.variables[id], self.operation());
        if !value.symbol {
            // ptxas takes `table+8` for an integer wherever one may stand.
            return require(
                span.text(self.text).contains('+') && value.ty.is_integral(),
                Problem::Variable,
            );
        }
        if variable.ty.is_opaque() || variable.space == Space::Tex {
            self.note(span, Feature::HandleAddress);
            return require(
                value.ty == Type::U64 && operation.opcode == Opcode::Mov,
                Problem::Type,
            );
        }
        require(value.ty.is_integral(), Problem::Type)?;
        match (variable.space, variable.role) {
            _ if self.is_call_parameter(id) => {
                return Err(Problem::CallParameter);
            }
            (Space::Param, Role::Return) => self.note(span, Feature::ReturnAddress),
            (Space::Global, _) if value.ty.bits() == 32 => {
                require(self.has_short_addresses(), Problem::AddressWidth)?
            }
            _ => {}
        }
        let is_cluster_address = matches!(operation.opcode, Opcode::Mapa | Opcode::Getctarank);
        let space = operation.space().or(is_cluster_address.then_some(Space::Shared));
        require(space.is_none_or(|space| space == variable.space), Problem::Space)
    }

    fn match_handle(&self, ty: Type, operand: Operand, span: Span) -> Result<(), Problem> {
        match operand {
            Operand::Variable(variable, 0) => {
                let variable = &self.module.variables[variable];
                let is_legacy = variable.space == Space::Tex && ty == Type::Texref;
                require(variable.ty == ty || is_legacy, Problem::Kind)
            }
            Operand::Reg(reg) => {
                self.note(span, Feature::IndirectHandle);
                let ty = self.body.registers[reg].ty;
                require(ty.is_integral() && ty.bits() == 64, Problem::Type)
            }
            _ => Err(Problem::Kind),
        }
    }
}

pub(super) fn require(condition: bool, problem: Problem) -> Result<(), Problem> {
    if condition { Ok(()) } else { Err(problem) }
}

pub(super) fn is_constant(operand: Operand) -> bool {
    matches!(operand, Operand::Int(_) | Operand::F32(_) | Operand::F64(_))
}

fn without_brackets(operand: Operand) -> Option<Operand> {
    match operand {
        Operand::AbsoluteAddress(0) => Some(Operand::Int(0)),
        Operand::RegAddress(reg, 0) => Some(Operand::Reg(reg)),
        Operand::VariableAddress(variable, 0) => Some(Operand::Variable(variable, 0)),
        _ => None,
    }
}

/// A source picks any parts of both inputs. A result names the parts to write, highest first.
fn selects(selection: Option<Selection>, access: Access, selector: Selector) -> bool {
    let digits = &selector.digits[..usize::from(selector.length).min(4)];
    let parts = if selector.halves { 2 } else { 4 };
    let all_below = |limit: u8| digits.iter().all(|&digit| digit < limit);
    match selection {
        None => false,
        Some(Selection::Part) => digits.len() == 1 && all_below(parts),
        Some(wanted) if selector.halves != (wanted == Selection::Halves) => false,
        Some(_) if access == Access::Read => {
            digits.len() == usize::from(parts) && all_below(2 * parts)
        }
        Some(_) => all_below(parts) && digits.is_sorted_by(|a, b| a > b),
    }
}

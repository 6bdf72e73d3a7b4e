//! Words for what an operand is, and for what it should have been.

use super::fault::{Fault, Problem};
use super::statement::Statement;
use crate::diagnostic::Diagnostic;
use crate::isa::Type;
use crate::isa::table::{Access, Allowed, Kind, Parameter, Selection, Value};
use crate::sema::{LabelKind, Operand, Symbol};
use crate::wording::{count, list};

impl Statement<'_> {
    /// The operand that holds the name: `array` of `array[1]`.
    pub(super) fn named(&self, operand: Operand) -> Operand {
        match operand {
            Operand::Indexed(parts) | Operand::Unified(parts) => {
                self.body[parts].first().copied().unwrap_or(operand)
            }
            _ => operand,
        }
    }

    pub(super) fn with_declaration(&self, error: Diagnostic, operand: Operand) -> Diagnostic {
        let operand = self.named(operand);
        match (operand.register(), operand.symbol()) {
            (Some(reg), _) => {
                let register = &self.body.registers[reg];
                error.related(register.span, format!("declared here as `{}`", register.ty))
            }
            (_, Some(Symbol::Variable(variable))) => {
                let variable = &self.module.variables[variable];
                error.related(variable.span, format!("declared here in `{}`", variable.space))
            }
            _ => error,
        }
    }

    pub(super) fn describe(&self, operand: Operand) -> String {
        let text = match operand {
            Operand::Reg(reg) if self.body.registers[reg].vector > 1 => {
                let register = &self.body.registers[reg];
                return format!("a `.v{} {}` register", register.vector, register.ty);
            }
            Operand::Reg(reg)
            | Operand::NotReg(reg)
            | Operand::Element(reg, _)
            | Operand::Video { reg, .. }
            | Operand::RegOffset(reg, _) => {
                return format!("a `{}` register", self.body.registers[reg].ty);
            }
            Operand::Special { register, axis: None, .. } if register.is_vector() => {
                "a vector of 4"
            }
            Operand::Special { register, .. } => {
                return format!("a `{}` special register", register.ty());
            }
            Operand::Vector(parts) => return format!("a vector of {}", self.body[parts].len()),
            Operand::Bracketed(parts) => {
                return format!("{} in brackets", count(self.body[parts].len() as u64, "operand"));
            }
            Operand::Variable(variable, _) => {
                let variable = &self.module.variables[variable];
                return match variable.ty.is_opaque() {
                    true => format!("a `{}`", variable.ty),
                    false => format!("a `{}` variable", variable.space),
                };
            }
            Operand::Function(_) => "a function",
            Operand::Int(_) => "an integer",
            Operand::F32(_) => "a single-precision constant",
            Operand::F64(_) => "a double-precision constant",
            Operand::Label(label) => match self.body.labels[label].kind {
                LabelKind::Code(_) => "a label",
                LabelKind::BranchTargets(_) => "a list of branch targets",
                LabelKind::CallTargets(_) => "a list of call targets",
                LabelKind::Prototype(_) => "a prototype",
            },
            Operand::RegAddress(..)
            | Operand::VariableAddress(..)
            | Operand::AbsoluteAddress(_)
            | Operand::Unified(_)
            | Operand::Indexed(_) => "an address",
            Operand::Pair(_) => "a pair",
            Operand::List(_) => "a list in parentheses",
            Operand::Sink | Operand::Invalid => "a placeholder",
        };
        text.to_owned()
    }
}

pub(super) fn value_of<'p>(fault: &Fault<'p>) -> Option<&'p Value> {
    match &fault.parameter.kind {
        Kind::Value(value) => Some(value),
        _ => None,
    }
}

pub(super) fn expectation(fault: &Fault) -> String {
    let value = match &fault.parameter.kind {
        Kind::Value(value) => value,
        Kind::Address(_) => return "an address in brackets".to_owned(),
        Kind::Pointer(_) => return "an address".to_owned(),
        Kind::Handle(ty) => return format!("a `{ty}` or a 64-bit register"),
        Kind::Label => return "a label".to_owned(),
        Kind::BranchTargets => return "a `.branchtargets` list".to_owned(),
        _ => return format!("`{}`", outline(std::slice::from_ref(fault.parameter), "")),
    };
    let ty = value.ty;
    match (fault.problem, &value.lengths) {
        (Problem::NotConstant, _) => "a constant".to_owned(),
        (Problem::NotRegister, _) => format!("a `{ty}` register"),
        (Problem::Kind | Problem::Length, Some(lengths)) => {
            let lengths = lengths.clone().filter(|&length| value.takes_length(length));
            format!("a vector of {} `{ty}` values", list(lengths, "or"))
        }
        _ if ty == Type::Pred => "a predicate".to_owned(),
        _ if !ty.is_declarable() => format!("a `.b{}` register for `{ty}`", ty.bits()),
        _ if value.wider => format!("a `{ty}` or wider value"),
        _ => format!("a `{ty}` value"),
    }
}

/// The operands as the manual writes them.
pub(super) fn outline(parameters: &[Parameter], separator: &str) -> String {
    let one = |parameter: &Parameter| match &parameter.kind {
        Kind::Address(_) => format!("[{}]", parameter.name),
        Kind::Bracketed(parts) => format!("[{}]", outline(parts, ", ")),
        Kind::Pair(parts) => outline(parts, "|"),
        _ => parameter.name.to_owned(),
    };
    parameters.iter().map(one).collect::<Vec<_>>().join(separator)
}

pub(super) fn describe_limit(limit: &Allowed) -> String {
    match limit {
        Allowed::Range(range) => format!("from {} to {}", range.start(), range.end()),
        Allowed::OneOf(numbers) => list(numbers, "or"),
        Allowed::MultipleOf(step) => format!("a multiple of {step}"),
        Allowed::PowerOfTwo => "a power of two".to_owned(),
        Allowed::Nonzero => "not 0".to_owned(),
    }
}

pub(super) fn selector_advice(fault: &Fault) -> &'static str {
    match (value_of(fault).and_then(|value| value.selection), fault.parameter.access) {
        (None, _) => "this operand takes no selector",
        (Some(Selection::Part), _) => "it takes `.b0` to `.b3`, `.h0` or `.h1`",
        (Some(Selection::Halves), Access::Read) => "it takes two digits from 0 to 3, as in `.h10`",
        (Some(Selection::Halves), _) => "it takes `.h0`, `.h1` or `.h10`",
        (Some(Selection::Bytes), Access::Read) => {
            "it takes four digits from 0 to 7, as in `.b3210`"
        }
        (Some(Selection::Bytes), _) => "it takes falling digits from 3 to 0, as in `.b310`",
    }
}

pub(super) fn conversion_advice(wanted: Type, found: Type, access: Access) -> String {
    let bits = wanted.bits();
    match (wanted, found) {
        (Type::Pred, _) if access != Access::Read => {
            "write the result to a `.pred` register".into()
        }
        _ if access != Access::Read => format!("write the result to a `.b{bits}` register"),
        (Type::Pred, _) => "`setp` makes a predicate from a comparison".into(),
        (_, Type::Pred) => "`selp` makes a value from a predicate".into(),
        _ if bits == found.bits() => {
            format!("`cvt` converts the value, and `mov.b{bits}` keeps its bits")
        }
        _ => "convert it with `cvt` first".into(),
    }
}

//! What can be wrong with an operand, and how to say it.

use super::rules::{INVALID_ADDRESS, INVALID_OPERAND, OPERAND_COUNT, OPERAND_TYPE};
use super::statement::Statement;
use crate::diagnostic::{Diagnostic, Rule};
use crate::isa::table::{Access, Allowed, Kind, Overload, Parameter, Place, Selection, Value};
use crate::isa::{Space, Type};
use crate::sema::{LabelKind, Operand, RegId, Symbol};
use crate::span::Span;
use crate::wording::{clip, count, list};

pub(super) const NO_SHORT_ADDRESSES: &str =
    "sm_90 and the toolkits since CUDA 12 have no 32-bit global or generic addresses";

pub(super) struct Fault<'p> {
    pub parameter: &'p Parameter,
    pub operand: Operand,
    pub span: Span,
    pub problem: Problem,
}

/// Of two problems at one place, the later shows that its overload came closer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Problem {
    /// Not even the right sort of operand.
    Kind,
    Length,
    NotWritable,
    NotConstant,
    NotRegister,
    Type,
    OutOfRange,
    /// A `!` on what is not a predicate.
    NotOfValue,
    Minus,
    Selector,
    Special,
    NoElements,
    Variable,
    OnlySinks,
    /// A vector's elements differ in size.
    Uneven,
    /// A vector's elements differ in kind.
    Mixed,
    NotArray,
    Index,
    Unified,
    Absolute,
    AddressType,
    AddressWidth,
    Space,
    InputParameter,
    ReturnParameter,
    /// The address of an argument or result of a call.
    CallParameter,
    /// A guard on the access to an argument or result of a call.
    Guarded,
}

impl Statement<'_> {
    #[inline]
    pub(super) fn guard_error(&self) -> Option<Diagnostic> {
        let reg = self.instr.guard?.reg;
        (self.body.registers[reg].ty != Type::Pred).then(|| self.guard_type_error(reg))
    }

    #[cold]
    fn guard_type_error(&self, reg: RegId) -> Diagnostic {
        let register = &self.body.registers[reg];
        let guard = Span::new(self.instr.span.start, self.instr.mnemonic_start).text(self.text);
        let start = self.instr.span.start as usize;
        let name = register.name(self.text);
        let message =
            format!("a guard must be a predicate, but `{}` is `{}`", clip(&name), register.ty);
        let error = OPERAND_TYPE.at(Span::of(start..start + guard.trim_end().len()), message);
        self.with_declaration(error, Operand::Reg(reg))
            .help("`setp` makes a predicate from a comparison")
    }

    /// Explains the overload that the operands follow furthest.
    pub(super) fn operands_error(&self, overloads: &[&Overload]) -> Diagnostic {
        let faults = (overloads.iter().rev())
            .filter(|overload| overload.parameters.len() == self.operands().len())
            .filter_map(|overload| self.match_all(&overload.parameters, self.instr.operands).err());
        let closest = faults.max_by_key(|fault| (fault.span.start, fault.problem));
        self.uses.borrow_mut().clear();
        match closest {
            Some(fault) => self.with_declaration(self.fault_error(&fault), fault.operand),
            None => self.count_error(overloads),
        }
    }

    fn count_error(&self, overloads: &[&Overload]) -> Diagnostic {
        let mut counts: Vec<usize> = overloads.iter().map(|o| o.parameters.len()).collect();
        counts.sort_unstable();
        counts.dedup();
        let (given, most) = (self.operands().len(), counts.pop().unwrap_or(0));
        let counts = counts.iter().map(usize::to_string).chain([count(most as u64, "operand")]);
        let message =
            format!("`{}` takes {}, but has {given}", self.spelling(), list(counts, "or"));
        let error =
            match given > most {
                true => OPERAND_COUNT
                    .at(self.operand_span(most).to(self.operand_span(given - 1)), message),
                false => OPERAND_COUNT
                    .at(Span::new(self.instr.mnemonic_start, self.instr.span.end), message),
            };
        match overloads.iter().min_by_key(|overload| overload.parameters.len().abs_diff(given)) {
            Some(Overload { parameters, .. }) if !parameters.is_empty() => error.help(format!(
                "the form is `{} {}`",
                self.spelling(),
                outline(parameters, ", ")
            )),
            _ => error,
        }
    }

    fn fault_error(&self, fault: &Fault) -> Diagnostic {
        let (spelling, quoted) = (self.spelling(), self.quote(fault.span));
        let error = |rule: &'static Rule, message: String| rule.at(fault.span, message);
        let operand = |message: String| error(&INVALID_OPERAND, message);
        match fault.problem {
            Problem::Kind | Problem::Length | Problem::NotConstant | Problem::NotRegister => {
                self.expectation_error(&INVALID_OPERAND, fault)
            }
            Problem::Type => self.expectation_error(&OPERAND_TYPE, fault),
            Problem::NotWritable => operand(format!(
                "`{spelling}` needs a register for its result, but `{quoted}` is {}",
                self.describe(fault.operand)
            )),
            Problem::OutOfRange => {
                let limits = value_of(fault).into_iter().flat_map(|value| &value.allowed);
                let limits = list(limits.map(describe_limit), "and");
                let name = fault.parameter.name;
                operand(format!(
                    "operand `{name}` of `{spelling}` must be {limits}, but is `{quoted}`"
                ))
            }
            Problem::NotOfValue => {
                operand(format!("`!` applies only to predicates, in `{quoted}`"))
            }
            Problem::Minus => {
                operand(format!("`{spelling}` cannot negate an operand, in `{quoted}`"))
                    .help("compute the negative with `neg` first")
            }
            Problem::Selector => {
                operand(format!("`{spelling}` does not take the selector of `{quoted}`"))
                    .help(selector_advice(fault))
            }
            Problem::Special => {
                operand(format!("`{spelling}` cannot read the special register `{quoted}`"))
                    .help("copy it to a register with `mov` first")
            }
            Problem::NoElements => {
                operand(format!("`{quoted}` names an element of what is not a vector"))
            }
            Problem::Variable => {
                operand(format!("`{spelling}` cannot take the variable `{quoted}`"))
                    .help("load its value with `ld`, or take its address with `mov`")
            }
            Problem::OnlySinks => {
                operand(format!("`{quoted}` discards every result of `{spelling}`"))
            }
            Problem::Uneven => error(
                &OPERAND_TYPE,
                format!(
                    "the elements of a vector must have one size, but `{quoted}` is {}",
                    self.describe(fault.operand)
                ),
            ),
            Problem::Mixed => error(
                &OPERAND_TYPE,
                format!("`{quoted}` mixes integer and floating-point elements"),
            ),
            _ => self.address_error(fault),
        }
    }

    fn address_error(&self, fault: &Fault) -> Diagnostic {
        let (spelling, quoted) = (self.spelling(), self.quote(fault.span));
        let error = |message: String| INVALID_ADDRESS.at(fault.span, message);
        let base_type =
            fault.operand.register().map_or(Type::B32, |reg| self.body.registers[reg].ty);
        match fault.problem {
            Problem::NotArray => error(format!("`{quoted}` indexes what is not an array")),
            Problem::Index => error(format!("the index in `{quoted}` must be an integer")),
            Problem::Unified => error(format!("`{spelling}` does not take a `.unified` address")),
            Problem::Absolute => error(format!("`{spelling}` cannot take the constant address `{quoted}`"))
                .help("only `.local` has constant addresses; put others in a register"),
            Problem::AddressType => {
                error(format!("an address must be a scalar integer, but the register in `{quoted}` is `{base_type}`"))
            }
            Problem::AddressWidth if fault.operand.register().is_none() => {
                error(format!("the address of `{quoted}` needs 64 bits, but `{spelling}` gives 32")).help(NO_SHORT_ADDRESSES)
            }
            Problem::AddressWidth if base_type.bits() == 32 => {
                error(format!("`{spelling}` needs a 64-bit address, but the register in `{quoted}` is `{base_type}`"))
                    .help(NO_SHORT_ADDRESSES)
            }
            Problem::AddressWidth => {
                error(format!("`{spelling}` needs a 32-bit address, but the register in `{quoted}` is `{base_type}`"))
            }
            Problem::InputParameter => error(format!("`{spelling}` cannot store to the input parameter in `{quoted}`"))
                .help("copy the parameter to a register or to `.local` memory, and change that"),
            Problem::ReturnParameter => error(format!("`{spelling}` cannot read the return parameter in `{quoted}`"))
                .help("keep the value in a register, and store it before `ret`"),
            Problem::CallParameter => error(format!("`{quoted}` is a parameter of a call, and has no address"))
                .help("use it only in `ld.param`, `st.param` and `call`"),
            Problem::Guarded => error(format!("`{spelling}` on the call parameter in `{quoted}` cannot have a guard"))
                .help("guard the `call` alone, or branch around all of it"),
            _ => self.space_error(fault),
        }
    }

    fn space_error(&self, fault: &Fault) -> Diagnostic {
        let place = match &fault.parameter.kind {
            Kind::Address(pointer) | Kind::Pointer(pointer) => pointer.place,
            _ => self.operation().space().map_or(Place::Generic, Place::Space),
        };
        let wanted = match place {
            Place::Generic => "a generic address".to_owned(),
            Place::Space(space) => format!("a `{space}` address"),
            Place::TensorMemory => "an address in tensor memory".to_owned(),
        };
        let space = match self.named(fault.operand).symbol() {
            Some(Symbol::Variable(variable)) => self.module.variables[variable].space,
            _ => Space::Reg,
        };
        let (spelling, quoted) = (self.spelling(), self.quote(fault.span));
        let message = format!("`{spelling}` needs {wanted}, but `{quoted}` is in `{space}`");
        INVALID_ADDRESS.at(fault.span, message)
    }

    fn expectation_error(&self, rule: &'static Rule, fault: &Fault) -> Diagnostic {
        let (wanted, found) = (expectation(fault), self.describe(fault.operand));
        let (spelling, quoted) = (self.spelling(), self.quote(fault.span));
        let message = format!("`{spelling}` needs {wanted}, but `{quoted}` is {found}");
        let error = rule.at(fault.span, message).label(format!("expected {wanted}"));
        match (&fault.parameter.kind, fault.operand) {
            (Kind::Value(Value { ty: Type::F32 | Type::F64, .. }), Operand::Int(number)) => {
                error.suggest(fault.span, Some(format!("{number}.0")))
            }
            (Kind::Address(_), Operand::Reg(_) | Operand::RegOffset(..) | Operand::Symbol(..)) => {
                error.suggest(fault.span, Some(format!("[{}]", fault.span.text(self.text))))
            }
            (Kind::Value(value), Operand::Reg(reg)) if fault.problem == Problem::Type => error
                .help(conversion_advice(
                    value.ty,
                    self.body.registers[reg].ty,
                    fault.parameter.access,
                )),
            _ => error,
        }
    }

    /// The operand that holds the name: `array` of `array[1]`.
    fn named(&self, operand: Operand) -> Operand {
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

    fn describe(&self, operand: Operand) -> String {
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
            Operand::Symbol(Symbol::Variable(variable), _) => {
                let variable = &self.module.variables[variable];
                return match variable.ty.is_opaque() {
                    true => format!("a `{}`", variable.ty),
                    false => format!("a `{}` variable", variable.space),
                };
            }
            Operand::Symbol(Symbol::Function(_), _) => "a function",
            Operand::Int(_) => "an integer",
            Operand::F32(_) => "a single-precision constant",
            Operand::F64(_) => "a double-precision constant",
            Operand::Label(label) => match self.body.labels[label].kind {
                LabelKind::Code(_) => "a label",
                LabelKind::BranchTargets(_) => "a list of branch targets",
                LabelKind::CallTargets(_) => "a list of call targets",
                LabelKind::Prototype(_) => "a prototype",
            },
            Operand::Address { .. } | Operand::Unified(_) | Operand::Indexed(_) => "an address",
            Operand::Pair(_) => "a pair",
            Operand::List(_) => "a list in parentheses",
            Operand::Sink | Operand::Invalid => "a placeholder",
        };
        text.to_owned()
    }
}

fn value_of<'p>(fault: &Fault<'p>) -> Option<&'p Value> {
    match &fault.parameter.kind {
        Kind::Value(value) => Some(value),
        _ => None,
    }
}

fn expectation(fault: &Fault) -> String {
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
fn outline(parameters: &[Parameter], separator: &str) -> String {
    let one = |parameter: &Parameter| match &parameter.kind {
        Kind::Address(_) => format!("[{}]", parameter.name),
        Kind::Bracketed(parts) => format!("[{}]", outline(parts, ", ")),
        Kind::Pair(parts) => outline(parts, "|"),
        _ => parameter.name.to_owned(),
    };
    parameters.iter().map(one).collect::<Vec<_>>().join(separator)
}

fn describe_limit(limit: &Allowed) -> String {
    match limit {
        Allowed::Range(range) => format!("from {} to {}", range.start(), range.end()),
        Allowed::OneOf(numbers) => list(numbers, "or"),
        Allowed::MultipleOf(step) => format!("a multiple of {step}"),
        Allowed::Nonzero => "not 0".to_owned(),
    }
}

fn selector_advice(fault: &Fault) -> &'static str {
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

fn conversion_advice(wanted: Type, found: Type, access: Access) -> String {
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

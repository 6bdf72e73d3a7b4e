//! Checks a `call` against the signature of what it calls.

use super::Resolver;
use super::rules::INVALID_CALL;
use crate::diagnostic::Diagnostic;
use crate::isa::{Space, Type, Version};
use crate::sema::{
    Call, FuncId, Instr, LabelKind, Operand, Operands, Parameter, Role, Signature, Variable,
};
use crate::span::Span;
use crate::syntax::tree::{ExprId, ExprKind};
use crate::wording::count;

type Fault = Box<Diagnostic>;

impl Resolver<'_, '_> {
    pub(super) fn call_operands(&mut self, written: &[ExprId]) -> Operands {
        self.operand_run(written, |resolver, id, slot| {
            let (tree, span) = (resolver.tree, resolver.tree[id].span);
            match tree[id].kind {
                ExprKind::Parentheses(list) => Operand::List(resolver.operands(&tree[list])),
                ExprKind::Name if resolver.lookup(span).is_none() => {
                    resolver.optix_intrinsic(span);
                    resolver.operand(id, slot)
                }
                _ => resolver.operand(id, slot),
            }
        })
    }

    pub(super) fn check_call(&mut self, instr: &Instr) {
        // A name further down is no use to a call, even if it is a label.
        if self.body.operands[instr.operands.start as usize..].contains(&Operand::Invalid) {
            self.refuse_forward_uses_in(instr.span);
        }
        let Some(call) = self.body.call(instr) else {
            let error = INVALID_CALL.at(instr.span, "this call is malformed");
            return self.report(error.help("write `call (result), function, (arguments);`, and add a prototype if it is indirect"));
        };
        let last = self.body.spans(instr.operands).last().copied().unwrap_or(instr.span);
        if let Operand::Reg(_) = call.target {
            self.require(call.target_span, "an indirect call", Version(2, 1), 20);
        }
        let checked = self.signatures(&call, last).and_then(|signatures| {
            signatures.into_iter().filter(|(signature, _)| !signature.is_unknown).try_for_each(
                |(signature, declared)| {
                    self.check_list(&call, call.returns, &signature.returns, "result", declared)?;
                    self.check_list(
                        &call,
                        call.arguments,
                        &signature.parameters,
                        "argument",
                        declared,
                    )
                },
            )
        });
        if let Err(error) = checked {
            self.report(*error);
        } else if let Some(Operand::Label(label)) = call.candidates
            && let LabelKind::Prototype(signature) = &self.body.labels[label].kind
        {
            self.check_calling_convention(&signature.clone());
        }
    }

    /// The signatures that the call must fit, each with the name that declares it.
    fn signatures(&self, call: &Call, last: Span) -> Result<Vec<(&Signature, Span)>, Fault> {
        let target = || self.quote(call.target_span);
        let fault = |span, message: String| Err(INVALID_CALL.at(span, message).into());
        let of_function = |&id: &FuncId| {
            (&self.module.functions[id].signature, self.module.functions[id].name_span)
        };
        match (call.target, call.candidates) {
            (Operand::Invalid, _) | (_, Some(Operand::Invalid)) => Ok(Vec::new()),
            (Operand::Function(id), _) if self.module.functions[id].is_kernel() => fault(
                call.target_span,
                format!("{} is a kernel, which can be launched but not called", target()),
            ),
            (Operand::Function(id), None) => Ok(vec![of_function(&id)]),
            (Operand::Function(_), Some(_)) => {
                fault(last, "a direct call ends with its arguments, in parentheses".into())
            }
            (Operand::Reg(reg), _) if !is_pointer(self.body.registers[reg].ty) => fault(
                call.target_span,
                format!(
                    "{} is `{}`, and cannot hold a function's address",
                    target(),
                    self.body.registers[reg].ty
                ),
            ),
            (Operand::Reg(_), None) => fault(
                call.target_span,
                "an indirect call must end with a prototype or a list of targets".into(),
            ),
            (Operand::Reg(_), Some(candidates)) => match candidates {
                Operand::Label(label) => match &self.body.labels[label].kind {
                    LabelKind::Prototype(signature) => {
                        Ok(vec![(signature, self.body.labels[label].span)])
                    }
                    LabelKind::CallTargets(functions) => {
                        Ok(functions.iter().map(of_function).collect())
                    }
                    _ => fault(
                        last,
                        format!("{} is not a `.callprototype` or `.calltargets`", self.quote(last)),
                    ),
                },
                Operand::Variable(table, _)
                    if !functions_in(&self.module.variables[table]).is_empty() =>
                {
                    Ok(functions_in(&self.module.variables[table])
                        .iter()
                        .map(of_function)
                        .collect())
                }
                _ => fault(
                    last,
                    format!("{} is neither a prototype nor a table of functions", self.quote(last)),
                ),
            },
            _ => fault(call.target_span, format!("{} is not a function", target())),
        }
    }

    fn check_list(
        &self,
        call: &Call,
        given: Operands,
        formals: &[Parameter],
        noun: &str,
        declared: Span,
    ) -> Result<(), Fault> {
        if self.body[given].len() != formals.len() {
            let (expected, found) = (count(formals.len() as u64, noun), self.body[given].len());
            let error = INVALID_CALL.at(
                call.target_span,
                format!("{} has {expected}, and the call gives {found}", self.quote(declared)),
            );
            return Err(error.related(declared, "declared here").into());
        }
        for (position, ((actual, &span), formal)) in
            (1..).zip(self.body[given].iter().zip(self.body.spans(given)).zip(formals))
        {
            if let Some(found) = self.mismatch(actual, span, formal, noun == "result") {
                let message = format!(
                    "{noun} {position} of {} must be `{formal}`, and {} is {found}",
                    self.quote(declared),
                    self.quote(span)
                );
                return Err(INVALID_CALL
                    .at(span, message)
                    .related(formal.span, "declared here")
                    .into());
            }
        }
        Ok(())
    }

    /// What `actual` is, if it cannot stand for `formal`.
    fn mismatch(
        &self,
        actual: &Operand,
        span: Span,
        formal: &Parameter,
        is_result: bool,
    ) -> Option<String> {
        let takes_float = formal.ty.is_float() || formal.ty.is_untyped();
        let actual = match *actual {
            Operand::Invalid => return None,
            Operand::Sink if is_result => return None,
            Operand::Int(_) if !is_result && !formal.is_array && !formal.ty.is_float() => {
                return None;
            }
            Operand::F32(_) | Operand::F64(_) if !is_result && !formal.is_array && takes_float => {
                return None;
            }
            Operand::Int(_) => return Some("an integer constant".into()),
            Operand::F32(_) | Operand::F64(_) => return Some("a floating-point constant".into()),
            Operand::Reg(reg) => {
                let (ty, vector) = (self.body.registers[reg].ty, self.body.registers[reg].vector);
                let bytes = ty.bytes() * u32::from(vector);
                Parameter {
                    span,
                    space: Space::Reg,
                    ty,
                    vector,
                    is_array: false,
                    bytes: Some(bytes.into()),
                    align: bytes,
                }
            }
            Operand::Variable(id, _) => match &self.module.variables[id] {
                Variable {
                    space: Space::Param,
                    role: Role::Plain,
                    ty,
                    vector,
                    dimensions,
                    bytes,
                    align,
                    ..
                } => Parameter {
                    span,
                    space: Space::Param,
                    ty: *ty,
                    vector: *vector,
                    is_array: !dimensions.is_empty(),
                    bytes: *bytes,
                    align: *align,
                },
                Variable { space: Space::Param, .. } => {
                    return Some("the caller's own parameter, which must be copied first".into());
                }
                variable => {
                    return Some(format!("in `{}`, not `.reg` or `.param`", variable.space));
                }
            },
            _ => return Some("not a register, a `.param` variable or a constant".into()),
        };
        (!fits(&actual, formal)).then(|| format!("`{actual}`"))
    }
}

fn is_pointer(ty: Type) -> bool {
    ty.is_integral() && matches!(ty.bits(), 32 | 64)
}

fn functions_in(table: &Variable) -> Vec<FuncId> {
    let symbols = table.initializer.iter().flat_map(|initializer| &initializer.symbols);
    symbols.filter_map(|symbol| symbol.function()).collect()
}

fn fits(actual: &Parameter, formal: &Parameter) -> bool {
    let (a, b) = (actual.ty, formal.ty);
    let same_kind = (a == Type::Pred) == (b == Type::Pred)
        && (a.is_untyped() || b.is_untyped() || a.is_float() == b.is_float());
    let is_in_memory = actual.space == Space::Param && formal.space == Space::Param;
    actual.is_array == formal.is_array
        && (formal.bytes.is_none() || actual.bytes == formal.bytes)
        && same_kind
        && (!is_in_memory || actual.align == formal.align)
}

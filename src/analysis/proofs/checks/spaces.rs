//! Addresses that are used in another state space than their own.

use super::Context;
use crate::analysis::proofs::fault::{Fault, FaultKind, Misuse};
use crate::analysis::proofs::trace::{Access, AccessKind};
use crate::analysis::proofs::value::{Basis, Form, Pointer};
use crate::isa::Space;

pub(super) fn check(context: &Context, faults: &mut Vec<Fault>) {
    context.judge_events(&context.positions.accesses, faults, |_, event| {
        let access = event.access()?;
        let misuse = match access.pointer {
            Pointer::Variable(id, form) => {
                misuse(access, context.module.variables[id].space, form)?
            }
            Pointer::Global if matches!(access.space, Some(Space::Shared | Space::Local)) => {
                Misuse::OtherSpace
            }
            _ => return None,
        };
        let kind =
            FaultKind::WrongSpace { variable: access.variable(), named: access.space, misuse };
        Some(context.fault(event, event.active.lowest()?, Basis::default(), kind))
    });
}

fn misuse(access: &Access, own: Space, form: Form) -> Option<Misuse> {
    Some(match (own, form, access.space) {
        // Taking a device function's parameter's address moves it to local memory.
        (Space::Param, ..) => return None,
        (_, Form::Misconverted, _) => Misuse::Misconverted,
        (_, _, Some(named)) if named != own => Misuse::OtherSpace,
        // Global addresses are the same numbers in both forms.
        (Space::Global, ..) => return None,
        (_, Form::Native, None) => Misuse::NotConverted,
        (_, Form::Generic, Some(_)) => Misuse::NotConvertedBack,
        (Space::Local, ..) if access.kind == AccessKind::Atomic => Misuse::AtomicOnLocal,
        (Space::Const, ..) if access.kind != AccessKind::Load => Misuse::WriteToConstant,
        _ => return None,
    })
}

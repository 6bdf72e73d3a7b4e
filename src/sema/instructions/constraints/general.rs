//! Constraints of the movement, conversion, texture and video instructions.

use super::super::fault::NO_SHORT_ADDRESSES;
use super::super::rules::{INVALID_ADDRESS, INVALID_MODIFIER, INVALID_OPERAND, REMOVED_FORM};
use super::{Constraint, Findings, Gates, Outcome, Statement};
use crate::isa::{DEVICE_SYNCHRONIZE, DEVICE_SYNCHRONIZE_ADVICE, Opcode, Space, Type, Version};
use crate::sema::{Operand, Symbol};

pub(super) const CONSTRAINTS: &[(&str, Constraint)] = &[
    ("runtime-call", runtime_call),
    ("saturation", saturation),
    ("short-address", short_address),
    ("texture", texture),
    ("vector-size", vector_size),
    ("video-merge", video_merge),
    ("video-negation", video_negation),
];

fn runtime_call(statement: &Statement, _: &mut Gates, _: &mut Findings) -> Outcome {
    let header = &statement.module.header;
    if header.target.sm >= 90
        && header.version.needs_cuda_12()
        && let Some(call) = statement.body.call(statement.instr)
        && let Operand::Symbol(Symbol::Function(callee), _) = call.target
        && &*statement.module.functions[callee].name == DEVICE_SYNCHRONIZE
    {
        let message = format!("`{DEVICE_SYNCHRONIZE}` was removed for sm_90 and later");
        return Err(REMOVED_FORM
            .at(call.target_span, message)
            .help(DEVICE_SYNCHRONIZE_ADVICE)
            .into());
    }
    Ok(())
}

/// Between integers, `.sat` needs a source that can be out of the result's range.
fn saturation(statement: &Statement, _: &mut Gates, _: &mut Findings) -> Outcome {
    let [to, from] = statement.operation().types[..] else { return Ok(()) };
    let always_fits = match (from.is_signed(), to.is_signed()) {
        (true, false) => false,
        (false, true) => from.bits() < to.bits(),
        _ => from.bits() <= to.bits(),
    };
    if !always_fits {
        return Ok(());
    }
    let message = format!("`cvt` does not take `.sat` here: every `{from}` fits in a `{to}`");
    Err(INVALID_MODIFIER.at(statement.mnemonic_span(), message).help("remove `.sat`").into())
}

fn short_address(statement: &Statement, _: &mut Gates, _: &mut Findings) -> Outcome {
    if statement.has_short_addresses() {
        return Ok(());
    }
    let message = format!("`{}` works on a 32-bit generic address", statement.spelling());
    Err(INVALID_ADDRESS.at(statement.mnemonic_span(), message).help(NO_SHORT_ADDRESSES).into())
}

/// A vector has at most 128 bits, except that `ld` and `st` can move 256 in global memory.
fn vector_size(statement: &Statement, gates: &mut Gates, findings: &mut Findings) -> Outcome {
    let operation = statement.operation();
    let element_bits = operation.ty().map_or(0, Type::bits);
    let bits = element_bits * u32::from(operation.vector);
    let error = |message| Err(INVALID_MODIFIER.at(statement.mnemonic_span(), message).into());
    let spelling = || statement.spelling();
    let can_be_long = matches!(operation.opcode, Opcode::Ld | Opcode::St)
        && matches!(operation.space(), None | Some(Space::Global));
    if bits == 256 && can_be_long && element_bits < 128 {
        gates.require(findings, statement.mnemonic_span(), "a 256-bit access", Version(8, 8), 100);
        Ok(())
    } else if bits > 128 {
        error(format!("`{}` moves {bits} bits, but a vector has at most 128", spelling()))
    } else if operation.vector == 8 {
        error(format!("`{}` needs a 32-bit type for `.v8`", spelling()))
    } else if operation.text.contains(".L2::evict") {
        error(format!("`{}` needs a 256-bit vector for its `.L2` eviction priority", spelling()))
    } else {
        Ok(())
    }
}

/// The sampler is named exactly in independent mode.
fn texture(statement: &Statement, _: &mut Gates, _: &mut Findings) -> Outcome {
    let Some(&Operand::Bracketed(parts)) = statement.operands().get(1) else { return Ok(()) };
    let message = match (statement.body[parts].len(), statement.module.header.texmode_independent) {
        (2, true) => "with `texmode_independent`, a texture fetch must name a sampler",
        (3, false) => "a texture fetch can name a sampler only with `.target texmode_independent`",
        _ => return Ok(()),
    };
    Err(INVALID_OPERAND.at(statement.operand_span(1), message).into())
}

/// Without a second operation, `c` is there exactly to supply the rest of a selected result.
fn video_merge(statement: &Statement, _: &mut Gates, _: &mut Findings) -> Outcome {
    let (position, message) = match statement.operands() {
        [Operand::Video { .. }, _, _] => {
            (0, "a selector on the result needs a fourth operand to merge with")
        }
        [Operand::Reg(_), _, _, _] => {
            (3, "a fourth operand needs a selector on the result, or `.add`, `.min` or `.max`")
        }
        _ => return Ok(()),
    };
    Err(INVALID_OPERAND.at(statement.operand_span(position), message).into())
}

fn video_negation(statement: &Statement, _: &mut Gates, _: &mut Findings) -> Outcome {
    let is_negated =
        |at: usize| matches!(statement.operands()[at], Operand::Video { negated: true, .. });
    if is_negated(1) == is_negated(2) || !is_negated(3) {
        return Ok(());
    }
    let message = "`vmad` can negate the product or the addend, but not both";
    Err(INVALID_OPERAND.at(statement.operand_span(3), message).into())
}

//! How much room parameters, constants and shared variables may take.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::rules::SPACE_LIMIT;
use super::{LINKABLE, Resolver};
use crate::isa::{Space, Version};
use crate::sema::{FuncId, Function, Linkage, VarId, Variable};
use crate::span::Span;
use crate::wording::{count, list};

const EARLY_PARAMETER_BYTES: u64 = 256;
const PARAMETER_BYTES: u64 = 4352;
const LARGE_PARAMETER_BYTES: u64 = 32764;
const SHARED_BYTES: u64 = 49152;
const CONSTANT_BYTES: u64 = 65536;

/// A name, a size and an alignment.
type Occupant = (Span, u64, u32);

fn occupants<'m>(variables: impl Iterator<Item = &'m Variable>, space: Space) -> Vec<Occupant> {
    let defined =
        variables.filter(|variable| variable.space == space && variable.linkage != Linkage::Extern);
    defined.map(|variable| (variable.span, variable.bytes.unwrap_or(0), variable.align)).collect()
}

fn total(occupants: &[Occupant]) -> u64 {
    occupants.iter().fold(0, |end: u64, &(_, bytes, align)| {
        end.checked_next_multiple_of(align.into()).unwrap_or(u64::MAX).saturating_add(bytes)
    })
}

impl Resolver<'_, '_> {
    pub(super) fn check_parameter_space(&mut self, kernel: &Function) {
        let parameters =
            kernel.signature.parameters.iter().filter(|parameter| !parameter.ty.is_opaque());
        let mut occupants: Vec<Occupant> = parameters
            .map(|parameter| (parameter.span, parameter.bytes.unwrap_or(0), parameter.align))
            .collect();
        let bytes = total(&occupants);
        let limit = match self.version() {
            version if version < Version(1, 5) => EARLY_PARAMETER_BYTES,
            version if version < Version(8, 1) => PARAMETER_BYTES,
            _ => LARGE_PARAMETER_BYTES,
        };
        if bytes > limit {
            let message = format!(
                "the parameters of {} take {bytes} bytes, and {limit} are allowed",
                self.quote(kernel.name_span)
            );
            let help = format!("{}; pass large data by pointer", self.largest(&mut occupants));
            self.report(
                SPACE_LIMIT
                    .at(kernel.name_span, message)
                    .related(occupants[0].0, "the largest")
                    .help(help),
            );
        } else if bytes > PARAMETER_BYTES {
            self.require(
                kernel.name_span,
                format_args!("more than {PARAMETER_BYTES} bytes of parameters"),
                Version(8, 1),
                70,
            );
        }
    }

    /// From ISA 3.1 on, this is left to the linker, and to the `launch-resources` rule.
    pub(super) fn check_early_shared_space(&mut self, function: FuncId) {
        let kernel = &self.module.functions[function];
        if self.version() >= LINKABLE || !kernel.is_kernel() {
            return;
        }
        let named = self.body.symbols.iter().filter_map(|symbol| symbol.variable());
        let variables: BTreeSet<VarId> = named.chain(self.body.variables.iter().copied()).collect();
        let mut occupants =
            occupants(variables.iter().map(|&id| &self.module.variables[id]), Space::Shared);
        let bytes = total(&occupants);
        if bytes > SHARED_BYTES {
            let message = format!(
                "{} has {bytes} bytes of shared memory, and {SHARED_BYTES} are allowed",
                self.quote(kernel.name_span)
            );
            let error =
                SPACE_LIMIT.at(kernel.name_span, message).help(self.largest(&mut occupants));
            self.report(error.related(occupants[0].0, "the largest"));
        }
    }

    pub(super) fn check_constant_space(&mut self) {
        let mut occupants = occupants(self.module.variables.values(), Space::Const);
        // ptxas packs them tighter than their order would.
        let bytes = occupants.iter().fold(0, |sum: u64, &(_, bytes, _)| sum.saturating_add(bytes));
        if bytes > CONSTANT_BYTES {
            let help = format!("{}; move some to `.global`", self.largest(&mut occupants));
            let message = format!(
                "the module's `.const` variables take {bytes} bytes, and {CONSTANT_BYTES} are allowed"
            );
            self.report(SPACE_LIMIT.at(occupants[0].0, message).help(help));
        }
    }

    /// Sorts by size, and names the first few.
    fn largest(&self, occupants: &mut [Occupant]) -> String {
        occupants.sort_by_key(|&(_, bytes, _)| Reverse(bytes));
        list(
            occupants.iter().take(5).map(|&(name, bytes, _)| {
                format!("{} takes {}", self.quote(name), count(bytes, "byte"))
            }),
            "and",
        )
    }
}

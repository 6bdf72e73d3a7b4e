//! The directives between a function's header and its body.

use super::Resolver;
use super::functions::Owner;
use super::rules::INVALID_DIRECTIVE;
use crate::isa::Version;
use crate::sema::{Signature, Tuning};
use crate::span::Span;
use crate::syntax::tree::{Directive, Statement, StatementKind};

struct Kind {
    name: &'static str,
    is_for_kernels: bool,
    /// It takes at least one, unless this is 0.
    most_values: usize,
    version: Version,
    sm: u16,
}

const fn kind(
    name: &'static str,
    is_for_kernels: bool,
    most_values: usize,
    version: Version,
    sm: u16,
) -> Kind {
    Kind { name, is_for_kernels, most_values, version, sm }
}

const KINDS: [Kind; 12] = [
    kind(".maxnreg", true, 1, Version(1, 3), 0),
    kind(".maxntid", true, 3, Version(1, 3), 0),
    kind(".reqntid", true, 3, Version(2, 1), 0),
    kind(".minnctapersm", true, 1, Version(2, 0), 0),
    kind(".maxnctapersm", true, 1, Version(1, 3), 0),
    kind(".reqnctapercluster", true, 3, Version(7, 8), 90),
    kind(".explicitcluster", true, 0, Version(7, 8), 90),
    kind(".maxclusterrank", true, 1, Version(7, 8), 90),
    kind(".blocksareclusters", true, 0, Version(9, 0), 90),
    kind(".noreturn", false, 0, Version(6, 4), 30),
    kind(".abi_preserve", false, 1, Version(9, 0), 80),
    kind(".abi_preserve_control", false, 1, Version(9, 0), 80),
];

const CONFLICTS: [(&str, &str); 2] =
    [(".maxntid", ".reqntid"), (".reqnctapercluster", ".maxclusterrank")];

impl Resolver<'_, '_> {
    pub(super) fn tuning(
        &mut self,
        owner: Owner,
        directives: &[Statement],
        signature: &mut Signature,
    ) -> Tuning {
        let mut tuning = Tuning::default();
        let mut given = Vec::new();
        for statement in directives {
            let span = statement.span;
            let StatementKind::Directive(directive) = &statement.kind else { continue };
            let Directive::Tuning { name, values } = &**directive else {
                self.require(span, "`.pragma`", Version(2, 0), 0);
                continue;
            };
            let Some(values) = self.tuning_values(owner, *name, values) else { continue };
            given.push((self.text(*name), span));
            match self.text(*name) {
                ".maxnreg" => tuning.maxnreg = Some((values[0], span)),
                ".maxntid" => tuning.maxntid = Some((values, span)),
                ".reqntid" => tuning.reqntid = Some((values, span)),
                ".maxnctapersm" if self.version() >= Version(2, 1) => {
                    let error =
                        INVALID_DIRECTIVE.at(*name, "`.maxnctapersm` was removed in ISA 2.1");
                    self.report(error.suggest(*name, Some(".minnctapersm")));
                }
                ".minnctapersm" | ".maxnctapersm" => tuning.minnctapersm = Some((values[0], span)),
                ".reqnctapercluster" => tuning.reqnctapercluster = Some((values, span)),
                ".noreturn" if !signature.returns.is_empty() => {
                    self.report(
                        INVALID_DIRECTIVE
                            .at(span, "a function with a result cannot be `.noreturn`"),
                    );
                }
                ".noreturn" => signature.noreturn = true,
                _ => {}
            }
        }
        self.check_combination(&given);
        tuning
    }

    /// The values, filled up with 1. `None` if an error was reported.
    fn tuning_values(&mut self, owner: Owner, name: Span, values: &[Span]) -> Option<[u32; 3]> {
        let kind = KINDS.iter().find(|kind| kind.name == self.text(name))?;
        let quoted = self.quote(name);
        let fault = match kind.most_values {
            _ if kind.is_for_kernels && owner != Owner::Kernel => Some("is only for kernels"),
            _ if !kind.is_for_kernels && owner == Owner::Kernel => Some("is not for kernels"),
            most if (most.min(1)..=most).contains(&values.len()) => None,
            0 => Some("takes no number"),
            1 => Some("takes one number"),
            _ => Some("takes one to three numbers"),
        };
        if let Some(fault) = fault {
            self.report(INVALID_DIRECTIVE.at(name, format!("{quoted} {fault}")));
            return None;
        }
        self.require(name, &quoted, kind.version, kind.sm);
        let mut numbers = [1; 3];
        for (number, &value) in numbers.iter_mut().zip(values) {
            *number = self.small_integer(value);
            if *number == 0 && kind.is_for_kernels && kind.name != ".maxclusterrank" {
                self.report(
                    INVALID_DIRECTIVE.at(value, format!("{quoted} needs a number above zero")),
                );
                return None;
            }
        }
        Some(numbers)
    }

    fn check_combination(&mut self, given: &[(&str, Span)]) {
        let find =
            |wanted: &str| given.iter().find(|(name, _)| *name == wanted).map(|&(_, span)| span);
        for (one, other) in CONFLICTS {
            if let (Some(a), Some(b)) = (find(one), find(other)) {
                let error = INVALID_DIRECTIVE
                    .at(a.max(b), format!("a kernel cannot have both `{one}` and `{other}`"));
                self.report(error.related(a.min(b), "the other"));
            }
        }
        if let Some(span) = find(".blocksareclusters")
            .filter(|_| find(".reqntid").and(find(".reqnctapercluster")).is_none())
        {
            self.report(
                INVALID_DIRECTIVE
                    .at(span, "`.blocksareclusters` needs `.reqntid` and `.reqnctapercluster`"),
            );
        }
    }
}

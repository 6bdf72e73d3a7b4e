//! Holds each feature against the module's `.version` and `.target`, and keeps the most it needs.

use std::fmt::Display;

use super::findings::Findings;
use super::module::{Header, Needs};
use crate::diagnostic::assembler_rule;
use crate::isa::{Target, Version};
use crate::span::Span;

assembler_rule!(
    NEEDS_VERSION,
    "needs-version",
    "A feature is newer than the module's `.version`",
    "Each instruction, modifier, register and directive came with some version of the ISA, and ptxas \
     refuses it in a module that declares an older one. A higher `.version` needs a newer driver.",
    whole ".version 3.1\n.target sm_35\n.weak .global .u32 x;\n.common .global .u32 y;\n"
    => ".version 5.0\n.target sm_35\n.weak .global .u32 x;\n.common .global .u32 y;\n",
);

assembler_rule!(
    NEEDS_TARGET,
    "needs-target",
    "A feature needs a newer device than the module's `.target`",
    "ptxas holds every feature against the module's own `.target`, whatever device it compiles for.",
    whole ".version 5.0\n.target sm_20\n.global .attribute(.managed) .u32 x;\n"
    => ".version 5.0\n.target sm_30\n.global .attribute(.managed) .u32 x;\n",
);

pub(super) struct Gates {
    header: Header,
    pub needs: Needs,
}

impl Gates {
    pub fn new(header: &Header) -> Self {
        Self {
            header: header.clone(),
            needs: Needs { version: Version(1, 0), target: Target::sm(10) },
        }
    }

    /// Notes that `feature`, as a message would name it, came with `version` and needs `sm`.
    pub fn require(
        &mut self,
        findings: &mut Findings,
        span: Span,
        feature: impl Display,
        version: Version,
        sm: u16,
    ) {
        self.needs.version = self.needs.version.max(version);
        self.needs.target = self.needs.target.max(Target::sm(sm));
        if let Some(declared) = self.header.version_span.filter(|_| self.header.version < version) {
            let error =
                NEEDS_VERSION.at(span, format!("{feature} needs `.version {version}` or later"));
            findings.push(
                error
                    .related(declared, "the module declares this")
                    .fix(declared, version.to_string()),
            );
        }
        if let Some(declared) = self.header.target_span.filter(|_| self.header.target.sm < sm) {
            let error =
                NEEDS_TARGET.at(span, format!("{feature} needs `.target sm_{sm}` or higher"));
            findings.push(error.related(declared, "the module declares this"));
        }
    }
}

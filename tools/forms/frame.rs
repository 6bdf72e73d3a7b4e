//! The module that a statement is set into. The tests share this file.

use ptxlint::internals::{Target, Version};

/// The first error, if there is one.
pub type Verdict = Result<(), String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Header {
    pub version: Version,
    pub target: Target,
}

/// Each type has the registers `%TYPE_0` to `%TYPE_7`.
const TYPES: &str = "pred b8 u8 s8 b16 u16 s16 f16 b32 u32 s32 f32 b64 u64 s64 f64";

impl Header {
    /// All that stands before the first statement. It ends with a line break.
    pub fn prologue(self) -> String {
        let Self { version, target } = self;
        let since = |major, minor, text| if version >= Version(major, minor) { text } else { "" };
        let mut types: Vec<&str> = TYPES.split(' ').collect();
        types.extend((version >= Version(4, 2) && target.sm >= 53).then_some("f16x2"));
        types.extend((version >= Version(8, 3) && target.sm >= 70).then_some("b128"));
        let registers: String = types.iter().map(|ty| format!(".reg .{ty} %{ty}_<8>;\n")).collect();
        format!(
            ".version {version}\n.target {target}\n{}\
             .global .align 16 .b8 global_bytes[256];\n.const .align 16 .b8 const_bytes[256];\n\
             {}.func helper() {{ ret; }}\n.entry kernel(.param .u64 argument)\n{{\n\
             .shared .align 16 .b8 shared_bytes[256];\n.local .align 16 .b8 local_bytes[256];\n\
             .reg .v2 .b32 %pair;\n.reg .v4 .f32 %quad;\n{registers}{}",
            since(2, 3, ".address_size 64\n"),
            since(1, 5, ".global .texref texture;\n.global .surfref surface;\n"),
            if target.sm >= 30 { since(6, 0, "targets: .branchtargets done;\n") } else { "" },
        )
    }

    pub fn module(self, statements: &[&str]) -> String {
        format!("{}{}\ndone:\nret;\n}}\n", self.prologue(), statements.join("\n"))
    }

    pub fn lint(self, statement: &str) -> Verdict {
        let errors = ptxlint::validate(self.module(&[statement]));
        errors.first().map_or(Ok(()), |error| Err(error.message().to_owned()))
    }
}

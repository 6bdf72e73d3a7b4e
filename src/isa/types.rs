//! The types of registers, variables and instructions.

use strum::{Display, EnumIter, EnumString};

/// Shown with its dot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumIter, EnumString)]
#[strum(serialize_all = "lowercase", prefix = ".")]
pub enum Type {
    Pred,
    B8,
    B16,
    B32,
    B64,
    B128,
    U8,
    U16,
    U32,
    U64,
    S8,
    S16,
    S32,
    S64,
    F16,
    F16x2,
    Bf16,
    Bf16x2,
    F32,
    F32x2,
    F64,
    // Formats that only instructions name.
    B1,
    U2,
    S2,
    U4,
    S4,
    U16x2,
    S16x2,
    Tf32,
    E4m3,
    E5m2,
    E4m3x2,
    E5m2x2,
    E4m3x4,
    E5m2x4,
    E2m1,
    E2m3,
    E3m2,
    E2m1x2,
    E2m3x2,
    E3m2x2,
    E2m1x4,
    E2m3x4,
    E3m2x4,
    Ue8m0x2,
    S2f6x2,
    // Opaque types.
    Texref,
    Samplerref,
    Surfref,
}

impl Type {
    pub fn parse(dot_word: &str) -> Option<Self> {
        dot_word.strip_prefix('.')?.parse().ok()
    }

    /// Opaque types count as the 64-bit handle that stands for them.
    #[inline]
    pub const fn bits(self) -> u32 {
        use Type::*;
        match self {
            Pred | B1 => 1,
            U2 | S2 => 2,
            U4 | S4 | E2m1 => 4,
            E4m3 | E5m2 | E2m3 | E3m2 | E2m1x2 => 8,
            E4m3x2 | E5m2x2 | E2m3x2 | E3m2x2 | E2m1x4 | Ue8m0x2 | S2f6x2 => 16,
            U16x2 | S16x2 | Tf32 | E4m3x4 | E5m2x4 | E2m3x4 | E3m2x4 => 32,
            B8 | U8 | S8 => 8,
            B16 | U16 | S16 | F16 | Bf16 => 16,
            B32 | U32 | S32 | F32 | F16x2 | Bf16x2 => 32,
            B64 | U64 | S64 | F64 | F32x2 | Texref | Samplerref | Surfref => 64,
            B128 => 128,
        }
    }

    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub const fn is_untyped(self) -> bool {
        matches!(self, Self::B8 | Self::B16 | Self::B32 | Self::B64 | Self::B128)
    }

    pub const fn is_signed(self) -> bool {
        matches!(self, Self::S8 | Self::S16 | Self::S32 | Self::S64)
    }

    pub const fn is_unsigned(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// Signed, unsigned or untyped.
    pub const fn is_integral(self) -> bool {
        self.is_untyped() || self.is_signed() || self.is_unsigned()
    }

    pub const fn is_float(self) -> bool {
        use Type::*;
        matches!(self, F16 | F16x2 | Bf16 | Bf16x2 | F32 | F32x2 | F64)
    }

    pub const fn is_opaque(self) -> bool {
        matches!(self, Self::Texref | Self::Samplerref | Self::Surfref)
    }

    /// Whether a register or variable can have this type. Other types only name formats.
    pub const fn is_declarable(self) -> bool {
        self.is_integral()
            || self.is_opaque()
            || matches!(self, Self::Pred | Self::F16 | Self::F16x2 | Self::F32 | Self::F64)
    }
}

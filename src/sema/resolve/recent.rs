//! Finds a short register name such as `%rd12` with no loop and no hash of a string.
//! Half of a file is such names.

use cranelift_entity::packed_option::PackedOption;

use crate::sema::RegId;
use crate::span::Span;

const ENTRY_BITS: u32 = 7;

#[derive(Clone, Copy, Default)]
pub(super) struct Recent {
    pub family: u32,
    pub count: u32,
    pub first_slot: u32,
}

/// Two direct-mapped caches.
pub(super) struct RecentNames {
    /// By packed stem.
    families: [(u64, Recent); 1 << ENTRY_BITS],
    /// By packed name. Most uses follow soon after the write.
    registers: [(u64, PackedOption<RegId>); 1 << ENTRY_BITS],
}

/// A name of up to 8 bytes, whose last character is the top byte.
#[derive(Clone, Copy)]
pub(super) struct Packed(u64);

impl Default for RecentNames {
    fn default() -> Self {
        Self { families: [Default::default(); _], registers: [Default::default(); _] }
    }
}

impl RecentNames {
    pub fn clear(&mut self) {
        *self = Self::default();
    }

    pub fn insert_family(&mut self, name: Packed, recent: Recent) {
        if let Some((stem, _)) = name.split() {
            self.families[entry(stem)] = (stem, recent);
        }
    }

    /// The family, and the number in it.
    #[inline(always)]
    pub fn family(&self, name: Packed) -> Option<(Recent, u32)> {
        let (stem, number) = name.split()?;
        let (known, recent) = self.families[entry(stem)];
        (known == stem && number < recent.count).then_some((recent, number))
    }

    #[inline(always)]
    pub fn insert_register(&mut self, name: Packed, reg: RegId) {
        self.registers[entry(name.0)] = (name.0, reg.into());
    }

    #[inline(always)]
    pub fn register(&self, name: Packed) -> Option<RegId> {
        let (known, reg) = self.registers[entry(name.0)];
        reg.expand().filter(|_| known == name.0)
    }
}

#[inline(always)]
fn entry(word: u64) -> usize {
    (word.swap_bytes().wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - ENTRY_BITS)) as usize
}

impl Packed {
    #[inline(always)]
    pub fn new(text: &str, name: Span) -> Option<Self> {
        let padding = 8u32.checked_sub(name.end - name.start)?;
        let bytes = text.as_bytes().get(name.start as usize..)?.first_chunk()?;
        u64::from_le_bytes(*bytes).checked_shl(8 * padding).map(Self)
    }

    /// The stem as one word, and the final number.
    #[inline(always)]
    fn split(self) -> Option<(u64, u32)> {
        let Self(word) = self;
        // Of the characters in names, only digits are 0x3N.
        let digit_bits =
            ((word ^ 0x3030_3030_3030_3030) & 0xF0F0_F0F0_F0F0_F0F0).leading_zeros() & !7;
        let digits = word & u64::MAX.checked_shl(64 - digit_bits)? & 0x0F0F_0F0F_0F0F_0F0F;
        let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00FF_00FF_00FF_00FF;
        let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_FFFF_0000_FFFF;
        Some((word.checked_shl(digit_bits)?, (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32))
    }
}

#[cfg(test)]
mod tests {
    use super::super::scopes::split_number;
    use super::*;

    #[test]
    fn packing_agrees_with_splitting() {
        let packed = |name: &str| {
            Packed::new(&format!("{name}, 99999999"), Span::of(0..name.len()))?.split()
        };
        for name in ["%r0", "%r007", "%rd12", "x1234567", "a1b23", "_$9"] {
            let (stem, number) = split_number(name).unwrap();
            assert_eq!(packed(name), Some((packed(&format!("{stem}0")).unwrap().0, number)));
        }
        assert_ne!(packed("%r1").unwrap().0, packed("%rd1").unwrap().0);
        assert_eq!([packed("%r"), packed("%rd123456")], [None; 2]);
    }
}

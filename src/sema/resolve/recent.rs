//! Finds the family of a short register name such as `%rd12` with no loop and no hash of a string.
//! Half of a file is such names.

use crate::span::Span;

const ENTRY_BITS: u32 = 6;

#[derive(Clone, Copy, Default)]
pub(super) struct Recent {
    pub family: u32,
    pub count: u32,
    pub first_slot: u32,
}

/// A direct-mapped cache, by packed stem.
pub(super) struct RecentFamilies([(u64, Recent); 1 << ENTRY_BITS]);

impl Default for RecentFamilies {
    fn default() -> Self {
        Self([Default::default(); 1 << ENTRY_BITS])
    }
}

impl RecentFamilies {
    pub fn clear(&mut self) {
        *self = Self::default();
    }

    pub fn insert(&mut self, text: &str, name: Span, recent: Recent) {
        if let Some((stem, _)) = pack(text, name) {
            self.0[entry(stem)] = (stem, recent);
        }
    }

    /// The family, and the number in it.
    #[inline(always)]
    pub fn get(&self, text: &str, name: Span) -> Option<(Recent, u32)> {
        let (stem, number) = pack(text, name)?;
        let (known, recent) = self.0[entry(stem)];
        (known == stem && number < recent.count).then_some((recent, number))
    }
}

#[inline(always)]
fn entry(stem: u64) -> usize {
    (stem.swap_bytes().wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - ENTRY_BITS)) as usize
}

/// The stem as one word, and the final number, of a name of up to 8 bytes.
#[inline(always)]
fn pack(text: &str, name: Span) -> Option<(u64, u32)> {
    let padding = 8u32.checked_sub(name.end - name.start)?;
    let bytes = text.as_bytes().get(name.start as usize..)?.first_chunk()?;
    // The name's last character becomes the top byte.
    let word = u64::from_le_bytes(*bytes).checked_shl(8 * padding)?;
    // Of the characters in names, only digits are 0x3N.
    let digit_bits = ((word ^ 0x3030_3030_3030_3030) & 0xF0F0_F0F0_F0F0_F0F0).leading_zeros() & !7;
    let digits = word & u64::MAX.checked_shl(64 - digit_bits)? & 0x0F0F_0F0F_0F0F_0F0F;
    let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00FF_00FF_00FF_00FF;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_FFFF_0000_FFFF;
    Some((word.checked_shl(digit_bits)?, (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32))
}

#[cfg(test)]
mod tests {
    use super::super::scopes::split_number;
    use super::*;

    #[test]
    fn packing_agrees_with_splitting() {
        let packed = |name: &str| pack(&format!("{name}, 99999999"), Span::of(0..name.len()));
        for name in ["%r0", "%r007", "%rd12", "x1234567", "a1b23", "_$9"] {
            let (stem, number) = split_number(name).unwrap();
            assert_eq!(packed(name), Some((packed(&format!("{stem}0")).unwrap().0, number)));
        }
        assert_ne!(packed("%r1").unwrap().0, packed("%rd1").unwrap().0);
        assert_eq!([packed("%r"), packed("%rd123456")], [None; 2]);
    }
}

//! Gives each distinct mnemonic one operation.

use cranelift_entity::packed_option::ReservedValue;
use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use crate::isa::Operation;
use crate::sema::{FuncId, OpId};
use crate::span::Span;
use crate::syntax::tokens;

const ENTRY_BITS: u32 = 9;
const PACKED_BYTES: usize = 24;

/// A short mnemonic, padded with zeros.
type Packed = [u64; PACKED_BYTES / 8];

pub(super) struct Spellings<'a> {
    all: FxHashMap<&'a str, OpId>,
    /// A direct-mapped cache, which spares most instructions the hash and comparison of a string.
    recent: Box<[(Packed, OpId); 1 << ENTRY_BITS]>,
    last_users: SecondaryMap<OpId, Option<FuncId>>,
}

impl Default for Spellings<'_> {
    fn default() -> Self {
        Self {
            all: FxHashMap::default(),
            recent: Box::new([(Packed::default(), OpId::reserved_value()); _]),
            last_users: SecondaryMap::new(),
        }
    }
}

impl<'a> Spellings<'a> {
    #[inline]
    pub fn operation(
        &mut self,
        text: &'a str,
        mnemonic: Span,
        operations: &mut PrimaryMap<OpId, Operation>,
    ) -> OpId {
        let Some(packed) = pack(text, mnemonic) else {
            return self.look_up(text, mnemonic, operations);
        };
        let mixed = packed[0] ^ packed[1].rotate_left(29) ^ packed[2].rotate_left(47);
        let entry = (mixed.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - ENTRY_BITS)) as usize;
        if self.recent[entry].0 != packed {
            self.recent[entry] = (packed, self.look_up(text, mnemonic, operations));
        }
        self.recent[entry].1
    }

    #[inline(never)]
    fn look_up(
        &mut self,
        text: &'a str,
        mnemonic: Span,
        operations: &mut PrimaryMap<OpId, Operation>,
    ) -> OpId {
        *self.all.entry(mnemonic.text(text)).or_insert_with(|| {
            let words = tokens(text, mnemonic).significant();
            let spelling: String = words.map(|(_, word)| word.text(text)).collect();
            operations.push(Operation::decode(&spelling))
        })
    }

    /// Notes a use, and says whether it is the function's first.
    #[inline]
    pub fn is_first_use(&mut self, id: OpId, function: Option<FuncId>) -> bool {
        std::mem::replace(&mut self.last_users[id], function) != function
    }
}

#[inline(always)]
fn pack(text: &str, mnemonic: Span) -> Option<Packed> {
    /// A window on it has as many `0xFF` as the mnemonic has bytes.
    const MASKS: [[u8; PACKED_BYTES]; 2] = [[0xFF; _], [0; _]];
    let words = |bytes: &[u8]| -> Option<Packed> {
        let (words, _) = bytes.first_chunk::<PACKED_BYTES>()?.as_chunks();
        Some(std::array::from_fn(|index| u64::from_le_bytes(words[index])))
    };
    let padding = PACKED_BYTES.checked_sub((mnemonic.end - mnemonic.start) as usize)?;
    let written = words(text.as_bytes().get(mnemonic.start as usize..)?)?;
    let masks = words(&MASKS.as_flattened()[padding..])?;
    Some(std::array::from_fn(|index| written[index] & masks[index]))
}

//! An opcode with its modifiers, decoded once per distinct spelling.

use smallvec::SmallVec;

use super::{Modifier, Opcode, Space, Type};

#[derive(Clone, Debug)]
pub struct Operation {
    /// The spelling, without blanks: `ld.global.v4.f32`.
    pub text: Box<str>,
    pub opcode: Opcode,
    /// In the order written, so `cvt` has its destination first.
    pub types: SmallVec<[Type; 4]>,
    /// In the order written, so a copy has its destination first.
    pub spaces: SmallVec<[Space; 2]>,
    pub modifiers: SmallVec<[Modifier; 8]>,
    /// The `N` of `.vN`, else 1.
    pub vector: u8,
}

impl Operation {
    /// Sorts the words of a spelling. Whether they go together is for the form table to say.
    pub fn decode(text: &str) -> Self {
        let mut words = text.split('.');
        let opcode = words.next().and_then(|word| word.parse().ok()).unwrap_or(Opcode::Unknown);
        let mut operation = Self {
            text: text.into(),
            opcode,
            types: SmallVec::new(),
            spaces: SmallVec::new(),
            modifiers: SmallVec::new(),
            vector: 1,
        };
        for word in words {
            if let Ok(ty) = word.parse() {
                operation.types.push(ty);
            } else if let Some(Ok(space)) = word.split("::").next().map(str::parse) {
                operation.spaces.push(space);
            } else if let Some(Ok(length)) = word.strip_prefix('v').map(str::parse) {
                operation.vector = length;
            } else if let Ok(modifier) = word.parse() {
                operation.modifiers.push(modifier);
            }
        }
        operation
    }

    pub fn has(&self, modifier: Modifier) -> bool {
        self.modifiers.contains(&modifier)
    }

    /// The first type: the instruction's own, or the destination's where there are two.
    pub fn ty(&self) -> Option<Type> {
        self.types.first().copied()
    }

    /// `None` for generic addressing.
    pub fn space(&self) -> Option<Space> {
        self.spaces.first().copied()
    }
}

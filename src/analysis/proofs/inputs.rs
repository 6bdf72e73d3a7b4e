//! What a launch is free to choose, and the samples of it that runs are made on.

use std::ops::BitOr;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::lanes::low_bits;
use super::threads::Block;
use super::trace::Site;
use crate::isa::Type;

/// The sample grid has this many blocks along each axis.
pub const GRID_SIZE: u64 = 4;

/// A size that keeps every thread in range, and a multiple of every alignment.
pub const ROOMY: u64 = 4096;

/// A block index, a parameter, a number that the whole block loads, or all per-thread data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Input(u8);

impl Input {
    pub const BLOCK_INDEX: [Self; 3] = [Self(0), Self(1), Self(2)];
    pub const GRID_SIZE: Self = Self(3);
    /// What threads load from different addresses. Its value is the least of them.
    pub const DATA: Self = Self(4);
    const FIRST_SCALAR: u8 = 5;
    /// Stands for all that come after the set is full.
    pub const OVERFLOW: Self = Self(63);

    pub fn block_axis(self) -> Option<usize> {
        Self::BLOCK_INDEX.iter().position(|&axis| axis == self)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InputSet(u64);

impl InputSet {
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn bits(self) -> u64 {
        self.0
    }

    pub fn len(self) -> u32 {
        self.0.count_ones()
    }

    pub fn contains(self, input: Input) -> bool {
        self.0 >> input.0 & 1 == 1
    }

    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn has_data(self) -> bool {
        self.contains(Input::DATA)
    }

    pub fn only_data(self) -> Self {
        Self(self.0 & Self::from(Input::DATA).0)
    }

    pub fn has_block_index(self) -> bool {
        Input::BLOCK_INDEX.iter().any(|&axis| self.contains(axis))
    }

    /// The parameters and the numbers that the whole block loads.
    pub fn scalars(self) -> Self {
        Self(self.0 >> Input::FIRST_SCALAR << Input::FIRST_SCALAR)
    }

    /// Scalars first, the last one met leading.
    pub fn iter(self) -> impl Iterator<Item = Input> {
        (0..64).rev().map(Input).filter(move |&input| self.contains(input))
    }
}

impl From<Input> for InputSet {
    fn from(input: Input) -> Self {
        Self(1 << input.0)
    }
}

impl BitOr for InputSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// A parameter, or a number that the whole block loads.
#[derive(Clone, Copy, Debug)]
pub struct Scalar {
    /// Where it is first read.
    pub site: Site,
    pub ty: Type,
}

/// The scalars met so far. They keep their numbers from run to run.
#[derive(Debug, Default)]
pub struct Scalars {
    by_address: FxHashMap<u64, Input>,
    list: Vec<Scalar>,
}

impl Scalars {
    /// `address` identifies the memory that the number comes from.
    pub fn intern(&mut self, address: u64, scalar: Scalar) -> Input {
        *self.by_address.entry(address).or_insert_with(|| {
            let input = Input(Input::FIRST_SCALAR + self.list.len() as u8);
            if input != Input::OVERFLOW {
                self.list.push(scalar);
            }
            input
        })
    }

    pub fn get(&self, input: Input) -> Option<Scalar> {
        self.list.get(usize::from(input.0.checked_sub(Input::FIRST_SCALAR)?)).copied()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Style {
    /// The second block of a grid, with sizes that keep it busy and data in 0..=3.
    #[default]
    Roomy,
    /// The first block, with sizes that end in the middle of one of its warps.
    Ragged,
    /// As `Roomy`, in the first block.
    FirstBlock,
    /// As `Roomy`, with data from the whole range of its type.
    Wide,
    /// As `Roomy`, with all data equal.
    Flat,
    /// As `Roomy`, with data that are equal within what one warp loads side by side.
    Clustered,
}

/// A value for every input.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    pub style: Style,
    /// Where it departs from its style. Later entries win.
    chosen: SmallVec<[(Input, u64); 4]>,
}

impl Sample {
    pub fn of(style: Style) -> Self {
        Self { style, chosen: SmallVec::new() }
    }

    pub fn with(&self, input: Input, value: u64) -> Self {
        let mut sample = self.clone();
        sample.chosen.push((input, value));
        sample
    }

    /// The same choices, with sizes that keep every thread busy.
    pub fn made_roomy(&self) -> Self {
        let style = if self.is_first_block() { Style::FirstBlock } else { Style::Roomy };
        Self { style, ..self.clone() }
    }

    pub fn is_first_block(&self) -> bool {
        matches!(self.style, Style::Ragged | Style::FirstBlock)
    }

    /// The inputs that were set to steer a branch.
    pub fn steered(&self) -> InputSet {
        self.chosen.iter().fold(InputSet::default(), |set, &(input, _)| set | input.into())
    }

    /// Whether these inputs are large and aligned, so that nothing collides by chance.
    pub fn is_roomy_in(&self, inputs: InputSet) -> bool {
        let scalars = inputs.scalars();
        !self.steered().intersects(scalars | inputs.only_data())
            && !inputs.contains(Input::OVERFLOW)
            && (scalars.is_empty() || self.style != Style::Ragged)
            && (!inputs.has_data() || self.style != Style::Wide)
    }

    pub fn value(&self, input: Input, ty: Type, block: Block) -> u64 {
        if let Some(&(_, value)) = self.chosen.iter().rfind(|(chosen, _)| *chosen == input) {
            return value & low_bits(ty.bits());
        }
        let width = u64::from(block.0[0]);
        match (input, ty) {
            (Input::DATA, _) => 0,
            (Input::GRID_SIZE, _) => GRID_SIZE,
            _ if input.block_axis().is_some() => u64::from(!self.is_first_block()),
            _ if ty.is_float() => float_bits(1.5, ty),
            _ if ty.bits() <= 8 => 1,
            _ if self.style == Style::Ragged => width / 2 + if width >= 32 { 5 } else { 1 },
            // Pointers differ, so that a range between two of them is not empty.
            _ if ty.bits() == 64 => ROOMY * u64::from(input.0),
            _ => ROOMY,
        }
    }

    /// What a thread loads from the address that `noise` was mixed from.
    pub fn data(&self, ty: Type, block: Block) -> impl Fn(u64) -> u64 + use<> {
        const FLOATS: [f64; 8] = [0.0, 1.0, -1.0, 0.3, -0.3, 2.5, -700.0, 90000.0];
        let floats = ty.is_float().then(|| FLOATS.map(|float| float_bits(float, ty)));
        let (least, bits) = (self.value(Input::DATA, Type::B64, block), low_bits(ty.bits()));
        // Negative data would only show that the code relies on there being none.
        let has_sign = ty.is_signed() || ty.bits() >= 32;
        let spread = match self.style {
            Style::Wide => bits >> u8::from(has_sign),
            Style::Flat => 0,
            _ => 3,
        };
        // One formula for both kinds spares each thread a branch.
        let (starts, spread, bits) =
            floats.map_or(([least; _], spread, bits), |it| (it, 0, u64::MAX));
        move |noise| starts[noise as usize % starts.len()].wrapping_add(noise & spread) & bits
    }
}

/// Types other than `.f64` take the bits of an `.f32`, which serve as well as any.
pub fn float_bits(number: f64, ty: Type) -> u64 {
    if ty == Type::F64 { number.to_bits() } else { u64::from((number as f32).to_bits()) }
}

/// Folds `value` into a well-mixed hash.
#[inline]
pub fn mix(hash: u64, value: u64) -> u64 {
    let product =
        (hash.rotate_left(23) ^ value).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let product = (product ^ product >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    product ^ product >> 32
}

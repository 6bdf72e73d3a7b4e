//! What a register holds in a run: the numbers, what they rest on, and what they point into.

use std::ops::{BitOr, BitOrAssign};

use super::inputs::InputSet;
use super::lanes::Lanes;
use crate::sema::VarId;

#[derive(Clone, Debug)]
pub struct Value {
    pub lanes: Lanes,
    pub basis: Basis,
    pub pointer: Pointer,
}

/// What a number was computed from. The checks use it to tell a fault of the code from an accident
/// of the sample inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Basis {
    pub inputs: InputSet,
    marks: u16,
}

#[derive(Clone, Copy, Debug)]
pub enum Mark {
    /// The thread index enters it, other than through the address of a load.
    Thread,
    /// It stands in for a result that the run cannot compute. No witness may rest on it.
    Invented,
    /// An input decides how it varies between threads, as in `tid % n`.
    Entangled,
    /// An input is a factor of how it varies between threads, as in `tid * pitch`.
    Scaled,
    /// It is carried round a loop whose number of trips is an input.
    OpenLoop,
    /// It is computed from a variable's address.
    Address,
    /// It was read as threads read a flag: by a volatile or an atomic access.
    Signal,
    /// It comes from a test of the thread index against a parameter, as in `tid < n`.
    Limit,
    /// It is the lanes of a vote, not a mask that an input gave.
    Voted,
}

/// The memory that an address is known to lie in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pointer {
    #[default]
    Unknown,
    /// The result of `cvta.to.global`.
    Global,
    Variable(VarId, Form),
    /// Threads hold different pointers. This indexes the run's table of them.
    Mixed(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// An offset in the variable's own space.
    Native,
    Generic,
    /// A `cvta` was applied that does not fit the address.
    Misconverted,
}

impl Value {
    pub fn new(lanes: Lanes, basis: Basis) -> Self {
        Self { lanes, basis, pointer: Pointer::Unknown }
    }

    pub fn constant(number: u64) -> Self {
        Self::new(Lanes::same(number), Basis::default())
    }

    /// All threads get the same, so it never sends them different ways.
    pub fn invented() -> Self {
        Self::new(Lanes::same(0), Mark::Invented.into())
    }
}

impl Basis {
    pub fn has(self, mark: Mark) -> bool {
        self.marks & Self::from(mark).marks != 0
    }

    /// Whether the numbers are the same in every launch of this shape.
    pub fn is_fixed(self) -> bool {
        self.inputs.is_empty() && !self.has(Mark::Invented) && !self.has(Mark::OpenLoop)
    }

    /// What a choice by this condition passes on. The size of a parameter does not pass: whichever
    /// value is chosen, some launch chooses it.
    pub fn of_choice(self) -> Self {
        let passed = Self::from(Mark::Thread) | Mark::Invented;
        Self { inputs: self.inputs.only_data(), marks: self.marks & passed.marks }
    }

    /// What a load through this address passes on.
    pub fn of_load(self) -> Self {
        Self { inputs: InputSet::default(), marks: self.marks & Self::from(Mark::Invented).marks }
    }
}

impl From<Mark> for Basis {
    fn from(mark: Mark) -> Self {
        Self { inputs: InputSet::default(), marks: 1 << mark as u8 }
    }
}

impl From<InputSet> for Basis {
    fn from(inputs: InputSet) -> Self {
        Self { inputs, marks: 0 }
    }
}

impl<T: Into<Basis>> BitOr<T> for Basis {
    type Output = Self;

    fn bitor(self, other: T) -> Self {
        let other = other.into();
        Self { inputs: self.inputs | other.inputs, marks: self.marks | other.marks }
    }
}

impl<T: Into<Basis>> BitOrAssign<T> for Basis {
    fn bitor_assign(&mut self, other: T) {
        *self = *self | other;
    }
}

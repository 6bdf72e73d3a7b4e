//! What the development tools read of the instruction table.

pub use super::table::{
    Access, Allowed, Kind, Overload, Parameter, Place, Selection, Value, bind, slots_of,
};
pub use super::{Gate, Opcode, Operation, Space, Target, Type, Version};

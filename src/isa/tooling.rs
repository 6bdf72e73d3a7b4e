//! What the development tools read of the instruction table.

pub use super::table::{
    Access, Allowed, Kind, Overload, Parameter, Place, Selection, Value, bind, forms_of, slots_of,
};
pub use super::{Gate, Opcode, Operation, Space, Target, Type, Version};

/// The message of the first assembler error in a module.
pub fn first_error(module: String) -> Option<String> {
    let document = crate::engine::Document::read(module.into_bytes());
    let units = document.units.iter().flat_map(|unit| &unit.diagnostics);
    let mut diagnostics = document.diagnostics.iter().chain(units);
    diagnostics
        .find(|found| found.severity == crate::diagnostic::Severity::Error)
        .map(|error| error.message.clone())
}

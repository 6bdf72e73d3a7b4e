//! From a syntax tree to a typed module, with all that ptxas would reject on the way.

mod body;
mod findings;
mod gates;
mod instructions;
mod locations;
mod module;

pub use body::*;
pub use locations::{Origin, SourcePosition};
pub use module::*;

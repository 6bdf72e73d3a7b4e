//! The wire types, and one module per output format.

pub mod accesses;
mod build;
mod fingerprint;
pub mod formats;
pub mod resources;
pub mod rule_pages;
mod tally;
pub mod text;
pub mod wire;

pub use build::{Checked, Depth};
pub use tally::Tally;

//! From bytes to a syntax tree.

mod source;
pub mod tree;

pub use source::{Position, Source};

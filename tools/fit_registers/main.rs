//! Fits the register model.

fn main() {}

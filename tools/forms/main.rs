//! Compares the instruction table with ptxas.

fn main() {}

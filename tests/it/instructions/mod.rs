//! Tests of: instructions.

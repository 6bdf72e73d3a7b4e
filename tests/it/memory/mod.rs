//! Tests of: memory.

//! Tests of: correctness.

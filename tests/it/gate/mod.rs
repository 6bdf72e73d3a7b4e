//! Tests of: gate.

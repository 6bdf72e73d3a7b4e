//! Tests of: front_end.

//! Tests of: resources.

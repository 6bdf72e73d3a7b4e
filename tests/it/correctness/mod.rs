//! The correctness rules, and the documentation of all rules.

mod rules;

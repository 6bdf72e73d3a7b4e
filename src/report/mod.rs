//! The wire types, and one module per output format.

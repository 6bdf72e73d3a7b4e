//! What the development tools read of the instruction table.

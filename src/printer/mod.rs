//! Prints a syntax tree, as PTX or as JSON.

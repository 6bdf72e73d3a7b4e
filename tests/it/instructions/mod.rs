//! Instructions against the form table.

mod modern;
mod table;

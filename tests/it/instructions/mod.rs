//! Instructions against the form table.

mod table;

//! Instructions against the form table.

mod messages;
mod modern;
mod portability;
mod recorded;
mod table;

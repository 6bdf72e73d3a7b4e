//! Instructions against the form table.

mod modern;
mod messages;
mod portability;
mod recorded;
mod table;

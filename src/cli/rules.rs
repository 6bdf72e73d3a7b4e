//! `ptxlint rules` and `ptxlint explain`

use super::{Error, Status};

#[derive(clap::Args)]
pub struct ListArgs {}

#[derive(clap::Args)]
pub struct ExplainArgs {}

pub fn list(_args: &ListArgs) -> Result<Status, Error> {
    Err(Error::new("`rules` is not implemented"))
}

pub fn explain(_args: &ExplainArgs) -> Result<Status, Error> {
    Err(Error::new("`explain` is not implemented"))
}

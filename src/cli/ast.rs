//! `ptxlint ast`

use super::{Error, Status};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: &Args) -> Result<Status, Error> {
    Err(Error::new("`ast` is not implemented"))
}

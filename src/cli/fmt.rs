//! `ptxlint fmt`

use super::{Error, Status};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: &Args) -> Result<Status, Error> {
    Err(Error::new("`fmt` is not implemented"))
}

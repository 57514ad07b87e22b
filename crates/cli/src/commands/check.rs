//! `rootstock check`.

use crate::failure::{Failure, Status};
use crate::input::Files;

#[derive(clap::Args)]
#[command(after_help = "Example: rootstock check sort.hir")]
pub struct Arguments {
    #[command(flatten)]
    files: Files,
}

pub fn check(arguments: &Arguments) -> Result<Status, Failure> {
    arguments.files.link().map(|_| Status::SUCCESS)
}

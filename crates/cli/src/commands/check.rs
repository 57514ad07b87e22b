//! `rootstock check`.

use rootstock::machine::combine;

use crate::failure::{Failure, Status};
use crate::input::Files;

#[derive(clap::Args)]
#[command(after_help = "Example: rootstock check sort.hir")]
pub struct Arguments {
    #[command(flatten)]
    files: Files,
}

/// Checks each file alone, so that they may be separate programs, or a client without its library.
pub fn check(arguments: &Arguments) -> Result<Status, Failure> {
    let failures = arguments.files.modules().filter_map(|module| module.and_then(|it| Ok(combine([it])?)).err());
    Ok(failures.fold(Status::SUCCESS, |_, failure| failure.report()))
}

//! `rootstock manual`.

use std::path::PathBuf;

use clap::CommandFactory;

use crate::Command;
use crate::failure::{Failure, Status};

#[derive(clap::Args)]
#[command(after_help = "Example: rootstock manual ~/.local/share/man/man1")]
pub struct Arguments {
    /// The folder for rootstock.1, and for a page about each command. It is made if it is missing
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn manual(Arguments { folder }: &Arguments) -> Result<Status, Failure> {
    let written = std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(Command::command(), folder));
    written.map_err(|error| Failure::refusal(format!("cannot write to {}: {error}", folder.display())))?;
    Ok(Status::SUCCESS)
}

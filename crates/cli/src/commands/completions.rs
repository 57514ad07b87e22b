//! `rootstock completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::Command;
use crate::failure::{Failure, Status, deliver};

#[derive(clap::Args)]
#[command(after_help = "Example: rootstock completions bash > ~/.local/share/bash-completion/completions/rootstock")]
pub struct Arguments {
    /// The shell that will read the script
    shell: Shell,
}

pub fn completions(arguments: &Arguments) -> Result<Status, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut Command::command(), "rootstock", &mut script);
    deliver(&script)
}

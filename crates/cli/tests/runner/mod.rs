//! Starting a program that was built for the target, which may need Cargo's runner, such as an emulator.

use std::ffi::OsStr;
use std::process::Command;

use rootstock_standalone::Target;

pub fn command(program: impl AsRef<OsStr>) -> Command {
    let variable = format!("CARGO_TARGET_{}_RUNNER", Target::HOST.triple().to_uppercase().replace('-', "_"));
    let runner = std::env::var(variable).unwrap_or_default();
    let mut words = runner.split_whitespace().map(OsStr::new).chain([program.as_ref()]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    command
}

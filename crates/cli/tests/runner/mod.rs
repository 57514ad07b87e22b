//! Starting a program that was built for the target, which may need Cargo's runner, such as an emulator.

use std::ffi::OsStr;
use std::process::Command;

use rootstock_standalone::Target;

/// The words that go before a program's name.
pub fn name() -> String {
    let variable = format!("CARGO_TARGET_{}_RUNNER", Target::HOST.triple().to_uppercase().replace('-', "_"));
    std::env::var(variable).unwrap_or_default()
}

pub fn command(program: impl AsRef<OsStr>) -> Command {
    let runner = name();
    let mut words = runner.split_whitespace().map(OsStr::new).chain([program.as_ref()]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    command
}

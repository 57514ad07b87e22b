//! What an executable made by `rootstock build` does.

use std::ffi::OsString;
use std::process::ExitCode;

use rootstock::{Caller, Config};

use crate::failure::{Failure, Status, conclude};
use crate::launch::outcome;
use crate::streams;

/// Runs the program that this executable holds. Every argument is the program's.
pub fn standalone() -> ExitCode {
    conclude(run)
}

fn run() -> Result<Status, Failure> {
    let arguments = std::env::args_os().skip(1).map(OsString::into_encoded_bytes).collect();
    let config = Config { arguments, file_access: true, streams: streams::standard(None), ..Config::default() };
    let started = rootstock_standalone::start(config).map_err(|error| Failure::refusal(error.message))?;
    let empty =
        || Failure::refusal("this runtime holds no program: `rootstock build FILE -o OUT` makes a copy that does");
    let (mut machine, loaded) = started.ok_or_else(empty)?;
    machine.runtime().deliver_output_on_signals();
    let outcome = outcome(machine.run(&loaded), &machine);
    // The process is about to end, which frees all of this faster.
    std::mem::forget(machine);
    outcome
}

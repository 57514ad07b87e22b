//! Rootstock's commands: arguments, files and the terminal, and nothing else.
//!
//! [`rootstock()`], [`ovm()`] and [`standalone()`] are the whole of the three executables.
#![forbid(unsafe_code)]

mod call;
mod commands;
mod failure;
mod grading;
mod input;
mod instruments;
mod language;
mod launch;
mod output;
mod ovm;
mod qbeta;
mod quantities;
mod standalone;
mod streams;

use std::process::ExitCode;

use clap::Parser;

use crate::failure::{Failure, conclude};
pub use crate::language::{Language, compile, compile_with_warnings};
pub use crate::ovm::ovm;
pub use crate::standalone::standalone;

const AFTER_HELP: &str = "\
A file's ending tells its language: Tree (.hir, .lir), RASM (.rasm, .trasm) or qBeta (.qbeta).
Messages have colour on a terminal, unless NO_COLOR is set.

The status is the program's; or 1 if it is refused, 64 for a wrong command line,
120 for a run-time error, and 124 at a limit.

Example: rootstock run sort.hir < numbers.txt";

#[global_allocator]
static ALLOCATOR: rootstock::EndWhenExhausted = rootstock::EndWhenExhausted;

/// A virtual machine for people who write compilers.
#[derive(Parser)]
#[command(name = "rootstock", version, defer = true, after_help = AFTER_HELP)]
enum Command {
    /// Run a program
    Run(commands::run::Arguments),
    /// Report every error and warning, and run nothing
    Check(commands::check::Arguments),
    /// Print a program in another form
    Show(commands::show::Arguments),
    /// Run a folder of programs against their expected outputs
    Test(commands::test::Arguments),
    /// Find where two programs first behave differently
    Diff(commands::diff::Arguments),
    /// Run a program under the debugger, forwards and backwards
    Debug(commands::debug::Arguments),
    /// Serve an editor's debugger, by the Debug Adapter Protocol on the standard streams
    #[command(after_help = "An editor starts this; its `launch` request names the program.\nExample: rootstock dap")]
    Dap,
    /// Run a program with threads in many orders, to find one that fails
    Explore(commands::explore::Arguments),
    /// Make an executable or an object file
    Build(commands::build::Arguments),
    /// Print a script with which a shell completes these commands
    Completions(commands::completions::Arguments),
    /// Write the manual pages
    Manual(commands::manual::Arguments),
}

/// Carries out the `rootstock` command line.
pub fn rootstock() -> ExitCode {
    conclude(|| match Command::try_parse().map_err(Failure::Usage)? {
        Command::Run(arguments) => commands::run::run(arguments),
        Command::Check(arguments) => commands::check::check(&arguments),
        Command::Show(arguments) => commands::show::show(&arguments),
        Command::Test(arguments) => commands::test::test(&arguments),
        Command::Diff(arguments) => commands::diff::diff(&arguments),
        Command::Debug(arguments) => commands::debug::debug(arguments),
        Command::Dap => commands::dap::dap(),
        Command::Explore(arguments) => commands::explore::explore(&arguments),
        Command::Build(arguments) => commands::build::build(&arguments),
        Command::Completions(arguments) => commands::completions::completions(&arguments),
        Command::Manual(arguments) => commands::manual::manual(&arguments),
    })
}

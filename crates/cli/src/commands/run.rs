//! `rootstock run`.

use std::ffi::OsString;
use std::time::Duration;

use rootstock::{Backstop, Caller, Config, Engine, Machine};

use crate::call::Call;
use crate::failure::{Failure, Status};
use crate::input::Files;
use crate::instruments::Instruments;
use crate::launch::outcome;
use crate::quantities::{seconds, size};
use crate::streams;

#[derive(Clone, Copy, clap::ValueEnum)]
enum EngineName {
    /// Start in the interpreter, and compile what gets hot
    Auto,
    /// Compile nothing
    Interpreter,
    /// Compile each function when it is first called
    Native,
}

#[derive(clap::Args)]
#[command(after_help = "Example: rootstock run --timeout 5 sort.hir < numbers.txt")]
pub struct Arguments {
    #[command(flatten)]
    files: Files,
    /// What executes the code
    #[arg(long, default_value = "auto")]
    engine: EngineName,
    /// Bytes of guest memory, which may end in K, M or G [default: 1G]
    #[arg(long, value_name = "BYTES", value_parser = size)]
    memory_size: Option<u64>,
    /// Stop with status 124 after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Stop with status 124 after this many calls and backward jumps
    #[arg(long, value_name = "N")]
    max_steps: Option<u64>,
    /// Let threads take turns, in an order that depends on N alone
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Collect garbage at every allocation, to find a reference that the collector cannot see
    #[arg(long)]
    stress: bool,
    /// Call this function with the ARGs, in place of `main`, and print each result on a line
    #[arg(long, value_name = "NAME")]
    call: Option<String>,
    #[command(flatten)]
    instruments: Instruments,
    /// The program's arguments
    #[arg(last = true, value_name = "ARG")]
    arguments: Vec<OsString>,
}

pub fn run(arguments: Arguments) -> Result<Status, Failure> {
    let Arguments { files, engine, memory_size, timeout, max_steps, seed, stress, call, instruments, arguments } =
        arguments;
    let backstop = timeout.map(Backstop::after);
    let seed = instruments.seed(&files, seed);
    let config = Config {
        engine: match engine {
            EngineName::Auto => Engine::Auto,
            EngineName::Interpreter => Engine::Interpreter,
            EngineName::Native => Engine::Native,
        },
        memory_size: instruments.memory_size(&files, memory_size),
        timeout,
        max_steps,
        seed,
        stress,
        arguments: arguments.iter().cloned().map(OsString::into_encoded_bytes).collect(),
        file_access: true,
        streams: streams::standard(timeout),
        ..Config::default()
    };
    let mut machine = Machine::new(config).map_err(|error| Failure::refusal(error.message))?;
    machine.runtime().deliver_output_on_signals();
    let (module, counters) = instruments.prepare(&files, seed.is_some(), &mut machine)?;
    let save_diagram = instruments.diagram(&files, &mut machine)?;
    let call = call.map(|name| Call::new(&module, &name, &arguments)).transpose()?;
    let loaded = machine.load(&module).map_err(|error| Failure::at(&module.sources, *error))?;
    if call.is_none() && loaded.entry().is_none() {
        return Err(Failure::refusal(format!(
            "{} has no function `main` to run; `--call NAME` calls another",
            files.paths[0].display()
        )));
    }
    let ending = match call {
        Some(call) => call.make(&mut machine, &loaded).map(|()| 0),
        None => machine.run(&loaded),
    };
    drop(backstop);
    let outcome = outcome(ending, &machine);
    if let Some(counters) = counters {
        instruments.report(counters, &mut machine);
    }
    // The process is about to end, which frees all of this faster.
    std::mem::forget((machine, module));
    match save_diagram() {
        Ok(()) => outcome,
        Err(failure) => {
            _ = outcome.map_err(Failure::report);
            Err(failure)
        }
    }
}

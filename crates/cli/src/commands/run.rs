//! `rootstock run`.

use std::ffi::OsString;
use std::time::Duration;

use rootstock::{Config, Engine, Machine, Stop};

use crate::call::Call;
use crate::failure::{Failure, Status};
use crate::input::Files;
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
    /// The program's arguments
    #[arg(last = true, value_name = "ARG")]
    arguments: Vec<OsString>,
}

fn size(text: &str) -> Result<u64, String> {
    let unit = |(letter, shift)| Some((text.strip_suffix([letter, char::to_ascii_lowercase(&letter)])?, shift));
    let (digits, shift) = [('K', 10), ('M', 20), ('G', 30)].into_iter().find_map(unit).unwrap_or((text, 0));
    Ok(digits.parse::<u64>().map_err(|error| error.to_string())?.saturating_mul(1 << shift))
}

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse::<f64>().map_err(|error| error.to_string())?;
    Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string())
}

pub fn run(arguments: Arguments) -> Result<Status, Failure> {
    let Arguments { files, engine, memory_size, timeout, max_steps, seed, stress, call, arguments } = arguments;
    let module = files.link()?;
    let call = call.map(|name| Call::new(&module, &name, &arguments)).transpose()?;
    let config = Config {
        engine: match engine {
            EngineName::Auto => Engine::Auto,
            EngineName::Interpreter => Engine::Interpreter,
            EngineName::Native => Engine::Native,
        },
        memory_size,
        timeout,
        max_steps,
        seed,
        stress,
        arguments: arguments.into_iter().map(OsString::into_encoded_bytes).collect(),
        file_access: true,
        streams: streams::standard(timeout),
        ..Config::default()
    };
    let refuse = |error: Box<_>| Failure::at(&module.sources, *error);
    let mut machine = Machine::new(config).map_err(refuse)?;
    let loaded = machine.load(&module).map_err(refuse)?;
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
    let outcome = match ending {
        Ok(status) | Err(Stop::Exit(status)) => Ok(Status(status as u8)),
        Err(Stop::Trap(trap)) => Err(Failure::Trapped(trap, machine.sources())),
    };
    // The process is about to end, which frees all of this faster.
    std::mem::forget((machine, module));
    outcome
}

//! HAVM's command line, on OVM's meaning.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;

use clap::Parser;
use rootstock_tree::{Observers, Program, Rules, Sink, parse};

use super::{MEMORY_BYTES, execute, require};
use crate::failure::{Failure, Status, deliver};
use crate::input::read;
use crate::streams;

/// HAVM's status for a program that parses but fails a check.
const ILL_FORMED: Status = Status(129);

/// Runs a Tree program (HIR or LIR).
#[derive(Parser)]
#[command(name = "havm", args_override_self = true, infer_long_args = true)]
#[command(after_help = "Example: havm --low sort.lir < numbers.txt")]
struct Arguments {
    /// Refuse a program that is not LIR, with status 129
    #[arg(short, long)]
    low: bool,
    /// Print the program first, on stderr or on the descriptor FD
    #[arg(short, long, value_name = "FD", num_args = 0..=1, require_equals = true, default_missing_value = "2")]
    display: Option<u32>,
    /// Print counts of what was evaluated when `main` returns
    #[arg(short, long, value_name = "FD", num_args = 0..=1, require_equals = true, default_missing_value = "2")]
    profile: Option<u32>,
    /// Print each step, as OVM does
    #[arg(short, long, value_name = "FD", num_args = 0..=1, require_equals = true, default_missing_value = "2")]
    trace: Option<u32>,
    /// Print the version
    #[arg(short, long, short_alias = 'V')]
    version: bool,
    /// The program; `-` is standard input
    #[arg(required_unless_present = "version")]
    file: Option<PathBuf>,
}

pub fn havm() -> Result<Status, Failure> {
    let Arguments { low, display, profile, trace, version, file } = Arguments::try_parse().map_err(Failure::Usage)?;
    let Some(path) = file.filter(|_| !version) else {
        return deliver(format!("HAVM 0.28\nRootstock {} stands in for it.\n", env!("CARGO_PKG_VERSION")).as_bytes());
    };
    let program = Arc::new(Program::new(parse(read(&path)?)?));
    let mut errors = program.errors(Rules::Havm);
    errors.extend(low.then(|| program.havm_lir_errors()).into_iter().flatten());
    if let Err(refusal) = require(&program, errors) {
        Failure::from(refusal).report();
        return Ok(ILL_FORMED);
    }
    if let Some(descriptor) = display {
        let mut stream = open(descriptor)?;
        let shown = write!(stream, "/* Unparsing.  */\n{}", program.ast()).and_then(|()| stream.flush());
        shown.map_err(|error| unwritable(descriptor, &error))?;
    }
    let mut observers = Observers::new(program.clone());
    if let Some(descriptor) = trace {
        observers.trace(sink(descriptor)?);
    }
    if let Some(descriptor) = profile {
        observers.count(sink(descriptor)?);
    }
    execute(&program, &observers, MEMORY_BYTES, None)
}

fn sink(descriptor: u32) -> Result<Sink, Failure> {
    Ok(if let 1 | 2 = descriptor { Sink::Stream(descriptor as i32) } else { Sink::Writer(open(descriptor)?) })
}

fn open(descriptor: u32) -> Result<Box<dyn Write + Send>, Failure> {
    let stream = match descriptor {
        1 => streams::standard(None).output,
        2 => streams::standard(None).errors,
        _ => {
            let file = File::options().append(true).open(format!("/dev/fd/{descriptor}"));
            Box::new(file.map_err(|error| unwritable(descriptor, &error))?)
        }
    };
    Ok(Box::new(BufWriter::new(stream)))
}

fn unwritable(descriptor: u32, error: &std::io::Error) -> Failure {
    Failure::refusal(format!("cannot write to descriptor {descriptor}: {error}"))
}

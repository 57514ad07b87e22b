//! Stand-ins for OVM and HAVM, for scripts that call them.

mod havm;
mod held;
mod options;

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use rootstock::machine::{Refusal, link};
use rootstock::source::Diagnostic;
use rootstock::{Backtrace, Caller, Cause, Config, Streams, Trap};
use rootstock_tree::{Instrumentation, Observers, Program, Rules, Sink, check, linearize, lower};

use self::held::Held;
use self::options::{Options, Request};
use crate::failure::{Failure, Status, conclude, deliver, takes_color};
use crate::input::read;
use crate::launch::launch;
use crate::streams;

/// The bytes of heap and stack in both.
const MEMORY_BYTES: u64 = 81920;

/// Carries out the command line of `ovm`, or of `havm` if it was started by that name.
pub fn ovm() -> ExitCode {
    let mut words = std::env::args_os();
    let name = words.next().unwrap_or_default();
    let is_havm = Path::new(&name).file_stem().is_some_and(|stem| stem == "havm");
    conclude(|| if is_havm { havm::havm() } else { start(words) })
}

fn start(words: impl Iterator<Item = OsString>) -> Result<Status, Failure> {
    match options::parse(words).map_err(Failure::usage)? {
        Request::Print(text) => deliver(text.as_bytes()),
        Request::Run(options) if options.quiet => Ok(interpret(&options).unwrap_or_else(Failure::report_tersely)),
        Request::Run(options) => interpret(&options),
    }
}

fn interpret(options: &Options) -> Result<Status, Failure> {
    let source = read(&options.path)?;
    if options.trace {
        let (cyan, plain) = if takes_color(&io::stdout()) { ("\x1b[36m", "\x1b[0m") } else { ("", "") };
        deliver(format!("Parsing {cyan}{}\n{plain}", options.path.display()).as_bytes())?;
    }
    let mut program = check(source, if options.is_unsafe { Rules::Unsafe } else { Rules::Ovm })?;
    if let Some(name) = program.unfinished() {
        _ = writeln!(io::stderr(), "The routine {name} should end with 'label end'. Terminating it.");
    }
    if options.ssa {
        require(&program, program.ssa_errors())?;
    }
    if options.lin {
        program = linearize(&program);
    }
    if options.lir {
        require(&program, program.lir_errors())?;
    }
    if options.show_ast {
        deliver(program.ast().to_string().as_bytes())?;
    }
    if options.ssa {
        return Ok(Status::SUCCESS);
    }
    let program = Arc::new(program);
    let mut observers = Observers::new(program.clone());
    if !options.trace {
        return execute(&program, &observers, options.memory_size, None);
    }
    let standard = streams::standard(None);
    observers.trace(Sink::Writer(Box::new(BufWriter::with_capacity(1 << 16, standard.output))));
    let (output, errors) = (Held::new(), Held::new());
    let streams = Streams { output: Box::new(output.clone()), errors: Box::new(errors.clone()), ..standard };
    let outcome = execute(&program, &observers, options.memory_size, Some(streams));
    let released = output.release(&mut io::stdout()).and(errors.release(&mut io::stderr()));
    match (outcome, released) {
        (Ok(_), Err(error)) => {
            let trap = Trap { cause: Cause::Output(error), backtrace: Backtrace::default() };
            Err(Failure::Trapped(trap.into(), program.ast().sources()))
        }
        (outcome, _) => outcome,
    }
}

fn require(program: &Program, errors: Vec<Diagnostic>) -> Result<(), Refusal> {
    errors.is_empty().ok_or_else(|| Refusal { sources: program.ast().sources(), errors })
}

/// Runs a program on the standard streams, unless its output is `held`.
fn execute(
    program: &Program,
    observers: &Observers,
    memory_size: u64,
    held: Option<Streams>,
) -> Result<Status, Failure> {
    let module = link([lower(program, Instrumentation { probes: observers.detail(), sanitize: None })])?;
    let (is_held, streams) = (held.is_some(), held.unwrap_or_else(|| streams::standard(None)));
    let config = Config { memory_size: Some(memory_size), streams, ..Config::default() };
    let outcome = launch(&module, config, |machine| {
        observers.attach(machine);
        if !is_held {
            machine.runtime().deliver_output_on_signals();
        }
    });
    observers.finish();
    outcome
}

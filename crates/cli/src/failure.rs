//! How a command ends: its status, and what it says on standard error.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::Arc;

use rootstock::machine::Refusal;
use rootstock::source::{Diagnostic, Sources, Span, Style};
use rootstock::{Cause, Trap};
use signal_hook::consts::SIGXFSZ;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub u8);

impl Status {
    pub const SUCCESS: Status = Status(0);
    pub const REFUSED: Status = Status(1);
    pub const USAGE: Status = Status(64);
    pub const TRAPPED: Status = Status(120);
    pub const LIMITED: Status = Status(124);
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> ExitCode {
        status.0.into()
    }
}

pub enum Failure {
    /// A wrong command line, or a request for help.
    Usage(clap::Error),
    Refused(Refusal),
    Trapped(Box<Trap>, Sources),
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Failure {
        Failure::Refused(refusal)
    }
}

impl Failure {
    /// A refusal that has no place in a source file.
    pub fn refusal(message: impl Into<String>) -> Failure {
        Failure::at(&Sources::default(), Diagnostic::error(Span::NONE, message))
    }

    /// A wrong command line that only the command itself can tell.
    pub fn usage(message: impl Into<String>) -> Failure {
        Failure::Usage(clap::Error::raw(clap::error::ErrorKind::InvalidValue, message.into() + "\n"))
    }

    pub fn at(sources: &Sources, error: Diagnostic) -> Failure {
        Refusal { sources: sources.clone(), errors: vec![error] }.into()
    }

    pub fn status(&self) -> Status {
        match self {
            Failure::Usage(error) if error.use_stderr() => Status::USAGE,
            Failure::Usage(_) => Status::SUCCESS,
            Failure::Refused(_) => Status::REFUSED,
            Failure::Trapped(trap, _) => match trap.cause {
                Cause::Timeout | Cause::StepLimit(_) | Cause::OutputLimit(_) => Status::LIMITED,
                _ => Status::TRAPPED,
            },
        }
    }

    /// What there is to say about a program.
    pub fn into_errors(self) -> Refusal {
        match self {
            Failure::Usage(error) => Failure::refusal(error.to_string()).into_errors(),
            Failure::Refused(refusal) => refusal,
            Failure::Trapped(trap, sources) => {
                // Whoever closed the pipe has seen enough.
                let is_told = !matches!(&trap.cause, Cause::Output(error) if error.kind() == ErrorKind::BrokenPipe);
                Refusal { errors: is_told.then(|| trap.diagnostic(&sources)).into_iter().collect(), sources }
            }
        }
    }

    pub fn report(self) -> Status {
        let status = self.status();
        if let Failure::Usage(error) = self {
            if let (Err(failure), false) = (delivered(error.print()), error.use_stderr()) {
                return failure.report();
            }
        } else {
            let Refusal { sources, errors } = self.into_errors();
            tell(&errors, &sources);
        }
        status
    }

    /// Shows the message of the first error, and no more.
    pub fn report_tersely(self) -> Status {
        let status = self.status();
        if let Some(error) = self.into_errors().errors.first() {
            _ = writeln!(io::stderr(), "{}", error.message);
        }
        status
    }
}

/// Carries out a command, and reports its failure.
pub fn conclude(command: impl FnOnce() -> Result<Status, Failure>) -> ExitCode {
    // With a handler, a write past `ulimit -f` fails like any other, where it would kill the process.
    _ = signal_hook::flag::register(SIGXFSZ, Arc::default());
    command().unwrap_or_else(Failure::report).into()
}

pub fn takes_color(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Shows diagnostics on standard error. If that fails, there is nowhere left to say so.
pub fn tell(diagnostics: &[Diagnostic], sources: &Sources) {
    let mut errors = io::stderr().lock();
    let style = if takes_color(&errors) { Style::Colored } else { Style::Plain };
    for diagnostic in diagnostics {
        _ = errors.write_all((diagnostic.render(sources, style) + "\n").as_bytes());
    }
}

/// Writes a command's result to standard output.
pub fn deliver(text: &[u8]) -> Result<Status, Failure> {
    delivered(io::stdout().write_all(text))
}

fn delivered(written: io::Result<()>) -> Result<Status, Failure> {
    match written.and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Failure::refusal(format!("cannot write: {error}"))),
        _ => Ok(Status::SUCCESS),
    }
}

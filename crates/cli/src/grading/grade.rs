//! Running one case.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rootstock::machine::limits::DEFAULT_MEMORY_BYTES;
use rootstock::machine::{Refusal, link};
use rootstock::source::{Source, Style};
use rootstock::{Capture, Cause, Config, Streams};
use rustix::process::{Resource, getrlimit};

use super::difference::difference;
use super::{Case, Compiler};
use crate::failure::{Failure, Status};
use crate::input::read;
use crate::language::{Language, compile};
use crate::launch::launch;
use crate::quantities::{seconds, size};

/// The most errors that are shown for a file that is refused.
const MOST_ERRORS: usize = 3;

/// The address space that is set aside for a program's stack and code.
const HOST_BYTES: u64 = 1 << 30;

#[derive(clap::Args)]
pub struct Limits {
    /// The time for each program, and for each run of the compiler
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "10")]
    timeout: Duration,
    /// The calls and backward jumps that each program may make
    #[arg(long, value_name = "N")]
    max_steps: Option<u64>,
    /// Bytes of guest memory for each program [default: 1G]
    #[arg(long, value_name = "BYTES", value_parser = size)]
    memory_size: Option<u64>,
    /// The bytes that each program may write
    #[arg(long, value_name = "BYTES", value_parser = size, default_value = "16M")]
    max_output: u64,
}

impl Limits {
    /// How many programs can run at once under `ulimit -v`, without one failing for what the others have taken.
    pub fn affordable_jobs(&self) -> usize {
        let share = self.memory_size.unwrap_or(DEFAULT_MEMORY_BYTES).saturating_add(HOST_BYTES);
        address_space().map_or(usize::MAX, |cap| (cap / share).max(1) as usize)
    }
}

fn address_space() -> Option<u64> {
    getrlimit(Resource::As).current
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Passed,
    CompilerFailure,
    Refused,
    Trap,
    Timeout,
    OutputLimit,
    WrongOutput,
    WrongStatus,
    /// The files beside the program cannot be used.
    BadTest,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Verdict::Passed => "passed",
            Verdict::CompilerFailure => "compiler failure",
            Verdict::Refused => "refused",
            Verdict::Trap => "trap",
            Verdict::Timeout => "timeout",
            Verdict::OutputLimit => "output limit",
            Verdict::WrongOutput => "wrong output",
            Verdict::WrongStatus => "wrong status",
            Verdict::BadTest => "bad test",
        }
    }
}

pub struct Grade {
    pub name: String,
    pub verdict: Verdict,
    /// What went wrong, for people.
    pub detail: String,
    pub time: Duration,
}

type Fault = (Verdict, String);

/// How a program has ended.
struct Ending {
    status: Status,
    /// If not by itself: the bare message, and the fault that this is unless it is expected.
    failure: Option<(String, Fault)>,
}

pub fn grade(case: &Case, compiler: Option<&Compiler>, language: Option<Language>, limits: &Limits) -> Grade {
    let start = Instant::now();
    let (verdict, detail) = judge(case, compiler, language, limits).err().unwrap_or((Verdict::Passed, String::new()));
    Grade { name: case.path.display().to_string(), verdict, detail, time: start.elapsed() }
}

fn judge(case: &Case, compiler: Option<&Compiler>, language: Option<Language>, limits: &Limits) -> Result<(), Fault> {
    let Case { path, expectation } = case;
    let (stdout, stderr) = (contents(&expectation.stdout)?, contents(&expectation.stderr)?);
    let status = contents(&expectation.status)?.map_or(Ok(0), |text| {
        let number = String::from_utf8_lossy(&text).trim_start_matches('\u{feff}').trim().parse::<u8>();
        number.map_err(|_| (Verdict::BadTest, "the .status file must hold a number from 0 to 255".into()))
    })?;
    let (language, source) = match compiler {
        Some(compiler) => {
            let text = compiler.compile(path, limits.timeout).map_err(|reason| (Verdict::CompilerFailure, reason))?;
            (language.unwrap_or(Language::Tree), Ok(Source::new(format!("<compiled {}>", path.display()), text)))
        }
        None => (Language::of(path, language), read(path)),
    };
    let (output, errors) = (Capture::default(), Capture::default());
    let mut streams =
        Streams { output: Box::new(output.clone()), errors: Box::new(errors.clone()), ..Streams::default() };
    if let Some(path) = &expectation.stdin {
        streams.input = Box::new(File::open(path).map_err(|error| unreadable(path, &error))?);
    }
    let Ending { status: found, failure } =
        source.and_then(|source| run(language, source, streams, limits)).unwrap_or_else(ending);
    let (output, errors) = (output.take(), errors.take());
    let message = match failure {
        Some((_, fault)) if found.0 != status => return Err(fault),
        other => other.map(|(message, _)| message),
    };
    if let Some(detail) = stdout.and_then(|stdout| difference("stdout", &stdout, &output)) {
        return Err((Verdict::WrongOutput, detail));
    }
    // The message of an expected failure may be listed too, as `ovm --quiet` prints it.
    let with_message = |stderr: &[u8]| {
        message.is_some_and(|message| difference("", stderr, &[&errors, message.as_bytes(), b"\n"].concat()).is_none())
    };
    if let Some(detail) =
        stderr.and_then(|stderr| difference("stderr", &stderr, &errors).filter(|_| !with_message(&stderr)))
    {
        return Err((Verdict::WrongOutput, detail));
    }
    if found.0 == status {
        Ok(())
    } else {
        Err((Verdict::WrongStatus, format!("the status is {}, not {status}", found.0)))
    }
}

fn run(language: Language, source: Source, streams: Streams, limits: &Limits) -> Result<Ending, Failure> {
    let module = link([compile(language, source)?])?;
    let &Limits { timeout, max_steps, memory_size, max_output } = limits;
    let config = Config {
        timeout: Some(timeout),
        max_steps,
        memory_size,
        max_output: Some(max_output),
        // Guard pages would take the share of several programs.
        bounds_checks: address_space().is_some(),
        streams,
        ..Config::default()
    };
    launch(&module, config, |_| ()).map(|status| Ending { status, failure: None })
}

fn ending(failure: Failure) -> Ending {
    let status = failure.status();
    let verdict = match &failure {
        Failure::Trapped(trap, _) if matches!(trap.cause, Cause::OutputLimit(_)) => Verdict::OutputLimit,
        Failure::Trapped(..) if status == Status::LIMITED => Verdict::Timeout,
        Failure::Trapped(..) => Verdict::Trap,
        _ => Verdict::Refused,
    };
    let Refusal { sources, errors } = failure.into_errors();
    let detail = errors.iter().take(MOST_ERRORS).map(|error| error.render(&sources, Style::Plain) + "\n").collect();
    let message = errors.into_iter().next().map_or_default(|error| error.message);
    Ending { status, failure: Some((message, (verdict, detail))) }
}

fn contents(path: &Option<PathBuf>) -> Result<Option<Vec<u8>>, Fault> {
    path.as_ref().map(|path| fs::read(path).map_err(|error| unreadable(path, &error))).transpose()
}

fn unreadable(path: &Path, error: &std::io::Error) -> Fault {
    (Verdict::BadTest, format!("cannot read {}: {error}", path.display()))
}

//! `rootstock diff`.
//!
//! Each program runs on a thread of its own and sends what it does, so that memory stays bounded
//! and both stop where they part.

use std::fmt;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rootstock::machine::{Verified, link};
use rootstock::source::{Diagnostic, Sources, Span};
use rootstock::{Config, Stop, Streams};
use rootstock_tree::{Instrumentation, LibraryCall, Observers, Rules, lower};

use crate::failure::{Failure, Status, deliver};
use crate::input::Files;
use crate::language::Language;
use crate::launch::launch;
use crate::quantities::{seconds, size};
use crate::streams;

/// How far one program may get ahead of the other.
const BACKLOG: usize = 1024;

/// The most bytes of output that are compared as one line.
const LONGEST_LINE: usize = 200;

#[derive(clap::Args)]
#[command(after_help = "Both get the same standard input. The status is 0 if they agree, and 1 if not.\n\
                        Example: rootstock diff sort.hir sort.lir < numbers.txt")]
pub struct Arguments {
    /// The program that is trusted
    a: PathBuf,
    /// The program that should do the same
    b: PathBuf,
    /// The language of files whose ending does not tell
    #[arg(long)]
    language: Option<Language>,
    /// Bytes of guest memory for each [default: 1G]
    #[arg(long, value_name = "BYTES", value_parser = size)]
    memory_size: Option<u64>,
    /// The time that each may take
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "10")]
    timeout: Duration,
}

/// Something that a program does. Tree is compared by library calls, and other languages by output.
enum Act {
    Call(LibraryCall),
    Line(&'static str, Vec<u8>),
    Exit(u8),
    Trap(Box<Diagnostic>),
    Limit(Box<Diagnostic>),
}

impl Act {
    fn agrees_with(&self, other: &Act) -> bool {
        match (self, other) {
            (Act::Call(a), Act::Call(b)) => a == b,
            (Act::Line(stream, a), Act::Line(other, b)) => stream == other && a == b,
            (Act::Exit(a), Act::Exit(b)) => a == b,
            (Act::Trap(a), Act::Trap(b)) => a.message == b.message,
            _ => false,
        }
    }

    fn span(&self) -> Span {
        match self {
            Act::Call(call) => call.span,
            Act::Trap(error) | Act::Limit(error) => error.span,
            Act::Line(..) | Act::Exit(_) => Span::NONE,
        }
    }
}

impl fmt::Display for Act {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Act::Call(call) => write!(f, "calls {call}"),
            Act::Line(stream, text) => write!(f, "writes \"{}\" to {stream}", text.escape_ascii()),
            Act::Exit(status) => write!(f, "ends with status {status}"),
            Act::Trap(error) | Act::Limit(error) => write!(f, "stops: {}", error.message),
        }
    }
}

/// Standard input, and all that has been read from it.
struct Tee {
    input: Box<dyn Read + Send>,
    seen: Vec<u8>,
}

/// One program's place in the input, which is read no further than a program asks.
#[derive(Clone)]
struct Input {
    tee: Arc<Mutex<Tee>>,
    position: usize,
}

impl Read for Input {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let Tee { input, seen } = &mut *self.tee.lock().unwrap_or_else(PoisonError::into_inner);
        if self.position == seen.len() {
            let length = input.read(bytes)?;
            seen.extend_from_slice(&bytes[..length]);
        }
        let length = (&seen[self.position..]).read(bytes)?;
        self.position += length;
        Ok(length)
    }
}

/// An output stream that sends its lines.
struct Lines(&'static str, Vec<u8>, SyncSender<Act>);

impl Lines {
    fn send(&mut self) -> io::Result<()> {
        self.2.send(Act::Line(self.0, std::mem::take(&mut self.1))).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

impl Write for Lines {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for &byte in bytes {
            self.1.push(byte);
            if byte == b'\n' || self.1.len() == LONGEST_LINE {
                self.send()?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Lines {
    fn drop(&mut self) {
        if !self.1.is_empty() {
            _ = self.send();
        }
    }
}

pub fn diff(arguments: &Arguments) -> Result<Status, Failure> {
    let paths = [&arguments.a, &arguments.b];
    let by_calls = paths.iter().all(|path| Language::of(path, arguments.language) == Language::Tree);
    let [(send_a, a), (send_b, b)] = [(); 2].map(|()| sync_channel(BACKLOG));
    let mut sides = Vec::new();
    for (path, acts) in paths.into_iter().zip([send_a, send_b]) {
        sides.push(Side::new(
            &Files { paths: vec![path.clone()], language: arguments.language, deny_warnings: false },
            by_calls,
            acts,
        )?);
    }
    let tee = Tee { input: streams::standard(Some(arguments.timeout)).input, seen: Vec::new() };
    let (input, mut sources) = (Input { tee: Arc::new(Mutex::new(tee)), position: 0 }, Vec::new());
    for side in sides {
        sources.push(side.module.sources.clone());
        side.start(arguments, input.clone())?;
    }

    let unit = if by_calls { "library call" } else { "line" };
    let counted = |count: u64| format!("{count} {unit}{}", if count == 1 { "" } else { "s" });
    for (count, (a, b)) in (0..).zip(a.iter().zip(&b)) {
        match (&a, a.agrees_with(&b)) {
            (Act::Call(_) | Act::Line(..), true) => {}
            (_, true) => return deliver(format!("no difference in {}; then each {a}\n", counted(count)).as_bytes()),
            (_, false) => {
                let is_undecided = matches!((&a, &b), (Act::Limit(_), Act::Limit(_) | Act::Call(_) | Act::Line(..)));
                let verdict = if is_undecided { "the time ran out" } else { "the programs part" };
                let mut text = format!("{verdict} after {}\n", counted(count));
                for ((act, sources), path) in [&a, &b].into_iter().zip(&sources).zip(paths) {
                    text += &show(act, &path.to_string_lossy(), sources);
                }
                deliver(text.as_bytes())?;
                return Ok(if is_undecided { Status::LIMITED } else { Status::REFUSED });
            }
        }
    }
    Err(Failure::refusal("a program has ended without a status"))
}

/// What one program does, with its line of source.
fn show(act: &Act, name: &str, sources: &Sources) -> String {
    let span = act.span();
    let Some((place, source)) = sources.place(span).zip(sources.get(span.source)) else {
        return format!("\n{name}: {act}\n");
    };
    let first = source.position(span).line;
    let last = if source.has_text() { source.line_of(span.end as usize).min(first + 7) } else { 0 };
    let line = |number| {
        let text = &source.text()[source.line_range(number)];
        let text = String::from_utf8_lossy(&text[..text.len().min(LONGEST_LINE)]).replace(char::is_control, " ");
        format!("{number:5} | {text}\n")
    };
    format!("\n{place}: {act}\n{}", (first..=last).map(line).collect::<String>())
}

struct Side {
    module: Verified,
    observers: Option<Observers>,
    acts: SyncSender<Act>,
}

impl Side {
    fn new(files: &Files, by_calls: bool, acts: SyncSender<Act>) -> Result<Side, Failure> {
        if !by_calls {
            return Ok(Side { module: files.link()?, observers: None, acts });
        }
        let program = Arc::new(files.tree("`diff`", Rules::Rootstock)?);
        let (mut observers, calls) = (Observers::new(program.clone()), acts.clone());
        observers.watch_library(move |call| calls.send(Act::Call(call)).map_err(|_| Stop::Exit(0)));
        let module = link([lower(&program, Instrumentation { probes: observers.detail(), sanitize: None })])?;
        Ok(Side { module, observers: Some(observers), acts })
    }

    fn start(self, arguments: &Arguments, input: Input) -> Result<(), Failure> {
        let Side { module, observers, acts } = self;
        let mut streams = Streams { input: Box::new(input), ..Streams::default() };
        if observers.is_none() {
            streams.output = Box::new(Lines("stdout", Vec::new(), acts.clone()));
            streams.errors = Box::new(Lines("stderr", Vec::new(), acts.clone()));
        }
        let config = Config {
            streams,
            memory_size: arguments.memory_size,
            timeout: Some(arguments.timeout),
            ..Config::default()
        };
        let run = move || {
            let last = match launch(&module, config, |machine| observers.iter().for_each(|all| all.attach(machine))) {
                Ok(Status(status)) => Act::Exit(status),
                Err(failure) => {
                    let act = if failure.status() == Status::LIMITED { Act::Limit } else { Act::Trap };
                    act(failure.into_errors().errors.swap_remove(0).into())
                }
            };
            _ = acts.send(last);
        };
        let thread = std::thread::Builder::new().spawn(run);
        thread.map(drop).map_err(|error| Failure::refusal(format!("cannot start a thread: {error}")))
    }
}

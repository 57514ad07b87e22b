//! What can be seen of one run.

use rootstock::machine::Verified;
use rootstock::source::Style;
use rootstock::{Capture, Cause, Config, Machine, Stop, Streams};
use rootstock_tree::Observers;

/// How a run ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    /// The program returns or exits.
    Finished,
    /// With a run-time error.
    Trapped,
    /// At the limit of steps.
    Endless,
    /// The stack or the heap is full, at a moment that depends on the engine.
    Exhausted,
}

#[derive(Debug)]
pub(crate) struct Behaviour {
    pub ending: Ending,
    pub status: i32,
    pub output: String,
    /// The message of the error, its place and its backtrace.
    pub error: String,
}

impl Behaviour {
    pub(crate) fn of(module: &Verified, config: Config, observers: Option<&Observers>) -> Behaviour {
        let output = Capture::default();
        let streams = Streams { output: Box::new(output.clone()), ..Streams::default() };
        let mut machine = Machine::new(Config { streams, ..config }).unwrap();
        observers.inspect(|observers| observers.attach(&mut machine));
        let loaded = machine.load(module).unwrap();
        let (ending, status, error) = match machine.run(&loaded) {
            Ok(status) | Err(Stop::Exit(status)) => (Ending::Finished, status, String::new()),
            Err(Stop::Trap(trap)) => {
                let (ending, status) = match trap.cause {
                    Cause::StepLimit(_) => (Ending::Endless, 124),
                    Cause::StackOverflow | Cause::OutOfMemory(_) => (Ending::Exhausted, 120),
                    _ => (Ending::Trapped, 120),
                };
                let sources = machine.sources();
                (ending, status, gist(&trap.diagnostic(&sources).render(&sources, Style::Plain)))
            }
        };
        Behaviour { ending, status, output: String::from_utf8_lossy_owned(output.take()), error }
    }

    /// Requires another run, which `how` describes, to show the same.
    pub(crate) fn require(&self, found: &Behaviour, how: &str) -> Result<(), String> {
        let is_exhausted = [self, found].iter().any(|run| run.ending == Ending::Exhausted);
        if self.status == found.status && (is_exhausted || self.output == found.output && self.error == found.error) {
            return Ok(());
        }
        let same = self.output.bytes().zip(found.output.bytes()).take_while(|(one, other)| one == other).count();
        let [wanted, found] = [self, found].map(|Behaviour { status, output, error, .. }| {
            let rest: String = output.chars().skip(same.saturating_sub(20)).take(80).collect();
            format!("status {status}, output …{rest:?}, error {error:?}")
        });
        Err(format!("{how}: {found}\nin the interpreter: {wanted}"))
    }
}

/// An error without the lines of source, which an executable lacks, and without the warnings before it.
pub(crate) fn gist(said: &str) -> String {
    let lines = said.lines().map(str::trim).skip_while(|line| !line.starts_with("error"));
    let kept =
        lines.filter(|line| ["error", "-->", "= note", "= backtrace"].iter().any(|start| line.starts_with(start)));
    kept.collect::<Vec<_>>().join(" ")
}

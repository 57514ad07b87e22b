//! How a run ends early.

use std::collections::VecDeque;
use std::io;

use rootstock_machine::limits::MAX_STACK_BYTES;
use rootstock_machine::{FunctionId, Signature};
use rootstock_source::{Diagnostic, Sources, Span};

use crate::Program;

/// Why a call did not return.
#[derive(Debug, thiserror::Error)]
pub enum Stop {
    /// The program called `exit`.
    #[error("the program exited with status {0}")]
    Exit(i32),
    /// The program failed, or reached a limit.
    #[error("{}", .0.cause)]
    Trap(Box<Trap>),
}

impl Stop {
    /// A run-time error, for a host function to return. Lines after the first are notes.
    pub fn error(message: impl Into<String>) -> Stop {
        Cause::Error(message.into()).into()
    }
}

impl From<Cause> for Stop {
    #[cold]
    fn from(cause: Cause) -> Stop {
        Stop::Trap(Box::new(Trap { cause, backtrace: Backtrace::default() }))
    }
}

/// What went wrong in a run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// An error in the words of the program or the host. Lines after the first are notes.
    #[error("{0}")]
    Error(String),
    /// An integer was divided by zero.
    #[error("division by zero")]
    DivisionByZero,
    /// A checked operation overflowed.
    #[error("integer overflow")]
    Overflow,
    /// An access left guest memory.
    #[error("address {} is outside memory, which has {size} bytes", signed_if_wild(*address, *size))]
    OutOfBounds {
        /// The first byte of the access that is not in memory.
        address: u64,
        /// The size of memory.
        size: u64,
    },
    /// A number that no function has was used as a code value.
    #[error("{0:#x} is not a code value")]
    ForgedCode(u32),
    /// A function was called with the wrong kinds of arguments or results.
    #[error("`{name}` has the signature {found}, but is called as {wanted}")]
    WrongSignature {
        /// The function.
        name: String,
        /// Its signature.
        found: Box<Signature>,
        /// The call's.
        wanted: Box<Signature>,
    },
    /// The call stack reached its limit, or the host had no memory for it.
    #[error("stack overflow: the call stack cannot grow further (its limit is {} MiB)", MAX_STACK_BYTES >> 20)]
    StackOverflow,
    /// There was no room for the thing named.
    #[error("out of memory for {0}")]
    OutOfMemory(&'static str),
    /// An atomic access was not aligned to its width.
    #[error("address {0} is not aligned for an atomic access")]
    Misaligned(u32),
    /// The collector has followed a reference to what is no object.
    #[error("the heap is corrupt: there is no proper object at address {0}")]
    CorruptHeap(u32),
    /// No thread can go on. Each line after the first tells what one waits for.
    #[error("{0}")]
    Deadlock(String),
    /// Two threads have touched one place in no order. The lines after the first tell where.
    #[error("{0}")]
    Race(String),
    /// Another thread has ended the run. Only a host function that calls the guest sees this.
    #[error("another thread has ended the run")]
    Cancelled,
    /// The time allowed has passed.
    #[error("the time limit was reached")]
    Timeout,
    /// The steps allowed have been taken.
    #[error("the limit of {0} steps was reached")]
    StepLimit(u64),
    /// The bytes of output allowed have been written.
    #[error("the limit of {0} bytes of output was reached")]
    OutputLimit(u64),
    /// Output could not be delivered.
    #[error("cannot write the program's output: {0}")]
    Output(io::Error),
    /// Input could not be read.
    #[error("cannot read the program's input: {0}")]
    Input(io::Error),
}

impl Cause {
    /// Whether `CALL_TRY` catches it and clean-ups run. What the host has limited, what has failed
    /// outside the machine and what concerns all threads ends the run at once.
    pub fn can_be_caught(&self) -> bool {
        use Cause::*;
        let is_limit = matches!(self, Timeout | StepLimit(_) | OutputLimit(_));
        !is_limit && !matches!(self, Output(_) | Input(_) | CorruptHeap(_) | Deadlock(_) | Race(_) | Cancelled)
    }
}

/// An address far above memory most likely came from a negative number.
fn signed_if_wild(address: u64, size: u64) -> i64 {
    if size <= 1 << 31 { (address as i32).into() } else { address as i64 }
}

/// A run-time error, and where it happened.
#[derive(Debug)]
pub struct Trap {
    /// What went wrong.
    pub cause: Cause,
    /// The calls that were under way.
    pub backtrace: Backtrace,
}

impl Trap {
    /// The error as it is shown to users.
    pub fn diagnostic(&self, sources: &Sources) -> Diagnostic {
        let text = self.cause.to_string();
        let mut lines = text.lines();
        let innermost = self.backtrace.blamed(sources);
        let span = innermost.map_or(Span::NONE, |frame| frame.span);
        let mut diagnostic = Diagnostic::error(span, lines.next().unwrap_or_default());
        diagnostic.notes.extend(lines.map(String::from));
        if let Some(frame) = innermost {
            diagnostic.label = format!("in `{}`", frame.function);
            // How deep a stack gets before it overflows depends on the engine.
            let counted = !matches!(self.cause, Cause::StackOverflow);
            diagnostic.backtrace = Some(self.backtrace.describe(sources, counted));
        }
        diagnostic
    }
}

/// An activation, or several in a row that stand at the same place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The function's name.
    pub function: String,
    /// Where it stands.
    pub span: Span,
    /// How many activations this is.
    pub count: u64,
}

/// The calls under way, innermost first, less those that stand at no place in the source.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Backtrace {
    /// The frames. Of a long chain, only both ends are kept.
    pub frames: Vec<Frame>,
    /// How many activations are left out after the first [`Backtrace::INNERMOST`] frames.
    pub omitted: u64,
}

impl Backtrace {
    /// How many frames are kept at the inner end.
    pub const INNERMOST: usize = 16;
    const OUTERMOST: usize = 8;

    /// The backtrace of the activations that `walk` tells of, innermost first.
    pub fn collect(program: &Program, walk: impl FnOnce(&mut dyn FnMut(FunctionId, Span))) -> Backtrace {
        let mut kept = VecDeque::<(FunctionId, Span, u64)>::new();
        let (mut omitted, sources) = (0, program.sources());
        let mut visit = |function, span: Span| match kept.back_mut() {
            Some(last) if last.1 == span && program.origin(last.0) == program.origin(function) => last.2 += 1,
            _ => {
                if kept.len() == Backtrace::INNERMOST + Backtrace::OUTERMOST {
                    omitted += kept.remove(Backtrace::INNERMOST).map_or(0, |frame| frame.2);
                }
                kept.push_back((function, span, 1));
            }
        };
        walk(&mut |function, span| {
            let calls = std::iter::successors(Some(span), |span| Some(sources.inlining(span.source)?.1));
            calls.take_while(|span| !span.is_none()).for_each(|span| visit(function, span));
        });
        let name = |function, span: Span| match sources.inlining(span.source) {
            Some((routine, _)) => routine.to_owned(),
            None => program.name(program.origin(function)).to_owned(),
        };
        let frames =
            kept.into_iter().map(|(function, span, count)| Frame { function: name(function, span), span, count });
        Backtrace { frames: frames.collect(), omitted }
    }

    /// The innermost frame that is the user's own, or else the innermost.
    pub(crate) fn blamed(&self, sources: &Sources) -> Option<&Frame> {
        let is_users = |frame: &&Frame| !sources.get(frame.span.source).is_some_and(|source| source.is_library());
        self.frames.iter().find(is_users).or(self.frames.first())
    }

    /// The calls in one line. Unless `counted`, it does not say how often one repeats.
    pub fn describe(&self, sources: &Sources, counted: bool) -> String {
        let home = self.blamed(sources).and_then(|frame| Some(sources.get(frame.span.source)?.name()));
        let amount = |count: u64| if counted { count.to_string() } else { "many".into() };
        let mut parts = Vec::new();
        for Frame { function, span, count } in &self.frames {
            let place = match sources.get(span.source) {
                Some(source) if Some(source.name()) == home => source.position(*span).to_string(),
                _ => sources.place(*span).unwrap_or_default(),
            };
            parts.push(match count {
                1 => format!("{function} ({place})"),
                _ => format!("{function} ({place}, {} times)", amount(*count)),
            });
        }
        if self.omitted > 0 {
            parts.insert(Backtrace::INNERMOST, format!("… {} more …", amount(self.omitted)));
        }
        parts.join(" < ")
    }
}

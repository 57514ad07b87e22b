//! Calls with their arguments: as a trace, and to compare two runs by.

use std::fmt;

use rootstock_runtime::{Caller, Stop};
use rootstock_source::Span;

use super::{Event, Observer, Seen, Sink};
use crate::analysis::{Interface, Types, interfaces};
use crate::builtin::{Builtin, Sort};
use crate::lower::CELL;
use crate::lower::probe::Moment;
use crate::program::{Callee, Program};
use crate::syntax::{Form, Quoted};

/// Calls that are nested deeper are not indented further, and show their depth instead.
const DEEPEST_INDENT: usize = 30;

/// The most characters of a string that are shown.
const LONGEST_SHOWN: usize = 60;

/// An argument or a result of a builtin.
#[derive(Clone, Debug)]
enum Shown {
    Text(Vec<u8>),
    Other(Seen),
}

impl Shown {
    fn new(sort: Sort, value: Seen, caller: &dyn Caller) -> Shown {
        let (Sort::Text, Seen::Int(address)) = (sort, value) else { return Shown::Other(value) };
        let memory = caller.memory().view();
        let cells = ((address & -CELL) as u32..=u32::MAX).step_by(CELL as usize).map(|at| memory.load(at, CELL as u32));
        let text: Option<Vec<u8>> = cells.take_while(|&cell| cell != Some(0)).map(|cell| Some(cell? as u8)).collect();
        text.map_or(Shown::Other(value), Shown::Text)
    }
}

impl PartialEq for Shown {
    fn eq(&self, other: &Shown) -> bool {
        match (self, other) {
            (Shown::Text(a), Shown::Text(b)) => a == b,
            (Shown::Other(Seen::Float(a)), Shown::Other(Seen::Float(b))) => a == b || a.is_nan() && b.is_nan(),
            (Shown::Other(a), Shown::Other(b)) => a == b,
            _ => false,
        }
    }
}

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Shown::Text(text) if text.len() > LONGEST_SHOWN => write!(f, "{}…", Quoted(&text[..LONGEST_SHOWN])),
            Shown::Text(text) => Quoted(text).fmt(f),
            Shown::Other(value) => value.fmt(f),
        }
    }
}

fn listed(values: &[impl fmt::Display]) -> String {
    values.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

/// A call to the run-time library. Two are equal if they do the same, wherever their strings lie.
#[derive(Clone, Debug)]
pub struct LibraryCall {
    builtin: Builtin,
    arguments: Vec<Shown>,
    /// The literal that the cells of a new array point at, if they may. Its address depends on the
    /// name of its label.
    filler_text: Option<Vec<u8>>,
    /// Where it is made.
    pub span: Span,
}

impl LibraryCall {
    fn new(builtin: Builtin, event: &Event, caller: &dyn Caller) -> LibraryCall {
        let sorts = builtin.parameters().iter().chain(std::iter::repeat(&Sort::Int));
        let arguments = sorts.zip(event.values).map(|(&sort, &value)| Shown::new(sort, value, caller)).collect();
        let filler = event.values.get(1).and_then(|value| value.int()).filter(|_| builtin == Builtin::InitArray);
        let filler_text = filler.and_then(|address| literal_at(event.program, address, caller));
        LibraryCall { builtin, arguments, filler_text, span: event.program.ast.span(event.node) }
    }
}

/// The text at an address, if that starts a string among the literals, which lie first in memory.
fn literal_at(program: &Program, address: i32, caller: &dyn Caller) -> Option<Vec<u8>> {
    let cells: usize = program.ast.literals.iter().map(|literal| literal.text.len() + 1).sum();
    let among_literals = address % CELL == 0 && (1..=cells).contains(&((address / CELL) as usize));
    let starts = among_literals && caller.memory().view().load((address - CELL) as u32, CELL as u32) == Some(0);
    match starts.then(|| Shown::new(Sort::Text, Seen::Int(address), caller)) {
        Some(Shown::Text(text)) => Some(text),
        _ => None,
    }
}

impl PartialEq for LibraryCall {
    fn eq(&self, other: &LibraryCall) -> bool {
        let compared = if self.filler_text.is_some() && self.filler_text == other.filler_text { 1 } else { usize::MAX };
        self.builtin == other.builtin && self.arguments.iter().take(compared).eq(other.arguments.iter().take(compared))
    }
}

impl fmt::Display for LibraryCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.builtin.name(), listed(&self.arguments))
    }
}

pub(super) struct LibraryWatch<F>(pub F);

impl<F: FnMut(LibraryCall) -> Result<(), Stop> + Send> Observer for LibraryWatch<F> {
    fn observe(&mut self, event: &Event, caller: &mut dyn Caller) -> Result<(), Stop> {
        match (event.moment == Moment::Call).then(|| event.program.callee(event.node)) {
            Some(Callee::Builtin(builtin)) => self.0(LibraryCall::new(builtin, event, caller)),
            _ => Ok(()),
        }
    }
}

pub(super) struct CallTrace {
    sink: Sink,
    interfaces: Vec<Interface>,
    /// The calls under way, as they are shown.
    open: Vec<String>,
}

impl CallTrace {
    pub fn new(program: &Program, sink: Sink) -> CallTrace {
        CallTrace { sink, interfaces: interfaces(program, &Types::new(program)), open: Vec::new() }
    }
}

impl Observer for CallTrace {
    fn observe(&mut self, event: &Event, caller: &mut dyn Caller) -> Result<(), Stop> {
        let &Event { program, moment, node, values } = event;
        if !matches!(moment, Moment::Call | Moment::Leave) || !matches!(program.ast.form(node), Form::Call(_)) {
            return Ok(());
        }
        let ended = if moment == Moment::Leave { self.open.pop() } else { None };
        let (depth, callee) = (self.open.len(), program.callee(node));
        let line = match (ended, callee) {
            (Some(call), Callee::Builtin(builtin)) => {
                builtin.result().map(|sort| format!("{call} -> {}", Shown::new(sort, values[0], caller)))
            }
            (Some(call), Callee::Routine(routine)) => {
                self.interfaces[routine].results().next().map(|_| format!("{call} -> {}", values[0]))
            }
            (None, Callee::Builtin(builtin)) => {
                self.open.push(LibraryCall::new(builtin, event, caller).to_string());
                // One that gives a value takes a single line, when it has given it.
                self.open.last().filter(|_| builtin.result().is_none()).cloned()
            }
            (None, Callee::Routine(routine)) => {
                self.open.push(format!("{}({})", program.title(&program.routines[routine]), listed(values)));
                self.open.last().cloned()
            }
            _ => None,
        };
        let Some(line) = line else { return Ok(()) };
        let far = if depth > DEEPEST_INDENT { format!("[{depth}] ") } else { String::new() };
        let text =
            format!("{:5}  {:width$}{far}{line}\n", program.ast.line(node), "", width = 2 * depth.min(DEEPEST_INDENT));
        self.sink.write(caller, text.as_bytes())
    }
}

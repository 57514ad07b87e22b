//! The host's side of an instrumented run: what is made of the probes and of the sanitizer's alarms.

mod bad_access;
mod calls;
mod counters;
mod trace;

use std::fmt;
use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rootstock_runtime::{Caller, Cause, HostFunction, Stop, float_text};

pub use self::bad_access::explain_bad_accesses;
pub use self::calls::LibraryCall;
use crate::lower::Detail;
use crate::lower::probe::{self, Moment};
use crate::program::Program;
use crate::syntax::NodeId;

/// A value that a probe has shown.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Seen {
    Void,
    Int(i32),
    Float(f64),
}

impl Seen {
    fn int(self) -> Option<i32> {
        if let Seen::Int(number) = self { Some(number) } else { None }
    }
}

impl fmt::Display for Seen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Seen::Void => f.write_str("void"),
            Seen::Int(number) => write!(f, "{number}"),
            Seen::Float(number) => {
                let text = float_text::general(number, 12);
                write!(f, "{text}{}", if text.parse::<i64>().is_ok() { "." } else { "" })
            }
        }
    }
}

/// What one probe has told.
struct Event<'a> {
    program: &'a Program,
    moment: Moment,
    node: NodeId,
    values: &'a [Seen],
}

trait Observer: Send {
    fn observe(&mut self, event: &Event, caller: &mut dyn Caller) -> Result<(), Stop>;
}

/// Where an observer writes.
pub enum Sink {
    /// The program's own stream with this number, in order with what it writes itself.
    Stream(i32),
    /// Elsewhere. The writer is dropped by [`Observers::finish`].
    Writer(Box<dyn Write + Send>),
}

impl Sink {
    fn write(&mut self, caller: &mut dyn Caller, bytes: &[u8]) -> Result<(), Stop> {
        match self {
            Sink::Stream(stream) => caller.write(*stream, bytes),
            Sink::Writer(writer) => Ok(writer.write_all(bytes).map_err(Cause::Output)?),
        }
    }
}

#[derive(Default)]
struct State {
    observers: Vec<Box<dyn Observer>>,
    /// The values for the next event.
    values: Vec<Seen>,
}

/// Those who watch a run. Lower the program with their [`detail`](Observers::detail), and
/// [`attach`](Observers::attach) them to the machine before it is loaded.
pub struct Observers {
    program: Arc<Program>,
    state: Arc<Mutex<State>>,
    detail: Option<Detail>,
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Observers {
    /// Nobody, so far.
    pub fn new(program: Arc<Program>) -> Observers {
        Observers { program, state: Arc::default(), detail: None }
    }

    fn add(&mut self, detail: Detail, observer: impl Observer + 'static) {
        self.detail = self.detail.filter(|&known| known == Detail::Nodes).or(Some(detail));
        lock(&self.state).observers.push(Box::new(observer));
    }

    /// Writes OVM's trace of every node.
    pub fn trace(&mut self, sink: Sink) {
        self.add(Detail::Nodes, trace::Trace::new(&self.program, sink));
    }

    /// Writes each call with its arguments, and its result.
    pub fn trace_calls(&mut self, sink: Sink) {
        self.add(Detail::Calls, calls::CallTrace::new(&self.program, sink));
    }

    /// Writes HAVM's profile when `main` returns.
    pub fn count(&mut self, sink: Sink) {
        self.add(Detail::Nodes, counters::Counters::new(sink));
    }

    /// Hands over each call to the run-time library before it is made.
    pub fn watch_library(&mut self, receive: impl FnMut(LibraryCall) -> Result<(), Stop> + Send + 'static) {
        self.add(Detail::Calls, calls::LibraryWatch(receive));
    }

    /// The probes that they need.
    pub fn detail(&self) -> Option<Detail> {
        self.detail
    }

    /// Defines the host functions that probes call.
    pub fn attach(&self, machine: &mut dyn Caller) {
        if self.detail.is_none() {
            return;
        }
        let state = self.state.clone();
        let see = move |value| {
            lock(&state).values.push(value);
            Ok(())
        };
        let (int, float) = (see.clone(), see.clone());
        machine.define(probe::INT, HostFunction::typed(move |_, number: i32| int(Seen::Int(number))));
        machine.define(probe::FLOAT, HostFunction::typed(move |_, number: f64| float(Seen::Float(number))));
        machine.define(probe::VOID, HostFunction::typed(move |_, (): ()| see(Seen::Void)));
        let (program, state) = (self.program.clone(), self.state.clone());
        let tell = move |caller: &mut dyn Caller, (moment, node): (i32, i32)| {
            let State { observers, values } = &mut *lock(&state);
            let event = Event { program: &program, moment: Moment::ALL[moment as usize], node: node as NodeId, values };
            observers.iter_mut().try_for_each(|observer| observer.observe(&event, caller))?;
            values.clear();
            Ok(())
        };
        machine.define(probe::EVENT, HostFunction::typed(tell));
    }

    /// Drops the observers and their sinks, even if the machine lives on.
    pub fn finish(&self) {
        lock(&self.state).observers.clear();
    }
}

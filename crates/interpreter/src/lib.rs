//! The interpreter: the engine that starts at once, and finds out what is worth compiling.
//!
//! A function is decoded when it is first called, from its [body](rootstock_runtime::Program::body)
//! into steps of a fixed size. If it runs for a while, common runs of steps are fused.

mod decode;
mod execute;
mod profile;
mod stack;
mod step;

use std::sync::{Arc, Mutex, PoisonError};

use rootstock_machine::FunctionId;
use rootstock_machine::analysis::Runs;
use rootstock_runtime::{Program, Request};
use rustc_hash::FxHashMap;

use crate::decode::Routine;
use crate::profile::Counter;
pub use crate::profile::Profiling;
pub use crate::stack::Stack;

/// Why the interpreter has stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// The code needs the runtime.
    Request(Request),
    /// The stack cannot grow.
    Overflow,
    /// A function that has just been called is hot, or has native code.
    HotFunction(FunctionId),
    /// A function is at the head of a hot loop, which is this block of its body.
    HotLoop(FunctionId, usize),
}

/// The decoded functions of one machine.
#[derive(Debug, Default)]
pub struct Interpreter {
    profiling: Option<Profiling>,
    routines: Mutex<FxHashMap<FunctionId, Arc<Routine>>>,
}

impl Interpreter {
    /// An interpreter. Without `profiling` it counts nothing, and nothing gets hot.
    pub fn new(profiling: Option<Profiling>) -> Interpreter {
        Interpreter { profiling, routines: Mutex::default() }
    }

    /// A function's steps, which stay at this address as long as the interpreter lives.
    fn routine(&self, program: &Program, function: FunctionId) -> *const Routine {
        let origin = program.origin(function);
        let mut routines = self.routines.lock().unwrap_or_else(PoisonError::into_inner);
        let decode = || Arc::new(Routine::decode(&program.body(origin), self.profiling, origin != function));
        Arc::as_ptr(routines.entry(origin).or_insert_with(decode))
    }

    /// The host memory that the decoded functions take.
    pub fn footprint(&self) -> usize {
        let of = |routine: &Arc<Routine>| {
            let Routine { steps, spans, counters, .. } = &**routine;
            size_of::<Routine>() + size_of_val(&**steps) + size_of_val(&**spans) + size_of_val(&**counters)
        };
        self.routines.lock().unwrap_or_else(PoisonError::into_inner).values().map(of).sum()
    }

    /// How often each block of a function's body has run here, if it has been counted.
    pub fn profile(&self, program: &Program, function: FunctionId) -> Option<Vec<Runs>> {
        let routines = self.routines.lock().unwrap_or_else(PoisonError::into_inner);
        let counters = &routines.get(&program.origin(function))?.counters;
        (!counters.is_empty()).then(|| counters.iter().map(Counter::runs).collect())
    }
}

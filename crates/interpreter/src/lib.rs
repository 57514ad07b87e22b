//! The interpreter: the engine that starts at once, and finds out what is worth compiling.
//!
//! A function is decoded when it is first called, from its [body](rootstock_runtime::Program::body)
//! into steps of a fixed size. If it runs for a while, common runs of steps are fused.

mod decode;
mod execute;
mod stack;
mod step;

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use rootstock_machine::FunctionId;
use rootstock_machine::analysis::Runs;
use rootstock_runtime::{Program, Request};
use rustc_hash::FxHashMap;

use crate::decode::Routine;
pub use crate::stack::Stack;

/// When code counts as hot.
#[derive(Clone, Copy, Debug)]
pub struct Profiling {
    /// How often a function or a loop must run, given its size and its function's, in instructions.
    pub threshold: fn(usize, usize) -> u32,
    /// A threshold for all code, in place of that.
    pub fixed_threshold: Option<u32>,
    /// The [entry](rootstock_runtime::Row::entry) of a function that has no native code.
    pub first_entry: u64,
}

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
            let Routine { steps, spans, counts, block_starts, .. } = &**routine;
            let profile = size_of_val(&**counts) + size_of_val(&**block_starts);
            size_of::<Routine>() + size_of_val(&**steps) + size_of_val(&**spans) + profile
        };
        self.routines.lock().unwrap_or_else(PoisonError::into_inner).values().map(of).sum()
    }

    /// How often each block of a function's body has run here, if it has been counted.
    pub fn profile(&self, program: &Program, function: FunctionId) -> Option<Vec<Runs>> {
        let routines = self.routines.lock().unwrap_or_else(PoisonError::into_inner);
        let Routine { steps, counts, block_starts, .. } = &**routines.get(&program.origin(function))?;
        let runs = |(block, count): (usize, &AtomicU32)| {
            let most = block_starts.get(block).map_or(u32::MAX, |&start| steps[start as usize].b);
            let all = count.load(Relaxed);
            Runs { counted: all.min(most), handed_over: all.saturating_sub(most) }
        };
        (!counts.is_empty()).then(|| counts.iter().enumerate().map(runs).collect())
    }
}

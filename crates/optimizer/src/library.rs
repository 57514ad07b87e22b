//! The loaded program, as the optimizer sees it.

use rootstock_machine::analysis::Runs;
use rootstock_machine::{Body, FunctionId, Op};
use rootstock_runtime::Program;

/// A program, and what else is known of the run that code is compiled for.
#[derive(Clone, Copy)]
pub struct Library<'a> {
    /// The functions.
    pub program: &'a Program,
    /// How often each block of a function has run, if it has been counted.
    pub profile: &'a dyn Fn(FunctionId) -> Option<Vec<Runs>>,
    /// The bytes of guest memory, if they are known when compiling.
    pub memory_size: Option<u64>,
    /// Whether shared instances are to stay shared, because the code being compiled may be cold.
    pub keeps_sharing: bool,
    /// Whether steps are counted only in order to look at the clock, so that their number is free.
    pub only_polls: bool,
}

impl Library<'_> {
    pub(crate) fn body(&self, function: FunctionId) -> Body {
        let mut body = self.program.body(function);
        body.instructions.retain(|instruction| !self.only_polls || instruction.op != Op::Tick);
        body
    }

    /// How many instructions a function has, or nothing if calls to it are to stay calls.
    pub(crate) fn inline_size(&self, function: FunctionId) -> Option<usize> {
        let stays_shared = self.keeps_sharing && self.program.origin(function) != function;
        (!stays_shared).then(|| self.program.size(function))
    }

    /// Whether another coroutine or thread may run at a step.
    pub(crate) fn steps_run_other_code(&self) -> bool {
        self.program.switches_at_steps()
    }
}

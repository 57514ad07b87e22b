//! The loaded program and its profile, as the optimizer sees them.

use rootstock_interpreter::Interpreter;
use rootstock_machine::{Body, FunctionId};
use rootstock_runtime::Runtime;

pub(crate) struct Library<'a> {
    pub(crate) runtime: &'a Runtime,
    pub(crate) interpreter: &'a Interpreter,
    /// Whether shared instances are to stay shared, because the code being compiled may be cold.
    pub(crate) keeps_sharing: bool,
}

impl rootstock_optimizer::Library for Library<'_> {
    fn inline_size(&self, function: FunctionId) -> Option<usize> {
        let stays_shared = self.keeps_sharing && self.runtime.program().origin(function) != function;
        (!stays_shared).then(|| self.runtime.program().size(function))
    }

    fn body(&self, function: FunctionId) -> Body {
        self.runtime.program().body(function)
    }

    fn profile(&self, function: FunctionId) -> Option<Vec<u32>> {
        self.interpreter.profile(self.runtime.program(), function)
    }

    fn memory_size(&self) -> Option<u64> {
        Some(self.runtime.memory().size())
    }

    fn steps_run_other_code(&self) -> bool {
        self.runtime.program().switches_at_steps()
    }
}

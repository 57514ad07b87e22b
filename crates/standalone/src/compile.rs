//! Compiling every function of a module that has never run.

use rootstock_machine::{Body, Definition, FunctionId, Verified};
use rootstock_native::{Compiled, Compiler, MemoryModel, first_entry};
use rootstock_runtime::{Caller, Options, Program, Runtime, Thread};
use rootstock_source::Diagnostic;

use crate::{Precompiled, Refusal};

/// A machine that only holds a module while it is compiled. Its first module keeps its own numbers.
pub(crate) fn empty_machine(memory_size: Option<u64>) -> Result<Thread<Precompiled>, Refusal> {
    let runtime = Runtime::new(Options { memory_size, ..Options::default() }, first_entry())?;
    Ok(Thread::new(runtime, Precompiled::default()))
}

/// The code of each function that has its own: a shared instance runs its template's.
pub(crate) fn functions(
    machine: &impl Caller,
    module: &Verified,
    compiler: &mut Compiler,
) -> Result<Vec<(FunctionId, Compiled)>, Refusal> {
    let program = machine.runtime().program();
    let library = Library { program, memory: compiler.memory() };
    let compile = |(function, id): (&rootstock_machine::Function, FunctionId)| {
        let body = rootstock_optimizer::function(&library, id);
        let code = compiler.compile(&body, &|callee| program.origin(callee) == callee);
        let refuse = |cause| Diagnostic::error(function.symbol.span, format!("`{}`: {cause}", function.symbol.name));
        Ok((id, code.map_err(refuse)?))
    };
    let all = module.functions.iter().zip((0..).map(FunctionId));
    all.filter(|(function, _)| !matches!(function.definition, Definition::Shared { .. })).map(compile).collect()
}

struct Library<'a> {
    program: &'a Program,
    memory: MemoryModel,
}

impl rootstock_optimizer::Library for Library<'_> {
    fn inline_size(&self, function: FunctionId) -> Option<usize> {
        (self.program.origin(function) == function).then(|| self.program.size(function))
    }

    fn body(&self, function: FunctionId) -> Body {
        self.program.body(function)
    }

    fn profile(&self, _: FunctionId) -> Option<Vec<u32>> {
        None
    }

    fn memory_size(&self) -> Option<u64> {
        self.memory.size()
    }

    fn steps_run_other_code(&self) -> bool {
        self.program.switches_at_steps()
    }
}

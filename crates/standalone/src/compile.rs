//! Compiling every function of a module that has never run.

use rootstock_machine::{Definition, FunctionId, Verified};
use rootstock_native::{Compiled, Compiler, first_entry};
use rootstock_optimizer::Library;
use rootstock_runtime::config::Config;
use rootstock_runtime::{Caller, Runtime, Thread};
use rootstock_source::Diagnostic;

use crate::{Precompiled, Refusal};

/// A machine that only holds a module while it is compiled. Its first module keeps its own numbers.
pub(crate) fn empty_machine(memory_size: Option<u64>) -> Result<Thread<Precompiled>, Refusal> {
    let runtime = Runtime::new(Config { memory_size, ..Config::default() }, first_entry())?;
    Ok(Thread::new(runtime, Precompiled::default()))
}

/// The code of each function that has its own: a shared instance runs its template's.
pub(crate) fn functions(
    machine: &impl Caller,
    module: &Verified,
    compiler: &mut Compiler,
) -> Result<Vec<(FunctionId, Compiled)>, Refusal> {
    let program = machine.runtime().program();
    let library = Library {
        program,
        profile: &|_| None,
        memory_size: compiler.memory().size(),
        keeps_sharing: true,
        only_polls: false,
    };
    let compile = |(function, id): (&rootstock_machine::Function, FunctionId)| {
        let body = rootstock_optimizer::function(&library, id);
        let code = compiler.compile(&body, &|callee| program.origin(callee) == callee);
        let refuse = |cause| Diagnostic::error(function.symbol.span, format!("`{}`: {cause}", function.symbol.name));
        Ok((id, code.map_err(refuse)?))
    };
    let all = module.functions.iter().zip((0..).map(FunctionId));
    all.filter(|(function, _)| !matches!(function.definition, Definition::Shared { .. })).map(compile).collect()
}

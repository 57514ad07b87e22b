//! A module's native code as text.

use rootstock_interpreter::Interpreter;
use rootstock_machine::{Definition, FunctionId, Linkage, Verified};
use rootstock_native::{Compiler, MemoryModel};
use rootstock_runtime::{Caller, Cause, HostFunction};
use rootstock_source::{Diagnostic, Span};

use crate::library::Library;
use crate::{Config, Machine};

/// The machine code of each function of a module, between its source lines, as
/// [`Engine::Native`](crate::Engine) would compile it.
///
/// # Errors
/// If the module cannot be loaded or compiled.
pub fn disassemble(module: &Verified) -> Result<String, Box<Diagnostic>> {
    let mut machine = Machine::new(Config::default())?;
    // Nothing runs, so an import needs only to be there.
    for import in module.functions.iter().filter(|function| function.symbol.linkage == Linkage::Import) {
        machine.define(&import.symbol.name, HostFunction::new(import.signature.clone(), |_, _| Ok(())));
    }
    machine.load(module)?;
    let (program, sources) = (machine.runtime().program(), machine.sources());
    let library = Library { runtime: machine.runtime(), interpreter: &Interpreter::new(None), keeps_sharing: true };
    let refuse = |cause: Cause| Diagnostic::error(Span::NONE, cause.to_string());
    let mut compiler = Compiler::new(MemoryModel::of(machine.memory())).map_err(refuse)?;

    let mut listings = Vec::new();
    // The first module of a machine keeps its own numbers.
    for (function, id) in module.functions.iter().zip((0..).map(FunctionId)) {
        if matches!(function.definition, Definition::Code(_)) {
            let body = rootstock_optimizer::function(&library, id);
            let code = compiler.compile(&body, &|callee| program.origin(callee) == callee).map_err(refuse)?;
            let listing = compiler.listing(&code, &sources, &|callee| program.name(callee).to_owned());
            listings.push(format!("{}:\n{listing}", function.symbol.name));
        }
    }
    Ok(listings.join("\n"))
}

//! A module's native code as text.

use rootstock_machine::{Definition, Linkage, Verified};
use rootstock_native::{Compiler, MemoryModel, Target};
use rootstock_runtime::{Caller, HostFunction};

use crate::{Refusal, compile, refusal};

/// The machine code of each function of a module, between its source lines. It is for `target`, or
/// else for this very processor.
///
/// # Errors
/// If the module cannot be loaded or compiled.
pub fn disassemble(module: &Verified, target: Option<Target>) -> Result<String, Refusal> {
    let mut machine = compile::empty_machine(None)?;
    // Nothing runs, so an import needs only to be there.
    for import in module.functions.iter().filter(|function| function.symbol.linkage == Linkage::Import) {
        machine.define(&import.symbol.name, HostFunction::new(import.signature.clone(), |_, _| Ok(())));
    }
    machine.load(module)?;
    let memory = MemoryModel::of(machine.memory());
    let compiler = target.map_or_else(|| Compiler::new(memory), |target| Compiler::for_target(target, memory));
    let mut compiler = compiler.map_err(refusal)?;

    let name = |function| machine.runtime().program().name(function).to_owned();
    let mut functions = compile::functions(&machine, module, &mut compiler)?;
    functions.retain(|(id, _)| matches!(module.functions[id.index()].definition, Definition::Code(_)));
    let listing = |(id, code): &(_, _)| format!("{}:\n{}", name(*id), compiler.listing(code, &module.sources, &name));
    Ok(functions.iter().map(listing).collect::<Vec<_>>().join("\n"))
}

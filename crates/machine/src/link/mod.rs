//! The linker: from several modules to one, and from templates to functions that can be called.

mod renumber;
mod symbols;
mod templates;

use rootstock_source::{Diagnostic, Sources};

use crate::{Module, Verified, verify};

/// Why modules could not be linked.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// The files of all the modules.
    pub sources: Sources,
    /// The faults, with their places in `sources`.
    pub errors: Vec<Diagnostic>,
}

/// Makes one module that is ready to load: imports are tied to exports, each use of a template
/// becomes a function, and the templates that nothing shares are dropped.
///
/// An import that no module defines is left for the machine, unless it is a template or a block.
///
/// # Errors
/// Whatever [`verify`] finds; a symbol that is exported twice, or is not what its importer
/// declares; a block that does not meet a template's requirements.
pub fn link(modules: impl IntoIterator<Item = Module>) -> Result<Verified, Refusal> {
    let module = join(modules)?;
    if !templates::are_used(&module) {
        return Ok(module);
    }
    let mut resolution = templates::resolve(&module);
    resolution.errors.append(&mut resolution.undefined);
    refuse(&module.sources, std::mem::take(&mut resolution.errors))?;
    checked(resolution.apply(module.into_module()))
}

/// Makes one module for an [object file](crate::object): like [`link`], but templates, blocks and
/// instances stay as they are, and any import may stay open.
///
/// # Errors
/// As for [`link`], as far as the modules at hand tell.
pub fn combine(modules: impl IntoIterator<Item = Module>) -> Result<Verified, Refusal> {
    let module = join(modules)?;
    if templates::are_used(&module) {
        refuse(&module.sources, templates::resolve(&module).errors)?;
    }
    Ok(module)
}

fn join(modules: impl IntoIterator<Item = Module>) -> Result<Verified, Refusal> {
    let mut modules = match <[Module; 1]>::try_from(Vec::from_iter(modules)) {
        Ok([only]) => return checked(only),
        Err(modules) => modules,
    };
    let sources = renumber::pool_sources(&mut modules);
    // Each is verified alone first: an index past its own lists would land in its neighbour's.
    let (mut sound, mut errors) = (Vec::new(), Vec::new());
    for module in modules {
        match verify(module) {
            Ok(module) => sound.push(module.into_module()),
            Err(more) => errors.extend(more),
        }
    }
    refuse(&sources, errors)?;
    let (module, errors) = symbols::merge(sound, sources);
    refuse(&module.sources, errors)?;
    checked(module)
}

fn checked(module: Module) -> Result<Verified, Refusal> {
    let sources = module.sources.clone();
    verify(module).map_err(|errors| Refusal { sources, errors })
}

fn refuse(sources: &Sources, errors: Vec<Diagnostic>) -> Result<(), Refusal> {
    errors.is_empty().ok_or_else(|| Refusal { sources: sources.clone(), errors })
}

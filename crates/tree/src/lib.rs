//! Tree, the intermediate language of Tiger compilers, in both its forms: HIR and LIR.
//!
//! ```text
//! text ── parse ──► Ast ── Program::new ──► Program ── lower ──► RVM module
//!                                            └── linearize ──► Program, as LIR
//! ```
//!
//! [`compile`] takes all the steps, with the static checks between. A trace or a sanitized run
//! comes from the same lowering, with [`Instrumentation`].

#![forbid(unsafe_code)]

mod analysis;
mod builtin;
mod errors;
mod forms;
mod linearize;
mod lower;
mod observe;
mod program;
mod pseudo;
mod syntax;
mod warnings;

use std::sync::Arc;

pub use errors::Rules;
pub use linearize::linearize;
pub use lower::{Detail, Instrumentation, MAX_MEMORY_BYTES, Shadow, lower};
pub use observe::{LibraryCall, Observers, Sink, explain_bad_accesses};
pub use program::Program;
pub use pseudo::pseudo;
use rootstock_machine::{Module, Refusal};
use rootstock_source::Source;
pub use syntax::{Ast, MAX_NESTING, parse};

/// Reads and checks a Tree file.
///
/// # Errors
/// All its syntax errors, or else all that `rules` refuse.
pub fn check(source: impl Into<Arc<Source>>, rules: Rules) -> Result<Program, Refusal> {
    let program = Program::new(parse(source)?);
    let errors = program.errors(rules);
    if errors.is_empty() { Ok(program) } else { Err(Refusal { sources: program.ast.sources(), errors }) }
}

/// Turns a Tree file into a module.
///
/// ```
/// let text = "label main  sxp call name print_int const 42 call end  label end";
/// let module = rootstock_tree::compile(rootstock_source::Source::new("answer.hir", text)).unwrap();
/// assert!(rootstock_machine::verify(module).is_ok());
/// ```
///
/// # Errors
/// As for [`check`].
pub fn compile(source: impl Into<Arc<Source>>) -> Result<Module, Refusal> {
    Ok(lower(&check(source, Rules::Rootstock)?, Instrumentation::default()))
}

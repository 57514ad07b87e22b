//! Tree, the intermediate language of Tiger compilers, in both its forms: HIR and LIR.
//!
//! ```text
//! text ── parse ──► Ast ── Program::new ──► Program ── lower ──► RVM module
//! ```
//!
//! [`compile`] takes all the steps, with the static checks between.

#![forbid(unsafe_code)]

mod analysis;
mod builtin;
mod errors;
mod lower;
mod program;
mod syntax;

use std::sync::Arc;

pub use errors::Rules;
pub use lower::{Detail, Instrumentation, MAX_MEMORY_BYTES, Shadow, lower};
pub use program::Program;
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

//! RASM, the RVM's assembly language.
//!
//! ```text
//! text ─ parse ─► syntax ─ assemble ─► Module ─ disassemble ─► text
//! ```
//!
//! Both directions and the [`reference()`] read the machine's instruction table, so a new row there
//! needs no change here.

#![forbid(unsafe_code)]

mod assemble;
mod disassemble;
mod parse;
mod reference;
mod syntax;

use std::sync::Arc;

use rootstock_machine::{Module, Refusal};
use rootstock_source::{Diagnostic, Source, Sources, Span};

pub use disassemble::disassemble;
pub use reference::reference;

/// How deep blocks may be written within blocks.
const MAX_NESTING: usize = 100;

/// Errors in one file after which the rest is not looked at.
const MAX_ERRORS: usize = 100;

/// The result of a step that stops at its first error.
type Fallible<T> = Result<T, Box<Diagnostic>>;

fn fail<T>(span: Span, message: impl Into<String>) -> Fallible<T> {
    Err(Diagnostic::error(span, message).into())
}

/// Makes a module of a RASM file. [`link`](rootstock_machine::link) then verifies it.
///
/// ```
/// use rootstock_source::Source;
///
/// let text = "double($n: i64): ($n: i64)\nCODE\n  MUL $n = $n, 2\n  RET";
/// let module = rootstock_rasm::assemble(Source::new("double.rasm", text)).unwrap();
/// assert!(rootstock_machine::link([module]).is_ok());
/// ```
///
/// # Errors
/// Each line that cannot be parsed; if there is none, the faults in names, flags, the stack and kinds.
pub fn assemble(source: impl Into<Arc<Source>>) -> Result<Module, Refusal> {
    let source = source.into();
    let mut sources = Sources::default();
    let id = sources.add(source.clone());
    let module = parse::parse(source.text(), id).and_then(|file| assemble::assemble(&file, &mut sources));
    module.map_err(|mut errors| {
        errors.sort_by_key(|error| error.span);
        errors.truncate(MAX_ERRORS);
        Refusal { sources, errors }
    })
}

//! The qBeta compiler: from a tree of source files to a module of the RVM.
//!
//! ```text
//! files ── modules, syntax ──► Ast ── check ──► Program ── reach ──► Reach ── lower ──► RVM module
//! ```
//!
//! [`compile()`] takes all the steps. The library is written in qBeta, and is built in from the folder `library`.

#![forbid(unsafe_code)]

mod check;
mod compile;
mod listing;
mod lower;
pub mod modules;
mod program;
mod reach;
pub mod syntax;
pub mod units;

pub use compile::{Compiled, compile, compile_for_debugging, layout, syntax_tree};

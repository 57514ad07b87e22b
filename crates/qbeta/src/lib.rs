//! The qBeta compiler: from a tree of source files to a module of the RVM.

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

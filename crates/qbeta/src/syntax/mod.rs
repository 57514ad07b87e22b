//! From source text to syntax trees.

mod arena;
mod ast;
mod names;

pub use arena::{Id, List, Node};
pub use ast::*;
pub use names::{Name, Names, Symbol};

//! From source text to syntax trees: the lexer makes tokens, the layout turns indentation into brackets and
//! semicolons, and the parser builds the tree.

mod arena;
mod ast;
mod layout;
mod lexer;
mod names;
mod outline;
mod parser;

pub use arena::{Id, List, Node};
pub use ast::*;
pub use names::{Name, Names, Symbol};
pub use outline::outline;
pub use parser::{Parse, SlotReader};

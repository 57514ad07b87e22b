//! Tree as text: reading it into an [`Ast`], and writing it back.

mod ast;
mod lexer;
mod names;
mod operator;
mod parser;
mod printer;

pub use ast::Ast;
pub(crate) use ast::{Form, NodeId, Type};
pub(crate) use names::Name;
pub(crate) use operator::Operator;
pub use parser::{MAX_NESTING, parse};
pub(crate) use printer::Quoted;

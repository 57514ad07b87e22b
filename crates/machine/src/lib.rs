//! The RVM as data: its instructions, modules, and the checks that make them safe to run.
//!
//! A front end fills a [`Module`], writing each function with a [`Builder`]. A function is stored
//! as [`Code`], a VALUES block and a CODE stream, and is worked on as a [`Body`], a list of
//! [`Instruction`]s. [`verify`] is the only way to the [`Verified`] module that a machine loads;
//! [`link`] takes that way with several modules and their templates.

pub mod analysis;
mod body;
mod builder;
mod code;
pub mod limits;
mod link;
mod module;
pub mod object;
mod op;
mod operand;
pub mod semantics;
pub mod standard;
mod table;
mod verify;

pub use body::{Body, FrameArea, Inlined, Instruction};
pub use builder::Builder;
pub use code::Code;
pub use link::{Refusal, combine, link};
pub use module::{
    Block, Data, Definition, Dynamic, Field, Function, Instance, Layout, Linkage, Module, Shape, Sharing, Signature,
    Symbol, TemplateValue, ValueType,
};
pub use op::{Effect, Flow, Group, Info, Slot};
pub use operand::{BlockId, DataId, DynamicId, FunctionId, Kind, Label, Operand, Register, TextId, Value, VariableId};
pub use table::Op;
pub use verify::{Verified, verify};

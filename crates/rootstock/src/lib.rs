//! Embed the Rootstock virtual machine: load modules, give them host functions, and call them.
//!
//! ```
//! use rootstock::machine::{Builder, Kind, Module, Op, Signature, Symbol, operands, verify};
//! use rootstock::{Config, HostFunction, Machine};
//!
//! let signature = Signature::new([Kind::I64], [Kind::I64]);
//! let mut module = Module::default();
//! let next = module.declare(Symbol::import("next"), signature.clone());
//! let twice_next = module.declare(Symbol::export("twice_next"), signature.clone());
//! let mut code = Builder::new(signature);
//! let number = code.compute(Op::Call, Kind::I64, &operands![next, code.parameter(0)]);
//! code.emit(Op::Add, &[number], &operands![number, number]);
//! code.emit(Op::Return, &[], &operands![number]);
//! module.define(twice_next, &code.finish());
//!
//! let mut machine = Machine::new(Config::default()).unwrap();
//! machine.define("next", HostFunction::typed(|_, number: i64| Ok(number + 1)));
//! machine.load(&verify(module).unwrap()).unwrap();
//! let twice_next = machine.typed::<i64, i64>("twice_next").unwrap();
//! assert_eq!(twice_next.call(&mut machine, 20).unwrap(), 42);
//! ```
#![forbid(unsafe_code)]

mod embedding;
mod tiering;

pub use embedding::{Footprint, Machine};
pub use rootstock_machine as machine;
pub use rootstock_runtime::config::{Config, Engine};
#[cfg(unix)]
pub use rootstock_runtime::{Backstop, EndWhenExhausted};
pub use rootstock_runtime::{
    Backtrace, Caller, Capture, Cause, Frame, Function, Handle, HostFunction, Loaded, Memory, Reference, Stop, Streams,
    Trap, Typed, Word, Words,
};
pub use rootstock_source as source;

#[cfg(doctest)]
#[doc = include_str!("../embedding.md")]
struct EmbeddingGuide;

//! What both engines stand on: guest memory, the loaded program, host functions, traps, and the
//! loop that serves running code.
//!
//! An [`Engine`] only computes. For all else it returns a [`Request`] to the [`Thread`] that
//! drives it, so no Rust frame ever lies above a guest frame: a trap is a stack that is never
//! resumed.

mod bindings;
pub mod config;
mod console;
mod context;
mod coroutines;
mod data_stack;
mod engine;
mod exhaustion;
pub mod float_text;
mod handover;
mod heap;
mod host;
#[cfg(unix)]
mod interruption;
mod memory;
mod observer;
mod program;
mod request;
mod runtime;
mod scheduler;
mod segment;
mod thread;
mod trap;
mod values;
mod words;

pub use console::{Capture, Streams};
pub use context::Context;
pub use engine::Engine;
#[cfg(unix)]
pub use exhaustion::EndWhenExhausted;
pub use exhaustion::try_to;
pub use heap::{Handle, Reference};
pub use host::{Caller, Function, HostFunction, Typed};
#[cfg(unix)]
pub use interruption::Backstop;
pub use memory::{Mapping, Memory, Protection, View};
pub use observer::{
    Activation, Event, Interest, LineStart, Lines, Observer, Probe, Scene, Standing, Strand, Touch, Visitor,
};
pub use program::{Loaded, Program, Row};
pub use request::{Request, Service};
pub use runtime::Runtime;
pub use thread::{Snapshot, Thread};
pub use trap::{Backtrace, Cause, Frame, Stop, Trap};
pub use words::{Word, Words};

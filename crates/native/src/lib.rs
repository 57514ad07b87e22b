//! The native engine: Cranelift's code for x86-64 and ARM64, on stacks that start small and move.
//!
//! [`Compiler`] turns a body into machine code that holds no host address, [`Jit`] makes such code
//! runnable, and a [`Stack`] runs it.

mod arena;
mod compiler;
mod convention;
mod disassemble;
mod faults;
mod image;
mod jit;
mod prologue;
mod stack;
mod switch;
mod target;
mod translate;

pub use compiler::{Compiled, Compiler, MemoryModel};
pub use convention::SPECIALIZE;
pub use image::Placement;
pub use jit::{Jit, Role};
pub use stack::{Pause, Stack, first_entry};
pub use target::{Architecture, System, Target};

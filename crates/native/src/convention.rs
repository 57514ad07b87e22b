//! How native code calls, and how it reaches the runtime.
//!
//! Guest functions use Cranelift's `tail` convention, with the thread's [`Context`] in the pinned
//! register. Every argument and result is an integer word, a float as its bits, so that one routine
//! can enter any function. Those past the registers go through [`Context::transfer`]: no frame
//! holds the address of another, and so a stack can move.

use std::mem::offset_of;

use rootstock_runtime::{Context, Request, Service};

pub(crate) const ARGUMENT_REGISTERS: usize = 6;
pub(crate) const RESULT_REGISTERS: usize = 4;

/// What the engine keeps in [`Context::engine`].
#[derive(Clone, Copy)]
pub(crate) enum Word {
    /// The host's stack pointer, while guest code runs.
    HostStack,
    /// The guest's stack pointer, once it has paused.
    GuestStack,
    /// Why it has paused.
    Request,
    /// The routine that pauses, keeping only the callee-saved registers.
    Pause,
    /// The routine that pauses, keeping every register, for paths that are seldom taken.
    PauseKeepingAll,
    /// The routine to which a function jumps when its frame does not fit.
    Grow,
    /// The stack pointer that a function wants, or the instruction that has faulted.
    Detail,
}

impl Word {
    pub(crate) const fn offset(self) -> usize {
        offset_of!(Context, engine) + 8 * self as usize
    }
}

pub(crate) const GROW: Request = Request::new(Service::Engine, 0);
pub(crate) const COMPILE: Request = Request::new(Service::Engine, 1);
pub(crate) const FAULT: Request = Request::new(Service::Engine, 2);

/// The request with which shared code tells that the instance in [`Context::callee`] is hot.
pub const SPECIALIZE: Request = Request::new(Service::Engine, 3);

//! Switching between the host's stack and a guest's.
//!
//! Each target gives the same things:
//! - `switch` saves the host's state and jumps to a routine on a guest stack. It comes back when
//!   the guest pauses, returns or faults.
//! - `start` calls a function. `resume` goes on from a pause by returning, which the processor
//!   predicts only for the stack that paused last; `resume_other` jumps.
//! - `pause`, `pause_keeping_all`, `grow` and `compile` are where guest code goes. Each pushes a
//!   frame record, so that the chain of frame pointers is whole.
//! - `SAVED_BYTES` lie between a paused stack's pointer and its innermost frame record.
//! - `RED_ZONE` is the most that these routines use below the stack's limit.
#![allow(unsafe_code)]

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "aarch64")]
pub(crate) use aarch64::*;
#[cfg(target_arch = "x86_64")]
pub(crate) use x86_64::*;

/// A routine in assembly. Rust never calls one: it only takes its address.
pub(crate) type Routine = unsafe extern "C" fn();

#[inline(always)]
pub(crate) fn address(routine: Routine) -> u64 {
    routine as usize as u64
}

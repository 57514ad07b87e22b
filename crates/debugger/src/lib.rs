//! Finding faults in a run of a module, whatever language it came from.
//!
//! All of it watches the interpreter as an [`Observer`](rootstock_runtime::Observer), under a seed,
//! so that what has happened once can be made to happen again.

#![forbid(unsafe_code)]

mod console;
mod dap;
mod diagram;
mod frames;
mod races;
mod session;
mod symbols;
mod values;

pub use console::Console;
pub use dap::{Opener, serve_dap};
pub use diagram::Diagram;
pub use races::detect_races;
pub use session::{Session, Setup};

/// Locks a mutex that a panic cannot leave unsound.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

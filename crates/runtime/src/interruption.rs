//! Ending the process in the middle of a run, with its buffered output delivered.
#![allow(unsafe_code)]

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::Runtime;
use crate::console::Output;

static OUTPUT: OnceLock<Arc<Output>> = OnceLock::new();

/// How long a reader that takes nothing can keep the process alive.
const GRACE_SECONDS: u32 = 1;

impl Runtime {
    /// Makes SIGINT and SIGTERM deliver what this machine has printed, and then end the process as
    /// usual. Only the first machine of a process that asks is served.
    ///
    /// Its output streams are then written in a signal handler, so they must not lock or allocate.
    pub fn deliver_output_on_signals(&self) {
        if OUTPUT.set(self.output.clone()).is_err() {
            return;
        }
        for signal in [libc::SIGINT, libc::SIGTERM] {
            handle_once(signal, deliver_and_end);
        }
    }
}

/// While it lives, the process ends with status 124 if it is still running a while after a time limit.
///
/// A machine looks at the clock only between the steps of a program. This also covers a source that never arrives,
/// and a long compilation. It takes the process's one alarm.
pub struct Backstop(());

impl Backstop {
    /// Starts the clock.
    pub fn after(limit: Duration) -> Backstop {
        handle_once(libc::SIGALRM, end_at_time_limit);
        let seconds = (limit.as_secs_f64().ceil() as u32).saturating_add(GRACE_SECONDS);
        // SAFETY: `alarm` touches no memory.
        unsafe { libc::alarm(seconds.min(i32::MAX as u32)) };
        Backstop(())
    }
}

impl Drop for Backstop {
    fn drop(&mut self) {
        // SAFETY: as above.
        unsafe { libc::alarm(0) };
    }
}

/// Gives a signal a handler, unless it has one or is ignored.
fn handle_once(signal: libc::c_int, handler: extern "C" fn(libc::c_int)) {
    // SAFETY: a zeroed action is valid, and the handlers here do only what a handler may.
    unsafe {
        let [mut action, mut old]: [libc::sigaction; 2] = std::mem::zeroed();
        action.sa_sigaction = handler as usize;
        // A coroutine's stack is too small for a handler.
        action.sa_flags = libc::SA_ONSTACK | libc::SA_RESETHAND | libc::SA_NODEFER;
        libc::sigaction(signal, &action, &mut old);
        if old.sa_sigaction != libc::SIG_DFL {
            libc::sigaction(signal, &old, std::ptr::null_mut());
        }
    }
}

/// Delivers the program's output, says why the process ends, and ends it. It neither locks nor allocates.
pub(crate) fn end_process(message: &str, status: i32) -> ! {
    deliver_output();
    // SAFETY: the pointer and the length are those of one string.
    unsafe {
        libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
        libc::_exit(status)
    }
}

extern "C" fn end_at_time_limit(_: libc::c_int) {
    end_process("error: the time limit was reached\n", 124);
}

/// Writes what is buffered, for a process that is about to end.
fn deliver_output() {
    // SAFETY: `alarm` may be called in a handler.
    unsafe { libc::alarm(GRACE_SECONDS) };
    if let Some(output) = OUTPUT.get() {
        output.deliver_last();
    }
}

extern "C" fn deliver_and_end(signal: libc::c_int) {
    deliver_output();
    // SAFETY: `raise` may be called in a handler. The signal has its default action again.
    unsafe { libc::raise(signal) };
}

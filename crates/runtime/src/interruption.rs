//! Delivering buffered output when the process is told to end.
#![allow(unsafe_code)]

use std::sync::{Arc, OnceLock};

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
            // SAFETY: a zeroed action is valid, and the handler does only what a handler may.
            unsafe {
                let [mut action, mut old]: [libc::sigaction; 2] = std::mem::zeroed();
                action.sa_sigaction = deliver_and_end as *const () as usize;
                // A coroutine's stack is too small for a handler.
                action.sa_flags = libc::SA_ONSTACK | libc::SA_RESETHAND | libc::SA_NODEFER;
                libc::sigaction(signal, &action, &mut old);
                if old.sa_sigaction != libc::SIG_DFL {
                    libc::sigaction(signal, &old, std::ptr::null_mut());
                }
            }
        }
    }
}

/// Writes what is buffered, for a process that is about to end.
pub(crate) fn deliver_output() {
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

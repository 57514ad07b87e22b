//! The limits on steps and time, kept by handing out ticks a slice at a time.

use std::time::Instant;

use crate::{Cause, Context, Runtime};

/// Steps between two looks at the clock.
const SLICE: u64 = 10_000;

#[derive(Debug, Default)]
pub(super) struct Steps {
    /// The steps allowed beyond those in [`Context::ticks`].
    reserve: u64,
    deadline: Option<Instant>,
}

impl Steps {
    /// Gives a call from the host its whole allowance.
    #[inline]
    pub(super) fn restart(&mut self, runtime: &Runtime, context: &mut Context) {
        self.reserve = runtime.max_steps.unwrap_or(u64::MAX);
        self.deadline = runtime.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        context.ticks = 0;
        self.refill(context);
    }

    #[inline]
    fn refill(&mut self, context: &mut Context) {
        let slice = self.reserve.min(SLICE);
        self.reserve -= slice;
        context.ticks += slice as i64;
    }

    /// Lets the step go ahead that found no tick left, if the limits allow.
    pub(super) fn renew(&mut self, runtime: &Runtime, context: &mut Context) -> Result<(), Cause> {
        if let (0, Some(limit)) = (self.reserve, runtime.max_steps) {
            return Err(Cause::StepLimit(limit));
        }
        self.refill(context);
        self.check_time()
    }

    pub(super) fn check_time(&self) -> Result<(), Cause> {
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) { Err(Cause::Timeout) } else { Ok(()) }
    }

    /// Notes work on `bytes` bytes in one step, so that long steps do not outlast the time limit.
    #[inline]
    pub(super) fn note_bulk(&self, bytes: u32) -> Result<(), Cause> {
        if bytes > 1 << 16 { self.check_time() } else { Ok(()) }
    }
}

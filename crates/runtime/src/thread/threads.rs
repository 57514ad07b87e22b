//! Starting threads, and waiting for them to end.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;

use rootstock_machine::limits::MAX_THREADS;

use super::Thread;
use super::coroutines::disagreement;
use crate::runtime::lock;
use crate::scheduler::{Record, Status, Wait};
use crate::segment::Role;
use crate::values::{Kinds, Values};
use crate::{Cause, Engine, Event, Stop};

/// Guest code has stacks of its own. This is for the compiler and for host functions.
const HOST_STACK_BYTES: usize = 2 << 20;

impl<E: Engine> Thread<E> {
    /// Takes a code value and its arguments.
    pub(super) fn spawn(&mut self) -> Result<(), Stop> {
        let (function, shared) = (self.callee(), self.shared.clone());
        let mut first = self.new_segment(Role::Entered);
        let parameters = shared.runtime.program().signature(function).parameters.iter().copied();
        first.held = Values::new(parameters, &self.context.transfer[1..]);

        let mut state = lock(&shared.scheduler.state);
        if state.threads.len() >= MAX_THREADS || state.last_thread == i32::MAX as u32 / 2 {
            return Err(Stop::error(format!("too many threads: the limit is {MAX_THREADS} at once")));
        }
        shared.runtime.has_spawned.store(true, Relaxed);
        let number = state.last_thread + 1;
        let mut thread = Thread::of(shared.clone(), number);
        (thread.steps.deadline, thread.function) = (self.steps.deadline, Some(function));
        thread.start(Thread::begin)?;
        state.threads.insert(number, Record::new(Status::Ready, vec![first]));
        (state.last_thread, self.is_untidy) = (number, true);
        self.answer(number);
        Ok(())
    }

    /// Has a thread of the system's do `work`, which must end with the return of this one's function.
    pub(super) fn start(self, work: impl FnOnce(&mut Self) -> Result<(), Stop> + Send + 'static) -> Result<(), Stop> {
        let started = std::thread::Builder::new().stack_size(HOST_STACK_BYTES).spawn(move || self.live(work));
        started
            .map(drop)
            .map_err(|error| Stop::error(format!("too many threads: the system cannot start another: {error}")))
    }

    /// Calls its function, once it is its turn.
    pub(super) fn begin(&mut self) -> Result<(), Stop> {
        let shared = self.shared.clone();
        drop(self.await_turn(&shared, lock(&shared.scheduler.state)));
        std::mem::take(&mut self.current.held).store(&mut self.context.transfer);
        self.issue_steps();
        self.function.map_or(Ok(()), |function| self.execute(function))
    }

    /// The whole life of a spawned thread.
    fn live(mut self, work: impl FnOnce(&mut Self) -> Result<(), Stop>) {
        let (shared, function) = (self.shared.clone(), self.function.expect("it has been spawned"));
        let outcome = catch_unwind(AssertUnwindSafe(|| work(&mut self)));
        let outcome = outcome.unwrap_or_else(|_| Err(Stop::error("a host function has panicked")));
        self.settle_steps();
        for segment in self.spare.iter_mut().chain([&mut self.current]) {
            segment.data.release(0, &shared.runtime.allocator);
        }

        let mut state = lock(&shared.scheduler.state);
        match outcome {
            Ok(()) => {
                let results = shared.runtime.program().signature(function).results.iter().copied();
                state.results.insert(self.number, Values::new(results, &self.context.transfer));
            }
            Err(stop) => shared.fail(&mut state, stop),
        }
        state.threads.remove(&self.number);
        let is_last = state.threads.len() == 1;
        state.wake(usize::MAX, |wait| wait == Wait::Thread(self.number) || wait == Wait::AllThreads && is_last);
        shared.hand_on(&mut state);
    }

    pub(super) fn join(&mut self, wanted: Kinds) -> Result<(), Stop> {
        let (thread, shared): (u32, _) = (self.arguments(), self.shared.clone());
        let mut state = lock(&shared.scheduler.state);
        while state.threads.contains_key(&thread) {
            state = self.wait(&shared, state, Wait::Thread(thread))?;
        }
        let results = state.results.remove(&thread).ok_or_else(|| match thread {
            _ if state.failure.is_some() => Cause::Cancelled.into(),
            1.. if thread <= state.last_thread => Stop::error(format!("thread {thread} has been joined already")),
            _ => Stop::error(format!("there is no thread {}", thread as i32)),
        })?;
        if results.kinds() != wanted {
            return Err(disagreement(&format!("thread {thread}"), results.kinds(), "`JOIN`", wanted));
        }
        results.store(&mut self.context.transfer);
        Ok(())
    }

    /// Ends a run: waits for the other threads, which a failure here stops. Gives the first failure.
    pub(super) fn await_all_threads(&mut self, outcome: Result<(), Stop>) -> Result<(), Stop> {
        let shared = self.shared.clone();
        let mut state = lock(&shared.scheduler.state);
        if let Err(stop) = outcome {
            shared.fail(&mut state, stop);
        }
        self.settle_steps();
        shared.tell(&state, Event::Parked);
        while state.threads.len() > 1 {
            state = self.park(&shared, state, Status::Waiting(Wait::AllThreads));
        }
        shared.scheduler.attention.store(false, Relaxed);
        shared.runtime.has_spawned.store(false, Relaxed);
        state.failure.take().map_or(Ok(()), Err)
    }
}

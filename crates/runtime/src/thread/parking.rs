//! Waiting: a thread hands its segments to the scheduler, and takes them back when it may go on.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::{Shared, Thread};
use crate::runtime::lock;
use crate::scheduler::{State, Status, Wait};
use crate::segment::Role;
use crate::{Cause, Engine, Event, Stop, Trap};

pub(super) type Locked<'a, E> = MutexGuard<'a, State<<E as Engine>::Stack>>;

impl<E: Engine> Thread<E> {
    /// Leaves all segments in this thread's record.
    pub(super) fn deposit(&mut self, state: &mut State<E::Stack>) {
        let stand_in = self.new_segment(Role::Entered);
        let innermost = self.switch_to(stand_in);
        self.waiting.push(innermost);
        state.record(self.number).parked = std::mem::take(&mut self.waiting);
    }

    pub(super) fn withdraw(&mut self, state: &mut State<E::Stack>) {
        self.waiting = std::mem::take(&mut state.record(self.number).parked);
        if let Some(innermost) = self.waiting.pop() {
            let stand_in = self.switch_to(innermost);
            self.recycle(stand_in);
        }
        if std::mem::replace(&mut self.collections, state.collections) != state.collections {
            (self.context.heap_top, self.context.heap_limit) = (0, 0);
        }
    }

    /// Stops running until `status` has turned to ready, and it is this thread's turn.
    pub(super) fn park<'a>(
        &mut self,
        shared: &'a Shared<E>,
        mut state: Locked<'a, E>,
        status: Status,
    ) -> Locked<'a, E> {
        self.deposit(&mut state);
        state.waits += 1;
        let since = state.waits;
        let record = state.record(self.number);
        (record.status, record.since) = (status, since);
        shared.hand_on(&mut state);
        self.await_turn(shared, state)
    }

    pub(super) fn await_turn<'a>(&mut self, shared: &'a Shared<E>, mut state: Locked<'a, E>) -> Locked<'a, E> {
        let alarm = state.record(self.number).alarm.clone();
        let (deadline, rests) = (self.steps.deadline, !state.may_run(self.number) && self.rest());
        while !state.may_run(self.number) {
            let deadline = deadline.filter(|_| state.failure.is_none());
            let time_left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            let sleep_left = match state.threads[&self.number].status {
                Status::Waiting(Wait::Time(due)) if state.turns.is_none() => {
                    Some(Duration::from_micros(due.saturating_sub(shared.runtime.clock())))
                }
                _ => None,
            };
            if time_left == Some(Duration::ZERO) {
                let backtrace = shared.backtrace(state.record(self.number).parked.iter().map(|segment| &**segment));
                shared.fail(&mut state, Stop::Trap(Box::new(Trap { cause: Cause::Timeout, backtrace })));
            } else if sleep_left == Some(Duration::ZERO) {
                state.record(self.number).status = Status::Ready;
            } else if let Some(most) = time_left.into_iter().chain(sleep_left).min() {
                state = alarm.wait_timeout(state, most).unwrap_or_else(PoisonError::into_inner).0;
            } else {
                state = alarm.wait(state).unwrap_or_else(PoisonError::into_inner);
            }
        }
        if rests {
            self.rise();
        }
        state.record(self.number).status = Status::Running;
        if let Some(turns) = &mut state.turns {
            self.context.turn = turns.length();
        }
        self.withdraw(&mut state);
        state
    }

    /// Waits until another thread says that `wait` may be over. Fails if the run is ending.
    pub(super) fn wait<'a>(
        &mut self,
        shared: &'a Shared<E>,
        mut state: Locked<'a, E>,
        wait: Wait,
    ) -> Result<Locked<'a, E>, Cause> {
        if state.failure.is_none() {
            self.settle_steps();
            state = self.park(shared, state, Status::Waiting(wait));
            self.issue_steps();
        }
        if state.failure.is_some() { Err(Cause::Cancelled) } else { Ok(state) }
    }

    /// Parks if another thread wants to collect, and fails if the run is ending.
    #[inline]
    pub(super) fn safepoint(&mut self) -> Result<(), Cause> {
        let is_wanted = self.shared.scheduler.attention.load(Relaxed) || self.shared.runtime.program().interleaves();
        if is_wanted { self.give_way() } else { Ok(()) }
    }

    /// Lets a collection run, and with a seed another thread.
    pub(super) fn give_way(&mut self) -> Result<(), Cause> {
        if std::mem::take(&mut self.has_given_way) {
            return Ok(());
        }
        let shared = self.shared.clone();
        let state = self.park(&shared, lock(&shared.scheduler.state), Status::Ready);
        if state.failure.is_some() { Err(Cause::Cancelled) } else { Ok(()) }
    }
}

impl<E: Engine> Shared<E> {
    pub(super) fn fail(&self, state: &mut State<E::Stack>, stop: Stop) {
        state.fail(stop);
        self.scheduler.attention.store(true, Relaxed);
    }

    /// Lets the other threads go on without one that has stopped, or ends the run if none can.
    pub(super) fn hand_on(&self, state: &mut State<E::Stack>) {
        self.tell(state, Event::Parked);
        if state.is_deadlocked() {
            let report = self.describe_deadlock(state);
            self.tell(state, Event::Trapped(&report));
            self.fail(state, Stop::Trap(Box::new(report)));
        }
        state.hand_on(self.runtime.program().lines().favored.load(Relaxed));
    }

    pub(super) fn describe(&self, wait: Wait) -> String {
        match wait {
            Wait::Notice { .. } => "a `NOTIFY`".to_owned(),
            Wait::Mutex(address) => format!("the mutex at {address}, which thread {} holds", self.holder(address)),
            Wait::Room(channel) => format!("room in channel {channel}"),
            Wait::Message(channel) => format!("a number from channel {channel}"),
            Wait::Thread(other) => format!("thread {other} to end"),
            Wait::AllThreads => "the other threads to end".to_owned(),
            Wait::Time(_) => "time to pass".to_owned(),
            Wait::Input => "input".to_owned(),
        }
    }

    fn describe_deadlock(&self, state: &State<E::Stack>) -> Trap {
        let sources = self.runtime.program().sources();
        let (mut text, mut blamed) = (String::from("deadlock: every thread waits for ever"), None);
        for (thread, record) in &state.threads {
            let Status::Waiting(wait) = record.status else { continue };
            if wait == Wait::AllThreads {
                continue;
            }
            let what = self.describe(wait);
            text += &format!("\nthread {thread} waits for {what}");
            let backtrace = self.backtrace(record.parked.iter().map(|segment| &**segment));
            if let Some(frame) = backtrace.blamed(&sources) {
                text += &format!(", in `{}` at {}", frame.function, sources.place(frame.span).unwrap_or_default());
            }
            blamed.get_or_insert(backtrace);
        }
        Trap { cause: Cause::Deadlock(text), backtrace: blamed.unwrap_or_default() }
    }
}

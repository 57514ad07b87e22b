//! Steps: the limits on them and on time, and the budgets of coroutines.
//!
//! Code only counts [`Context::ticks`](crate::Context::ticks) down. It is handed as many as may
//! pass before something has to happen, and what it has spent is settled when the chain changes.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::Thread;
use crate::{Cause, Engine, Stop};

/// Steps between two looks at the clock and at what other threads want.
const SLICE: u64 = 4000;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Steps {
    /// The ticks that were last handed out.
    issued: u64,
    /// The steps of this slice that are settled. A change of the chain must not start a new slice, or a loop that
    /// makes one in each round would never look.
    sliced: u64,
    pub(super) deadline: Option<Instant>,
    /// Whether any segment of the chain has a budget.
    pub(super) is_budgeted: bool,
}

impl<E: Engine> Thread<E> {
    /// Gives a call from the host its whole allowance.
    pub(super) fn restart_steps(&mut self) {
        let runtime = &self.shared.runtime;
        self.shared.steps_left.store(runtime.max_steps.unwrap_or(0), Relaxed);
        self.steps.deadline = runtime.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        self.issue_steps();
    }

    /// The budgets that are running down, innermost first, each with its depth in the chain.
    fn running_budgets(&mut self) -> impl Iterator<Item = (usize, &mut u64)> {
        let (mut regions, depths) = (0_i32, (0..=self.waiting.len()).rev());
        let segments = [&mut self.current].into_iter().chain(self.waiting.iter_mut().rev());
        depths.zip(segments).filter_map(move |(depth, segment)| {
            regions = regions.wrapping_add(segment.regions);
            Some((depth, segment.budget.as_mut().filter(|_| regions == 0)?))
        })
    }

    /// Charges the ticks that are spent, and takes back the others.
    pub(super) fn settle_steps(&mut self) {
        let unspent = std::mem::take(&mut self.context.ticks).max(0) as u64;
        let spent = std::mem::take(&mut self.steps.issued) - unspent;
        self.steps.sliced += spent;
        if self.shared.runtime.max_steps.is_some() {
            self.shared.steps_left.fetch_add(unspent, Relaxed);
        }
        if self.steps.is_budgeted {
            self.running_budgets().for_each(|(_, budget)| *budget -= spent.min(*budget));
        }
    }

    pub(super) fn issue_steps(&mut self) {
        let mut ticks = SLICE - self.steps.sliced;
        if self.steps.is_budgeted {
            self.steps.is_budgeted = self.waiting.iter().chain([&self.current]).any(|segment| segment.budget.is_some());
            ticks = self.running_budgets().fold(ticks, |least, (_, budget)| least.min(*budget));
        }
        if self.shared.runtime.max_steps.is_some() {
            ticks = ticks.min(self.shared.steps_left.update(Relaxed, Relaxed, |left| left.saturating_sub(ticks)));
        }
        (self.steps.issued, self.context.ticks) = (ticks, ticks as i64);
    }

    /// Deals with a step that has found no tick left.
    pub(super) fn renew_steps(&mut self) -> Result<(), Stop> {
        self.settle_steps();
        self.steps.sliced = 0;
        self.check_time()?;
        self.safepoint()?;
        if self.steps.is_budgeted {
            // No coroutine is suspended across a host function.
            let entered = self.waiting.len() - self.chain().rev().take_while(|segment| !segment.is_entered()).count();
            let spent = self.running_budgets().filter(|(depth, budget)| **budget == 0 && *depth > entered).last();
            if let Some((depth, _)) = spent {
                self.preempt(depth);
                self.issue_steps();
                return Ok(());
            }
        }
        self.issue_steps();
        self.take_step()
    }

    /// Charges the step that was held up.
    pub(super) fn take_step(&mut self) -> Result<(), Stop> {
        match self.shared.runtime.max_steps {
            _ if self.context.ticks > 0 => self.context.ticks -= 1,
            Some(limit) if self.shared.steps_left.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_err() => {
                return Err(Cause::StepLimit(limit).into());
            }
            _ => {}
        }
        Ok(())
    }

    /// Starts or ends a region without preemption.
    pub(super) fn change_regions(&mut self, change: i32) {
        let is_budgeted = self.steps.is_budgeted;
        if is_budgeted {
            self.settle_steps();
        }
        self.current.regions = self.current.regions.wrapping_add(change);
        if is_budgeted {
            self.issue_steps();
        }
    }

    pub(super) fn check_time(&self) -> Result<(), Cause> {
        if self.steps.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Err(Cause::Timeout)
        } else {
            Ok(())
        }
    }

    /// Notes work on `bytes` bytes in one step, so that long steps do not outlast the time limit.
    #[inline]
    pub(super) fn note_bulk(&self, bytes: u32) -> Result<(), Cause> {
        if bytes > 1 << 16 { self.check_time() } else { Ok(()) }
    }
}

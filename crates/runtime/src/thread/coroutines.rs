//! Making, resuming and suspending coroutines.
//!
//! The values that pass between two coroutines stay where they are: in the transfer area from word
//! 1 on. Word 0 names the coroutine on the way in, and tells what happened on the way out.

use rootstock_machine::limits::{MAX_NESTED_STACKS, MAX_PASSED_VALUES};

use super::{Shared, Thread, too_deep};
use crate::heap::COROUTINE_BYTES;
use crate::runtime::lock;
use crate::segment::{Role, Segment};
use crate::values::{Kinds, Values};
use crate::{Cause, Engine, Stop};

pub(super) const SUSPENDED: u64 = 1;
const PREEMPTED: u64 = 2;

#[cold]
pub(super) fn disagreement(sender: &str, sent: Kinds, receiver: &str, wanted: Kinds) -> Stop {
    Stop::error(format!("{sender} gives {sent}, but {receiver} takes {wanted}"))
}

impl<E: Engine> Thread<E> {
    /// Takes a code value, a new object and `count` arguments.
    pub(super) fn new_coroutine(&mut self, count: usize) {
        let (function, object) = (self.callee(), self.context.transfer[1] as u32);
        let slot = self.shared.coroutines.add(self.shared.runtime.memory(), object);
        let mut segment = self.new_segment(Role::Coroutine { object, slot });
        let signature = self.shared.runtime.program().signature(function);
        let (given, later) = signature.parameters.split_at(count);
        segment.held = Values::new(given.iter().copied(), &self.context.transfer[2..]);
        (segment.expects, segment.returns) =
            (Kinds::of(later.iter().copied()), Kinds::of(signature.results.iter().copied()));
        segment.unstarted = Some(function);
        self.shared.coroutines.suspend(slot, segment);
        if let Some(heap) = &mut *lock(&self.shared.runtime.heap) {
            heap.young_burden += COROUTINE_BYTES + std::mem::take(&mut self.context.stack_growth);
            if heap.is_due(0) {
                // One buffer could hold thousands more.
                self.context.heap_limit = self.context.heap_top;
            }
        }
    }

    pub(super) fn resume(&mut self, detail: usize, budget: Option<u64>) -> Result<(), Stop> {
        let (sent, wanted) = Kinds::unpack(detail);
        let mut coroutine = self.shared.unshelve(self.arguments())?;
        let (expects, is_too_deep) = (coroutine.expects, self.waiting.len() >= MAX_NESTED_STACKS);
        if expects != sent && expects != Kinds::IGNORED || is_too_deep {
            self.shared.shelve(coroutine);
            return Err(match is_too_deep {
                true => too_deep().into(),
                false => disagreement("`RESUME`", sent, "the coroutine", expects),
            });
        }
        self.current.expects = wanted;
        self.settle_steps();
        if let Some(function) = coroutine.unstarted.take() {
            let given = std::mem::take(&mut coroutine.held);
            self.context.transfer.copy_within(1..=MAX_PASSED_VALUES, given.len());
            given.store(&mut self.context.transfer);
            self.shared.engine.begin(&mut coroutine.stack, function);
            self.catch_up();
        }
        coroutine.budget = budget;
        let inner = coroutine.take_inner();
        for segment in [coroutine].into_iter().chain(inner) {
            self.steps.is_budgeted |= segment.budget.is_some();
            let waiting = self.switch_to(segment);
            self.waiting.push(waiting);
        }
        self.issue_steps();
        if expects == Kinds::IGNORED { self.take_step() } else { Ok(()) }
    }

    pub(super) fn suspend(&mut self, detail: usize) -> Result<(), Stop> {
        let (sent, wanted) = Kinds::unpack(detail);
        let depth = self.depth_of_coroutine(self.arguments())?;
        let expects = self.waiting[depth - 1].expects;
        if expects != sent {
            return Err(disagreement("`SUSPEND`", sent, "`RESUME`", expects));
        }
        let is_budgeted = self.steps.is_budgeted;
        if is_budgeted {
            self.settle_steps();
        }
        self.detach(depth, wanted);
        self.context.transfer[0] = SUSPENDED;
        if is_budgeted {
            self.issue_steps();
        }
        Ok(())
    }

    /// Suspends the coroutine at a depth in the chain, whose budget is spent.
    pub(super) fn preempt(&mut self, depth: usize) {
        self.detach(depth, Kinds::IGNORED);
        self.answer_without_values(PREEMPTED);
    }

    /// Where in the chain a running coroutine is, or the innermost if `wanted` is nil.
    fn depth_of_coroutine(&self, wanted: u32) -> Result<usize, Stop> {
        if self.current.role.is_suspended_by(wanted) {
            return Ok(self.waiting.len());
        }
        let depth =
            self.waiting.iter().rposition(|segment| segment.role.is_suspended_by(wanted)).ok_or_else(
                || match wanted {
                    0 => Stop::error("no coroutine is running, so none can be suspended"),
                    _ => Stop::error("this coroutine is not running on this thread, so it cannot be suspended"),
                },
            )?;
        match self.current.is_entered() || self.waiting[depth..].iter().any(|segment| segment.is_entered()) {
            true => Err(Stop::error("a coroutine cannot be suspended across a host function")),
            false => Ok(depth),
        }
    }

    /// Suspends the chain from `depth` on, as one coroutine.
    fn detach(&mut self, depth: usize, expects: Kinds) {
        let coroutine = if depth < self.waiting.len() { self.detach_with_inner(depth) } else { self.detach_current() };
        let Some(mut coroutine) = coroutine else { return };
        (coroutine.expects, coroutine.budget) = (expects, None);
        self.shared.shelve(coroutine);
    }

    fn detach_current(&mut self) -> Option<Box<Segment<E::Stack>>> {
        let resumer = self.waiting.pop()?;
        Some(self.switch_to(resumer))
    }

    fn detach_with_inner(&mut self, depth: usize) -> Option<Box<Segment<E::Stack>>> {
        let mut inner = self.waiting.split_off(depth + 1);
        let mut coroutine = self.waiting.pop()?;
        inner.extend(self.detach_current());
        coroutine.extras().inner = inner;
        coroutine.extras().expects_of_inner = coroutine.expects;
        Some(coroutine)
    }

    pub(super) fn current_coroutine(&self) -> u32 {
        self.chain().rev().find_map(|segment| segment.role.coroutine()).unwrap_or(0)
    }

    pub(super) fn coroutine_status(&self, object: u32) -> Result<i32, Cause> {
        let found = self.shared.coroutines.find(self.shared.runtime.memory(), object)?;
        Ok(found.map_or(0, |(_, slot)| if slot.suspended.is_full() { 1 } else { 2 }))
    }
}

impl<E: Engine> Shared<E> {
    /// Takes a coroutine out of its slot.
    #[inline(always)]
    pub(super) fn unshelve(&self, object: u32) -> Result<Box<Segment<E::Stack>>, Stop> {
        let found = self.coroutines.find(self.runtime.memory(), object)?;
        let (_, slot) = found.ok_or_else(|| Stop::error("this coroutine has finished, so it cannot be resumed"))?;
        let coroutine = slot.suspended.take(&self.runtime);
        coroutine.ok_or_else(|| Stop::error("this coroutine is running, so it cannot be resumed"))
    }

    /// Puts a coroutine into its slot, where other threads and the collector look for it.
    #[inline(always)]
    pub(super) fn shelve(&self, coroutine: Box<Segment<E::Stack>>) {
        if let Role::Coroutine { slot, .. } = coroutine.role {
            self.coroutines.suspend(slot, coroutine);
        }
    }
}

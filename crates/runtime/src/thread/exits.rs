//! Calls with a mark or a clean-up, and the ways in which a segment ends: a return, an exit, a trap.

use rootstock_machine::limits::MAX_PASSED_VALUES;

use super::Thread;
use super::coroutines::disagreement;
use crate::segment::{Role, Unwinding};
use crate::values::{Kinds, Values};
use crate::{Cause, Engine, Stop};

const RETURNED: u64 = 0;
const EXITED: u64 = 1;
const TRAPPED: u64 = 2;

impl<E: Engine> Thread<E> {
    /// Answers an instruction whose callee has given no values.
    pub(super) fn answer_without_values(&mut self, how: u64) {
        self.context.transfer[0] = how;
        self.context.transfer[1..=MAX_PASSED_VALUES].fill(0);
    }

    /// Calls the code value in word 0 on a new segment. A mark takes its place as first argument.
    pub(super) fn call_apart(&mut self, detail: usize, role: impl FnOnce(u64) -> Role) -> Result<(), Cause> {
        let (function, (_, wanted)) = (self.callee(), Kinds::unpack(detail));
        self.last_mark += 1;
        let mut segment = self.new_segment(role(self.last_mark));
        if segment.role == Role::Ensured {
            let count = self.shared.runtime.program().signature(function).parameters.len();
            self.context.transfer.copy_within(1..=count, 0);
        } else {
            self.context.transfer[0] = self.last_mark;
        }
        (self.current.expects, segment.returns) = (wanted, wanted);
        self.shared.engine.begin(&mut segment.stack, function);
        self.push(segment)
    }

    /// Gives the results of the current segment's function to the segment that waits for them.
    pub(super) fn return_from_segment(&mut self) -> Result<(), Stop> {
        let returns = self.current.returns;
        self.pop();
        if returns != self.current.expects {
            return Err(disagreement("the coroutine's function", returns, "`RESUME`", self.current.expects));
        }
        self.context.transfer.copy_within(..MAX_PASSED_VALUES, 1);
        self.context.transfer[0] = RETURNED;
        Ok(())
    }

    /// Takes a mark, and values of the kinds `sent`.
    pub(super) fn exit(&mut self, sent: Kinds) -> Result<(), Stop> {
        let mark = self.arguments();
        let depth = self.depth_of_mark(mark)?;
        let expects = self.waiting[depth - 1].expects;
        if expects != sent {
            return Err(disagreement("`EXIT`", sent, "the call with its mark", expects));
        }
        self.unwind_exit(mark, depth, sent);
        Ok(())
    }

    fn depth_of_mark(&self, wanted: u64) -> Result<usize, Stop> {
        let mut crosses_host = false;
        let inside = self.chain().rev().position(|segment| {
            crosses_host |= segment.is_entered();
            matches!(segment.role, Role::Marked { mark, .. } if mark == wanted)
        });
        match inside {
            Some(_) if crosses_host => Err(Stop::error("an exit cannot cross a host function")),
            Some(inside) => Ok(self.waiting.len() - inside),
            None => Err(Stop::error("the call to exit from has ended, or is not under way on this thread")),
        }
    }

    /// Ends the segments down to the one at `depth`, or to the first that has a clean-up.
    fn unwind_exit(&mut self, mark: u64, depth: usize, sent: Kinds) {
        while self.waiting.len() >= depth {
            let has_clean_up = self.current.role == Role::Ensured;
            self.pop();
            if has_clean_up {
                let values = Values::new(sent.iter(), &self.context.transfer[1..]);
                return self.interrupt(Unwinding::Exit { mark, depth, values });
            }
        }
        self.context.transfer[0] = EXITED;
    }

    /// Lets the current segment run its clean-up, after which it asks to go on with `unwinding`.
    fn interrupt(&mut self, unwinding: Unwinding) {
        self.current.extras().unwinding.push(unwinding);
        self.answer_without_values(EXITED);
    }

    pub(super) fn continue_unwinding(&mut self) -> Result<(), Stop> {
        match self.current.extras().unwinding.pop() {
            Some(Unwinding::Trap(stop)) => Err(stop),
            Some(Unwinding::Exit { mark, depth, values }) => {
                // A clean-up that suspends may be resumed from somewhere else.
                let role = self.waiting.get(depth).unwrap_or(&self.current).role;
                let is_in_place = matches!(role, Role::Marked { mark: found, .. } if found == mark);
                let is_in_place = is_in_place && depth <= self.waiting.len() && self.depth == 1;
                let depth = if is_in_place { depth } else { self.depth_of_mark(mark)? };
                values.store(&mut self.context.transfer[1..]);
                self.unwind_exit(mark, depth, values.kinds());
                Ok(())
            }
            None => Err(Stop::error("no exit or trap is under way")),
        }
    }

    /// Ends segments until one catches the trap or has a clean-up. Gives it back if Rust code waits
    /// for the one that it reaches first.
    #[cold]
    pub(super) fn unwind_trap(&mut self, mut stop: Stop) -> Result<(), Stop> {
        let mut can_be_caught = false;
        if let Stop::Trap(trap) = &mut stop {
            // Filling a stack takes long, and may take few steps.
            if let (Cause::StackOverflow, Err(late)) = (&trap.cause, self.check_time()) {
                trap.cause = late;
            }
            can_be_caught = trap.cause.can_be_caught();
            // The backtrace of a trap that is sure to be caught would be work for nothing.
            let handler = self.chain().rev().find(|segment| {
                matches!(segment.role, Role::Entered | Role::Ensured | Role::Marked { catches: true, .. })
            });
            let is_caught = can_be_caught && handler.is_some_and(|segment| matches!(segment.role, Role::Marked { .. }));
            if !is_caught && trap.backtrace.frames.is_empty() {
                trap.backtrace = self.shared.backtrace(self.chain());
            }
        }
        while !self.current.is_entered() {
            let role = self.current.role;
            self.pop();
            match role {
                Role::Marked { catches: true, .. } if can_be_caught => {
                    self.caught = stop.to_string();
                    self.answer_without_values(TRAPPED);
                    return Ok(());
                }
                Role::Ensured if can_be_caught => {
                    self.interrupt(Unwinding::Trap(stop));
                    return Ok(());
                }
                _ => {}
            }
        }
        Err(stop)
    }
}

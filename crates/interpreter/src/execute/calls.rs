//! Making and leaving frames. Each of these needs the cursor just past a step of its kind.

use rootstock_runtime::Row;

use super::{Cursor, Halt, Stopped, routine_in};
use crate::decode::Routine;
use crate::stack::bottom;
use crate::step::Step;

impl Cursor<'_, '_> {
    #[inline(always)]
    pub(super) fn named_row(&self, step: &Step) -> *const Row {
        (self.run.context.rows as *const Row).wrapping_add(step.a as usize)
    }

    /// Takes the next step of a list.
    #[inline(always)]
    unsafe fn operand(&mut self) -> u64 {
        // SAFETY: the list is that long, and the slot lies in the frame.
        unsafe {
            let slot = self.take().a;
            self.get(slot)
        }
    }

    /// Puts the operands that follow in the transfer area.
    #[inline(always)]
    pub(super) unsafe fn transfer(&mut self, count: u32) {
        for index in 0..count as usize {
            // SAFETY: the area has room for the longest list.
            unsafe { *self.run.context.transfer.get_unchecked_mut(index) = self.operand() };
        }
    }

    /// The callee's routine, if it has one and its frame fits at `offset` from this one. If not,
    /// the step is taken back, to be run again once that has been seen to.
    #[inline(always)]
    unsafe fn callee<'r>(&mut self, row: *const Row, offset: usize) -> Result<&'r Routine, Stopped> {
        self.run.context.callee = row as u64;
        // SAFETY: the row is the program's, and the frame lies in the stack.
        let (routine, room) = unsafe { (routine_in(&*row), self.run.stack_end.offset_from_unsigned(self.slots)) };
        routine.filter(|routine| offset + routine.frame_size <= room).ok_or_else(|| {
            self.next = self.next.wrapping_sub(1);
            _ = self.stop(Halt::Unprepared(offset));
            Stopped
        })
    }

    #[inline(always)]
    pub(super) unsafe fn call(&mut self, row: *const Row, step: &Step, count: u32) -> Result<(), Stopped> {
        // SAFETY: the new frame fits, and has a slot for each argument.
        unsafe {
            let routine = self.callee(row, step.c as usize)?;
            let frame = self.slots.add(step.c as usize);
            for index in 0..count as usize {
                *frame.add(index) = self.operand();
            }
            (*frame.sub(2), *frame.sub(1)) = (self.next as u64, row as u64);
            (self.slots, self.next) = (frame, routine.steps.as_ptr());
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) unsafe fn tail_call(&mut self, row: *const Row, step: &Step) -> Result<(), Stopped> {
        // SAFETY: as for a call, with the new frame in the place of this one.
        unsafe {
            let routine = self.callee(row, 0)?;
            self.transfer(step.b);
            self.slots.copy_from_nonoverlapping(self.run.context.transfer.as_ptr(), routine.parameters);
            (*self.slots.sub(1), self.next) = (row as u64, routine.steps.as_ptr());
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) unsafe fn leave(&mut self, count: u32) -> Result<(), Stopped> {
        // SAFETY: the call has written the header, and has a step for each result.
        unsafe {
            let mut resume = *self.slots.sub(2) as *const Step;
            let caller = self.slots.sub((*resume.sub(1)).c as usize);
            if resume == bottom() {
                self.transfer(count);
            } else {
                for _ in 0..count {
                    *caller.add((*resume).a as usize) = self.operand();
                    resume = resume.add(1);
                }
            }
            (self.slots, self.next) = (caller, resume);
        }
        Ok(())
    }
}

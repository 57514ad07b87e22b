//! The interpreter's activations.
//!
//! ```text
//! … caller's slots | return step | row | registers… scratch… | return step | row | …
//!                  |      header       ^ base
//! ```
//!
//! The return step follows the call's operands, and the step before it holds the size of the
//! caller's frame. None of this is in guest memory.
#![allow(unsafe_code)]

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Acquire;

use rootstock_machine::FunctionId;
use rootstock_machine::limits::MAX_STACK_BYTES;
use rootstock_runtime::{Activation, Context, Row, Visitor, try_to};
use rootstock_source::Span;

use crate::decode::Routine;
use crate::step::{Code, Step};

pub(crate) const HEADER_WORDS: usize = 2;

/// The caller of the function at the bottom of every stack: a frame of no slots.
static BOTTOM: [Step; 2] = [Step::new(Code::Operand, 0, 0, HEADER_WORDS as u32), Step::new(Code::Finish, 0, 0, 0)];

#[inline(always)]
pub(crate) fn bottom() -> *const Step {
    BOTTOM.as_ptr().wrapping_add(1)
}

/// The interpreter's part of a coroutine.
///
/// It points into the [`Interpreter`](crate::Interpreter) and the program that last ran it, and
/// must be used with no others, and not after them.
#[derive(Clone, Debug, Default)]
pub struct Stack {
    pub(crate) words: Vec<u64>,
    /// Where the innermost frame's slots start; 0 if there is none.
    pub(crate) base: usize,
    /// The address of the next step.
    pub(crate) next: usize,
    /// The function to call first, until it has been.
    pub(crate) starting: Option<FunctionId>,
}

impl Stack {
    /// Empties the stack, and makes its next run call `function`.
    #[inline]
    pub fn begin(&mut self, function: FunctionId) {
        (self.base, self.next, self.starting) = (0, bottom() as usize, Some(function));
    }

    /// Empties the stack.
    #[inline]
    pub fn clear(&mut self) {
        (self.base, self.next, self.starting) = (0, bottom() as usize, None);
    }

    /// The bytes that it takes.
    #[inline]
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.words)
    }

    /// Whether it holds no activation, and is not about to.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.base == 0 && self.starting.is_none()
    }

    /// Makes room for `size` words in all. Tells whether it could.
    #[cold]
    pub(crate) fn grow(&mut self, size: usize) -> bool {
        let most = MAX_STACK_BYTES / size_of::<u64>();
        let roomy = size.max(2 * self.words.len()).min(most);
        let possible = size <= most && try_to(|| self.words.try_reserve_exact(roomy - self.words.len()));
        if possible {
            self.words.resize(roomy, 0);
        }
        possible
    }

    /// The function and the code of the frame at `base`.
    fn frame<'interpreter>(&self, base: usize) -> (FunctionId, &'interpreter Routine) {
        // SAFETY: a call wrote this header, with a row that it had seen to hold a routine.
        let row = unsafe { &*(self.words[base - 1] as *const Row) };
        // SAFETY: as above; the interpreter keeps its routines.
        (row.function(), unsafe { &*(row.decoded.load(Acquire) as *const Routine) })
    }

    /// The base of the caller of the frame at `base`, and the step that it will go on with.
    fn caller(&self, base: usize) -> (usize, usize) {
        let next = self.words[base - 2] as usize;
        // SAFETY: a return step is never the first of its routine.
        let frame_size = unsafe { (*(next as *const Step).sub(1)).c };
        (base - frame_size as usize, next)
    }

    /// Tells where each activation stands, innermost first.
    pub fn frames(&self, visit: &mut dyn FnMut(FunctionId, Span)) {
        _ = self.activations(&mut |activation| {
            visit(activation.function, activation.span);
            ControlFlow::Continue(())
        });
    }

    /// Shows each activation, innermost first.
    pub fn activations(&self, visit: &mut Visitor) -> ControlFlow<()> {
        let (mut base, mut next) = (self.base, self.next);
        while base != 0 {
            let (function, routine) = self.frame(base);
            let step = routine.index_of(next);
            visit(Activation {
                function,
                span: routine.spans[step.saturating_sub(1)],
                height: (0, base),
                registers: &self.words[base..],
                references: routine.references_at(step),
                bindings: &[],
                coroutine: 0,
                coroutine_start: 0,
            })?;
            (base, next) = self.caller(base);
        }
        ControlFlow::Continue(())
    }

    /// Replaces each live reference, and gives the number of frames.
    pub fn roots(&mut self, visit: &mut dyn FnMut(u32) -> u32) -> usize {
        let (mut base, mut next, mut frames) = (self.base, self.next, 0);
        while base != 0 {
            let routine = self.frame(base).1;
            for register in routine.references_at(routine.index_of(next)) {
                let word = &mut self.words[base + register.index()];
                *word = visit(*word as u32).into();
            }
            (base, next) = self.caller(base);
            frames += 1;
        }
        frames
    }

    /// After [`Pause::HotFunction`](crate::Pause), takes back the call so that native code can make
    /// it. The arguments go to the transfer area, and the next run expects the results there.
    #[inline]
    pub fn hand_over_call(&mut self, context: &mut Context) {
        let parameters = self.frame(self.base).1.parameters;
        context.transfer[..parameters].copy_from_slice(&self.words[self.base..][..parameters]);
        (self.base, self.next) = self.caller(self.base);
    }

    /// The address of the innermost frame's registers, a word each. It holds until the next run.
    #[inline]
    pub fn registers_address(&mut self) -> u64 {
        self.words[self.base..].as_mut_ptr() as u64
    }

    /// After [`Pause::HotLoop`](crate::Pause), makes the next run go on at the start of a block.
    #[inline]
    pub fn continue_at(&mut self, block: usize) {
        let routine = self.frame(self.base).1;
        self.next = routine.steps[routine.counters[block].start as usize..].as_ptr() as usize;
    }
}

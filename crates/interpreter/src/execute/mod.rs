//! Running steps. Each has a handler, which ends by calling that of the next.
//!
//! An optimised build makes those calls jumps. Nothing depends on that: the chain of calls is cut
//! after a fixed number of them.
//!
//! The handlers index slots and follow jumps unchecked. That is sound because steps come only from
//! verified code: each slot lies in its frame, each jump in its routine, no routine runs off its
//! end, and each call agrees with its callee's signature.
#![allow(unsafe_code)]

mod actions;
mod calls;
mod fusion;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rootstock_runtime::{Context, Row, Runtime, View};

use crate::decode::Routine;
use crate::stack::{HEADER_WORDS, bottom};
use crate::step::Step;
use crate::{Interpreter, Pause, Stack};

/// How many handlers may call one another.
const FUEL: usize = if cfg!(debug_assertions) { 32 } else { 1024 };

/// What a run needs besides its [`Cursor`].
struct Run<'a> {
    runtime: &'a Runtime,
    context: &'a mut Context,
    first_entry: u64,
    stack_end: *mut u64,
    /// Where the handlers have stopped, and why.
    next: *const Step,
    slots: *mut u64,
    halt: Halt,
}

#[derive(Clone, Copy)]
enum Halt {
    Pause(Pause),
    OutOfFuel,
    /// This block has passed its threshold.
    Warm(u32),
    /// The next step is a call, and needs the routine in [`Context::callee`], and room for its frame
    /// this many words on.
    Unprepared(usize),
}

/// What passes from handler to handler in the processor's registers.
struct Cursor<'r, 'a> {
    next: *const Step,
    slots: *mut u64,
    memory: View<'a>,
    run: &'r mut Run<'a>,
    /// The result of the step before, within one handler.
    last: u64,
    /// Whether a branch has been taken, within one handler.
    has_jumped: bool,
}

/// An action that stops has said why in [`Run::halt`].
struct Stopped;

/// What one step does, or several.
trait Action {
    /// # Safety
    /// The cursor must be at steps for which this action was chosen, with their frame.
    unsafe fn perform(cursor: &mut Cursor) -> Result<(), Stopped>;
}

type Handler = for<'a> unsafe fn(*const Step, *mut u64, View<'a>, &mut Run<'a>, usize);

/// # Safety
/// As for [`Action::perform`].
unsafe fn handle<'a, A: Action>(next: *const Step, slots: *mut u64, memory: View<'a>, run: &mut Run<'a>, fuel: usize) {
    let mut cursor = Cursor { next, slots, memory, run, last: 0, has_jumped: false };
    // SAFETY: an action leaves the cursor at a step, whose handler suits it.
    unsafe {
        let goes_on = A::perform(&mut cursor).is_ok();
        let Cursor { next, slots, run, .. } = cursor;
        if goes_on && fuel != 1 {
            return fusion::handler(&*next)(next, slots, memory, run, fuel - 1);
        }
        end_chain(next, slots, run);
    }
}

/// A call of this is what keeps each handler's ways out from the middle of its code.
#[cold]
#[inline(never)]
fn end_chain(next: *const Step, slots: *mut u64, run: &mut Run) {
    (run.next, run.slots) = (next, slots);
}

/// The row of the function whose frame this is.
///
/// # Safety
/// A call must have made the frame.
#[inline(always)]
unsafe fn row_of<'a>(slots: *mut u64) -> &'a Row {
    // SAFETY: the call has put the row in the header, and the program keeps its rows.
    unsafe { &*(*slots.sub(1) as *const Row) }
}

/// The routine of a function, if it has been decoded.
#[inline(always)]
fn routine_in(row: &Row) -> Option<&Routine> {
    // SAFETY: the interpreter keeps its routines, and only it sets this word of a row.
    unsafe { (row.decoded.load(Acquire) as *const Routine).as_ref() }
}

impl Interpreter {
    /// Finds a callee's routine, and makes room for its frame at `offset` from the innermost.
    fn prepare<'a>(&self, runtime: &Runtime, stack: &mut Stack, row: &'a Row, offset: usize) -> Option<&'a Routine> {
        if routine_in(row).is_none() {
            row.decoded.store(self.routine(runtime.program(), row.function()) as u64, Release);
        }
        let routine = routine_in(row)?;
        let size = stack.base + offset + routine.frame_size;
        (size <= stack.words.len() || stack.grow(size)).then_some(routine)
    }

    /// Runs until the code needs the runtime or gets hot. Running again goes on from there.
    ///
    /// The context must show this runtime's rows, and every call must be of a function in them.
    pub fn run(&self, runtime: &Runtime, stack: &mut Stack, context: &mut Context) -> Pause {
        if let Some(function) = stack.starting.take() {
            // SAFETY: the caller has promised that there is such a row.
            let row = unsafe { &*(context.rows as *const Row).add(function.index()) };
            let Some(routine) = self.prepare(runtime, stack, row, HEADER_WORDS) else { return Pause::Overflow };
            context.callee = std::ptr::from_ref(row) as u64;
            stack.words[..HEADER_WORDS].copy_from_slice(&[bottom() as u64, context.callee]);
            stack.words[HEADER_WORDS..][..routine.parameters].copy_from_slice(&context.transfer[..routine.parameters]);
            (stack.base, stack.next) = (HEADER_WORDS, routine.steps.as_ptr() as usize);
        }
        let first_entry = self.profiling.map_or(0, |profiling| profiling.first_entry);
        loop {
            let (words, next) = (stack.words.as_mut_ptr_range(), stack.next as *const Step);
            let (slots, halt) = (words.start.wrapping_add(stack.base), Halt::OutOfFuel);
            let mut run = Run { runtime, context, first_entry, stack_end: words.end, next, slots, halt };
            // SAFETY: see the top of this file. A frame is made only after checking that it fits.
            unsafe {
                fusion::handler(&*next)(next, slots, runtime.memory().view(), &mut run, FUEL);
                (stack.base, stack.next) = (run.slots.offset_from_unsigned(words.start), run.next as usize);
                match run.halt {
                    Halt::Pause(pause) => return pause,
                    Halt::Warm(block) => {
                        let (row, block) = (row_of(run.slots), block as usize);
                        if self.profiling.zip(routine_in(row)).is_some_and(|(on, it)| on.confirms(&it.counters, block))
                        {
                            return if block == 0 {
                                Pause::HotFunction(row.function())
                            } else {
                                Pause::HotLoop(row.function(), block)
                            };
                        }
                    }
                    Halt::OutOfFuel if stack.base == 0 => {}
                    Halt::OutOfFuel => {
                        // Only a routine that takes time is found running here.
                        if let Some(routine) = routine_in(row_of(run.slots)).filter(|one| !one.is_fused.load(Relaxed))
                            && !routine.is_fused.swap(true, Relaxed)
                        {
                            fusion::fuse(&routine.steps);
                        }
                    }
                    Halt::Unprepared(offset) => {
                        if self.prepare(runtime, stack, &*(context.callee as *const Row), offset).is_none() {
                            // So that the backtrace shows the call.
                            stack.next += size_of::<Step>();
                            return Pause::Overflow;
                        }
                    }
                }
            }
        }
    }
}

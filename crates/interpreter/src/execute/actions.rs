//! What each step does.

use std::hint::unreachable_unchecked;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::{self, Relaxed};
use std::sync::atomic::{AtomicU8, fence};

use rootstock_machine::semantics::{Access, Undefined, evaluate};
use rootstock_machine::{Kind, Op};
use rootstock_runtime::{self as runtime, Context, Probe, Row, Service};

use super::{Action, Cursor, Halt, Handler, Stopped, handle, routine_in, row_of};
use crate::Pause;
use crate::profile::Counter;
use crate::step::{Code, Step, widen, with_codes};

type Done = Result<(), Stopped>;

/// The action of one step.
pub(super) trait Single {
    const CODE: Code;

    /// # Safety
    /// The step must have this code, and the cursor must have just passed it. `source` says which
    /// of its inputs is the result of the step before.
    unsafe fn perform(cursor: &mut Cursor, step: &Step, source: Source) -> Done;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Slots,
    LastIsB,
    LastIsC,
}

/// A step by itself, one whose `b` is the last result, and one whose `c` is.
pub(super) struct Do<S>(PhantomData<S>);
pub(super) struct OnB<S>(PhantomData<S>);
pub(super) struct OnC<S>(PhantomData<S>);

macro_rules! sources {
    ($($wrapper:ident: $source:ident,)*) => {$(
        impl<S: Single> Action for $wrapper<S> {
            #[cfg_attr(not(debug_assertions), inline(always))]
            unsafe fn perform(cursor: &mut Cursor) -> Done {
                // SAFETY: the caller has promised such a step.
                unsafe {
                    let step = cursor.take();
                    S::perform(cursor, step, Source::$source)
                }
            }
        }
    )*};
}
sources! { Do: Slots, OnB: LastIsB, OnC: LastIsC, }

/// One copy of all of [`evaluate`], for the instructions that have no code of their own.
#[inline(never)]
fn evaluate_any(op: Op, kind: Kind, a: u64, b: u64) -> Result<u64, Undefined> {
    evaluate(op, kind, a, b)
}

#[inline(always)]
fn constant(step: &Step) -> u64 {
    u64::from(step.c) << 32 | u64::from(step.b)
}

#[inline(always)]
fn truncate(kind: Kind, word: u64) -> u64 {
    if kind == Kind::I64 { word } else { (word as u32).into() }
}

/// The unsafe ones of these need slots and steps that verified code names.
impl Cursor<'_, '_> {
    #[inline(always)]
    pub(super) unsafe fn take<'s>(&mut self) -> &'s Step {
        // SAFETY: no routine runs off its end.
        unsafe {
            self.next = self.next.add(1);
            &*self.next.sub(1)
        }
    }

    #[inline(always)]
    pub(super) unsafe fn get(&self, slot: u32) -> u64 {
        // SAFETY: the slot lies in the frame.
        unsafe { *self.slots.add(slot as usize) }
    }

    #[inline(always)]
    unsafe fn set(&mut self, slot: u32, word: u64) -> Done {
        self.last = word;
        // SAFETY: the slot lies in the frame.
        unsafe { *self.slots.add(slot as usize) = word };
        Ok(())
    }

    #[inline(always)]
    unsafe fn input(&self, slot: u32, is_last: bool) -> u64 {
        // SAFETY: the slot lies in the frame.
        if is_last { self.last } else { unsafe { self.get(slot) } }
    }

    #[inline(always)]
    pub(super) fn stop(&mut self, halt: Halt) -> Done {
        self.run.halt = halt;
        Err(Stopped)
    }

    #[inline(always)]
    fn ask(&mut self, request: impl Into<runtime::Request>) -> Done {
        self.stop(Halt::Pause(Pause::Request(request.into())))
    }

    #[inline(always)]
    fn jump_if(&mut self, holds: bool, step: &Step) -> Done {
        if holds {
            // Keeps this a branch: as a conditional move it would delay every later step.
            std::sync::atomic::compiler_fence(Ordering::SeqCst);
            self.has_jumped = true;
            return self.jump(step);
        }
        Ok(())
    }

    #[inline(always)]
    fn jump(&mut self, step: &Step) -> Done {
        self.next = self.next.wrapping_offset(step.a as i32 as isize);
        Ok(())
    }

    #[inline(always)]
    unsafe fn give(&mut self, step: &Step, result: Result<u64, Undefined>) -> Done {
        match result {
            // SAFETY: the slot lies in the frame.
            Ok(word) => unsafe { self.set(step.a, word) },
            Err(undefined) => self.ask(Service::from(undefined)),
        }
    }

    #[inline(always)]
    fn out_of_bounds(&mut self, address: u32) -> Done {
        self.run.context.transfer[0] = address.into();
        self.ask(Service::OutOfBounds)
    }

    #[inline(always)]
    unsafe fn compute(&mut self, step: &Step, op: Op, kind: Kind, [b, c]: [u64; 2]) -> Done {
        // SAFETY: the slot lies in the frame.
        unsafe { self.give(step, evaluate(op, kind, b, c)) }
    }

    #[inline(always)]
    unsafe fn branch(&mut self, step: &Step, op: Op, kind: Kind, [b, c]: [u64; 2]) -> Done {
        self.jump_if(evaluate(op, kind, b, c) == Ok(1), step)
    }

    #[inline(always)]
    unsafe fn load(&mut self, step: &Step, op: Op, kind: Kind, [b, c]: [u64; 2]) -> Done {
        // SAFETY: the instruction is a load, and the slot lies in the frame.
        unsafe {
            let access = Access::of(op, kind).unwrap_unchecked();
            match self.memory.load(access.address(b, c), access.bytes) {
                Some(bits) => self.set(step.a, access.extend(bits)),
                None => self.out_of_bounds(access.address(b, c)),
            }
        }
    }

    #[inline(always)]
    unsafe fn store(&mut self, step: &Step, op: Op, kind: Kind, [b, c]: [u64; 2]) -> Done {
        // SAFETY: the instruction is a store, and the slot lies in the frame.
        let (access, word) = unsafe { (Access::of(op, kind).unwrap_unchecked(), self.get(step.a)) };
        match self.memory.store(access.address(b, c), access.bytes, word) {
            Some(()) => Ok(()),
            None => self.out_of_bounds(access.address(b, c)),
        }
    }

    #[inline(always)]
    unsafe fn context_word(&mut self, step: &Step) -> *mut u64 {
        // SAFETY: lowering names only words of the context.
        unsafe { std::ptr::from_mut(self.run.context).byte_add(step.c as usize).cast() }
    }

    /// Counts a run of a block, and stops if `runs` makes of that more than its threshold.
    #[inline(always)]
    unsafe fn count(&mut self, step: &Step, runs: impl FnOnce(u32) -> u32) -> Done {
        // SAFETY: the routine keeps its counters.
        let counter = unsafe { &*(constant(step) as *const Counter) };
        if runs(counter.count()) > counter.threshold.load(Relaxed) { self.stop(Halt::Warm(step.a)) } else { Ok(()) }
    }

    #[inline(always)]
    fn passes_line(&self, request: u32) -> bool {
        self.run.runtime.program().lines().pass(Probe::from(runtime::Request(request)))
    }
}

/// Defines the action of each of some codes.
macro_rules! actions {
    (|$cursor:ident, $step:ident, $source:ident| $($name:ident => $work:expr,)*) => {$(
        pub(super) struct $name;

        impl Single for $name {
            const CODE: Code = Code::$name;

            #[cfg_attr(not(debug_assertions), inline(always))]
            #[allow(unused_unsafe, unused_variables)]
            unsafe fn perform($cursor: &mut Cursor, $step: &Step, $source: Source) -> Done {
                // SAFETY: the step comes from verified code.
                unsafe { $work }
            }
        }
    )*};
}

macro_rules! define_families {
    ($($family:ident { $($slots:ident $constant:ident: $op:ident $kind:ident,)* })*; $($(#[$doc:meta])* $other:ident,)*) => {
        actions! { |it, step, source| $($(
            $slots => {
                let inputs = [it.input(step.b, source == Source::LastIsB), it.input(step.c, source == Source::LastIsC)];
                it.$family(step, Op::$op, Kind::$kind, inputs)
            },
            $constant => {
                let inputs = [it.input(step.b, source == Source::LastIsB), widen(step.c)];
                it.$family(step, Op::$op, Kind::$kind, inputs)
            },
        )*)* }

        /// The handler of each code.
        pub(super) const HANDLERS: &[Handler] =
            &[$($(handle::<Do<$slots>>, handle::<Do<$constant>>,)*)* $(handle::<Do<$other>>,)*];
    };
}
with_codes!(define_families);

actions! { |it, step, source|
    Compute => it.give(step, evaluate_any(step.op, step.kind, it.get(step.b), it.get(step.c))),
    Branch => it.jump_if(evaluate_any(step.op, step.kind, it.get(step.b), it.get(step.c)) == Ok(1), step),
    Load => it.load(step, step.op, step.kind, [it.get(step.b), it.get(step.c)]),
    Store => it.store(step, step.op, step.kind, [it.get(step.b), it.get(step.c)]),
    Move => it.set(step.a, it.input(step.b, source == Source::LastIsB)),
    Constant => it.set(step.a, constant(step)),
    MoveIf => if truncate(step.kind, it.get(step.b)) != 0 { it.set(step.a, it.get(step.c)) } else { Ok(()) },
    Jump => it.jump(step),
    JumpTable => {
        it.next = it.next.add(truncate(step.kind, it.get(step.b)).min(step.c.into()) as usize);
        Do::<Jump>::perform(it)
    },
    Call => it.call(it.named_row(step), step, step.b),
    Call1 => it.call(it.named_row(step), step, 1),
    Call2 => it.call(it.named_row(step), step, 2),
    Call3 => it.call(it.named_row(step), step, 3),
    Call4 => it.call(it.named_row(step), step, 4),
    CallRow => it.call(it.get(step.a) as *const Row, step, step.b),
    TailCall => it.tail_call(it.named_row(step), step),
    TailCallRow => it.tail_call(it.get(step.a) as *const Row, step),
    Return => it.leave(step.b),
    Return0 => it.leave(0),
    Return1 => it.leave(1),
    Request => {
        it.transfer(step.b);
        it.ask(runtime::Request(step.a))
    },
    Operand => unreachable_unchecked(),
    Receive => it.set(step.a, *it.run.context.transfer.get_unchecked(step.b as usize)),
    ContextGet => {
        let word = *it.context_word(step);
        it.set(step.a, word)
    },
    ContextPut => {
        *it.context_word(step) = it.get(step.a);
        Ok(())
    },
    HostGet => it.set(step.a, *(it.get(step.b) as *const u64).add(step.c as usize)),
    HostPut => {
        *(it.get(step.b) as *mut u64).add(step.c as usize) = it.get(step.a);
        Ok(())
    },
    Atomic => {
        let (address, operands) = (it.get(step.b) as u32, [it.get(step.c), it.get(step.c + 1)]);
        match it.memory.atomic(step.op, address, step.kind.bytes(), operands) {
            Some(word) => it.set(step.a, word),
            None => it.out_of_bounds(address),
        }
    },
    Release => {
        fence(Ordering::Release);
        Ok(())
    },
    MarkCard => {
        // The store before it has shown the address to be in memory.
        let card = (it.get(step.b) as u32).wrapping_add(it.get(step.c) as u32) >> Context::CARD_SHIFT;
        AtomicU8::from_ptr((it.run.context.cards as *mut u8).add(card as usize)).store(1, Relaxed);
        Ok(())
    },
    Tick => {
        it.run.context.ticks -= 1;
        if it.run.context.ticks < 0 { it.ask(Service::Ticks) } else { Ok(()) }
    },
    Line => if it.passes_line(step.a) { it.ask(runtime::Request(step.a)) } else { Ok(()) },
    Skim => it.jump_if(it.passes_line(step.b), step),
    Count => it.count(step, |runs| runs),
    CountOwn => match row_of(it.slots) {
        row if step.a == 0 && row.entry.load(Relaxed) != it.run.first_entry => {
            it.stop(Halt::Pause(Pause::HotFunction(row.function())))
        }
        // The counts belong to all instances together, but each gets hot by itself.
        row if routine_in(row).is_some_and(|routine| routine.is_shared) => it.count(step, |runs| {
            let heat = row.heat.load(Relaxed) + 1;
            row.heat.store(heat, Relaxed);
            heat.min(runs.into()) as u32
        }),
        _ => it.count(step, |runs| runs),
    },
    Finish => it.ask(Service::Returned),
}

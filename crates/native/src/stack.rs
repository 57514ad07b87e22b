//! A native stack. It starts small, and moves to one twice the size when a frame does not fit.
//!
//! ```text
//! start | red zone | limit … free … | pointer: saved registers | frames … | top
//! ```
//!
//! The only addresses of the stack that it holds are those in its chain of frame records.
#![allow(unsafe_code)]

use std::hint::cold_path;
use std::sync::atomic::Ordering::Acquire;

use rootstock_machine::FunctionId;
use rootstock_machine::limits::MAX_STACK_BYTES;
use rootstock_runtime::{Context, Request, Row, Service, try_to};

use crate::convention::{COMPILE, FAULT, GROW, Word};
use crate::faults;
use crate::switch::{self, RED_ZONE, SAVED_BYTES, address};

const FIRST_BYTES: usize = RED_ZONE + 160;
const SMALL_BYTES: usize = RED_ZONE + 512;

/// The [entry](Row::entry) of a function that is not compiled yet: calling it pauses with
/// [`Pause::Compile`].
#[inline]
pub fn first_entry() -> u64 {
    address(switch::compile)
}

/// Makes a function the context's callee, and gives its entry.
#[inline]
fn choose_callee(context: &mut Context, function: FunctionId) -> u64 {
    assert!(u64::from(function.0) < context.row_count);
    // SAFETY: the context shows that many rows, which the program keeps.
    let row = unsafe { &*(context.rows as *const Row).add(function.index()) };
    context.callee = std::ptr::from_ref(row) as u64;
    row.entry.load(Acquire)
}

/// Why native code has stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// The code needs the runtime.
    Request(Request),
    /// The stack cannot grow.
    Overflow,
    /// This function has no entry yet. It must have one before the next run.
    Compile(FunctionId),
    /// This instance, which is running shared code, is hot.
    Specialize(FunctionId),
}

#[derive(Clone, Copy, Debug, Default)]
enum State {
    #[default]
    Empty,
    Calling {
        function: FunctionId,
    },
    Starting {
        entry: u64,
    },
    Paused {
        pointer: u64,
    },
    /// It has paused for a reason that is still to be read from the context.
    Stopped,
    Faulted {
        counter: u64,
        frame: u64,
    },
}

/// What a function pushes first.
#[repr(C)]
struct FrameRecord {
    caller: u64,
    return_address: u64,
}

/// The native part of a coroutine.
///
/// It points into the [`Jit`](crate::Jit) that last ran on it, and must not run after that is gone.
#[derive(Debug, Default)]
pub struct Stack {
    /// Only the capacity is used: the bytes belong to the code.
    memory: Vec<u128>,
    state: State,
}

impl Stack {
    /// Whether it holds no activation, and is not about to.
    #[inline]
    pub fn is_empty(&self) -> bool {
        matches!(self.state, State::Empty)
    }

    /// Empties the stack.
    #[inline]
    pub fn clear(&mut self) {
        self.state = State::Empty;
    }

    /// The bytes that it takes.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.memory.capacity() * size_of::<u128>()
    }

    /// Empties the stack, and makes its next run call `entry`, which [`Jit`](crate::Jit) gave.
    #[inline]
    pub fn begin(&mut self, entry: u64) {
        self.state = State::Starting { entry };
    }

    /// Empties the stack, and makes its next run call a function through its row.
    #[inline]
    pub fn begin_function(&mut self, function: FunctionId) {
        self.state = State::Calling { function };
    }

    /// The function that it was begun with, until that has been called.
    #[inline]
    pub fn uncalled(&self) -> Option<FunctionId> {
        if let State::Calling { function } = self.state { Some(function) } else { None }
    }

    /// If the function that it is about to call has no native code, empties the stack and gives that.
    #[inline]
    pub fn take_uncompiled(&mut self, context: &mut Context) -> Option<FunctionId> {
        let function = self.uncalled()?;
        let entry = choose_callee(context, function);
        self.state = if entry == first_entry() { State::Empty } else { State::Starting { entry } };
        self.is_empty().then_some(function)
    }

    #[inline]
    fn top(&self) -> u64 {
        self.memory.as_ptr().wrapping_add(self.memory.capacity()) as u64
    }

    /// Runs until the code needs something. Running again goes on from there.
    #[inline(always)]
    pub fn run(&mut self, context: &mut Context) -> Pause {
        if let Some(function) = self.uncalled() {
            self.begin(choose_callee(context, function));
        }
        if let State::Starting { entry } = self.state {
            let words = FIRST_BYTES / size_of::<u128>();
            if self.memory.capacity() == 0 && !try_to(|| self.memory.try_reserve_exact(words)) {
                return Pause::Overflow;
            }
            if let Some(request) = self.enter(context, switch::start, self.top(), entry) {
                return Pause::Request(request);
            }
        }
        loop {
            if let Some(request) = self.go_on(context) {
                return Pause::Request(request);
            }
            let request = Request(context.engine[Word::Request as usize] as u32);
            if !matches!(self.state, State::Stopped) || request == Service::Returned.into() {
                self.state = State::Empty;
                return Pause::Request(Service::Returned.into());
            }
            if let Some(pause) = self.serve(request, context) {
                return pause;
            }
        }
    }

    /// The usual case of [`run`](Stack::run): from one request of the runtime to the next. If it gives none, `run`
    /// must follow at once.
    #[inline(always)]
    pub fn go_on(&mut self, context: &mut Context) -> Option<Request> {
        let State::Paused { pointer } = self.state else { return None };
        let has_just_paused = pointer == context.engine[Word::GuestStack as usize];
        self.enter(context, if has_just_paused { switch::resume } else { switch::resume_other }, pointer, 0)
    }

    /// Switches to the stack with the routine that suits its state. Gives the request, if that is for the runtime.
    #[inline(always)]
    fn enter(&mut self, context: &mut Context, routine: switch::Routine, pointer: u64, entry: u64) -> Option<Request> {
        if context.engine[Word::Pause as usize] == 0 {
            cold_path();
            context.engine[Word::Pause as usize] = address(switch::pause);
            context.engine[Word::PauseKeepingAll as usize] = address(switch::pause_keeping_all);
            context.engine[Word::Grow as usize] = address(switch::grow);
        }
        context.stack_limit = (self.memory.as_mut_ptr() as u64 + RED_ZONE as u64) | context.stress;
        let shared = std::ptr::from_mut(context);
        // SAFETY: the routine suits the state, and the code is compiled from verified modules.
        faults::guard(shared, || unsafe { switch::switch(shared, routine, pointer, entry) });

        let request = Request(context.engine[Word::Request as usize] as u32);
        if request.is_for(Service::Returned) || request.is_for(Service::Engine) {
            self.state = State::Stopped;
            return None;
        }
        self.state = State::Paused { pointer: context.engine[Word::GuestStack as usize] };
        Some(request)
    }

    /// Deals with one of the engine's own requests, or tells what it means.
    #[cold]
    fn serve(&mut self, request: Request, context: &mut Context) -> Option<Pause> {
        let (pointer, detail) = (context.engine[Word::GuestStack as usize], context.engine[Word::Detail as usize]);
        self.state = State::Paused { pointer };
        // SAFETY: both requests that use this are made just after a call through a row.
        let callee = || unsafe { &*(context.callee as *const Row) }.function();
        match request {
            GROW => {
                let (before, grown) = (self.bytes(), self.grow(pointer, detail, context.stress != 0));
                context.stack_growth += self.bytes().saturating_sub(before) as u64;
                grown.is_none().then_some(Pause::Overflow)
            }
            COMPILE => Some(Pause::Compile(callee())),
            FAULT => {
                self.state = State::Faulted { counter: detail, frame: pointer };
                Some(Pause::Request(Service::OutOfBounds.into()))
            }
            _ => Some(Pause::Specialize(callee())),
        }
    }

    /// Moves the paused stack to one in which the stack pointer can go down to `wanted`.
    fn grow(&mut self, pointer: u64, wanted: u64, stress: bool) -> Option<()> {
        let needed = self.top().wrapping_sub(wanted) as usize + RED_ZONE;
        // There may be a million small stacks, so they get little more than they need.
        let size = if needed < SMALL_BYTES || stress { needed + 64 } else { 2 * needed }.min(MAX_STACK_BYTES);
        let mut larger = Vec::new();
        (needed <= size && try_to(|| larger.try_reserve_exact(size.div_ceil(size_of::<u128>())))).then_some(())?;
        let old_top = self.top();
        let mut old = std::mem::replace(&mut self.memory, larger);
        let distance = self.top().wrapping_sub(old_top);
        let moved = pointer.wrapping_add(distance);
        // SAFETY: the used part of the old stack is copied to the top of the new, which is no
        // smaller. Every function and routine keeps a frame record, and `start` ends the chain.
        unsafe {
            (moved as *mut u8).copy_from_nonoverlapping(pointer as *const u8, (old_top - pointer) as usize);
            let mut record = &mut *((moved + SAVED_BYTES as u64) as *mut FrameRecord);
            while record.caller != 0 {
                record.caller = record.caller.wrapping_add(distance);
                record = &mut *(record.caller as *mut FrameRecord);
            }
        }
        if stress {
            old.resize(old.capacity(), u128::MAX / 3);
            std::hint::black_box(&old);
        }
        self.state = State::Paused { pointer: moved };
        Some(())
    }

    /// For each frame, innermost first, an address within the instruction that it is at, and its
    /// frame pointer.
    pub(crate) fn frames(&self) -> impl Iterator<Item = (u64, u64)> {
        let (faulting, mut frame) = match self.state {
            State::Paused { pointer } => (None, pointer + SAVED_BYTES as u64),
            State::Faulted { counter, frame } => (Some((counter, frame)), frame),
            State::Empty | State::Calling { .. } | State::Starting { .. } | State::Stopped => (None, 0),
        };
        faulting.into_iter().chain(std::iter::from_fn(move || {
            // SAFETY: the chain lies in this stack, which is not running, and ends in zero.
            let record = unsafe { (frame as *const FrameRecord).as_ref() }?;
            frame = record.caller;
            Some((record.return_address - 1, frame))
        }))
    }
}

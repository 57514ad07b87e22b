//! The dispatch loop.
//!
//! It indexes slots and follows jumps unchecked. That is sound because steps come only from
//! verified code: each slot lies in its frame, each jump in its routine, no routine runs off its
//! end, and each call agrees with its callee's signature.
#![allow(unsafe_code)]

use std::hint::{cold_path, unreachable_unchecked};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, fence};

use rootstock_machine::semantics::{Access, Undefined, evaluate};
use rootstock_machine::{Kind, Op};
use rootstock_runtime::{Context, Probe, Request, Row, Runtime, Service};

use crate::decode::Routine;
use crate::stack::{HEADER_WORDS, bottom};
use crate::step::{Code, Step, widen, with_fast_codes};
use crate::{Interpreter, Pause, Stack};

/// One copy of all of [`evaluate`], for the instructions that have no code of their own.
#[inline(never)]
fn evaluate_any(op: Op, kind: Kind, a: u64, b: u64) -> Result<u64, Undefined> {
    evaluate(op, kind, a, b)
}

#[inline(always)]
fn truncate(kind: Kind, word: u64) -> u64 {
    if kind == Kind::I64 { word } else { (word as u32).into() }
}

impl Interpreter {
    #[inline(always)]
    fn routine_of(&self, runtime: &Runtime, row: &Row) -> &Routine {
        let mut routine = row.decoded.load(Acquire) as *const Routine;
        if routine.is_null() {
            cold_path();
            routine = self.routine(runtime.program(), row.function());
            row.decoded.store(routine as u64, Release);
        }
        // SAFETY: the interpreter keeps its routines, and only it sets this word of a row.
        unsafe { &*routine }
    }

    /// Counts a run of a block that can get hot, and tells whether it is.
    #[inline(always)]
    fn is_hot(&self, row: &Row, routine: &Routine, step: &Step) -> bool {
        let count = &routine.counts[step.a as usize];
        let mut runs = count.load(Relaxed).saturating_add(1);
        count.store(runs, Relaxed);
        if routine.is_shared {
            // The counts belong to all instances together, but each gets hot by itself.
            let heat = row.heat.load(Relaxed) + 1;
            row.heat.store(heat, Relaxed);
            runs = heat.min(runs.into()) as u32;
        }
        runs > step.b || step.a == 0 && self.profiling.is_some_and(|on| row.entry.load(Relaxed) != on.first_entry)
    }

    /// Runs until the code needs the runtime or gets hot. Running again goes on from there.
    ///
    /// The context must show this runtime's rows, and every call must be of a function in them.
    pub fn run(&self, runtime: &Runtime, stack: &mut Stack, context: &mut Context) -> Pause {
        let memory = runtime.memory().view();
        let mut next = stack.next as *const Step;
        let mut slots = stack.words.as_mut_ptr().wrapping_add(stack.base);
        let mut stack_end = stack.words.as_mut_ptr_range().end;

        // SAFETY: see the top of this file. A frame is made only after checking that it fits.
        unsafe {
            macro_rules! slot {
                ($index:expr) => {
                    *slots.add($index as usize)
                };
            }
            macro_rules! pause {
                ($pause:expr) => {{
                    stack.base = slots.offset_from_unsigned(stack.words.as_mut_ptr());
                    stack.next = next as usize;
                    return $pause;
                }};
            }
            macro_rules! fail {
                ($service:expr) => {{
                    cold_path();
                    pause!(Pause::Request(Request::from($service)))
                }};
            }
            // Consumes the next step of a list.
            macro_rules! operand {
                () => {{
                    let operand = &*next;
                    next = next.add(1);
                    if operand.code == Code::Operand { slot!(operand.a) } else { widen(operand.b) }
                }};
            }
            macro_rules! transfer_operands {
                ($count:expr) => {
                    for index in 0..$count as usize {
                        *context.transfer.get_unchecked_mut(index) = operand!();
                    }
                };
            }
            macro_rules! row {
                ($function:expr) => {
                    &*(context.rows as *const Row).add($function as usize)
                };
            }
            // Finds a callee's routine, and makes room for its frame at `offset` from this one.
            macro_rules! prepare {
                ($row:expr, $offset:expr) => {{
                    let routine = self.routine_of(runtime, $row);
                    if stack_end.offset_from_unsigned(slots) < $offset + routine.frame_size {
                        let base = slots.offset_from_unsigned(stack.words.as_mut_ptr());
                        if !stack.grow(base + $offset + routine.frame_size) {
                            pause!(Pause::Overflow)
                        }
                        slots = stack.words.as_mut_ptr().add(base);
                        stack_end = stack.words.as_mut_ptr_range().end;
                    }
                    context.callee = std::ptr::from_ref($row) as u64;
                    routine
                }};
            }
            macro_rules! call {
                ($row:expr, $step:expr) => {{
                    let (row, offset): (&Row, usize) = ($row, $step.c as usize);
                    let routine = prepare!(row, offset);
                    let frame = slots.add(offset);
                    for index in 0..$step.b as usize {
                        *frame.add(index) = operand!();
                    }
                    *frame.sub(2) = next as u64;
                    *frame.sub(1) = std::ptr::from_ref(row) as u64;
                    (slots, next) = (frame, routine.steps.as_ptr());
                }};
            }
            // Puts a callee in the place of this frame, with arguments from the transfer area.
            macro_rules! replace_frame {
                ($row:expr, $routine:expr) => {{
                    for index in 0..$routine.parameters {
                        slot!(index) = *context.transfer.get_unchecked(index);
                    }
                    *slots.sub(1) = std::ptr::from_ref($row) as u64;
                    next = $routine.steps.as_ptr();
                }};
            }
            macro_rules! tail_call {
                ($row:expr, $step:expr) => {{
                    let row: &Row = $row;
                    let routine = prepare!(row, 0);
                    transfer_operands!($step.b);
                    replace_frame!(row, routine);
                }};
            }
            macro_rules! compute {
                ($evaluate:ident, $op:expr, $kind:expr, $step:expr, $right:expr) => {
                    match $evaluate($op, $kind, slot!($step.b), $right) {
                        Ok(word) => slot!($step.a) = word,
                        Err(undefined) => fail!(Service::from(undefined)),
                    }
                };
            }
            macro_rules! branch {
                ($evaluate:ident, $op:expr, $kind:expr, $step:expr, $right:expr) => {
                    if $evaluate($op, $kind, slot!($step.b), $right) == Ok(1) {
                        next = next.offset($step.a as i32 as isize);
                    } else {
                        // Keeps this a branch: as a conditional move it would delay every later step.
                        std::hint::black_box(());
                    }
                };
            }
            macro_rules! access {
                ($op:expr, $kind:expr, $step:expr, $right:expr, |$access:ident, $address:ident| $work:expr) => {{
                    let $access = Access::of($op, $kind).unwrap_unchecked();
                    let $address = $access.address(slot!($step.b), $right);
                    if $work.is_none() {
                        context.transfer[0] = $address.into();
                        fail!(Service::OutOfBounds)
                    }
                }};
            }
            macro_rules! load {
                ($evaluate:ident, $op:expr, $kind:expr, $step:expr, $right:expr) => {
                    access!($op, $kind, $step, $right, |access, address| {
                        memory.load(address, access.bytes).map(|bits| slot!($step.a) = access.extend(bits))
                    })
                };
            }
            macro_rules! store {
                ($evaluate:ident, $op:expr, $kind:expr, $step:expr, $right:expr) => {
                    access!($op, $kind, $step, $right, |access, address| {
                        memory.store(address, access.bytes, slot!($step.a))
                    })
                };
            }

            if let Some(function) = stack.starting.take() {
                let row = row!(function.0);
                let routine = prepare!(row, HEADER_WORDS);
                slots = slots.add(HEADER_WORDS);
                *slots.sub(2) = bottom() as u64;
                replace_frame!(row, routine);
            }

            macro_rules! dispatch {
                ($($family:ident { $($slots:ident $constant:ident: $op:ident $kind:ident,)* })*) => { loop {
                    let step = &*next;
                    next = next.add(1);
                    match step.code {
                        $($(
                            Code::$slots => $family!(evaluate, Op::$op, Kind::$kind, step, slot!(step.c)),
                            Code::$constant => $family!(evaluate, Op::$op, Kind::$kind, step, widen(step.c)),
                        )*)*
                        Code::Compute => compute!(evaluate_any, step.op, step.kind, step, slot!(step.c)),
                        Code::Branch => branch!(evaluate_any, step.op, step.kind, step, slot!(step.c)),
                        Code::Load => load!(evaluate_any, step.op, step.kind, step, slot!(step.c)),
                        Code::Store => store!(evaluate_any, step.op, step.kind, step, slot!(step.c)),
                        Code::Move => slot!(step.a) = slot!(step.b),
                        Code::Constant => slot!(step.a) = u64::from(step.c) << 32 | u64::from(step.b),
                        Code::MoveIf => {
                            if truncate(step.kind, slot!(step.b)) != 0 {
                                slot!(step.a) = slot!(step.c);
                            }
                        }
                        Code::Jump => next = next.offset(step.a as i32 as isize),
                        Code::JumpTable => next = next.add(truncate(step.kind, slot!(step.b)).min(step.c.into()) as usize),
                        Code::Call => call!(row!(step.a), step),
                        Code::CallRow => call!(&*(slot!(step.a) as *const Row), step),
                        Code::TailCall => tail_call!(row!(step.a), step),
                        Code::TailCallRow => tail_call!(&*(slot!(step.a) as *const Row), step),
                        Code::Return => {
                            let mut resume = *slots.sub(2) as *const Step;
                            let caller = slots.sub((*resume.sub(1)).c as usize);
                            if resume == bottom() {
                                transfer_operands!(step.b);
                            } else {
                                for _ in 0..step.b {
                                    *caller.add((*resume).a as usize) = operand!();
                                    resume = resume.add(1);
                                }
                            }
                            (slots, next) = (caller, resume);
                        }
                        Code::Request => {
                            transfer_operands!(step.b);
                            pause!(Pause::Request(Request(step.a)))
                        }
                        Code::Operand | Code::OperandK => unreachable_unchecked(),
                        Code::Receive => slot!(step.a) = *context.transfer.get_unchecked(step.b as usize),
                        Code::ContextGet => slot!(step.a) = *std::ptr::from_mut(context).byte_add(step.c as usize).cast::<u64>(),
                        Code::ContextPut => *std::ptr::from_mut(context).byte_add(step.c as usize).cast::<u64>() = slot!(step.a),
                        Code::HostGet => slot!(step.a) = *(slot!(step.b) as *const u64).add(step.c as usize),
                        Code::HostPut => *(slot!(step.b) as *mut u64).add(step.c as usize) = slot!(step.a),
                        Code::Atomic => access!(step.op, step.kind, step, 0, |access, address| {
                            let operands = [slot!(step.c), slot!(step.c + 1)];
                            memory.atomic(step.op, address, access.bytes, operands).map(|word| slot!(step.a) = word)
                        }),
                        Code::Release => fence(Release),
                        // The store before it has shown the address to be in memory.
                        Code::MarkCard => {
                            let card = (slot!(step.b) as u32).wrapping_add(slot!(step.c) as u32) >> Context::CARD_SHIFT;
                            AtomicU8::from_ptr((context.cards as *mut u8).add(card as usize)).store(1, Relaxed);
                        }
                        Code::Tick => {
                            context.ticks -= 1;
                            if context.ticks < 0 {
                                fail!(Service::Ticks)
                            }
                        }
                        Code::Line => {
                            if runtime.program().lines().pass(Probe::from(Request(step.a))) {
                                cold_path();
                                pause!(Pause::Request(Request(step.a)))
                            }
                        }
                        Code::Skim => {
                            if runtime.program().lines().pass(Probe::from(Request(step.b))) {
                                cold_path();
                                next = next.offset(step.a as i32 as isize);
                            }
                        }
                        Code::Count => {
                            let routine = self.routine_of(runtime, &*(*slots.sub(1) as *const Row));
                            let count = routine.counts.get_unchecked(step.a as usize);
                            count.store(count.load(Relaxed).saturating_add(1), Relaxed);
                        }
                        Code::Heat => {
                            let row = &*(*slots.sub(1) as *const Row);
                            if self.is_hot(row, self.routine_of(runtime, row), step) {
                                pause!(match step.a {
                                    0 => Pause::HotFunction(row.function()),
                                    head => Pause::HotLoop(row.function(), head as usize),
                                })
                            }
                        }
                        Code::Finish => pause!(Pause::Request(Service::Returned.into())),
                    }
                }};
            }
            with_fast_codes!(dispatch)
        }
    }
}

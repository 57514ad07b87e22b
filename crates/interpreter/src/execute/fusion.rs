//! Handlers that do several steps, since to pass from one handler to the next costs more than a step.
//!
//! A phrase is one common step, or a few that often come together, and each pair of phrases has a
//! handler. The steps stay as they are, so that any of them can be jumped to or stopped at, and
//! another thread may run them while their handlers are replaced.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;

use super::actions::*;
use super::{Action, Cursor, Handler, Stopped, handle};
use crate::step::{Code, Step};

/// The steps of a routine, with the codes that they were given.
#[derive(Clone, Copy)]
struct Text<'a> {
    steps: &'a [Step],
    codes: &'a [u16],
}

trait Phrase: Action {
    /// Whether it can end anywhere but at the step that [`fit`](Phrase::fit) gives.
    const BRANCHES: bool;

    /// The step that comes after it, if it is what the steps from `at` on do.
    fn fit(text: Text, at: usize) -> Option<usize>;
}

const fn is_branch(code: Code) -> bool {
    code as u16 >= Code::Eq32 as u16 && code as u16 <= Code::GeFK as u16 || matches!(code, Code::Skim)
}

macro_rules! singles {
    ($($wrapper:ident: |$step:ident, $before:ident| $follows:expr,)*) => {$(
        impl<S: Single> Phrase for $wrapper<S> {
            const BRANCHES: bool = is_branch(S::CODE);

            fn fit(text: Text, at: usize) -> Option<usize> {
                let ($step, $before) = (text.steps.get(at)?, &text.steps[at.saturating_sub(1)]);
                let distance = if S::CODE == Code::Jump { $step.a as i32 } else { 0 };
                (text.codes[at] == S::CODE as u16 && $follows).then(|| (at + 1).wrapping_add_signed(distance as isize))
            }
        }
    )*};
}
singles! {
    Do: |step, _before| true,
    OnB: |step, before| step.b == before.a,
    OnC: |step, before| step.c == before.a,
}

/// One phrase, and then another unless the first has branched.
struct Then<A, B>(PhantomData<(A, B)>);

impl<A: Phrase, B: Phrase> Action for Then<A, B> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn perform(cursor: &mut Cursor) -> Result<(), Stopped> {
        // SAFETY: `fit` has found both.
        unsafe {
            A::perform(cursor)?;
            if A::BRANCHES && cursor.has_jumped { Ok(()) } else { B::perform(cursor) }
        }
    }
}

impl<A: Phrase, B: Phrase> Phrase for Then<A, B> {
    const BRANCHES: bool = A::BRANCHES || B::BRANCHES;

    fn fit(text: Text, at: usize) -> Option<usize> {
        B::fit(text, A::fit(text, at)?)
    }
}

macro_rules! phrase {
    ($only:ty) => { $only };
    ($first:ty, $($rest:ty),+) => { Then<$first, phrase!($($rest),+)> };
}

type Fit = fn(Text, usize) -> Option<usize>;

macro_rules! phrases {
    (going_on { $([$($part:ty),+],)* } ending { $([$($end:ty),+],)* }) => {
        phrases!(@tables [$(phrase!($($part),+),)*] [$(phrase!($($part),+),)* $(phrase!($($end),+),)*]);
    };
    (@tables [$($first:ty,)*] $all:tt) => {
        const GOING_ON: usize = [$(stringify!($first),)*].len();
        const FITS: &[Fit] = phrases!(@fits $all);
        /// Each phrase by itself, and then each that goes on, before each.
        const FUSED: &[[Handler; FITS.len()]] = &[phrases!(@alone $all), $(phrases!(@row $first, $all),)*];
    };
    (@fits [$($each:ty,)*]) => { &[$(<$each>::fit,)*] };
    (@alone [$($each:ty,)*]) => { [$(handle::<$each>,)*] };
    (@row $first:ty, [$($second:ty,)*]) => { [$(handle::<Then<$first, $second>>,)*] };
}

// A longer phrase stands before any that it starts with.
phrases! {
    going_on {
        // A frame on a stack in guest memory is opened, checked and linked.
        [Do<Move>, Do<Add32K>, Do<ContextGet>, OnC<Lt32>, Do<StoreAligned32K>],
        // A block is taken from a heap.
        [Do<ContextGet>, OnB<Add32>, OnC<ULt32>, Do<ContextPut>],
        // A variable is reached through a link, and an element by its index.
        [Do<LoadAligned32K>, OnB<LoadAligned32K>],
        [Do<Mul32K>, OnC<LoadAligned32>],
        [Do<Mul32K>, OnC<StoreAligned32>],
        [Do<Mul32K>, Do<Constant>, Do<StoreAligned32>],
        // Cells are searched, and copied.
        [Do<Add32K>, OnC<LoadAligned32>, OnB<Ne32K>],
        [Do<LoadAligned32>, Do<Store32>, Do<Add32K>, OnB<Ne32>],
        // A loop is closed.
        [Do<Ge32>, Do<Add32K>, Do<Jump>],
        [Do<Add32K>, Do<Jump>],
        [Do<Add32>, Do<Jump>],
        [Do<Move>, Do<Jump>],
        [Do<Move>], [Do<Constant>], [Do<Jump>], [Do<Count>], [Do<Skim>],
        [Do<Add32>], [Do<Add32K>], [Do<Sub32>], [Do<Mul32>], [Do<Mul32K>],
        [Do<Load32>], [Do<Load32K>], [Do<Store32>], [Do<Store32K>],
        [Do<LoadAligned32>], [Do<LoadAligned32K>], [Do<StoreAligned32K>],
        [Do<Ne32>], [Do<Lt32>], [Do<Ge32>], [Do<Eq32K>], [Do<Ne32K>], [Do<Ge32K>], [Do<UGe32>],
    }
    ending {
        [Do<Eq32>], [Do<Lt32K>], [Do<Div32K>],
        [Do<Call1>], [Do<Call2>], [Do<Call3>], [Do<Call4>], [Do<Return0>], [Do<Return1>],
    }
}

static TABLE: [Handler; HANDLERS.len() + FUSED.as_flattened().len()] = {
    let mut table = [HANDLERS[0]; _];
    let (single, fused) = table.split_at_mut(HANDLERS.len());
    single.copy_from_slice(HANDLERS);
    fused.copy_from_slice(FUSED.as_flattened());
    table
};

#[inline(always)]
pub(super) fn handler(step: &Step) -> Handler {
    // SAFETY: a step holds its code, or a number that `fuse` has given it.
    unsafe { *TABLE.get_unchecked(usize::from(step.handler.load(Relaxed))) }
}

/// Gives each step of a routine the handler that does the most from there on. Only once.
pub(super) fn fuse(steps: &[Step]) {
    let codes: Vec<u16> = steps.iter().map(|step| step.handler.load(Relaxed)).collect();
    let text = Text { steps, codes: &codes };
    let phrase_at = |at| FITS.iter().enumerate().find_map(|(phrase, fit)| Some((phrase, fit(text, at)?)));
    let phrases = Vec::from_fn(steps.len(), phrase_at);
    for (step, phrase) in steps.iter().zip(&phrases) {
        let Some((first, next)) = *phrase else { continue };
        let second = phrases.get(next).copied().flatten().filter(|_| first < GOING_ON);
        let (row, column) = second.map_or((0, first), |(second, _)| (1 + first, second));
        step.handler.store((HANDLERS.len() + row * FITS.len() + column) as u16, Relaxed);
    }
}

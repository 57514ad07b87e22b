//! Copying the whole state of a machine that has one thread, and going back to it.
//!
//! Other threads wait inside Rust calls, which cannot be copied.

use std::any::Any;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use super::Thread;
use super::steps::Steps;
use crate::heap::Heap;
use crate::memory::{Allocator, Image};
use crate::runtime::lock;
use crate::scheduler::{Channel, FIRST_THREAD, State, Turns};
use crate::segment::{Chain, Extras, Segment, Unwinding};
use crate::values::Values;
use crate::{Context, Engine, Function, Request, Stop};

/// A machine as it was at the start of a line. It is of use to that machine alone.
pub struct Snapshot {
    /// How many bytes it had fetched from its input, and not yet given to the program.
    pub unread_input: usize,
    image: Image,
    stack_bytes: usize,
    rest: Mutex<Box<dyn Any + Send>>,
}

impl Snapshot {
    /// About how much of the host's memory it takes.
    pub fn bytes(&self) -> usize {
        self.image.bytes() + self.stack_bytes
    }
}

/// A coroutine's object, whether it is listed, and its segment.
type Slot<S> = (u32, bool, Option<Box<Segment<S>>>);

struct Rest<S> {
    /// The probe at which the thread stands.
    probe: Request,
    context: Box<Context>,
    current: Box<Segment<S>>,
    waiting: Chain<S>,
    spare: Chain<S>,
    own: (Steps, u64, String, u64, bool),
    slots: Vec<Slot<S>>,
    free_and_listed: [Vec<u32>; 2],
    scheduler: (FxHashMap<u32, Values>, FxHashMap<u32, Channel>, Option<Turns>),
    counts: (u32, u32, u64, u64, bool),
    allocator: Allocator,
    heap: Option<Heap>,
}

/// Copies segments, and adds up their size.
struct Copier<'a, E>(&'a E, usize);

impl<E: Engine> Copier<'_, E> {
    /// Gives nothing while a trap is on its way through a clean-up.
    fn segment(&mut self, segment: &Segment<E::Stack>) -> Option<Box<Segment<E::Stack>>> {
        let unwinding = |unwinding: &Unwinding| match unwinding {
            &Unwinding::Exit { mark, depth, ref values } => {
                Some(Unwinding::Exit { mark, depth, values: values.clone() })
            }
            Unwinding::Trap(_) => None,
        };
        let extras = match &segment.extras {
            Some(extras) => Some(Box::new(Extras {
                unwinding: extras.unwinding.iter().map(unwinding).collect::<Option<_>>()?,
                inner: self.chain(&extras.inner)?,
                ..**extras
            })),
            None => None,
        };
        let (stack, bytes) = self.0.duplicate(&segment.stack);
        self.1 += bytes + size_of_val(segment);
        let (bindings, data, held) = (segment.bindings.clone(), segment.data.clone(), segment.held.clone());
        Some(Box::new(Segment { stack, bindings, data, held, extras, ..*segment }))
    }

    fn chain(&mut self, chain: &Chain<E::Stack>) -> Option<Chain<E::Stack>> {
        chain.iter().map(|segment| self.segment(segment)).collect()
    }

    fn slot(&mut self, segment: Option<&Segment<E::Stack>>) -> Option<Option<Box<Segment<E::Stack>>>> {
        segment.map_or(Some(None), |segment| self.segment(segment).map(Some))
    }
}

impl<E: Engine> Thread<E> {
    pub(super) fn snapshot(
        &self,
        state: &State<E::Stack>,
        probe: Request,
        last: Option<&Snapshot>,
    ) -> Option<Snapshot> {
        if self.number != FIRST_THREAD || state.threads.len() > 1 || state.failure.is_some() || self.depth > 1 {
            return None;
        }
        let (runtime, coroutines) = (&self.shared.runtime, &self.shared.coroutines);
        let (mut copier, mut slots) = (Copier(&self.shared.engine, 0), Vec::new());
        for (_, slot) in &coroutines.slots {
            let suspended = slot.suspended.take(runtime);
            let copy = copier.slot(suspended.as_deref());
            suspended.into_iter().for_each(|segment| slot.suspended.put(segment));
            slots.push((slot.object.load(Relaxed), slot.is_listed.load(Relaxed), copy?));
        }
        let rest = Rest {
            probe,
            context: self.context.clone(),
            current: copier.segment(&self.current)?,
            waiting: copier.chain(&self.waiting)?,
            spare: copier.chain(&self.spare)?,
            own: (self.steps, self.last_mark, self.caught.clone(), self.collections, self.is_untidy),
            slots,
            free_and_listed: [&coroutines.free, &coroutines.listed].map(|list| lock(list).clone()),
            scheduler: (state.results.clone(), state.channels.clone(), state.turns.clone()),
            counts: (state.last_thread, state.last_channel, state.waits, state.collections, runtime.has_spawned()),
            allocator: lock(&runtime.allocator).clone(),
            heap: lock(&runtime.heap).clone(),
        };
        _ = self.flush();
        let image = Image::of(runtime.memory(), last.map(|last| &last.image))?;
        Some(Snapshot {
            unread_input: lock(&runtime.input).unread(),
            image,
            stack_bytes: copier.1,
            rest: Mutex::new(Box::new(rest)),
        })
    }

    /// Puts the machine back as it was, and gives the probe at which it stood.
    fn restore(&mut self, snapshot: &Snapshot) -> Option<Request> {
        let rest = lock(&snapshot.rest);
        let (rest, shared) = (rest.downcast_ref::<Rest<E::Stack>>()?, self.shared.clone());
        let (runtime, coroutines, mut copier) = (&shared.runtime, &shared.coroutines, Copier(&shared.engine, 0));
        snapshot.image.restore(runtime.memory())?;
        self.context.clone_from(&rest.context);
        self.current = copier.segment(&rest.current)?;
        (self.waiting, self.spare) = (copier.chain(&rest.waiting)?, copier.chain(&rest.spare)?);
        self.context.bindings = self.current.bindings.address(runtime.program());
        (self.steps, self.last_mark, self.caught, self.collections, self.is_untidy) = rest.own.clone();
        for (number, slot) in &coroutines.slots {
            let (object, is_listed, suspended) = rest.slots.get(number).unwrap_or(&(0, false, None));
            slot.object.store(*object, Relaxed);
            slot.is_listed.store(*is_listed, Relaxed);
            drop(slot.suspended.take(runtime));
            copier.slot(suspended.as_deref())?.into_iter().for_each(|segment| slot.suspended.put(segment));
        }
        // The table cannot shrink, so its later slots are handed out in the order in which they were added.
        let ([free, listed], later) = (&rest.free_and_listed, rest.slots.len() as u32..coroutines.slots.count() as u32);
        *lock(&coroutines.free) = later.rev().chain(free.iter().copied()).collect();
        lock(&coroutines.listed).clone_from(listed);

        let (state, has_spawned) = (&mut *lock(&shared.scheduler.state), rest.counts.4);
        (state.results, state.channels, state.turns) = rest.scheduler.clone();
        (state.last_thread, state.last_channel, state.waits, state.collections, _) = rest.counts;
        runtime.has_spawned.store(has_spawned, Relaxed);
        lock(&runtime.allocator).clone_from(&rest.allocator);
        lock(&runtime.heap).clone_from(&rest.heap);
        lock(&runtime.heap).iter().for_each(Heap::mark_all_cards);
        lock(&runtime.input).drop_unread();
        Some(rest.probe)
    }

    /// Goes on with a call of `function` from a snapshot that was taken during it. Its results
    /// are left in [`words`](crate::Caller::words), and input is fetched anew.
    ///
    /// # Errors
    /// If it traps or exits.
    pub fn carry_on(&mut self, function: Function, snapshot: &Snapshot) -> Result<(), Stop> {
        let function = self.shared.runtime.program().identify(function)?;
        let probe = self.restore(snapshot).ok_or_else(|| Stop::error("the snapshot cannot be restored"))?;
        self.depth += 1;
        let outcome = self.serve_until_return(Ok(probe));
        self.depth -= 1;
        self.tidy_up(function, outcome)
    }
}

//! Copying the whole state of a machine, and going back to it.
//!
//! A thread that does not run waits inside a Rust call, which cannot be copied. So a snapshot has the request that the
//! thread is serving, and a new thread of the system's does what is left of that.

use std::any::Any;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use rootstock_machine::FunctionId;
use rootstock_machine::standard::Standard;
use rustc_hash::FxHashMap;

use super::Thread;
use super::steps::Steps;
use crate::heap::Heap;
use crate::memory::{Allocator, Image};
use crate::runtime::lock;
use crate::scheduler::{Channel, FIRST_THREAD, Record, State, Status, Turns, Wait};
use crate::segment::{Chain, Extras, Segment, Unwinding};
use crate::values::Values;
use crate::{Cause, Context, Engine, Function, Interest, Request, Service, Stop};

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

/// One thread, with its record.
struct Strand<S> {
    number: u32,
    context: Box<Context>,
    current: Box<Segment<S>>,
    waiting: Chain<S>,
    spare: Chain<S>,
    own: (Steps, u64, String, u64, bool, usize),
    task: (Option<FunctionId>, Option<Request>),
    status: Status,
    since: u64,
    parked: Chain<S>,
}

/// Threads that have yet to be started, each with the status that it had.
type Restored<E> = Vec<(Thread<E>, Status)>;

struct Rest<S> {
    /// The first thread first.
    threads: Vec<Strand<S>>,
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
        let (stack, bytes) = (self.0.duplicate(&segment.stack), self.0.bytes(&segment.stack));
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
    /// If an observer may take a snapshot, goes where that finds it, and leaves a stand-in.
    pub(super) fn rest(&mut self) -> bool {
        let is_seen = self.shared.runtime.program().observer().is_some_and(|it| it.interest() == Interest::Lines);
        if is_seen {
            let own = std::mem::replace(self, Thread::of(self.shared.clone(), self.number));
            lock(&self.shared.resting).insert(self.number, own);
        }
        is_seen
    }

    pub(super) fn rise(&mut self) {
        let own = lock(&self.shared.resting).remove(&self.number);
        *self = own.expect("it has rested");
    }

    /// Gives nothing inside a call from a host function, or while input is awaited.
    fn strand(&self, record: &Record<E::Stack>, copier: &mut Copier<E>) -> Option<Strand<E::Stack>> {
        if self.depth > 1 || record.status == Status::Waiting(Wait::Input) {
            return None;
        }
        copier.1 += size_of::<Context>();
        Some(Strand {
            number: self.number,
            context: self.context.clone(),
            current: copier.segment(&self.current)?,
            waiting: copier.chain(&self.waiting)?,
            spare: copier.chain(&self.spare)?,
            own: (self.steps, self.last_mark, self.caught.clone(), self.collections, self.is_untidy, self.edition),
            task: (self.function, self.serving.filter(|_| self.depth > 0)),
            status: record.status,
            since: record.since,
            parked: copier.chain(&record.parked)?,
        })
    }

    /// Becomes a thread of a snapshot, and gives its record.
    fn embody(&mut self, strand: &Strand<E::Stack>, copier: &mut Copier<E>) -> Option<Record<E::Stack>> {
        self.context.clone_from(&strand.context);
        self.current = copier.segment(&strand.current)?;
        (self.waiting, self.spare) = (copier.chain(&strand.waiting)?, copier.chain(&strand.spare)?);
        self.context.bindings = self.current.bindings.address();
        (self.steps, self.last_mark, self.caught, self.collections, self.is_untidy, self.edition) = strand.own.clone();
        (self.function, self.serving) = strand.task;
        Some(Record { since: strand.since, ..Record::new(strand.status, copier.chain(&strand.parked)?) })
    }

    pub(super) fn snapshot(&self, state: &State<E::Stack>, last: Option<&Snapshot>) -> Option<Snapshot> {
        if state.failure.is_some() || self.serving?.service() != Service::Line {
            return None;
        }
        let (runtime, coroutines, resting) =
            (&self.shared.runtime, &self.shared.coroutines, lock(&self.shared.resting));
        let (mut copier, mut slots, mut threads) = (Copier(&self.shared.engine, 0), Vec::new(), Vec::new());
        for (number, record) in &state.threads {
            // One that the system has yet to start is not resting.
            let thread = if *number == self.number { self } else { resting.get(number)? };
            threads.push(thread.strand(record, &mut copier)?);
        }
        for (_, slot) in &coroutines.slots {
            let suspended = slot.suspended.take(runtime);
            let copy = copier.slot(suspended.as_deref());
            suspended.into_iter().for_each(|segment| slot.suspended.put(segment));
            slots.push((slot.object.load(Relaxed), slot.is_listed.load(Relaxed), copy?));
        }
        let rest = Rest {
            threads,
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

    /// Puts the machine back as it was. Gives this thread's status, and the other threads with theirs.
    fn restore(&mut self, snapshot: &Snapshot) -> Option<(Status, Restored<E>)> {
        let rest = lock(&snapshot.rest);
        let (rest, shared) = (rest.downcast_ref::<Rest<E::Stack>>()?, self.shared.clone());
        let (runtime, coroutines, mut copier) = (&shared.runtime, &shared.coroutines, Copier(&shared.engine, 0));
        snapshot.image.restore(runtime.memory())?;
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
        let mut others = Vec::new();
        for strand in &rest.threads {
            let record = if strand.number == FIRST_THREAD {
                self.embody(strand, &mut copier)?
            } else {
                let mut thread = Thread::of(shared.clone(), strand.number);
                let record = thread.embody(strand, &mut copier)?;
                others.push((thread, strand.status));
                record
            };
            state.threads.insert(strand.number, record);
        }
        Some((state.record(FIRST_THREAD).status, others))
    }

    /// Goes on from a snapshot in which it had this status, until its function returns.
    fn go_on(&mut self, status: Status) -> Result<(), Stop> {
        let Some(request) = self.serving else {
            // Either it has not begun, or it is the first thread and waits for the others to end.
            return self.begin();
        };
        self.depth += 1;
        let next = if status == Status::Running { Ok(request) } else { self.finish_waiting(request) };
        let outcome = self.serve_until_return(next);
        self.depth -= 1;
        outcome
    }

    /// Awaits its turn, and gives what is left to do of a request.
    fn finish_waiting(&mut self, request: Request) -> Result<Request, Cause> {
        let (shared, nothing) = (self.shared.clone(), Service::Engine.into());
        let has_failed = self.await_turn(&shared, lock(&shared.scheduler.state)).failure.is_some();
        let has_settled =
            !matches!(request.service(), Service::Turn | Service::Line | Service::Ticks | Service::Refill);
        if has_settled {
            self.issue_steps();
        }
        Ok(match request.service() {
            _ if has_failed => return Err(Cause::Cancelled),
            Service::Turn | Service::Line | Service::Wait => nothing,
            Service::Ticks | Service::Refill => {
                self.has_given_way = true;
                request
            }
            Service::Standard => match Standard::ALL[request.detail()] {
                Standard::Sleep => nothing,
                Standard::Lock => self.queue_for_mutex(self.arguments()).map(|()| nothing)?,
                _ => request,
            },
            _ => request,
        })
    }

    /// Goes on with a call of `function` from a snapshot that was taken during it. Its results
    /// are left in [`words`](crate::Caller::words), and input is fetched anew.
    ///
    /// # Errors
    /// If it traps or exits.
    pub fn carry_on(&mut self, function: Function, snapshot: &Snapshot) -> Result<(), Stop> {
        let function = self.shared.runtime.program().identify(function)?;
        let (status, others) = self.restore(snapshot).ok_or_else(|| Stop::error("the snapshot cannot be restored"))?;
        for (thread, status) in others {
            let (number, shared) = (thread.number, &self.shared);
            if let Err(stop) = thread.start(move |thread| thread.go_on(status)) {
                let state = &mut *lock(&shared.scheduler.state);
                state.threads.remove(&number);
                shared.fail(state, stop);
                shared.hand_on(state);
            }
        }
        let outcome = self.go_on(status);
        self.tidy_up(function, outcome)
    }
}

//! Telling an [`Observer`](crate::Observer) what a thread does, and showing it the machine.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;

use rootstock_machine::standard::Standard;

use super::{Shared, Snapshot, Thread};
use crate::runtime::lock;
use crate::scheduler::{State, Status};
use crate::segment::{Role, Segment};
use crate::{Activation, Cause, Engine, Event, Lines, Request, Runtime, Scene, Service, Stop, Strand, Touch, Visitor};

struct Sight<'a, E: Engine> {
    shared: &'a Shared<E>,
    state: &'a State<E::Stack>,
    /// The thread whose turn it is, unless it has parked.
    running: Option<&'a Thread<E>>,
    /// The probe of the line at whose start it stands.
    line: Option<Request>,
}

fn access(touch: Touch, address: u32, bytes: u32) -> Event<'static> {
    Event::Access { touch, base: address, address, bytes, operand: u64::MAX }
}

impl<E: Engine> Shared<E> {
    /// Tells of an event while no thread runs.
    pub(super) fn tell(&self, state: &State<E::Stack>, event: Event) {
        if let Some(observer) = self.runtime.program().observer() {
            _ = observer.observe(event, &Sight { shared: self, state, running: None, line: None });
        }
    }
}

impl<E: Engine> Thread<E> {
    fn tell(&self, event: Event) -> Result<(), Stop> {
        let Some(observer) = self.shared.runtime.program().observer() else { return Ok(()) };
        let state = lock(&self.shared.scheduler.state);
        let line = match event {
            Event::Line { is_entry } => Some(Request::new(Service::Line, Lines::detail(0, is_entry))),
            _ => None,
        };
        observer.observe(event, &Sight { shared: &self.shared, state: &state, running: Some(self), line })
    }

    /// Shows a trap before it drops the activations, unless the program will catch it.
    #[cold]
    pub(super) fn tell_of_trap(&self, stop: &Stop) {
        let catches = || self.chain().any(|segment| matches!(segment.role, Role::Marked { catches: true, .. }));
        if let Stop::Trap(trap) = stop
            && self.shared.runtime.program().observer().is_some()
            && !matches!(trap.cause, Cause::Cancelled)
            && !(trap.cause.can_be_caught() && catches())
        {
            _ = self.tell(Event::Trapped(trap));
        }
    }

    pub(super) fn probe_access(&self, detail: usize) -> Result<(), Stop> {
        let (base, address, operand) = self.arguments();
        self.tell(Event::Access { touch: Touch::ALL[detail >> 4], base, address, bytes: detail as u32 & 15, operand })
    }

    pub(super) fn probe_line(&mut self, detail: usize) -> Result<(), Stop> {
        self.tell(Event::Line { is_entry: Lines::is_entry(detail) })?;
        let favored = self.shared.runtime.program().lines().favored.load(Relaxed);
        let status = lock(&self.shared.scheduler.state).threads.get(&favored).map(|record| record.status);
        if status == Some(Status::Ready) {
            self.give_way()?;
        }
        Ok(())
    }

    /// Serves a request, and tells how that has touched memory or ordered threads.
    #[inline(never)]
    pub(super) fn serve_observed(&mut self, request: Request) -> Result<(), Stop> {
        let (a, b, c): (u32, u32, u32) = self.arguments();
        self.serve(request)?;
        let result: u32 = self.arguments();
        self.tell(match request.service() {
            Service::Copy => {
                self.tell(access(Touch::Read, b, c))?;
                access(Touch::Write, a, c)
            }
            Service::Fill => access(Touch::Write, a, c),
            Service::GrowData => access(Touch::Allocate, result, (self.context.data_limit as u32).wrapping_sub(result)),
            Service::Refill => {
                let (start, end) = (self.context.heap_top, self.context.heap_limit);
                access(Touch::Allocate, start as u32, (end - start) as u32)
            }
            Service::Spawn => Event::Spawned(result),
            Service::Join => Event::Joined(a),
            Service::Standard => match Standard::ALL[request.detail()] {
                Standard::Write => access(Touch::Read, b, c),
                Standard::Read => access(Touch::Write, a, result),
                Standard::Alloc if result != 0 => access(Touch::Allocate, result, a),
                Standard::ReadFile => access(Touch::Allocate, result, self.context.transfer[1] as u32),
                Standard::Lock => access(Touch::Acquire, a, 4),
                Standard::Unlock => access(Touch::Release, a, 4),
                Standard::Channel => Event::Opened { channel: result, capacity: a },
                Standard::Send => Event::Sent(a),
                Standard::Receive => Event::Received(a),
                Standard::Close => Event::Closed(a),
                _ => return Ok(()),
            },
            _ => return Ok(()),
        })
    }
}

impl<E: Engine> Sight<'_, E> {
    /// Shows the segment at `depth` in its chain.
    fn show(&self, depth: usize, segment: &Segment<E::Stack>, visit: &mut Visitor) -> ControlFlow<()> {
        self.shared.engine.activations(&segment.stack, &mut |found| {
            visit(Activation { height: (depth, found.height.1), bindings: segment.bindings.values(), ..found })
        })
    }

    /// Shows a chain whose first segment is at depth `first`.
    fn show_all(&self, first: usize, chain: &[Box<Segment<E::Stack>>], visit: &mut Visitor) -> ControlFlow<()> {
        chain.iter().enumerate().rev().try_for_each(|(depth, segment)| self.show(first + depth, segment, visit))
    }
}

impl<E: Engine> Scene for Sight<'_, E> {
    fn runtime(&self) -> &Runtime {
        &self.shared.runtime
    }

    fn thread(&self) -> u32 {
        self.running.map(|thread| thread.number).or(self.state.turns.as_ref().map(|turns| turns.thread)).unwrap_or(0)
    }

    fn threads(&self) -> Vec<(u32, Option<String>)> {
        let awaited = |status| if let Status::Waiting(wait) = status { Some(self.shared.describe(wait)) } else { None };
        self.state.threads.iter().map(|(&thread, record)| (thread, awaited(record.status))).collect()
    }

    fn coroutines(&self) -> Vec<(u32, bool)> {
        let used = self.shared.coroutines.slots.iter().filter(|(_, slot)| slot.object.load(Relaxed) != 0);
        used.map(|(index, slot)| (index as u32 + 1, slot.suspended.is_full())).collect()
    }

    fn activations(&self, strand: Strand, visit: &mut Visitor) {
        match (strand, self.running) {
            (Strand::Thread(number), Some(thread)) if number == thread.number => {
                if self.show(thread.waiting.len(), &thread.current, visit).is_continue() {
                    _ = self.show_all(0, &thread.waiting, visit);
                }
            }
            (Strand::Thread(number), _) => {
                _ = self.state.threads.get(&number).map(|record| self.show_all(0, &record.parked, visit));
            }
            (Strand::Coroutine(number), _) => {
                if let Some(slot) = self.shared.coroutines.slots.get((number as usize).wrapping_sub(1))
                    && let Some(coroutine) = slot.suspended.take(&self.shared.runtime)
                {
                    let inner = coroutine.extras.as_ref().map_or(&[][..], |extras| &extras.inner);
                    if self.show_all(1, inner, visit).is_continue() {
                        _ = self.show(0, &coroutine, visit);
                    }
                    slot.suspended.put(coroutine);
                }
            }
        }
    }

    fn collections(&self) -> u64 {
        self.state.collections
    }

    fn snapshot(&self, last: Option<&Snapshot>) -> Option<Snapshot> {
        self.running?.snapshot(self.state, self.line?, last)
    }

    fn flush(&self) {
        _ = lock(&self.shared.runtime.output).flush();
    }
}

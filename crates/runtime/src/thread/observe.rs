//! Telling an [`Observer`](crate::Observer) what a thread does, and showing it the machine.

use std::sync::atomic::Ordering::Relaxed;

use rootstock_machine::standard::Standard;

use super::{Shared, Snapshot, Thread};
use crate::runtime::lock;
use crate::scheduler::{State, Status};
use crate::segment::{Role, Segment};
use crate::{Activation, Cause, Engine, Event, Probe, Request, Runtime, Scene, Service, Stop, Strand, Touch, Visitor};

struct Sight<'a, E: Engine> {
    shared: &'a Shared<E>,
    state: &'a State<E::Stack>,
    /// The thread whose turn it is, unless it has parked.
    running: Option<&'a Thread<E>>,
}

fn access(touch: Touch, address: u32, bytes: u32) -> Event<'static> {
    Event::Access { touch, base: address, address, bytes, operand: u64::MAX }
}

impl<E: Engine> Shared<E> {
    /// Tells of an event while no thread runs.
    pub(super) fn tell(&self, state: &State<E::Stack>, event: Event) {
        if let Some(observer) = self.runtime.program().observer() {
            _ = observer.observe(event, &Sight { shared: self, state, running: None });
        }
    }
}

impl<E: Engine> Thread<E> {
    fn tell(&self, event: Event) -> Result<(), Stop> {
        let Some(observer) = self.shared.runtime.program().observer() else { return Ok(()) };
        let state = lock(&self.shared.scheduler.state);
        observer.observe(event, &Sight { shared: &self.shared, state: &state, running: Some(self) })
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

    pub(super) fn probe_line(&mut self, probe: Probe) -> Result<(), Stop> {
        self.tell(probe.event())?;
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
        self.serving = Some(request);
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
    /// Shows a chain of `length` segments, which `segment` gives by their depth.
    fn show<'s>(&self, length: usize, segment: impl Fn(usize) -> &'s Segment<E::Stack>, visit: &mut Visitor) {
        let slot =
            |depth| if let Role::Coroutine { slot, .. } = segment(depth).role { Some((depth, slot + 1)) } else { None };
        let mut owner = (usize::MAX, 0);
        _ = (0..length).rev().try_for_each(|depth| {
            if owner.0 > depth {
                owner = (0..=depth).rev().find_map(slot).unwrap_or((0, 0));
            }
            let (bindings, coroutine) = (segment(depth).bindings.values(), owner.1);
            self.shared.engine.activations(&segment(depth).stack, &mut |found| {
                visit(Activation { height: (depth, found.height.1), bindings, coroutine, ..found })
            })
        });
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
            (Strand::Thread(number), Some(Thread { number: own, waiting, current, .. })) if number == *own => {
                self.show(waiting.len() + 1, |depth| waiting.get(depth).unwrap_or(current), visit);
            }
            (Strand::Thread(number), _) => {
                let parked = self.state.threads.get(&number).map_or(&[][..], |record| &record.parked);
                self.show(parked.len(), |depth| &parked[depth], visit);
            }
            (Strand::Coroutine(number), _) => {
                if let Some(slot) = self.shared.coroutines.slots.get((number as usize).wrapping_sub(1))
                    && let Some(coroutine) = slot.suspended.take(&self.shared.runtime)
                {
                    let inner = coroutine.extras.as_ref().map_or(&[][..], |extras| &extras.inner);
                    self.show(inner.len() + 1, |depth| inner.get(depth.wrapping_sub(1)).unwrap_or(&coroutine), visit);
                    slot.suspended.put(coroutine);
                }
            }
        }
    }

    fn collections(&self) -> u64 {
        self.state.collections
    }

    fn snapshot(&self, last: Option<&Snapshot>) -> Option<Snapshot> {
        self.running?.snapshot(self.state, last)
    }

    fn flush(&self) {
        _ = self.shared.runtime.output.flush();
    }
}

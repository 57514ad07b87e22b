//! Telling an [`Observer`](crate::Observer) what a thread does.

use std::sync::atomic::Ordering::Relaxed;

use rootstock_machine::standard::Standard;

use super::sight::Sight;
use super::{Shared, Thread};
use crate::runtime::lock;
use crate::scheduler::{State, Status};
use crate::segment::Role;
use crate::{Cause, Engine, Event, Probe, Request, Service, Stop, Touch};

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

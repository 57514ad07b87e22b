//! The race detector. Vector clocks tell which accesses are ordered, so a race is found even in a
//! run where it does no harm, and nothing is reported that the program has ordered.

mod order;
mod shadow;

use std::ops::{ControlFlow, Range};
use std::sync::{Arc, Mutex};

use rootstock::machine::FunctionId;
use rootstock::source::Span;
use rootstock::{Backtrace, Caller, Cause, Machine, Stop};
use rootstock_runtime::{Event, Interest, Observer, Scene, Strand, Touch};
use rustc_hash::FxHashSet;

use self::order::Order;
use self::shadow::{Calls, Shadow, Visit, WORD_BYTES};
use crate::lock;
use crate::symbols::describe_place;

/// How many activations are remembered of each access.
const KEPT_CALLS: usize = 12;

/// Makes a machine stop with [`Cause::Race`] at the first two accesses to one place that nothing
/// orders, unless both read or both are atomic.
///
/// # Panics
/// If the machine has no seed, or has run code.
pub fn detect_races(machine: &mut Machine) {
    machine.runtime().program().observe(Arc::new(Detector::default()));
}

#[derive(Default)]
struct Detector(Mutex<History>);

#[derive(Default)]
struct History {
    order: Order,
    shadow: Shadow,
    /// What precedes the first thread's start precedes all.
    has_spawned: bool,
    /// Accesses share their backtraces.
    known_calls: FxHashSet<Calls>,
    scratch: Vec<(FunctionId, Span)>,
}

impl Observer for Detector {
    fn interest(&self) -> Interest {
        Interest::Accesses
    }

    fn observe(&self, event: Event, scene: &dyn Scene) -> Result<(), Stop> {
        let (history, thread) = (&mut *lock(&self.0), scene.thread());
        match event {
            Event::Access { touch, base, address, bytes, operand } if history.has_spawned => {
                let race = history.touch(scene, touch, address, bytes, operand);
                return race.map_or(Ok(()), |(at, visits)| Err(report(scene, base, at, &visits)));
            }
            Event::Spawned(child) => {
                history.has_spawned = true;
                history.order.spawn(thread, child);
            }
            Event::Joined(ended) => history.order.join(thread, ended),
            Event::Opened { channel, capacity } => history.order.open(channel, capacity),
            Event::Sent(channel) => history.order.send(thread, channel),
            Event::Received(channel) => history.order.receive(thread, channel),
            Event::Closed(channel) => history.order.close(thread, channel),
            _ => {}
        }
        Ok(())
    }

    fn moved(&self, range: Range<u64>, forward: &dyn Fn(u32) -> Option<u32>) {
        let shadow = &mut lock(&self.0).shadow;
        for (address, word) in shadow.take(range) {
            if let Some(address) = forward(address) {
                *shadow.word(address) = word;
            }
        }
    }
}

impl History {
    /// Takes note of an access. If it races, gives the place, that access and the earlier one.
    fn touch(
        &mut self,
        scene: &dyn Scene,
        touch: Touch,
        at: u32,
        bytes: u32,
        operand: u64,
    ) -> Option<(u32, [Visit; 2])> {
        let (thread, range) = (scene.thread(), u64::from(at)..u64::from(at) + u64::from(bytes));
        if touch == Touch::Allocate {
            self.shadow.take(range);
            return None;
        }
        let signal = &mut self.shadow.word(at).signal;
        let is_lock = bytes <= 8 && signal.as_ref().is_some_and(|signal| signal.is_lock);
        let operand = if bytes == 8 { operand } else { (operand as u32).into() };
        let takes_lock = touch == Touch::CompareAndSwap && operand == 0;
        // A lock that is taken atomically may be looked at by a plain load, and freed by a plain store.
        let touch = match touch {
            Touch::Read if is_lock => Touch::AtomicRead,
            Touch::Write if is_lock && operand == 0 => Touch::AtomicWrite,
            Touch::CompareAndSwap if scene.runtime().memory().view().load(at, bytes) != Some(operand) => {
                Touch::AtomicRead
            }
            Touch::CompareAndSwap => Touch::AtomicUpdate,
            other => other,
        };
        if matches!(touch, Touch::AtomicRead | Touch::AtomicUpdate | Touch::Acquire) {
            let signal = signal.get_or_insert_default();
            signal.is_lock |= takes_lock;
            self.order.clock(thread).join(&signal.released);
        }
        let mut race = None;
        if !matches!(touch, Touch::Acquire | Touch::Release) {
            let visit = Visit {
                thread,
                epoch: self.order.clock(thread).of(thread),
                bytes: 0,
                writes: !matches!(touch, Touch::Read | Touch::AtomicRead),
                is_atomic: !matches!(touch, Touch::Read | Touch::Write),
                calls: self.calls(scene),
            };
            race = self.visit(range, &visit, takes_lock).map(|(at, earlier)| (at, [visit, earlier]));
        }
        if matches!(touch, Touch::AtomicWrite | Touch::AtomicUpdate | Touch::Release) {
            let past = self.order.publish(thread);
            self.shadow.word(at).signal.get_or_insert_default().released.join(&past);
        }
        race
    }

    /// Adds a visit to each word of a range. Gives the first place where it races, and with what.
    fn visit(&mut self, range: Range<u64>, visit: &Visit, takes_lock: bool) -> Option<(u32, Visit)> {
        let (clock, width) = (self.order.clock(visit.thread), u64::from(WORD_BYTES));
        for start in (range.start / width * width..range.end).step_by(WORD_BYTES as usize) {
            let bytes = (0..width).filter(|byte| range.contains(&(start + byte))).map(|byte| 1 << byte).sum::<u8>();
            let is_past = |earlier: &Visit| earlier.epoch <= clock.of(earlier.thread);
            let conflicts = |earlier: &Visit| {
                earlier.bytes & bytes != 0
                    && (earlier.writes || visit.writes && !takes_lock)
                    && !(earlier.is_atomic && visit.is_atomic)
            };
            let visits = &mut self.shadow.word(start as u32).visits;
            if let Some(earlier) = visits.iter().find(|earlier| conflicts(earlier) && !is_past(earlier)) {
                return Some((start.max(range.start) as u32, earlier.clone()));
            }
            // Whatever would race with one of these will race with this visit.
            visits.retain(|earlier| {
                let is_weaker = (visit.writes || !earlier.writes) && (earlier.is_atomic || !visit.is_atomic);
                !(is_past(earlier) && earlier.bytes & !bytes == 0 && is_weaker)
            });
            visits.reserve_exact(1);
            visits.push(Visit { bytes, ..visit.clone() });
        }
        None
    }

    fn calls(&mut self, scene: &dyn Scene) -> Calls {
        let calls = &mut self.scratch;
        calls.clear();
        scene.activations(Strand::Thread(scene.thread()), &mut |activation| {
            calls.push((activation.function, activation.span));
            if calls.len() < KEPT_CALLS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        self.known_calls.get(&calls[..]).cloned().unwrap_or_else(|| {
            let calls = Calls::from(&calls[..]);
            self.known_calls.insert(calls.clone());
            calls
        })
    }
}

fn report(scene: &dyn Scene, base: u32, address: u32, [later, earlier]: &[Visit; 2]) -> Stop {
    let program = scene.runtime().program();
    let act = |visit: &Visit, [reads, writes]: [&str; 2]| {
        let manner = if visit.is_atomic { " atomically" } else { "" };
        format!("thread {}{manner} {}", visit.thread, if visit.writes { writes } else { reads })
    };
    let (now, before) = (act(later, ["reads", "writes"]), act(earlier, ["read", "wrote"]));
    let calls = Backtrace::collect(program, |visit| earlier.calls.iter().for_each(|&(at, span)| visit(at, span)));
    Cause::Race(format!(
        "data race: {now} {}, which {before}, and nothing orders the two\n{before} it in {}",
        describe_place(scene.runtime(), base, address),
        calls.describe(&program.sources(), true),
    ))
    .into()
}

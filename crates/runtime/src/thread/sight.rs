//! The machine as an [`Observer`](crate::Observer) sees it while it stands still.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use super::{Shared, Snapshot, Thread};
use crate::scheduler::{State, Status};
use crate::segment::{Role, Segment};
use crate::{Activation, Engine, Runtime, Scene, Standing, Strand, Visitor};

pub(super) struct Sight<'a, E: Engine> {
    pub shared: &'a Shared<E>,
    pub state: &'a State<E::Stack>,
    /// The thread whose turn it is, unless it has parked.
    pub running: Option<&'a Thread<E>>,
}

/// Segments that wait for one another, outermost first.
struct Line<'s, S> {
    first: Option<&'s Segment<S>>,
    middle: &'s [Box<Segment<S>>],
    last: Option<&'s Segment<S>>,
}

/// What the observer calls the coroutine that a segment starts.
fn number<S>(segment: &Segment<S>) -> Option<u32> {
    if let Role::Coroutine { slot, .. } = segment.role { Some(slot + 1) } else { None }
}

impl<'s, S> Line<'s, S> {
    fn segments(&self) -> impl DoubleEndedIterator<Item = &'s Segment<S>> + Clone + use<'s, S> {
        self.first.into_iter().chain(self.middle.iter().map(|segment| &**segment)).chain(self.last)
    }

    fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.middle.len() + usize::from(self.last.is_some())
    }

    fn depth_of(&self, coroutine: u32) -> Option<usize> {
        self.segments().position(|segment| number(segment) == Some(coroutine))
    }
}

impl<E: Engine> Sight<'_, E> {
    fn of_thread(&self, thread: u32) -> Line<'_, E::Stack> {
        match self.running.filter(|running| running.number == thread) {
            Some(Thread { waiting, current, .. }) => Line { first: None, middle: waiting, last: Some(current) },
            None => {
                let middle = self.state.threads.get(&thread).map_or_default(|record| &record.parked[..]);
                Line { first: None, middle, last: None }
            }
        }
    }

    fn of_threads(&self) -> impl Iterator<Item = Line<'_, E::Stack>> {
        self.state.threads.keys().map(|&thread| self.of_thread(thread))
    }

    /// Looks at a coroutine that can be resumed, with all that was suspended along with it.
    fn with_suspended<T>(&self, coroutine: u32, look: impl FnOnce(Line<E::Stack>) -> Option<T>) -> Option<T> {
        let slot = self.shared.coroutines.slots.get((coroutine as usize).wrapping_sub(1))?;
        let first = slot.suspended.take(&self.shared.runtime)?;
        let middle = first.extras.as_ref().map_or_default(|extras| &extras.inner[..]);
        let seen = look(Line { first: Some(&first), middle, last: None });
        slot.suspended.put(first);
        seen
    }

    /// Shows the segments from the depth `from` on.
    fn show(&self, line: &Line<E::Stack>, from: usize, visit: &mut Visitor) {
        let (mut inward, mut owner) = ((0..line.len()).rev().zip(line.segments().rev()), (usize::MAX, 0));
        while let Some((depth, segment)) = inward.clone().next().filter(|&(depth, _)| depth >= from) {
            if owner.0 > depth {
                owner = inward.clone().find_map(|(depth, outer)| Some((depth, number(outer)?))).unwrap_or((0, 0));
            }
            let (bindings, (coroutine_start, coroutine)) = (segment.bindings.values(), owner);
            let shown = self.shared.engine.activations(&segment.stack, &mut |found| {
                visit(Activation { height: (depth, found.height.1), bindings, coroutine, coroutine_start, ..found })
            });
            if shown.is_break() {
                return;
            }
            inward.next();
        }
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

    fn coroutines(&self) -> Vec<(u32, Standing)> {
        let used = self.shared.coroutines.slots.iter().filter(|(_, slot)| slot.object.load(Relaxed) != 0);
        let used: Vec<u32> = used.map(|(index, _)| index as u32 + 1).collect();
        let running = self.of_threads().flat_map(|line| line.segments()).filter_map(number);
        let mut inside: BTreeMap<_, _> = running.map(|coroutine| (coroutine, Standing::Running)).collect();
        let suspended = |&coroutine: &u32| {
            self.with_suspended(coroutine, |line| {
                let inner = line.segments().skip(1).filter_map(number);
                inside.extend(inner.map(|inner| (inner, Standing::SuspendedWith(coroutine))));
                Some(Standing::Suspended)
            })
        };
        let own: Vec<_> = used.iter().map(suspended).collect();
        let standing = |(coroutine, own): (u32, Option<_>)| {
            (coroutine, own.or_else(|| inside.get(&coroutine).copied()).unwrap_or(Standing::Stranded))
        };
        used.into_iter().zip(own).map(standing).collect()
    }

    fn activations(&self, strand: Strand, visit: &mut Visitor) {
        match strand {
            Strand::Thread(thread) => self.show(&self.of_thread(thread), 0, visit),
            Strand::Coroutine(coroutine) => {
                let mut show =
                    |line: Line<E::Stack>| line.depth_of(coroutine).map(|from| self.show(&line, from, visit));
                let mut others = 1..=self.shared.coroutines.slots.count() as u32;
                self.with_suspended(coroutine, &mut show)
                    .or_else(|| self.of_threads().find_map(&mut show))
                    .or_else(|| others.find_map(|outer| self.with_suspended(outer, &mut show)));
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

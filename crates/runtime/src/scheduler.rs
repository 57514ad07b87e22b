//! Which threads run, and which wait for what.
//!
//! A thread that waits parks its segments here. So the collector finds every root behind one lock,
//! and when no thread can go on, this can say why. With a seed, only the thread whose turn it is
//! runs, and time is virtual.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Condvar, Mutex};

use oorandom::Rand64;
use rustc_hash::FxHashMap;

use crate::Stop;
use crate::segment::Chain;
use crate::values::Values;

pub(crate) const FIRST_THREAD: u32 = 1;

/// The virtual time of one turn, so that a sleeper wakes even while another thread spins.
const TURN_MICROSECONDS: u64 = 10;

/// What a thread waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    /// A `NOTIFY`. If `base` is a reference, it moves with its object.
    Notice {
        base: u32,
        offset: u32,
        is_reference: bool,
    },
    Mutex(u32),
    Room(u32),
    Message(u32),
    Thread(u32),
    AllThreads,
    Time(u64),
    Input,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Running,
    Ready,
    Waiting(Wait),
}

pub(crate) struct Record<S> {
    pub(crate) status: Status,
    /// When it began to wait, in the count of all waits.
    pub(crate) since: u64,
    pub(crate) alarm: Arc<Condvar>,
    /// Its segments, unless it is running.
    pub(crate) parked: Chain<S>,
}

impl<S> Record<S> {
    pub(crate) fn new(status: Status, parked: Chain<S>) -> Record<S> {
        Record { status, since: 0, alarm: Arc::default(), parked }
    }
}

#[derive(Clone)]
pub(crate) struct Channel {
    pub(crate) queue: VecDeque<u64>,
    pub(crate) capacity: usize,
    pub(crate) is_closed: bool,
}

#[derive(Clone)]
pub(crate) struct Turns {
    random: Rand64,
    pub(crate) thread: u32,
    pub(crate) now: u64,
}

impl Turns {
    /// How many accesses a turn lasts. Short turns find races, and long ones make progress.
    pub(crate) fn length(&mut self) -> i64 {
        let scale = self.random.rand_range(0..14);
        self.random.rand_range(0..1 << scale) as i64
    }
}

pub(crate) struct State<S> {
    /// The threads that have not ended.
    pub(crate) threads: BTreeMap<u32, Record<S>>,
    /// The results of those that have, until they are joined.
    pub(crate) results: FxHashMap<u32, Values>,
    pub(crate) last_thread: u32,
    pub(crate) channels: FxHashMap<u32, Channel>,
    pub(crate) last_channel: u32,
    pub(crate) waits: u64,
    /// The thread that is collecting, or waits for the others to park so that it can.
    pub(crate) collector: Option<u32>,
    pub(crate) collections: u64,
    /// Why the run is ending, if it is.
    pub(crate) failure: Option<Stop>,
    pub(crate) turns: Option<Turns>,
}

pub(crate) struct Scheduler<S> {
    pub(crate) state: Mutex<State<S>>,
    /// Set while running threads must look at the state: to park, or to end.
    pub(crate) attention: AtomicBool,
}

impl<S> Scheduler<S> {
    pub(crate) fn new(seed: Option<u64>) -> Scheduler<S> {
        let state = State {
            threads: BTreeMap::from([(FIRST_THREAD, Record::new(Status::Running, Vec::new()))]),
            results: FxHashMap::default(),
            last_thread: FIRST_THREAD,
            channels: FxHashMap::default(),
            last_channel: 0,
            waits: 0,
            collector: None,
            collections: 0,
            failure: None,
            turns: seed.map(|seed| Turns { random: Rand64::new(seed.into()), thread: FIRST_THREAD, now: 0 }),
        };
        Scheduler { state: Mutex::new(state), attention: false.into() }
    }
}

impl<S> State<S> {
    pub(crate) fn record(&mut self, thread: u32) -> &mut Record<S> {
        self.threads.get_mut(&thread).expect("a thread keeps its record until it ends")
    }

    /// Makes ready the `most` threads that have waited longest for what `chosen` picks. Gives their
    /// number.
    pub(crate) fn wake(&mut self, most: usize, chosen: impl Fn(Wait) -> bool) -> usize {
        let is_chosen = |record: &&mut Record<S>| matches!(record.status, Status::Waiting(wait) if chosen(wait));
        let mut waiting: Vec<_> = self.threads.values_mut().filter(is_chosen).collect();
        waiting.sort_unstable_by_key(|record| record.since);
        waiting.truncate(most);
        for record in &mut waiting {
            record.status = Status::Ready;
            if self.turns.is_none() {
                record.alarm.notify_one();
            }
        }
        waiting.len()
    }

    /// Tells the threads that a collection has held up that it is over.
    pub(crate) fn alert_ready(&self) {
        let ready = self.threads.values().filter(|record| record.status == Status::Ready);
        ready.filter(|_| self.turns.is_none()).for_each(|record| record.alarm.notify_one());
    }

    /// Ends the run, unless it is ending already.
    pub(crate) fn fail(&mut self, stop: Stop) {
        self.failure.get_or_insert(stop);
        self.wake(usize::MAX, |wait| wait != Wait::AllThreads);
    }

    /// Whether a thread that is parked may go on.
    pub(crate) fn may_run(&self, thread: u32) -> bool {
        self.threads[&thread].status == Status::Ready
            && self.collector.is_none()
            && self.turns.as_ref().is_none_or(|turns| turns.thread == thread)
    }

    /// Whether every thread waits for another.
    pub(crate) fn is_deadlocked(&self) -> bool {
        let waits_for_ever =
            |status| matches!(status, Status::Waiting(wait) if !matches!(wait, Wait::Time(_) | Wait::Input));
        self.threads.values().all(|record| waits_for_ever(record.status))
    }

    /// Tells those whom it concerns that a thread has stopped running. With a seed, `favored` is next if it is ready.
    pub(crate) fn hand_on(&mut self, favored: u32) {
        if let Some(collector) = self.collector {
            self.threads[&collector].alarm.notify_one();
        }
        let Some(turns) = &mut self.turns else { return };
        let times = self.threads.values().map(|record| match record.status {
            Status::Waiting(Wait::Time(due)) => due,
            Status::Ready => 0,
            _ => u64::MAX,
        });
        let now = times.min().unwrap_or(0).max(turns.now.saturating_add(TURN_MICROSECONDS));
        turns.now = now;
        self.wake(usize::MAX, |wait| matches!(wait, Wait::Time(due) if due <= now));
        let ready: Vec<_> = self.threads.iter().filter(|(_, record)| record.status == Status::Ready).collect();
        if let Some(turns) = self.turns.as_mut().filter(|_| !ready.is_empty()) {
            let drawn = ready[turns.random.rand_range(0..ready.len() as u64) as usize];
            let (&thread, record) = ready.into_iter().find(|&(&thread, _)| thread == favored).unwrap_or(drawn);
            turns.thread = thread;
            record.alarm.notify_one();
        }
    }

    /// Replaces the references that the scheduler holds outside segments.
    pub(crate) fn roots(&mut self, visit: &mut dyn FnMut(u32) -> u32) {
        self.results.values_mut().for_each(|values| values.roots(visit));
        for record in self.threads.values_mut() {
            if let Status::Waiting(Wait::Notice { base, is_reference: true, .. }) = &mut record.status {
                *base = visit(*base);
            }
        }
    }
}

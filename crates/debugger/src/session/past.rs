//! What it takes to get back to an earlier moment: snapshots, and the turns that the user has forced.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rootstock_runtime::{Scene, Snapshot};

use super::Moment;

const MAX_SNAPSHOTS: usize = 64;
const MAX_BYTES: usize = 512 << 20;

/// The run goes on this many times as long as a snapshot has taken before the next is due.
const RUN_PER_SNAPSHOT: u32 = 8;
const SHORTEST_RUN: Duration = Duration::from_millis(10);

pub(super) struct Checkpoint {
    pub moment: Moment,
    /// How many lines had been counted.
    pub counted: Moment,
    pub snapshot: Snapshot,
    /// How much input the program had taken.
    pub input: usize,
}

#[derive(Default)]
pub(super) struct Past {
    /// The oldest first.
    pub checkpoints: Vec<Arc<Checkpoint>>,
    /// From each of these moments on, this thread was favored; 0 is none.
    favors: Vec<(Moment, u32)>,
    /// When the run last stood at a snapshot.
    since: Option<Instant>,
    /// How long the last snapshot took.
    cost: Duration,
}

impl Past {
    /// Notes that the run starts from a snapshot, or from the beginning.
    pub(super) fn depart(&mut self) {
        self.since = Some(Instant::now());
    }

    /// Whether it is time for a snapshot. That is sooner at a moment which the run will soon come back to.
    pub(super) fn is_due(&self, is_revisited: bool) -> bool {
        let wait = if is_revisited { 2 * self.cost } else { SHORTEST_RUN.max(self.cost * RUN_PER_SNAPSHOT) };
        self.checkpoints.is_empty() && self.cost.is_zero() || self.since.is_none_or(|since| since.elapsed() >= wait)
    }

    /// Takes a snapshot. `fetched` is how much input the machine has fetched.
    pub(super) fn remember(&mut self, scene: &dyn Scene, moment: Moment, counted: Moment, fetched: usize) {
        let (start, place) = (Instant::now(), self.checkpoints.partition_point(|kept| kept.moment <= moment));
        let last = self.checkpoints[..place].last();
        if last.is_some_and(|last| last.moment == moment) {
            return;
        }
        if let Some(snapshot) = scene.snapshot(last.map(|last| &last.snapshot)) {
            let input = fetched - snapshot.unread_input;
            self.checkpoints.insert(place, Checkpoint { moment, counted, input, snapshot }.into());
            self.thin(moment);
        }
        self.cost = start.elapsed();
        self.depart();
    }

    /// Drops the snapshots that are closest to their neighbours for their age, so that the recent past stays near.
    fn thin(&mut self, now: Moment) {
        let bytes = |all: &[Arc<Checkpoint>]| all.iter().map(|kept| kept.snapshot.bytes()).sum::<usize>();
        while self.checkpoints.len() > MAX_SNAPSHOTS || bytes(&self.checkpoints) > MAX_BYTES {
            let worth = |near: &[Arc<Checkpoint>]| {
                (near[2].moment - near[0].moment) as f64 / now.abs_diff(near[1].moment) as f64
            };
            let least = self.checkpoints.windows(3).map(worth).zip(1..).min_by(|a, b| a.0.total_cmp(&b.0));
            let Some((_, index)) = least else { return };
            self.checkpoints.remove(index);
        }
    }

    /// The last snapshot that is not after a moment.
    pub(super) fn checkpoint(&self, moment: Moment) -> Option<usize> {
        self.checkpoints.iter().rposition(|checkpoint| checkpoint.moment <= moment)
    }

    /// The thread that is favored at a moment, and the next moment at which that changes.
    pub(super) fn favor(&self, moment: Moment) -> (u32, Moment) {
        let (before, after) = self.favors.split_at(self.favors.partition_point(|&(from, _)| from <= moment));
        (before.last().map_or(0, |last| last.1), after.first().map_or(Moment::MAX, |next| next.0))
    }

    /// Favors a thread from a moment on. If that is news, the future that was known is no more.
    pub(super) fn set_favor(&mut self, moment: Moment, thread: u32) {
        if self.favor(moment) != (thread, Moment::MAX) {
            self.favors.retain(|&(from, _)| from < moment);
            self.favors.push((moment, thread));
            self.checkpoints.retain(|checkpoint| checkpoint.moment <= moment);
        }
    }
}

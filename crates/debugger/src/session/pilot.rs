//! The observer that steers a run to its goal, and holds it there. It runs on the guest's threads.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, Sender};
use std::sync::{Arc, Mutex};

use rootstock::source::Span;
use rootstock::{Cause, Machine, Stop};
use rootstock_runtime::{Event, Interest, Lines, Observer, Scene, Strand};
use rustc_hash::FxHashMap;

use super::past::Past;
use super::points::Point;
use super::tape::Tape;
use super::{Moment, Reason};
use crate::frames::{Height, frames, innermost, is_library};
use crate::lock;
use crate::values::Names;

/// How many lines may pass between two looks at Ctrl-C and at the time for a snapshot.
const STRIDE: Moment = 20_000;

/// Some line starts within this many moments.
const NEAR: Moment = 64;

/// The lines that end a step: those of one thread, in frames lower than a height.
#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    pub thread: u32,
    pub below: Height,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Goal {
    /// Stop at the first point or target.
    Forward(Option<Target>),
    /// Go to `until`, and note the last point or target since `from`.
    Survey {
        from: Moment,
        until: Moment,
        target: Option<Target>,
    },
    Reach(Moment),
    /// End the run.
    Abandon,
}

type Question = dyn FnOnce(&dyn Scene) + Send;

pub(super) enum Order {
    Inspect(Box<Question>),
    Go,
}

pub(super) enum Report {
    Halted(Reason),
    Ended(Box<Machine>, Result<i32, Stop>),
}

/// What the debugger and the run share. They take turns with it.
pub(super) struct Course {
    pub goal: Goal,
    /// By their numbers, each with the words that the user has set it with.
    pub points: BTreeMap<u32, (String, Point)>,
    pub past: Past,
    pub moment: Moment,
    /// How many lines have been counted: those that have started, and the rest of their stretch.
    pub counted: Moment,
    /// The countdown as it was last set.
    pub issued: i64,
    /// The last stop that a survey has passed, or a change that has yet to be told.
    pub found: Option<(Moment, Reason)>,
    /// Whether a survey has learnt where a watched place was earlier, and so may find more if it is repeated.
    pub has_learnt: bool,
    /// The line that each thread has started last, while there are watchpoints.
    pub last_lines: FxHashMap<u32, (Moment, Span)>,
    pub collections: u64,
}

pub(super) struct Pilot {
    pub course: Mutex<Course>,
    pub names: Names,
    pub tape: Arc<Mutex<Tape>>,
    pub interrupt: Arc<AtomicBool>,
    pub orders: Mutex<Receiver<Order>>,
    pub reports: Sender<Report>,
}

impl Course {
    pub(super) fn has_watchpoints(&self) -> bool {
        self.points.values().any(|(_, point)| matches!(point, Point::Watch(_)))
    }

    /// Whether points and targets count at this moment, and if so the target.
    fn search(&self) -> Option<Option<Target>> {
        match self.goal {
            Goal::Forward(target) => Some(target),
            Goal::Survey { from, target, .. } if self.moment >= from => Some(target),
            _ => None,
        }
    }

    /// Notes the changes that the thread whose turn it is has made.
    fn look_at_watchpoints(&mut self, scene: &dyn Scene, names: &Names) {
        for (&number, (_, point)) in &mut self.points {
            if let Point::Watch(watch) = point
                && let Some(values) = watch.change(scene, names)
                && let here = (self.moment, innermost(scene, &names.sources).0)
                && let (moment, span) = self.last_lines.get(&scene.thread()).copied().unwrap_or(here)
                && self.found.as_ref().is_none_or(|(latest, _)| *latest <= moment)
            {
                self.found = Some((moment, Reason::Watchpoint { number, values, thread: scene.thread(), span }));
            }
        }
    }

    /// Why the line that starts now is a place to stop, if it is.
    fn hit(&self, scene: &dyn Scene, names: &Names, is_entry: bool, target: Option<Target>) -> Option<Reason> {
        let (thread, (span, height)) = (scene.thread(), innermost(scene, &names.sources));
        for (&number, (_, point)) in &self.points {
            if let Point::Break(point) = point
                && point.sites.contains(&(span, is_entry))
                && point.thread.is_none_or(|only| only == thread)
            {
                let frames = || frames(scene, &names.sources, Strand::Thread(thread), 1);
                match point.condition.as_ref().map(|condition| condition.holds(&names.scope(scene, &frames()))) {
                    Some(Ok(false)) => {}
                    outcome => return Some(Reason::Breakpoint(number, outcome.and_then(Result::err))),
                }
            }
        }
        let has_ended = |wanted| scene.threads().iter().all(|&(alive, _)| alive != wanted);
        let is_reached = target.is_some_and(|target| match self.goal {
            _ if target.thread == thread => height < target.below,
            Goal::Forward(_) => has_ended(target.thread),
            _ => false,
        });
        (is_reached && !is_library(&names.sources, span)).then_some(Reason::Step)
    }

    /// Asks for the lines that have breakpoints.
    pub(super) fn arm(&self, lines: &Lines) {
        let points = self.points.values().filter(|_| !matches!(self.goal, Goal::Reach(_)));
        let keys =
            points.filter_map(|(_, point)| if let Point::Break(point) = point { Some(&point.keys) } else { None });
        lines.arm(keys.flatten().copied());
    }

    /// How many more lines may be counted unseen. Below zero, some that are counted must be seen.
    fn stride(&self) -> i64 {
        let (favored, change) = self.past.favor(self.moment);
        let next = match (self.goal, self.search()) {
            (Goal::Abandon, _) | (_, Some(Some(_))) => 0,
            (_, Some(None)) if self.has_watchpoints() => 0,
            // A favored thread takes over at a line that is seen, so a replay must see the same lines.
            _ if favored != 0 => 0,
            (Goal::Survey { from, .. }, None) => from,
            (Goal::Survey { until, .. } | Goal::Reach(until), _) => until,
            (Goal::Forward(_), _) => Moment::MAX,
        };
        next.min(change).saturating_sub(self.moment + 1).min(STRIDE) as i64 - (self.counted - self.moment) as i64
    }
}

impl Pilot {
    fn at_line(&self, course: &mut Course, scene: &dyn Scene, is_entry: bool) -> Option<Reason> {
        let moment = course.moment;
        let starts_survey = matches!(course.goal, Goal::Survey { from, .. } if (from..from + NEAR).contains(&moment));
        if course.past.is_due(starts_survey) {
            let fetched = lock(&self.tape).position;
            course.past.remember(scene, moment, course.counted, fetched);
        }
        if self.interrupt.swap(false, Relaxed) {
            return Some(Reason::Interrupted);
        }
        let is_last = matches!(course.goal, Goal::Survey { until, .. } | Goal::Reach(until) if moment >= until);
        if let Some(target) = course.search() {
            if course.has_watchpoints() {
                course.look_at_watchpoints(scene, &self.names);
                course.last_lines.insert(scene.thread(), (moment, innermost(scene, &self.names.sources).0));
            }
            let hit = if is_last { None } else { course.hit(scene, &self.names, is_entry, target) };
            if matches!(course.goal, Goal::Forward(_)) {
                return course.found.take().map(|(_, change)| change).or(hit);
            }
            course.found = hit.map(|hit| (moment, hit)).or(course.found.take());
        }
        is_last.then_some(Reason::Step)
    }

    /// Stands still, and answers questions until the debugger lets the run go on.
    fn halt(&self, scene: &dyn Scene, reason: Reason) {
        scene.flush();
        _ = self.reports.send(Report::Halted(reason));
        while let Ok(Order::Inspect(question)) = lock(&self.orders).recv() {
            question(scene);
        }
        let course = &mut *lock(&self.course);
        course.found = None;
        course.last_lines.clear();
        for (thread, _) in scene.threads() {
            let frames = frames(scene, &self.names.sources, Strand::Thread(thread), 1);
            course.last_lines.extend(frames.first().map(|frame| (thread, (course.moment, frame.span))));
        }
        for (_, point) in course.points.values_mut() {
            if let Point::Watch(watch) = point {
                watch.change(scene, &self.names);
            }
        }
    }
}

impl Observer for Pilot {
    fn interest(&self) -> Interest {
        Interest::Lines
    }

    fn observe(&self, event: Event, scene: &dyn Scene) -> Result<(), Stop> {
        let (mut course, lines) = (lock(&self.course), scene.runtime().program().lines());
        if !matches!(event, Event::Line { .. } | Event::Parked | Event::Trapped(_)) {
            return Ok(());
        }
        if matches!(course.goal, Goal::Abandon) {
            return Err(Cause::Cancelled.into());
        }
        course.counted += (course.issued - lines.countdown.load(Relaxed)) as Moment;
        course.moment = course.counted - if let Event::Line { ahead, .. } = event { ahead.into() } else { 0 };
        course.collections = scene.collections();
        let reason = match (event, course.goal) {
            (Event::Line { is_entry, .. }, _) => self.at_line(&mut course, scene, is_entry),
            (_, goal) => {
                if course.search().is_some() {
                    course.look_at_watchpoints(scene, &self.names);
                }
                match (event, goal) {
                    (Event::Trapped(trap), Goal::Forward(_)) => Some(Reason::Trapped(trap.cause.to_string())),
                    (Event::Trapped(_), Goal::Survey { until, .. }) if course.moment + 1 >= until => Some(Reason::Step),
                    _ => None,
                }
            }
        };
        if let Some(reason) = reason {
            drop(course);
            self.halt(scene, reason);
            course = lock(&self.course);
            course.arm(lines);
        }
        if matches!(event, Event::Line { .. }) {
            lines.favored.store(course.past.favor(course.moment).0, Relaxed);
        }
        course.issued = course.stride();
        lines.countdown.store(course.issued, Relaxed);
        if matches!(course.goal, Goal::Abandon) { Err(Cause::Cancelled.into()) } else { Ok(()) }
    }

    fn moved(&self, range: Range<u64>, forward: &dyn Fn(u32) -> Option<u32>) {
        let course = &mut *lock(&self.course);
        for (_, point) in course.points.values_mut() {
            if let Point::Watch(watch) = point {
                course.has_learnt |= watch.follow(course.collections, &range, forward);
            }
        }
        course.collections += 1;
    }
}

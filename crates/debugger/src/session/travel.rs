//! Moving forwards and backwards through a run.
//!
//! Time is counted in starts of lines. Under a seed and with recorded input, a moment is always the
//! same state, so going back is running again: from a snapshot, once to find the last place to stop,
//! and once more to get there.

use std::sync::atomic::Ordering::Relaxed;

use rootstock::{Caller, Machine, Stop};
use rootstock_runtime::Strand;

use super::past::Past;
use super::pilot::{Goal, Order, Report, Target};
use super::points::Point;
use super::{Moment, Motion, Reason, Session, State};
use crate::frames::Height;
use crate::lock;

/// How far back the line before is looked for at first.
const FIRST_WINDOW: Moment = 256;

const ANY_HEIGHT: Height = (usize::MAX, 0, 0);

impl Session {
    /// Waits for the run to stop.
    fn arrive(&mut self) -> Reason {
        let (state, reason) = match self.reports.recv().expect("the session holds a sender") {
            Report::Halted(reason) => (State::Halted(matches!(reason, Reason::Trapped(_))), reason),
            Report::Ended(machine, ending) => {
                let course = &mut *lock(&self.pilot.course);
                let countdown = machine.runtime().program().lines().countdown.load(Relaxed);
                course.moment = course.counted + (course.issued - countdown).max(0) as Moment;
                let status = if let Ok(status) | Err(Stop::Exit(status)) = ending { status } else { 120 };
                (State::Ended(machine), Reason::Ended(status))
            }
        };
        self.state = state;
        reason
    }

    fn proceed(&mut self, goal: Goal) -> Reason {
        lock(&self.pilot.course).goal = goal;
        _ = self.orders.send(Order::Go);
        self.arrive()
    }

    /// Ends the run, and gives its machine.
    pub(super) fn abandon(&mut self) -> Option<Box<Machine>> {
        lock(&self.pilot.tape).is_muted = true;
        while matches!(self.state, State::Halted(_)) {
            self.proceed(Goal::Abandon);
        }
        if let State::Ended(machine) = std::mem::replace(&mut self.state, State::Unstarted) {
            Some(machine)
        } else {
            None
        }
    }

    /// Runs towards a goal, from the last snapshot that is not after `from`, or else from the beginning.
    fn launch(&mut self, from: Moment, goal: Goal) -> Result<Reason, String> {
        let (old, pilot) = (self.abandon(), self.pilot.clone());
        let mut course = lock(&pilot.course);
        let (mut machine, checkpoint) = match old.zip(course.past.checkpoint(from)) {
            Some((machine, index)) => (machine, Some(course.past.checkpoints[index].clone())),
            None => {
                course.past.checkpoints.clear();
                (self.new_machine()?, None)
            }
        };
        let mut tape = lock(&pilot.tape);
        tape.is_muted = !matches!(goal, Goal::Forward(_));
        (course.moment, course.counted, tape.position) =
            checkpoint.as_ref().map_or((0, 0, 0), |start| (start.moment, start.counted, start.input));
        (course.goal, course.issued, course.found, course.has_learnt) = (goal, 0, None, false);
        course.last_lines.clear();
        course.past.depart();
        for (_, point) in course.points.values_mut() {
            if let Point::Watch(watch) = point {
                watch.seen = None;
            }
        }
        let lines = machine.runtime().program().lines();
        lines.countdown.store(0, Relaxed);
        course.arm(lines);
        drop((course, tape));

        let (loaded, reports) = (self.loaded.clone().expect("a machine has been made"), pilot.reports.clone());
        let run = move || {
            let ending = match checkpoint {
                Some(checkpoint) => machine.carry_on(&loaded, &checkpoint.snapshot),
                None => machine.run(&loaded),
            };
            _ = reports.send(Report::Ended(machine, ending));
        };
        std::thread::Builder::new().spawn(run).map_err(|error| format!("cannot start a thread: {error}"))?;
        Ok(self.arrive())
    }

    /// Looks at the thread that has stopped.
    fn settle(&mut self, reason: Reason) -> Reason {
        self.select(Strand::Thread(self.inspect(|scene, _| scene.thread()).unwrap_or(1)));
        reason
    }

    /// Runs from the beginning: to the first line if `is_stepping`, and else to the first stop.
    pub(crate) fn start(&mut self, is_stepping: bool) -> Result<Reason, String> {
        lock(&self.pilot.course).past = Past::default();
        let reason = self.launch(0, Goal::Forward(is_stepping.then_some(Target { thread: 1, below: ANY_HEIGHT })))?;
        Ok(self.settle(reason))
    }

    fn target(&self, motion: Motion) -> Result<Option<Target>, String> {
        let thread = match self.focus.strand {
            _ if motion == Motion::Continue => return Ok(None),
            Strand::Thread(thread) => thread,
            Strand::Coroutine(_) => return Err("a suspended coroutine cannot be stepped: choose a thread".to_owned()),
        };
        let height = self.in_scope(self.focus, |scope| scope.frames.first().map(|frame| frame.height));
        let below = match (motion, height.ok().flatten()) {
            (Motion::Next, Some((segment, place, depth))) => (segment, place, depth + 1),
            (Motion::Finish, Some(height)) => height,
            _ => ANY_HEIGHT,
        };
        Ok(Some(Target { thread, below }))
    }

    pub(crate) fn forward(&mut self, motion: Motion) -> Result<Reason, String> {
        self.inspect(|_, _| ())?;
        let target = self.target(motion)?;
        if let State::Halted(false) = self.state {
            let course = &mut *lock(&self.pilot.course);
            course.past.set_favor(course.moment, target.filter(|_| self.is_locked).map_or(0, |target| target.thread));
        }
        lock(&self.pilot.tape).is_muted = false;
        let reason = self.proceed(Goal::Forward(target));
        Ok(self.settle(reason))
    }

    pub(crate) fn backward(&mut self, motion: Motion) -> Result<Reason, String> {
        let is_past_line = match self.state {
            State::Unstarted => return Err("the program has not been run".to_owned()),
            State::Halted(is_within_line) => is_within_line,
            State::Ended(_) => true,
        };
        let (target, pilot) = (self.target(motion)?, self.pilot.clone());
        let (mut until, mut window) = (lock(&pilot.course).moment + Moment::from(is_past_line), FIRST_WINDOW);
        let (moment, reason) = loop {
            if until <= 1 {
                break (1, Reason::Beginning);
            }
            let course = lock(&pilot.course);
            let earliest = course.past.checkpoint(until - 1).map_or(1, |index| course.past.checkpoints[index].moment);
            // A change is laid to the line that its thread started last, so all lines must be seen.
            let is_near = target.is_some() && !course.has_watchpoints();
            let from = if is_near { until.saturating_sub(window).max(earliest) } else { earliest };
            drop(course);
            if let Reason::Interrupted = self.launch(from, Goal::Survey { from, until, target })? {
                return Ok(self.settle(Reason::Interrupted));
            }
            let mut course = lock(&pilot.course);
            match course.found.take() {
                Some(found) => break found,
                None if course.has_learnt => {}
                None => (until, window) = (from, window.saturating_mul(32)),
            }
        };
        let arrival = self.launch(moment, Goal::Reach(moment))?;
        Ok(self.settle(if let Reason::Step = arrival { reason } else { arrival }))
    }
}

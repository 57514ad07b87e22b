//! One program under the debugger: its points, and what can be asked of it where it stands.

mod past;
mod pilot;
mod points;
mod tape;
mod travel;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use rootstock::machine::Verified;
use rootstock::source::{Sources, Span};
use rootstock::{Caller, Config, Loaded, Machine, Streams};
use rootstock_runtime::{LineStart, Scene, Strand};

use self::past::Past;
use self::pilot::{Course, Goal, Order, Pilot, Report};
use self::points::{Breakpoint, Point, Site, Watched, Watchpoint};
use self::tape::Tape;
use crate::frames::{Frame, MAX_FRAMES, frames, is_library};
use crate::lock;
use crate::values::{Expression, Names, Scope};

/// The count of lines at the start of one. It grows, but not always by one.
type Moment = u64;

/// How a program is run.
#[derive(Default)]
pub struct Setup {
    /// What decides the order of its threads.
    pub seed: u64,
    /// Its arguments.
    pub arguments: Vec<Vec<u8>>,
    /// Its standard streams.
    pub streams: Streams,
    /// Set this to stop it at the next line.
    pub interrupt: Arc<AtomicBool>,
}

/// Why a program has stopped.
#[derive(Clone, Debug)]
pub(crate) enum Reason {
    Step,
    /// With the fault of its condition, if that could not be evaluated.
    Breakpoint(u32, Option<String>),
    /// The line at `span` changes the first value to the second.
    Watchpoint {
        number: u32,
        values: [String; 2],
        thread: u32,
        span: Span,
    },
    Interrupted,
    /// There is no earlier moment.
    Beginning,
    Trapped(String),
    /// The run is over, with this status.
    Ended(i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Motion {
    Continue,
    Step,
    Next,
    Finish,
}

/// The frame that the user looks at.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Focus {
    pub strand: Strand,
    pub frame: usize,
}

enum State {
    Unstarted,
    /// Whether it stands inside the last line that has started, and not at its start.
    Halted(bool),
    Ended(Box<Machine>),
}

/// A program under the debugger.
pub struct Session {
    module: Verified,
    seed: u64,
    arguments: Vec<Vec<u8>>,
    sites: Vec<Site>,
    pilot: Arc<Pilot>,
    orders: Sender<Order>,
    reports: Receiver<Report>,
    state: State,
    loaded: Option<Loaded>,
    last_point: u32,
    pub(crate) focus: Focus,
    /// Whether the other threads stand still while one is stepped.
    pub(crate) is_locked: bool,
}

impl Session {
    /// A program that has yet to be run.
    ///
    /// # Errors
    /// If it cannot be loaded, or has no entry.
    pub fn new(module: Verified, Setup { seed, arguments, streams, interrupt }: Setup) -> Result<Session, String> {
        module.entry.ok_or("there is no function `main` to run")?;
        let ((orders, order_receiver), (report_sender, reports)) = (channel(), channel());
        let course = Course {
            goal: Goal::Abandon,
            points: BTreeMap::new(),
            past: Past::default(),
            moment: 0,
            counted: 0,
            issued: 0,
            found: None,
            has_learnt: false,
            last_lines: Default::default(),
            collections: 0,
        };
        let pilot = Arc::new(Pilot {
            course: Mutex::new(course),
            names: Names::new(module.sources.clone()),
            tape: Arc::new(Mutex::new(Tape::new(streams))),
            interrupt,
            orders: Mutex::new(order_receiver),
            reports: report_sender,
        });
        let (sites, state, focus) = (Vec::new(), State::Unstarted, Focus { strand: Strand::Thread(1), frame: 0 });
        let mut session = Session {
            module,
            seed,
            arguments,
            sites,
            pilot,
            orders,
            reports,
            state,
            loaded: None,
            last_point: 0,
            focus,
            is_locked: false,
        };
        let machine = session.new_machine()?;
        let (program, sources) = (machine.runtime().program(), &session.module.sources);
        let site = |LineStart { function, span, is_entry, keys }| {
            let routine = sources.inlining(span.source).map_or(program.name(function), |(routine, _)| routine);
            Site { routine: routine.to_owned(), span, is_entry, keys }
        };
        session.sites = program.line_starts().into_iter().map(site).collect();
        Ok(session)
    }

    fn new_machine(&mut self) -> Result<Box<Machine>, String> {
        let (seed, arguments, streams) = (Some(self.seed), self.arguments.clone(), Tape::streams(&self.pilot.tape));
        let config = Config { seed, arguments, streams, file_access: true, ..Config::default() };
        let mut machine = Machine::new(config).map_err(|error| error.message)?;
        machine.runtime().program().observe(self.pilot.clone());
        self.loaded = Some(machine.load(&self.module).map_err(|error| error.message)?);
        Ok(machine.into())
    }

    /// Forgets an interrupt that came while the program stood still.
    pub(crate) fn drop_interrupt(&self) {
        self.pilot.interrupt.store(false, Relaxed);
    }

    pub(crate) fn sources(&self) -> &Sources {
        &self.pilot.names.sources
    }

    /// The routines at which a breakpoint can be set.
    pub(crate) fn routines(&self) -> impl Iterator<Item = &str> {
        let own = self.sites.iter().filter(|site| site.is_entry && !is_library(self.sources(), site.span));
        own.map(|site| site.routine.as_str())
    }

    /// Where `LINE`, `FILE:LINE` or `FUNCTION` is.
    pub(crate) fn locate(&self, location: &str) -> Result<Span, String> {
        Ok(points::resolve(&self.sites, self.sources(), location)?[0].span)
    }

    fn add_point(&mut self, words: String, point: Point) -> u32 {
        self.last_point += 1;
        lock(&self.pilot.course).points.insert(self.last_point, (words, point));
        self.last_point
    }

    /// Gives the number of the new breakpoint, and where it is.
    pub(crate) fn add_breakpoint(
        &mut self,
        location: &str,
        thread: Option<u32>,
        condition: Option<&str>,
    ) -> Result<(u32, Span), String> {
        let sites = points::resolve(&self.sites, self.sources(), location)?;
        let keys = sites.iter().flat_map(|site| site.keys).collect();
        let (span, sites) = (sites[0].span, sites.iter().map(|site| (site.span, site.is_entry)).collect());
        let clauses = [thread.map(|thread| format!(" thread {thread}")), condition.map(|text| format!(" if {text}"))];
        let point = Breakpoint { sites, keys, thread, condition: condition.map(Expression::parse).transpose()? };
        let words = format!("break {location}{}", clauses.into_iter().flatten().collect::<String>());
        Ok((self.add_point(words, Point::Break(point)), span))
    }

    pub(crate) fn add_watchpoint(&mut self, text: &str) -> Result<u32, String> {
        let (expression, strand) = (Expression::parse(text)?, self.focus.strand);
        let watched = self.in_scope(self.focus, move |scope| {
            Ok::<_, String>(match expression.evaluate(scope)?.place {
                Some((address, kind)) => Watched::Place([(scope.scene.collections(), address)].into(), kind),
                None => {
                    let frame = scope.frames.first().filter(|_| scope.is_frame_used.get());
                    Watched::Expression(expression, frame.map(|frame| frame.identity(strand)))
                }
            })
        })??;
        Ok(self.add_point(format!("watch {text}"), Point::Watch(Watchpoint { watched, seen: None })))
    }

    /// The number of each breakpoint and watchpoint, and the command that would set it.
    pub(crate) fn points(&self) -> Vec<(u32, String)> {
        lock(&self.pilot.course).points.iter().map(|(&number, (words, _))| (number, words.clone())).collect()
    }

    pub(crate) fn delete(&mut self, number: u32) -> Result<(), String> {
        let point = lock(&self.pilot.course).points.remove(&number);
        point.map(drop).ok_or_else(|| format!("there is no breakpoint or watchpoint {number}"))
    }

    /// Asks something of the program where it stands.
    pub(crate) fn inspect<T: Send + 'static>(
        &self,
        question: impl FnOnce(&dyn Scene, &Names) -> T + Send + 'static,
    ) -> Result<T, String> {
        let ((sender, answer), pilot) = (channel(), self.pilot.clone());
        let order = Order::Inspect(Box::new(move |scene| _ = sender.send(question(scene, &pilot.names))));
        let is_sent = matches!(self.state, State::Halted(_)) && self.orders.send(order).is_ok();
        is_sent.then(|| answer.recv().ok()).flatten().ok_or_else(|| "the program is not running".to_owned())
    }

    pub(crate) fn in_scope<T: Send + 'static>(
        &self,
        focus: Focus,
        question: impl FnOnce(&Scope) -> T + Send + 'static,
    ) -> Result<T, String> {
        self.inspect(move |scene, names| {
            let frames = frames(scene, &names.sources, focus.strand, focus.frame + 1);
            question(&names.scope(scene, frames.get(focus.frame..).unwrap_or_default()))
        })
    }

    pub(crate) fn frames(&self, strand: Strand) -> Result<Vec<Frame>, String> {
        self.inspect(move |scene, names| frames(scene, &names.sources, strand, MAX_FRAMES))
    }

    /// Looks at the innermost frame of a strand that is the user's own.
    pub(crate) fn select(&mut self, strand: Strand) {
        let own =
            self.frames(strand).ok().and_then(|all| all.iter().position(|it| !is_library(self.sources(), it.span)));
        self.focus = Focus { strand, frame: own.unwrap_or(0) };
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.abandon();
    }
}

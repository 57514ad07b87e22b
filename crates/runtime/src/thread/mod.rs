//! A guest thread: the loop that runs an engine and serves its requests.

mod collect;
mod coroutines;
mod exits;
mod observe;
mod parking;
mod services;
mod sight;
mod snapshot;
mod standard;
mod steps;
mod streams;
mod switches;
mod synchronize;
mod threads;

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use rootstock_machine::FunctionId;
use rootstock_machine::limits::{MAX_HOST_CALL_DEPTH, MAX_NESTED_STACKS};
use rootstock_machine::standard::Standard;
use rustc_hash::FxHashMap;

pub use self::snapshot::Snapshot;
use self::steps::Steps;
use crate::bindings::Bindings;
use crate::coroutines::Coroutines;
use crate::scheduler::{FIRST_THREAD, Scheduler};
use crate::segment::{Chain, Role, Saved, Segment};
use crate::values::Values;
use crate::{Backtrace, Caller, Cause, Context, Engine, Function, Request, Runtime, Service, Stop};

/// How many ended segments a thread keeps to use again, and how large each may be.
const SPARE_SEGMENTS: usize = 32;
const SPARE_SEGMENT_BYTES: usize = 16 << 10;

#[cold]
fn too_deep() -> Cause {
    let what = "coroutines and calls with a mark or a clean-up";
    Cause::Error(format!("stack overflow: {what} pass the limit of {MAX_NESTED_STACKS} inside one another"))
}

struct Shared<E: Engine> {
    runtime: Runtime,
    engine: E,
    coroutines: Coroutines<E::Stack>,
    scheduler: Scheduler<E::Stack>,
    /// The steps allowed that no thread has been handed yet.
    steps_left: AtomicU64,
    /// Under an observer, the threads that await their turn, where a snapshot can reach them.
    resting: Mutex<FxHashMap<u32, Thread<E>>>,
}

/// A thread of a machine.
pub struct Thread<E: Engine> {
    context: Box<Context>,
    current: Box<Segment<E::Stack>>,
    /// The segments that wait for the current one, outermost first.
    waiting: Chain<E::Stack>,
    spare: Chain<E::Stack>,
    shared: Arc<Shared<E>>,
    number: u32,
    /// How many calls from the host are under way.
    depth: usize,
    steps: Steps,
    last_mark: u64,
    /// The message of the trap that it caught last.
    caught: String,
    /// The edition of the program that the context shows.
    edition: usize,
    /// How many collections there had been when it last took a buffer on the heap.
    collections: u64,
    /// Whether there may be output to deliver, or threads to wait for.
    is_untidy: bool,
    /// The input into which [`Context::input_next`] points.
    read_ahead: Vec<u64>,
    /// What it was spawned to call.
    function: Option<FunctionId>,
    /// Under an observer, the last request that may have made it wait.
    serving: Option<Request>,
    /// Whether it is serving that request anew, after a snapshot, and has had its wait.
    has_given_way: bool,
}

impl<E: Engine> Thread<E> {
    /// The first thread of a machine.
    pub fn new(runtime: Runtime, engine: E) -> Thread<E> {
        let scheduler = Scheduler::new(runtime.seed);
        let (coroutines, resting) = (Coroutines::default(), Mutex::default());
        let shared = Shared { runtime, engine, coroutines, scheduler, steps_left: 0.into(), resting };
        Thread::of(Arc::new(shared), FIRST_THREAD)
    }

    fn of(shared: Arc<Shared<E>>, number: u32) -> Thread<E> {
        let mut context = Context::new();
        context.memory_base = shared.runtime.memory().base() as u64;
        context.memory_size = shared.runtime.memory().size();
        context.stress = if shared.runtime.stress { u64::MAX } else { 0 };
        Thread {
            context,
            current: Box::default(),
            waiting: Vec::new(),
            spare: Vec::new(),
            shared,
            number,
            depth: 0,
            steps: Steps::default(),
            last_mark: u64::from(number) << 40,
            caught: String::new(),
            edition: 0,
            collections: 0,
            is_untidy: false,
            read_ahead: Vec::new(),
            function: None,
            serving: None,
            has_given_way: false,
        }
    }

    /// The machine's engine.
    pub fn engine(&self) -> &E {
        &self.shared.engine
    }

    /// Shows the code all that has been loaded.
    #[inline]
    fn catch_up(&mut self) {
        let edition = self.shared.runtime.program().edition();
        if self.edition != edition {
            self.edition = edition;
            self.shared.runtime.publish(&mut self.context);
            for segment in self.waiting.iter_mut().chain([&mut self.current]) {
                segment.bindings.catch_up(self.shared.runtime.program());
            }
            self.context.bindings = self.current.bindings.address();
        }
    }

    /// A call from outside the machine. It runs on the thread's first segment.
    #[inline]
    fn call_from_outside(&mut self, function: FunctionId) -> Result<(), Stop> {
        if self.shared.runtime.program().counts_steps() {
            self.restart_steps();
        }
        match self.execute(function) {
            Ok(()) if !self.is_untidy => Ok(()),
            outcome => self.tidy_up(function, outcome),
        }
    }

    /// Ends a call from outside that has written, spawned, trapped or exited.
    #[inline(never)]
    fn tidy_up(&mut self, function: FunctionId, outcome: Result<(), Stop>) -> Result<(), Stop> {
        self.shared.engine.clear(&mut self.current.stack);
        (self.current.bindings, self.current.regions, self.current.extras) = (Bindings::default(), 0, None);
        self.current.bindings.catch_up(self.shared.runtime.program());
        self.context.bindings = self.current.bindings.address();
        Saved::default().restore(&mut self.context);

        let results = self.shared.runtime.program().signature(function).results.iter().copied();
        self.current.held = Values::new(results.filter(|_| outcome.is_ok()), &self.context.transfer);
        let mut outcome = self.await_all_threads(outcome);
        std::mem::take(&mut self.current.held).store(&mut self.context.transfer);
        self.is_untidy = false;
        if let Err(cause) = self.flush()
            && !matches!(outcome, Err(Stop::Trap(_)))
        {
            outcome = Err(cause.into());
        }
        outcome
    }

    /// A call from a host function.
    #[inline(never)]
    fn call_back(&mut self, function: FunctionId) -> Result<(), Stop> {
        if self.depth > MAX_HOST_CALL_DEPTH {
            let fault = format!("stack overflow: calls through the host pass the limit of {MAX_HOST_CALL_DEPTH} deep");
            return Err(Stop::error(fault));
        }
        let callee = self.new_segment(Role::Entered);
        self.push(callee)?;
        let outcome = self.execute(function);
        self.pop();
        outcome
    }

    /// A segment that starts with the current one's bindings.
    #[inline]
    fn new_segment(&mut self, role: Role) -> Box<Segment<E::Stack>> {
        let mut segment = self.spare.pop().unwrap_or_default();
        segment.role = role;
        segment.bindings.inherit(&self.current.bindings);
        segment
    }

    fn recycle(&mut self, mut segment: Box<Segment<E::Stack>>) {
        let is_kept =
            self.spare.len() < SPARE_SEGMENTS && self.shared.engine.bytes(&segment.stack) <= SPARE_SEGMENT_BYTES;
        segment.data.release(if is_kept { SPARE_SEGMENT_BYTES } else { 0 }, &self.shared.runtime.allocator);
        if is_kept {
            self.shared.engine.clear(&mut segment.stack);
            (segment.saved, segment.budget, segment.regions) = (Saved::default(), None, 0);
            (segment.unstarted, segment.held, segment.extras) = (None, Values::default(), None);
            self.spare.push(segment);
        }
    }

    /// Makes `next` the running segment, and gives the one that was.
    #[inline(always)]
    fn switch_to(&mut self, mut next: Box<Segment<E::Stack>>) -> Box<Segment<E::Stack>> {
        next.bindings.catch_up(self.shared.runtime.program());
        self.current.give_way_to(&next, &mut self.context);
        std::mem::replace(&mut self.current, next)
    }

    /// Runs `next`, and lets the current segment wait for it.
    #[inline(always)]
    fn push(&mut self, next: Box<Segment<E::Stack>>) -> Result<(), Cause> {
        if self.waiting.len() >= MAX_NESTED_STACKS {
            return Err(too_deep());
        }
        let waiting = self.switch_to(next);
        self.waiting.push(waiting);
        Ok(())
    }

    /// Ends the current segment, and goes on with the one that waits for it.
    fn pop(&mut self) {
        let is_budgeted = self.steps.is_budgeted && matches!(self.current.role, Role::Coroutine { .. });
        if is_budgeted {
            self.settle_steps();
        }
        let Some(outer) = self.waiting.pop() else { return };
        let ended = self.switch_to(outer);
        match ended.role {
            Role::Coroutine { slot, .. } => self.shared.coroutines.finish(self.shared.runtime.memory(), slot),
            _ => self.current.regions = self.current.regions.wrapping_add(ended.regions),
        }
        self.recycle(ended);
        if is_budgeted {
            self.issue_steps();
        }
    }

    /// Runs a function on the current segment until it returns. A short one makes no request, and
    /// so stays clear of the large frame that serving them takes.
    #[inline(always)]
    fn execute(&mut self, function: FunctionId) -> Result<(), Stop> {
        self.catch_up();
        self.shared.engine.begin(&mut self.current.stack, function);
        match self.shared.engine.run(&self.shared.runtime, &mut self.current.stack, &mut self.context) {
            Ok(request) if request == Service::Returned.into() => Ok(()),
            first => {
                self.depth += 1;
                let outcome = self.serve_until_return(first);
                self.depth -= 1;
                outcome
            }
        }
    }

    #[inline(never)]
    fn serve_until_return(&mut self, first: Result<Request, Cause>) -> Result<(), Stop> {
        let mut next = first.map_err(Stop::from);
        while let Err(stop) = next.and_then(|request| self.serve_until_stop(request)) {
            self.tell_of_trap(&stop);
            self.unwind_trap(stop)?;
            next = self.shared.run(&mut self.current.stack, &mut self.context).map_err(Stop::from);
        }
        Ok(())
    }

    /// Every write goes round this loop, so all else is kept out of line.
    #[inline(never)]
    fn serve_until_stop(&mut self, mut request: Request) -> Result<(), Stop> {
        let is_observed = self.shared.runtime.program().observer().is_some();
        loop {
            if (request.is_for(Service::Resume) || request.is_for(Service::Suspend)) && !self.steps.is_budgeted {
                request = self.serve_switches(request)?;
            }
            if request.is_for(Service::Returned) && self.current.is_entered() {
                return Ok(());
            } else if is_observed {
                self.serve_observed(request)?;
            } else if request.is_for(Service::Standard) {
                self.call_standard(Standard::ALL[request.detail()])?;
            } else {
                self.serve(request)?;
            }
            request = self.shared.go_on(&mut self.current.stack, &mut self.context)?;
        }
    }

    /// The segments, outermost first.
    fn chain(&self) -> impl DoubleEndedIterator<Item = &Segment<E::Stack>> {
        self.waiting.iter().chain([&self.current]).map(|segment| &**segment)
    }
}

impl<E: Engine> Shared<E> {
    /// Answers a stack's request, and runs until the next.
    #[inline(always)]
    fn go_on(&self, stack: &mut E::Stack, context: &mut Context) -> Result<Request, Cause> {
        match self.engine.go_on(stack, context) {
            Some(request) => Ok(request),
            None => self.run(stack, context),
        }
    }

    #[inline(never)]
    fn run(&self, stack: &mut E::Stack, context: &mut Context) -> Result<Request, Cause> {
        self.engine.run(&self.runtime, stack, context)
    }

    /// The backtrace of segments that are given outermost first.
    fn backtrace<'a>(&self, chain: impl DoubleEndedIterator<Item = &'a Segment<E::Stack>>) -> Backtrace {
        Backtrace::collect(self.runtime.program(), |visit| {
            chain.rev().for_each(|segment| self.engine.frames(&segment.stack, visit));
        })
    }
}

impl<E: Engine> Caller for Thread<E> {
    #[inline]
    fn runtime(&self) -> &Runtime {
        &self.shared.runtime
    }

    #[inline]
    fn words(&mut self) -> &mut [u64] {
        &mut self.context.transfer
    }

    fn invoke(&mut self, function: Function) -> Result<(), Stop> {
        let function = self.shared.runtime.program().identify(function)?;
        if self.depth == 0 { self.call_from_outside(function) } else { self.call_back(function) }
    }

    fn write(&mut self, stream: i32, bytes: &[u8]) -> Result<(), Stop> {
        self.print(stream, bytes)?;
        if self.depth == 0 {
            self.flush()?;
        }
        Ok(())
    }

    fn backtrace(&self) -> Backtrace {
        self.shared.backtrace(self.chain())
    }
}

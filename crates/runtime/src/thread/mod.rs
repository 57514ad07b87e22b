//! A guest thread: the loop that runs an engine and serves its requests.

mod services;
mod standard;
mod steps;

use std::sync::Arc;

use rootstock_machine::FunctionId;
use rootstock_machine::limits::MAX_HOST_CALL_DEPTH;

use self::steps::Steps;
use crate::bindings::Bindings;
use crate::data_stack::DataStack;
use crate::runtime::lock;
use crate::{Backtrace, Caller, Cause, Context, Engine, Function, Request, Runtime, Service, Stop};

/// A stack of activations, with the state that goes with it.
#[derive(Default)]
struct Coroutine<S> {
    stack: S,
    bindings: Bindings,
    data: DataStack,
    /// [`Context::data_top`] and [`Context::data_limit`], while another coroutine runs.
    data_position: (u64, u64),
    /// The coroutine that waits for this one.
    parent: Option<Box<Coroutine<S>>>,
}

struct Shared<E> {
    runtime: Runtime,
    engine: E,
}

/// A thread of a machine.
pub struct Thread<E: Engine> {
    context: Box<Context>,
    current: Box<Coroutine<E::Stack>>,
    shared: Arc<Shared<E>>,
    /// How many calls from the host are under way.
    depth: usize,
    steps: Steps,
    /// The edition of the program that the context shows.
    edition: usize,
    /// Whether output may be waiting in the buffer.
    has_written: bool,
}

impl<E: Engine> Thread<E> {
    /// The first thread of a machine.
    pub fn new(runtime: Runtime, engine: E) -> Thread<E> {
        let mut context = Context::new();
        context.memory_base = runtime.memory().base() as u64;
        context.memory_size = runtime.memory().size();
        let shared = Arc::new(Shared { runtime, engine });
        Thread {
            context,
            current: Box::default(),
            shared,
            depth: 0,
            steps: Steps::default(),
            edition: 0,
            has_written: false,
        }
    }

    /// The machine's engine.
    pub fn engine(&self) -> &E {
        &self.shared.engine
    }

    /// Shows the code all that has been loaded.
    #[inline]
    fn catch_up(&mut self) {
        let program = self.shared.runtime.program();
        let edition = program.edition();
        if std::mem::replace(&mut self.edition, edition) != edition {
            program.publish(&mut self.context);
            self.context.bindings = self.current.bindings.address(program);
        }
    }

    /// A call from outside the machine. It runs on the thread's own coroutine.
    #[inline]
    fn call_from_outside(&mut self, function: FunctionId) -> Result<(), Stop> {
        self.steps.restart(&self.shared.runtime, &mut self.context);
        match self.execute(function) {
            Ok(()) if !self.has_written => Ok(()),
            outcome => self.tidy_up(outcome),
        }
    }

    /// Ends a call from outside that has written, trapped or exited.
    #[inline(never)]
    fn tidy_up(&mut self, mut outcome: Result<(), Stop>) -> Result<(), Stop> {
        if outcome.is_err() {
            self.current.bindings = Bindings::default();
            self.context.bindings = self.current.bindings.address(self.shared.runtime.program());
            (self.context.data_top, self.context.data_limit) = (0, 0);
        }
        if self.has_written
            && let Err(cause) = self.flush()
            && !matches!(outcome, Err(Stop::Trap(_)))
        {
            outcome = Err(cause.into());
        }
        outcome
    }

    /// A call from a host function. It runs on a new coroutine.
    #[inline(never)]
    fn call_back(&mut self, function: FunctionId) -> Result<(), Stop> {
        if self.depth > MAX_HOST_CALL_DEPTH {
            let fault = format!("stack overflow: calls through the host pass the limit of {MAX_HOST_CALL_DEPTH} deep");
            return Err(Stop::error(fault));
        }
        let mut callee = Box::<Coroutine<E::Stack>>::default();
        callee.bindings.inherit(&self.current.bindings);
        let caller = self.switch_to(callee);
        self.current.parent = Some(caller);
        let outcome = self.execute(function);
        if let Some(parent) = self.current.parent.take() {
            self.switch_to(parent).data.release_from(0, &self.shared.runtime.allocator);
        }
        outcome
    }

    /// Makes `next` the running coroutine, and gives the one that was.
    #[inline]
    fn switch_to(&mut self, mut next: Box<Coroutine<E::Stack>>) -> Box<Coroutine<E::Stack>> {
        let context = &mut *self.context;
        self.current.data_position = (context.data_top, context.data_limit);
        (context.data_top, context.data_limit) = next.data_position;
        context.bindings = next.bindings.address(self.shared.runtime.program());
        std::mem::replace(&mut self.current, next)
    }

    /// Runs a function on the current coroutine until it returns. A short one makes no request, and
    /// so stays clear of the large frame that serving them takes.
    #[inline(always)]
    fn execute(&mut self, function: FunctionId) -> Result<(), Stop> {
        self.catch_up();
        self.shared.engine.begin(&mut self.current.stack, function);
        match self.shared.engine.run(&self.shared.runtime, &mut self.current.stack, &mut self.context) {
            Ok(request) if request == Service::Returned.into() => Ok(()),
            first => {
                self.depth += 1;
                let outcome = first.map_err(Stop::from).and_then(|request| self.serve_until_return(request));
                self.depth -= 1;
                outcome.map_err(|stop| self.locate(stop))
            }
        }
    }

    #[inline(never)]
    fn serve_until_return(&mut self, mut request: Request) -> Result<(), Stop> {
        while request.service() != Service::Returned {
            self.serve(request)?;
            request = self.shared.engine.run(&self.shared.runtime, &mut self.current.stack, &mut self.context)?;
        }
        Ok(())
    }

    /// Gives a trap its backtrace, unless it has come through a host function with one.
    #[cold]
    fn locate(&self, mut stop: Stop) -> Stop {
        if let Stop::Trap(trap) = &mut stop
            && trap.backtrace.frames.is_empty()
        {
            trap.backtrace = self.walk();
        }
        stop
    }

    fn walk(&self) -> Backtrace {
        Backtrace::collect(self.shared.runtime.program(), |visit| {
            for coroutine in std::iter::successors(Some(&self.current), |coroutine| coroutine.parent.as_ref()) {
                self.shared.engine.frames(&coroutine.stack, visit);
            }
        })
    }

    #[inline]
    fn print(&mut self, stream: i32, bytes: &[u8]) -> Result<(), Cause> {
        self.has_written = true;
        lock(&self.shared.runtime.output).write(stream, bytes)
    }

    fn flush(&mut self) -> Result<(), Cause> {
        self.has_written = false;
        lock(&self.shared.runtime.output).flush()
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
        if self.depth == 0 { Backtrace::default() } else { self.walk() }
    }
}

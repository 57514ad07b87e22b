//! What the threads of one machine share.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};

use rootstock_machine::{Op, Verified};
use rootstock_source::{Diagnostic, Span};

use crate::console::{Input, Output};
use crate::heap::Heap;
use crate::memory::Allocator;
use crate::{Context, Loaded, Memory, Program, Streams, exhaustion};

/// Locks a mutex. A panic in a host's stream or function leaves our own data sound.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn read<T>(lock: &RwLock<T>) -> RwLockReadGuard<'_, T> {
    lock.read().unwrap_or_else(PoisonError::into_inner)
}

/// The limits and surroundings of a machine.
#[derive(Default)]
pub struct Options {
    /// The size of guest memory, if not the default.
    pub memory_size: Option<u64>,
    /// Whether to do without guard pages even where they can be had.
    pub bounds_checks: bool,
    /// The time allowed for each call from the host.
    pub timeout: Option<Duration>,
    /// The steps allowed for each call from the host.
    pub max_steps: Option<u64>,
    /// The bytes of output allowed in all.
    pub max_output: Option<u64>,
    /// The program's arguments.
    pub arguments: Vec<Vec<u8>>,
    /// Whether the program may read files.
    pub file_access: bool,
    /// If threads are to take turns, what decides their order.
    pub seed: Option<u64>,
    /// Whether to collect at every allocation, and move a native stack at every call.
    pub stress: bool,
    /// Its standard streams.
    pub streams: Streams,
}

/// A machine, less its engine and its threads.
pub struct Runtime {
    program: Program,
    memory: Memory,
    pub(crate) allocator: Mutex<Allocator>,
    /// There is one once a module that needs it is loaded.
    pub(crate) heap: Mutex<Option<Heap>>,
    pub(crate) input: Mutex<Input>,
    pub(crate) output: Arc<Mutex<Output>>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) max_steps: Option<u64>,
    pub(crate) arguments: Vec<Vec<u8>>,
    pub(crate) file_access: bool,
    pub(crate) seed: Option<u64>,
    pub(crate) stress: bool,
    pub(crate) has_spawned: AtomicBool,
    clock_start: OnceLock<Instant>,
}

impl Runtime {
    /// A machine with nothing loaded. Each function's [entry](crate::Row::entry) starts as
    /// `first_entry`.
    ///
    /// # Errors
    /// If its memory cannot be had.
    pub fn new(options: Options, first_entry: u64) -> Result<Runtime, Box<Diagnostic>> {
        let Options {
            memory_size,
            bounds_checks,
            timeout,
            max_steps,
            max_output,
            arguments,
            file_access,
            seed,
            stress,
            streams,
        } = options;
        let memory = Memory::new(memory_size, !bounds_checks).map_err(|fault| Diagnostic::error(Span::NONE, fault))?;
        let (input, output) = streams.open(max_output);
        Ok(Runtime {
            program: Program::new(first_entry, timeout.is_some() || max_steps.is_some(), seed.is_some()),
            heap: Mutex::new(None),
            allocator: Mutex::new(Allocator::new(memory.size())),
            memory,
            input: Mutex::new(input),
            output: Arc::new(Mutex::new(output)),
            timeout,
            max_steps,
            arguments,
            file_access,
            seed,
            stress,
            has_spawned: false.into(),
            clock_start: OnceLock::new(),
        })
    }

    /// The loaded code.
    #[inline]
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Guest memory.
    #[inline]
    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// Whether more than one thread may be running guest code.
    #[inline]
    pub fn has_spawned(&self) -> bool {
        self.has_spawned.load(Relaxed)
    }

    /// Microseconds since this was first asked.
    pub(crate) fn clock(&self) -> u64 {
        self.clock_start.get_or_init(Instant::now).elapsed().as_micros() as u64
    }

    pub(crate) fn load(&self, module: &Verified) -> Result<Loaded, Box<Diagnostic>> {
        if [Op::New, Op::NewArray, Op::StoreRef, Op::Coroutine].into_iter().any(|op| module.uses(op))
            && let heap @ None = &mut *lock(&self.heap)
        {
            let refusal = || Diagnostic::error(Span::NONE, "the system cannot give memory for the collector");
            *heap = Some(Heap::new(&self.memory, self.stress).ok_or_else(refusal)?);
        }
        exhaustion::HAS_LOADED.store(true, Relaxed);
        self.program.load(module, &self.memory, &self.allocator)
    }

    /// Shows a thread all that has been loaded so far.
    pub(crate) fn publish(&self, context: &mut Context) {
        self.program.publish(context);
        context.cards = lock(&self.heap).as_ref().map_or(0, Heap::cards_address);
    }
}

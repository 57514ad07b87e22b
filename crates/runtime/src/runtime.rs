//! What the threads of one machine share.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};

use rootstock_machine::{Op, Verified};
use rootstock_source::{Diagnostic, Span};

use crate::config::Config;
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

/// A machine, less its engine and its threads.
pub struct Runtime {
    program: Program,
    memory: Memory,
    pub(crate) allocator: Mutex<Allocator>,
    /// There is one once a module that needs it is loaded.
    pub(crate) heap: Mutex<Option<Heap>>,
    pub(crate) input: Mutex<Input>,
    pub(crate) output: Arc<Output>,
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
    pub fn new(config: Config, first_entry: u64) -> Result<Runtime, Box<Diagnostic>> {
        let memory = Memory::new(config.memory_size, !config.bounds_checks);
        let memory = memory.map_err(|fault| Diagnostic::error(Span::NONE, fault))?;
        let is_limited = config.timeout.is_some() || config.max_steps.is_some();
        let Streams { input, output, errors, interactive } = config.streams;
        Ok(Runtime {
            program: Program::new(first_entry, is_limited, config.seed.is_some()),
            heap: Mutex::new(None),
            allocator: Mutex::new(Allocator::new(memory.size())),
            memory,
            input: Mutex::new(Input::new(input)),
            output: Arc::new(Output::new([output, errors], interactive, config.max_output)),
            timeout: config.timeout,
            max_steps: config.max_steps,
            arguments: config.arguments,
            file_access: config.file_access,
            seed: config.seed,
            stress: config.stress,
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

    /// Whether steps are counted, but only in order to look at the clock.
    pub fn only_polls(&self) -> bool {
        self.timeout.is_some() && self.max_steps.is_none() && !self.program.switches_at_steps()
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

//! What the threads of one machine share.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rootstock_machine::Verified;
use rootstock_source::{Diagnostic, Span};

use crate::console::{Input, Output};
use crate::memory::Allocator;
use crate::{Loaded, Memory, Program, Streams};

/// Locks a mutex. A panic in a host's stream or function leaves our own data sound.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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
    /// Its standard streams.
    pub streams: Streams,
}

/// A machine, less its engine and its threads.
pub struct Runtime {
    program: Program,
    memory: Memory,
    pub(crate) allocator: Mutex<Allocator>,
    pub(crate) input: Mutex<Input>,
    pub(crate) output: Mutex<Output>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) max_steps: Option<u64>,
    pub(crate) arguments: Vec<Vec<u8>>,
    pub(crate) file_access: bool,
}

impl Runtime {
    /// A machine with nothing loaded. Each function's [entry](crate::Row::entry) starts as
    /// `first_entry`.
    ///
    /// # Errors
    /// If its memory cannot be had.
    pub fn new(options: Options, first_entry: u64) -> Result<Runtime, Box<Diagnostic>> {
        let Options { memory_size, bounds_checks, timeout, max_steps, max_output, arguments, file_access, streams } =
            options;
        let memory = Memory::new(memory_size, !bounds_checks).map_err(|fault| Diagnostic::error(Span::NONE, fault))?;
        let (input, output) = streams.open(max_output);
        Ok(Runtime {
            program: Program::new(first_entry, timeout.is_some() || max_steps.is_some()),
            allocator: Mutex::new(Allocator::new(memory.size())),
            memory,
            input: Mutex::new(input),
            output: Mutex::new(output),
            timeout,
            max_steps,
            arguments,
            file_access,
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

    pub(crate) fn load(&self, module: &Verified) -> Result<Loaded, Box<Diagnostic>> {
        self.program.load(module, &self.memory, &self.allocator)
    }
}

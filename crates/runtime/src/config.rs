//! The settings of a machine.

use std::time::Duration;

use crate::Streams;

/// What executes the code. A program behaves the same on each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    /// Starts in the interpreter, and compiles what gets hot.
    #[default]
    Auto,
    /// Compiles nothing.
    Interpreter,
    /// Compiles each function when it is first called.
    Native,
}

/// The settings of a machine. By default it has no input, no output and no access to files.
#[derive(Default)]
pub struct Config {
    /// What executes the code.
    pub engine: Engine,
    /// Bytes of guest memory. The default is 1 GiB, or less if the system caps address space.
    pub memory_size: Option<u64>,
    /// The time allowed for each call from the host.
    pub timeout: Option<Duration>,
    /// The steps allowed for each call from the host. A step is a call or a backward jump.
    pub max_steps: Option<u64>,
    /// The bytes of output allowed in all.
    pub max_output: Option<u64>,
    /// The program's arguments.
    pub arguments: Vec<Vec<u8>>,
    /// Whether the program may read files.
    pub file_access: bool,
    /// How often a function or a loop runs before [`Engine::Auto`] compiles it. By default, about
    /// as long as compiling it would take.
    pub warm_up: Option<u32>,
    /// Whether to check each access in the code, which is slower than guard pages but spares 6 GiB
    /// of address space. Where those cannot be had, it is done anyway.
    pub bounds_checks: bool,
    /// Makes threads take turns, in an order that depends on this number alone, and time virtual.
    /// The interpreter then runs all code.
    pub seed: Option<u64>,
    /// Whether to collect at every allocation and move a native stack at every call. That is very
    /// slow, and finds a reference that a compiler has kept where the collector does not see it.
    pub stress: bool,
    /// The program's standard streams.
    pub streams: Streams,
}

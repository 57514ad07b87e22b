//! Every limit of the machine. Each is refused by name when it is passed.

pub use rootstock_source::MAX_SOURCE_BYTES;

/// Bytes of guest memory: an address has 32 bits.
pub const MAX_MEMORY_BYTES: u64 = 4 << 30;

/// Bytes of guest memory that a machine has unless it is told otherwise.
pub const DEFAULT_MEMORY_BYTES: u64 = 1 << 30;

/// Bytes of one call stack.
pub const MAX_STACK_BYTES: usize = 256 << 20;

/// Bytes of native code in a machine: as far as an ARM64 call reaches.
pub const MAX_NATIVE_CODE_BYTES: usize = 128 << 20;

/// Parameters of a function, and likewise its results.
pub const MAX_PARAMETERS: usize = 1000;

/// Operands that fill the message of one `TRAP`.
pub const MAX_TRAP_OPERANDS: usize = 64;

/// Functions of all the modules in a machine, and likewise their texts and overridable symbols.
pub const MAX_SYMBOLS: usize = 1 << 24;

/// Calls from host functions back into the guest, one inside another. Each uses the host's stack.
pub const MAX_HOST_CALL_DEPTH: usize = 100;

/// Thread variables of all the modules in a machine.
pub const MAX_VARIABLES: usize = 256;

/// Bytes of one activation's frame on the data stack.
pub const MAX_FRAME_BYTES: u32 = 256 << 20;

/// Bytes of all the instances of templates that one link makes.
pub const MAX_INSTANCE_BYTES: usize = 256 << 20;

/// The strictest alignment that data can ask for.
pub const MAX_ALIGNMENT: u32 = 4096;

/// Values that pass at once through an exit, into or out of a coroutine, or out of a thread.
pub const MAX_PASSED_VALUES: usize = 5;

/// Calls with a mark or a clean-up, and running coroutines, one inside another on a thread.
pub const MAX_NESTED_STACKS: usize = 250_000;

/// Threads that run at once.
pub const MAX_THREADS: usize = 1000;

/// Bytes of an object, less its elements, and likewise of one element.
pub const MAX_OBJECT_BYTES: u32 = 16 << 20;

/// Descriptors that one descriptor extends.
pub const MAX_ANCESTORS: usize = 1000;

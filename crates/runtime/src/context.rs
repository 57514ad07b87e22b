//! The state of a guest thread that running code reads and writes.

use std::mem::offset_of;

use rootstock_machine::limits::{MAX_PARAMETERS, MAX_VARIABLES};

/// Room for the arguments of any call, and for the few that a service adds to them.
const TRANSFER_WORDS: usize = MAX_PARAMETERS + 8;

/// A thread's context. Native code finds it in the pinned register; both engines name its words
/// by their offsets. Host addresses reach code only through here.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Context {
    /// The lowest address that a native frame may reach.
    pub stack_limit: u64,
    /// The host address of guest address 0.
    pub memory_base: u64,
    /// The size of guest memory.
    pub memory_size: u64,
    /// Steps left before the runtime is consulted, which happens when this goes below zero.
    pub ticks: i64,
    /// The host address of the [`Row`](crate::Row) of function 0.
    pub rows: u64,
    /// The number of rows.
    pub row_count: u64,
    /// The row of the function being called, for a callee that is shared or not yet compiled.
    pub callee: u64,
    /// The host address of the current value of each overridable symbol.
    pub bindings: u64,
    /// The first free byte of the data stack.
    pub data_top: u64,
    /// The end of the data stack's current chunk.
    pub data_limit: u64,
    /// The local object that was made last, or 0.
    pub local_objects: u64,
    /// The first free byte of the thread's buffer on the heap.
    pub heap_top: u64,
    /// The end of that buffer.
    pub heap_limit: u64,
    /// The host address of the card table: a byte for each `1 << CARD_SHIFT` of guest memory.
    pub cards: u64,
    /// The host address of the next byte of input that the thread has read ahead. Each takes a word.
    pub input_next: u64,
    /// The end of those.
    pub input_end: u64,
    /// With a seed, the accesses left in this thread's turn.
    pub turn: i64,
    /// All ones if a native stack is to move at every call, and else zero.
    pub stress: u64,
    /// The bytes by which stacks have grown since the thread last made a coroutine.
    pub stack_growth: u64,
    /// For the engine's own use.
    pub engine: [u64; 8],
    /// The arguments of a request or a call, and then its results.
    pub transfer: [u64; TRANSFER_WORDS],
    /// The thread variables.
    pub variables: [u64; MAX_VARIABLES],
}

impl Context {
    /// How far a guest address is shifted to give its card.
    pub const CARD_SHIFT: u32 = 9;

    /// The offset of a word of `transfer`.
    pub const fn transfer_offset(index: usize) -> usize {
        offset_of!(Context, transfer) + 8 * index
    }

    pub(crate) fn new() -> Box<Context> {
        #[allow(unsafe_code)]
        // SAFETY: every field is an integer. Zeroed pages that are never used are never touched.
        unsafe {
            Box::new_zeroed().assume_init()
        }
    }
}

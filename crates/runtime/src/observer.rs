//! Watching a run from the host: what a race detector and a debugger stand on.
//!
//! Lowering adds probes for what an [`Observer`] is interested in, and none without one. A probe is
//! no step and no access, and keeps no object alive, so a seed gives the same run, watched or not.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32};

use rootstock_machine::{FunctionId, Register};
use rootstock_source::Span;

use crate::{Runtime, Snapshot, Stop, Trap};

/// Is told what a machine does. The machine must have a seed, so that one thread runs at a time.
pub trait Observer: Send + Sync {
    /// What it wants to be told.
    fn interest(&self) -> Interest;

    /// Takes note of an event. No thread runs until this returns.
    ///
    /// # Errors
    /// To end the run.
    fn observe(&self, event: Event, scene: &dyn Scene) -> Result<(), Stop>;

    /// A collection moves each address in `range` to where `forward` says, or frees it.
    fn moved(&self, range: Range<u64>, forward: &dyn Fn(u32) -> Option<u32>);
}

impl std::fmt::Debug for dyn Observer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "an observer of {:?}", self.interest())
    }
}

/// Which probes the code gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    /// Accesses to memory, and all that orders those of different threads.
    Accesses,
    /// The lines of the source that [`Lines`] asks for.
    Lines,
}

/// What is done to a place in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    /// A plain load.
    Read,
    /// A plain store of the operand.
    Write,
    /// An atomic load.
    AtomicRead,
    /// An atomic store.
    AtomicWrite,
    /// An atomic swap or addition.
    AtomicUpdate,
    /// A compare-and-swap that expects the operand.
    CompareAndSwap,
    /// The thread comes after those that have released this mutex, word or coroutine.
    Acquire,
    /// The thread comes before those that will acquire it.
    Release,
    /// The memory has been allocated, and has no past.
    Allocate,
}

impl Touch {
    pub(crate) const ALL: [Touch; 9] = {
        use Touch::*;
        [Read, Write, AtomicRead, AtomicWrite, AtomicUpdate, CompareAndSwap, Acquire, Release, Allocate]
    };
}

/// Something that the running thread does.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "each variant describes its fields")]
pub enum Event<'a> {
    /// It is about to touch `bytes` bytes at `address`, which it has reached from `base`.
    Access { touch: Touch, base: u32, address: u32, bytes: u32, operand: u64 },
    /// It has started this thread.
    Spawned(u32),
    /// It has seen this thread end.
    Joined(u32),
    /// It has made a `channel` with room for `capacity` numbers.
    Opened { channel: u32, capacity: u32 },
    /// It has put a number in this channel.
    Sent(u32),
    /// It has taken a number from this channel, or found it closed.
    Received(u32),
    /// It has closed this channel.
    Closed(u32),
    /// It is at the start of a line, which may be the first of a routine.
    Line { is_entry: bool },
    /// It has stopped running, for now or for good.
    Parked,
    /// It has met an error that nothing will catch.
    Trapped(&'a Trap),
}

/// What has a stack of activations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strand {
    /// A thread, with the coroutines that it is running.
    Thread(u32),
    /// A suspended coroutine.
    Coroutine(u32),
}

/// A call that is under way in the interpreter.
#[derive(Clone, Copy, Debug)]
pub struct Activation<'a> {
    /// Its function.
    pub function: FunctionId,
    /// Where it stands.
    pub span: Span,
    /// Its segment, and its place in that. A callee's is greater than its caller's.
    pub height: (usize, usize),
    /// The innermost coroutine that it runs in, or 0.
    pub coroutine: u32,
    /// Its registers.
    pub registers: &'a [u64],
    /// The references that are still in use. The collector does not mend the others.
    pub references: &'a [Register],
    /// The value of each overridable symbol in its segment.
    pub bindings: &'a [u64],
}

/// Is shown activations, innermost first, until it breaks off.
pub type Visitor<'a> = dyn FnMut(Activation) -> ControlFlow<()> + 'a;

/// A machine that stands still.
pub trait Scene {
    /// Its code and its memory.
    fn runtime(&self) -> &Runtime;

    /// The thread whose turn it is.
    fn thread(&self) -> u32;

    /// The threads that have not ended, each with what it waits for.
    fn threads(&self) -> Vec<(u32, Option<String>)>;

    /// The coroutines that have not ended, each with whether it is suspended.
    fn coroutines(&self) -> Vec<(u32, bool)>;

    /// Shows the activations of a thread or a coroutine.
    fn activations(&self, strand: Strand, visit: &mut Visitor);

    /// How often objects have been moved.
    fn collections(&self) -> u64;

    /// A copy of the machine, if it has one thread, which is at the start of a line, and the system can tell
    /// which pages are in use. It shares what it can with the `last`.
    fn snapshot(&self, last: Option<&Snapshot>) -> Option<Snapshot>;

    /// Delivers the output that is held back.
    fn flush(&self);
}

/// Which starts of lines an observer is told of. The others cost one step of the interpreter.
#[derive(Debug)]
pub struct Lines {
    /// How many more pass untold. Each start of a line takes one off, told or not.
    pub countdown: AtomicI64,
    /// The thread that runs whenever it can, or 0 to let the seed decide.
    pub favored: AtomicU32,
    /// By the line's number, in any file.
    armed: [AtomicBool; Lines::SLOTS],
}

impl Default for Lines {
    fn default() -> Lines {
        Lines { countdown: 0.into(), favored: 0.into(), armed: [const { AtomicBool::new(false) }; Lines::SLOTS] }
    }
}

impl Lines {
    const SLOTS: usize = 1024;

    /// The detail of a [`Service::Line`](crate::Service::Line).
    pub(crate) fn detail(line: u32, is_entry: bool) -> u32 {
        line % Lines::SLOTS as u32 + u32::from(is_entry) * Lines::SLOTS as u32
    }

    pub(crate) fn is_entry(detail: usize) -> bool {
        detail >= Lines::SLOTS
    }

    /// Asks for each start of a line with one of these numbers. Some others are told too.
    pub fn arm(&self, lines: impl IntoIterator<Item = u32>) {
        self.armed.iter().for_each(|slot| slot.store(false, Relaxed));
        lines.into_iter().for_each(|line| self.armed[line as usize % Lines::SLOTS].store(true, Relaxed));
    }

    /// Counts the start of a line, and says whether to tell of it.
    #[inline(always)]
    pub fn pass(&self, detail: usize) -> bool {
        let left = self.countdown.load(Relaxed) - 1;
        self.countdown.store(left, Relaxed);
        left < 0 || self.armed[detail % Lines::SLOTS].load(Relaxed)
    }
}

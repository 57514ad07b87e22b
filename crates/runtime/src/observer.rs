//! Watching a run from the host: what a race detector and a debugger stand on.
//!
//! Lowering adds probes for what an [`Observer`] is interested in, and none without one. A probe is
//! no step and no access, and keeps no object alive, so a seed gives the same run, watched or not.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32};

use rootstock_machine::{FunctionId, Register};
use rootstock_source::Span;

use crate::{Request, Runtime, Service, Snapshot, Stop, Trap};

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
    /// It is at the start of a line, which may be the first of a routine. The next `ahead` lines have been counted.
    Line { is_entry: bool, ahead: u32 },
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
    /// A coroutine, with those that it has resumed.
    Coroutine(u32),
}

/// Where a coroutine that has not ended stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// On a thread.
    Running,
    /// It can be resumed.
    Suspended,
    /// It goes on when this one is resumed.
    SuspendedWith(u32),
    /// It was suspended along with one that has been freed.
    Stranded,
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
    /// The segment at which that starts.
    pub coroutine_start: usize,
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

    /// The coroutines that have not ended, in the order of their numbers.
    fn coroutines(&self) -> Vec<(u32, Standing)>;

    /// Shows the activations of a thread or a coroutine.
    fn activations(&self, strand: Strand, visit: &mut Visitor);

    /// How often objects have been moved.
    fn collections(&self) -> u64;

    /// A copy of the machine, if the running thread is at the start of a line, and the system can tell
    /// which pages are in use. It shares what it can with the `last`.
    fn snapshot(&self, last: Option<&Snapshot>) -> Option<Snapshot>;

    /// Delivers the output that is held back.
    fn flush(&self);
}

/// What counts lines, or tells of one: the detail of a [`Service::Line`].
///
/// ```text
/// | is_entry | ahead: 6 bits | count: 7 bits | key: 10 bits |
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Probe(u32);

impl Probe {
    /// The most lines that one probe counts.
    pub(crate) const MOST_LINES: usize = 64;

    /// The probe of a line that is counted by itself.
    pub(crate) fn new(line: u32, is_entry: bool) -> Probe {
        Probe((line % Lines::SLOTS as u32) | (u32::from(is_entry) << 23)).counting(1, 0)
    }

    /// The same, but it counts `count` lines, and is followed by `ahead` that are counted already.
    pub(crate) fn counting(self, count: usize, ahead: usize) -> Probe {
        Probe(self.0 & !(0x1fff << 10) | (count as u32) << 10 | (ahead as u32) << 17)
    }

    /// What [`Lines::arm`] knows it by.
    #[inline(always)]
    pub(crate) fn key(self) -> usize {
        self.0 as usize % Lines::SLOTS
    }

    #[inline(always)]
    fn count(self) -> u32 {
        self.0 >> 10 & 0x7f
    }

    pub(crate) fn is_entry(self) -> bool {
        self.0 >> 23 != 0
    }

    pub(crate) fn event(self) -> Event<'static> {
        Event::Line { is_entry: self.is_entry(), ahead: self.0 >> 17 & 0x3f }
    }

    pub(crate) fn request(self) -> Request {
        Request::new(Service::Line, self.0)
    }
}

impl From<Request> for Probe {
    #[inline(always)]
    fn from(request: Request) -> Probe {
        Probe(request.detail() as u32)
    }
}

/// A place at which an observer of lines may be told of one.
#[derive(Clone, Copy, Debug)]
pub struct LineStart {
    /// The function that it is in.
    pub function: FunctionId,
    /// Its source.
    pub span: Span,
    /// Whether it enters a routine.
    pub is_entry: bool,
    /// What [`Lines::arm`] must be given for it to be told.
    pub keys: [usize; 2],
}

/// Which starts of lines an observer is told of.
///
/// A straight stretch of code counts all its lines on entry, even those that it then jumps over. So the count at a line
/// always grows, and is the same in each run, but some counts belong to no line.
#[derive(Debug)]
pub struct Lines {
    /// How many more pass untold. Each line that is counted takes one off, told or not.
    pub countdown: AtomicI64,
    /// The thread that runs whenever it can, or 0 to let the seed decide.
    pub favored: AtomicU32,
    /// By key: the line's number, in any file.
    armed: [AtomicBool; Lines::SLOTS],
}

impl Default for Lines {
    fn default() -> Lines {
        Lines { countdown: 0.into(), favored: 0.into(), armed: [const { AtomicBool::new(false) }; Lines::SLOTS] }
    }
}

impl Lines {
    const SLOTS: usize = 1024;

    /// Asks for each start of a line with these [keys](LineStart::keys). Some others are told too.
    pub fn arm(&self, keys: impl IntoIterator<Item = usize>) {
        self.armed.iter().for_each(|slot| slot.store(false, Relaxed));
        keys.into_iter().for_each(|key| self.armed[key].store(true, Relaxed));
    }

    /// Counts a probe's lines, and says whether to tell of them.
    #[inline(always)]
    pub fn pass(&self, probe: Probe) -> bool {
        let left = self.countdown.load(Relaxed) - i64::from(probe.count());
        self.countdown.store(left, Relaxed);
        left < 0 || self.armed[probe.key()].load(Relaxed)
    }
}

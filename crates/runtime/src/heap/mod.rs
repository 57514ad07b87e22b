//! The collected heap: one range of guest memory, in which objects keep the order of their birth.
//!
//! ```text
//! start | old objects | old_end | young objects and threads' buffers | top | … end of the nursery
//! ```
//!
//! Threads allocate from buffers cut off at the top. A collection marks what is reachable above a
//! boundary, and slides it down to that boundary: `old_end` for a minor one, `start` for a major
//! one. So there is one algorithm, and it needs no room to copy into.

mod collection;
mod descriptors;
mod handles;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use self::collection::{Collection, LOCAL_LINK_OFFSET};
pub(crate) use self::descriptors::{Descriptor, Descriptors, GRAIN};
use self::handles::Handles;
pub use self::handles::{Handle, Reference};
use crate::memory::Allocator;
use crate::{Context, Memory};

const SMALLEST_BUFFER: u64 = 4 << 10;
const LARGEST_BUFFER: u64 = 32 << 10;

const FIRST_NURSERY: u64 = 512 << 10;
/// For each thread. It stays in the processor's cache.
const USUAL_NURSERY: u64 = 4 << 20;
const LARGEST_NURSERY: u64 = 64 << 20;

/// The nursery grows so that a minor collection is cheap beside the work between two of them.
const NURSERY_PER_SURVIVING_BYTE: u64 = 24;
const NURSERY_PER_ROOT: u64 = 64;

const FIRST_OLD_LIMIT: u64 = 8 << 20;

/// What a coroutine is taken to cost the host, so that dropped ones bring on a collection.
pub(crate) const COROUTINE_BYTES: u64 = 512;

/// How much of the heap a collection looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    Minor,
    Major,
}

/// What a collection has found besides objects.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Census {
    pub(crate) roots: usize,
    pub(crate) coroutines: usize,
    /// The size of the stacks of the suspended coroutines that it has looked at.
    pub(crate) stack_bytes: u64,
    pub(crate) threads: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Heap {
    start: u64,
    old_end: u64,
    top: u64,
    /// Memory from here on has not been written.
    touched_end: u64,
    nursery: u64,
    /// What is left of the part of the nursery that each thread was granted. A thread that fills
    /// the same part each time finds it in its own processor's cache.
    grants: Vec<(u32, Range<u64>)>,
    /// Host memory taken since the last collection by what young objects stand for.
    pub(crate) young_burden: u64,
    /// The size of the stacks of old coroutines.
    old_stacks: u64,
    /// The size of the old objects and their burden, and that at which all is collected.
    old_weight: u64,
    old_limit: u64,
    /// A byte for each card of guest memory, set when a reference is written there.
    cards: Arc<Memory>,
    /// For each card of old objects, the object that covers its first byte.
    card_objects: Vec<u32>,
    pub(crate) handles: Handles,
    /// Whether to collect at every allocation.
    stress: bool,
    collections: u64,
}

impl Heap {
    const CARD: u64 = 1 << Context::CARD_SHIFT;

    pub(crate) fn new(memory: &Memory, stress: bool) -> Option<Heap> {
        Some(Heap {
            start: 0,
            old_end: 0,
            top: 0,
            touched_end: 0,
            nursery: FIRST_NURSERY,
            grants: Vec::new(),
            young_burden: 0,
            old_stacks: 0,
            old_weight: 0,
            old_limit: FIRST_OLD_LIMIT,
            cards: Memory::unguarded(memory.size() / Heap::CARD + 16)?.into(),
            card_objects: Vec::new(),
            handles: Handles::default(),
            stress,
            collections: 0,
        })
    }

    pub(crate) fn cards_address(&self) -> u64 {
        self.cards.base() as u64
    }

    /// Makes the next collection look at all old objects. A copy of the heap has no cards of its own.
    pub(crate) fn mark_all_cards(&self) {
        let first = self.start / Heap::CARD;
        _ = self.cards.fill(first as u32, 1, (self.top.div_ceil(Heap::CARD) - first) as u32);
    }

    /// Whether `size` more bytes would overfill the nursery.
    pub(crate) fn is_due(&self, size: u64) -> bool {
        let young = self.top - self.old_end + self.young_burden;
        if self.stress { self.start != 0 } else { young > 0 && young + size > self.nursery }
    }

    pub(crate) fn is_mostly_young(&self) -> bool {
        self.top - self.old_end > (self.top - self.start) / 8
    }

    pub(crate) fn next_extent(&self) -> Extent {
        let is_major = if self.stress { self.collections % 3 == 2 } else { self.old_weight > self.old_limit };
        if is_major { Extent::Major } else { Extent::Minor }
    }

    /// A buffer of at least `size` bytes from a thread's own grant. It is not clear.
    pub(crate) fn take_granted(&mut self, thread: u32, size: u64) -> Option<Range<u64>> {
        let (_, grant) = self.grants.iter_mut().find(|(owner, _)| *owner == thread)?;
        let end = (grant.start + size.max(LARGEST_BUFFER)).min(grant.end);
        (size <= end - grant.start && self.young_burden <= self.nursery)
            .then(|| std::mem::replace(&mut grant.start, end)..end)
    }

    /// Shares out most of an empty nursery, if there are several threads and memory is ample.
    pub(crate) fn grant(&mut self, threads: &[u32], allocator: &mut Allocator) {
        if threads.len() > 1 && self.start != 0 && !self.stress && self.top + 2 * self.nursery < allocator.heap_limit()
        {
            let share = (self.nursery / 8 * 7 / threads.len() as u64) / Heap::CARD * Heap::CARD;
            for &thread in threads {
                let granted = self.take_buffer(share, allocator).map(|(range, _)| (thread, range));
                self.grants.extend(granted);
            }
        }
    }

    /// A buffer of at least `size` bytes, and how much of its start must still be cleared.
    pub(crate) fn take_buffer(&mut self, size: u64, allocator: &mut Allocator) -> Option<(Range<u64>, u64)> {
        if self.start == 0 {
            let start = allocator.start_heap(Heap::CARD);
            (self.start, self.old_end, self.top, self.touched_end) = (start, start, start, start);
        }
        // Under stress a gap goes before each object, so that the next collection moves it.
        let (start, usual) = match self.stress {
            true => (self.top + u64::from(GRAIN), 0),
            false => (self.top, (self.top - self.start).clamp(SMALLEST_BUFFER, LARGEST_BUFFER)),
        };
        let room = allocator.heap_limit().saturating_sub(start) / u64::from(GRAIN) * u64::from(GRAIN);
        let end = start + (size <= room).then(|| size.max(usual).min(room))?;
        allocator.set_heap_end(end);
        let soiled = if allocator.has_lent_below(end) { end } else { self.touched_end.clamp(start, end) } - start;
        (self.top, self.touched_end) = (end, self.touched_end.max(end));
        Some((start..end, soiled))
    }

    /// Whether so little is left that the program would do nothing but collect.
    pub(crate) fn is_nearly_full(&self, allocator: &Allocator) -> bool {
        allocator.heap_limit().saturating_sub(self.top) < (self.top - self.start) / 64
    }

    /// Takes note of a collection that has left objects up to `end`, and plans the next.
    pub(crate) fn collected(
        &mut self,
        extent: Extent,
        end: u64,
        census: Census,
        memory: &Memory,
        allocator: &mut Allocator,
    ) {
        self.old_stacks = match extent {
            Extent::Major => census.stack_bytes,
            // Those that were old already have been counted, but for what they have grown by.
            Extent::Minor => self.old_stacks + census.stack_bytes.min(self.young_burden),
        };
        self.old_weight = end - self.start + COROUTINE_BYTES * census.coroutines as u64 + self.old_stacks;
        if extent == Extent::Major {
            self.old_limit = FIRST_OLD_LIMIT.max(2 * self.old_weight);
        } else {
            let usual = (2 * self.nursery).min(USUAL_NURSERY * census.threads as u64);
            let survivors = NURSERY_PER_SURVIVING_BYTE * (end - self.old_end);
            let wanted = survivors.min(2 * self.nursery).max(self.nursery - self.nursery / 16).max(usual);
            self.nursery = wanted.min(LARGEST_NURSERY).max(NURSERY_PER_ROOT * census.roots as u64);
        }
        if self.stress {
            _ = memory.fill(end as u32, 0xdb, (self.top - end) as u32);
        }
        if extent == Extent::Major && self.old_weight < FIRST_OLD_LIMIT {
            self.nursery = self.nursery.min(USUAL_NURSERY * census.threads as u64);
        }
        // What the heap will fill again before the next major collection is not worth giving back.
        let needed = (self.start + self.old_limit + self.nursery).max(end);
        if extent == Extent::Major && needed < self.touched_end {
            memory.discard(needed..self.touched_end.min(allocator.heap_limit()));
        }
        (self.old_end, self.top, self.young_burden) = (end, end, 0);
        self.grants.clear();
        self.collections += 1;
        if self.start != 0 {
            allocator.set_heap_end(end);
        }
    }
}

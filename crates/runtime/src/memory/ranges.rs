//! The unused ranges of guest memory.
//!
//! ```text
//! 0 | static data | the collected heap → |      gap      | ← blocks and data stacks | size
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// The gap, and the free ranges above it, merged with their neighbours.
#[derive(Clone, Debug)]
pub(super) struct Ranges {
    pub(super) gap: Range<u64>,
    /// The lowest that the end of the gap has been. Below it, blocks have left no trace.
    pub(super) lowest_lent: u64,
    by_start: BTreeMap<u64, u64>,
    by_size: BTreeSet<(u64, u64)>,
}

impl Ranges {
    pub(super) fn new(gap: Range<u64>) -> Ranges {
        Ranges { lowest_lent: gap.end, gap, by_start: BTreeMap::new(), by_size: BTreeSet::new() }
    }

    /// Takes `size` bytes by best fit, or else from the end of the gap. All that are taken this way
    /// must have the same alignment, which divides their sizes.
    pub(super) fn take(&mut self, size: u64, alignment: u64) -> Option<u64> {
        if let Some(&(found, start)) = self.by_size.range((size, 0)..).next() {
            self.remove(start, found);
            if found > size {
                self.insert(start, found - size);
            }
            return Some(start + found - size);
        }
        let start =
            (self.gap.end / alignment * alignment).checked_sub(size).filter(|&start| start >= self.gap.start)?;
        (self.gap.end, self.lowest_lent) = (start, self.lowest_lent.min(start));
        Some(start)
    }

    pub(super) fn give_back(&mut self, mut start: u64, mut size: u64) {
        if let Some(&after) = self.by_start.get(&(start + size)) {
            self.remove(start + size, after);
            size += after;
        }
        if let Some((&earlier, &before)) = self.by_start.range(..start).next_back()
            && earlier + before == start
        {
            self.remove(earlier, before);
            (start, size) = (earlier, size + before);
        }
        if start == self.gap.end { self.gap.end += size } else { self.insert(start, size) }
    }

    fn insert(&mut self, start: u64, size: u64) {
        self.by_start.insert(start, size);
        self.by_size.insert((size, start));
    }

    fn remove(&mut self, start: u64, size: u64) {
        self.by_start.remove(&start);
        self.by_size.remove(&(size, start));
    }
}

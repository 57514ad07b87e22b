//! The unused ranges of guest memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Free ranges, merged with their neighbours. They are taken by best fit, and only then from the
/// part at the end that has never been used.
#[derive(Debug)]
pub(super) struct Ranges {
    untouched: Range<u64>,
    by_start: BTreeMap<u64, u64>,
    by_size: BTreeSet<(u64, u64)>,
}

impl Ranges {
    pub(super) fn new(all: Range<u64>) -> Ranges {
        Ranges { untouched: all, by_start: BTreeMap::new(), by_size: BTreeSet::new() }
    }

    /// Takes `size` bytes that still hold zeros. Padding before them is lost.
    pub(super) fn take_untouched(&mut self, size: u64, alignment: u64) -> Option<u64> {
        let start = self.untouched.start.next_multiple_of(alignment);
        (start + size <= self.untouched.end).then(|| {
            self.untouched.start = start + size;
            start
        })
    }

    /// Takes all that has never been used.
    pub(super) fn take_rest(&mut self) -> Range<u64> {
        let end = self.untouched.end;
        std::mem::replace(&mut self.untouched.start, end).min(end)..end
    }

    /// Takes `size` bytes. Every range that is given back must have the same alignment.
    pub(super) fn take(&mut self, size: u64, alignment: u64) -> Option<u64> {
        if let Some(&(found, start)) = self.by_size.range((size, 0)..).next() {
            self.remove(start, found);
            if found > size {
                self.insert(start + size, found - size);
            }
            return Some(start);
        }
        match self.by_start.last_key_value() {
            Some((&start, &last)) if start + last == self.untouched.start => {
                self.take_untouched(size - last, 1)?;
                self.remove(start, last);
                Some(start)
            }
            _ => self.take_untouched(size, alignment),
        }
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
        self.insert(start, size);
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

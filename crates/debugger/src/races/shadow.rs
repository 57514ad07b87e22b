//! What is remembered of each word of guest memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rootstock::machine::FunctionId;
use rootstock::source::Span;

use super::order::Clock;

pub(super) const WORD_BYTES: u32 = 4;
const PAGE_WORDS: usize = 16;
const PAGE_BYTES: u64 = PAGE_WORDS as u64 * WORD_BYTES as u64;

/// The innermost activations at an access.
pub(super) type Calls = Arc<[(FunctionId, Span)]>;

#[derive(Clone, Debug)]
pub(super) struct Visit {
    pub thread: u32,
    pub epoch: u64,
    /// A bit for each byte of the word that it touched.
    pub bytes: u8,
    pub writes: bool,
    pub is_atomic: bool,
    pub calls: Calls,
}

/// A word through which threads order themselves.
#[derive(Debug, Default)]
pub(super) struct Signal {
    pub released: Clock,
    /// Whether a compare-and-swap has waited for it to be 0.
    pub is_lock: bool,
}

#[derive(Debug, Default)]
pub(super) struct Word {
    /// The accesses that a later one may race with.
    pub visits: Vec<Visit>,
    pub signal: Option<Box<Signal>>,
}

#[derive(Default)]
pub(super) struct Shadow {
    pages: BTreeMap<u64, Box<[Word; PAGE_WORDS]>>,
}

impl Shadow {
    pub(super) fn word(&mut self, address: u32) -> &mut Word {
        let page = self.pages.entry(u64::from(address) / PAGE_BYTES).or_default();
        &mut page[(address / WORD_BYTES) as usize % PAGE_WORDS]
    }

    /// Forgets a range of memory, and gives the words of it that had a past.
    pub(super) fn take(&mut self, range: Range<u64>) -> Vec<(u32, Word)> {
        let (mut taken, has_past) = (Vec::new(), |word: &Word| !word.visits.is_empty() || word.signal.is_some());
        let emptied =
            self.pages.extract_if(range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES), |number, page| {
                for (address, word) in (number * PAGE_BYTES..).step_by(WORD_BYTES as usize).zip(&mut **page) {
                    if range.contains(&address) && has_past(word) {
                        taken.push((address as u32, std::mem::take(word)));
                    }
                }
                !page.iter().any(has_past)
            });
        emptied.for_each(drop);
        taken
    }
}

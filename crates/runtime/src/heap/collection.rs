//! One collection: marking what is reachable, and sliding it down.
//!
//! A bit is set for each grain of a live object, so an object's new address follows from the number
//! of bits before it. All that is read from the heap is untrusted: at worst the guest's own data
//! comes out garbled.

use std::ops::Range;

use rootstock_machine::Layout;

use super::{Descriptor, Descriptors, Extent, GRAIN, Heap};
use crate::{Cause, Memory, View};

const GRAINS_PER_WORD: u32 = u64::BITS;

/// From a local object to the word that links it to the one before.
pub(crate) const LOCAL_LINK_OFFSET: i32 = -4;

/// Reads objects.
struct Reader<'a> {
    memory: View<'a>,
    descriptors: &'a Descriptors,
    /// Neighbours are mostly alike.
    last: Option<(u32, &'a Descriptor)>,
}

#[derive(Clone, Copy)]
struct Object<'a> {
    address: u32,
    header: u32,
    descriptor: &'a Descriptor,
    end: u64,
    length: u32,
}

#[cold]
fn corrupt(address: u32) -> Cause {
    Cause::CorruptHeap(address)
}

impl<'a> Reader<'a> {
    #[inline(always)]
    fn word(&self, address: u32) -> u32 {
        self.memory.load(address, 4).unwrap_or(0) as u32
    }

    /// The object at an address, which must end by `limit`.
    #[inline(always)]
    fn object(&mut self, address: u32, limit: u64) -> Result<Object<'a>, Cause> {
        let header = self.word(address);
        let descriptor = match self.last {
            Some((last, descriptor)) if last == header => descriptor,
            _ => {
                self.last.insert((header, self.descriptors.by_address.get(&header).ok_or_else(|| corrupt(address))?)).1
            }
        };
        let is_array = descriptor.layout.element.is_some();
        let length = if is_array { self.word(address.wrapping_add(Layout::LENGTH_OFFSET)) } else { 0 };
        let end = u64::from(address) + descriptor.size(length);
        if end <= limit { Ok(Object { address, header, descriptor, end, length }) } else { Err(corrupt(address)) }
    }
}

impl Object<'_> {
    /// Visits the address of each of its references, or at least of those in `part`.
    #[inline(always)]
    fn references(self, part: Range<u64>, mut visit: impl FnMut(u32)) {
        let Layout { fixed, element, .. } = &self.descriptor.layout;
        fixed.references.iter().for_each(|offset| visit(self.address + offset));
        if let Some(element) = element.as_ref().filter(|element| !element.references.is_empty()) {
            let (first, size) = (u64::from(self.address) + u64::from(fixed.size), u64::from(element.size));
            let last = part.end.saturating_sub(first).div_ceil(size).min(self.length.into());
            for index in part.start.saturating_sub(first) / size..last {
                element.references.iter().for_each(|offset| visit((first + index * size) as u32 + offset));
            }
        }
    }
}

const WHOLE: Range<u64> = 0..1 << 32;

/// The live grains of the part of the heap that is collected.
struct Marks {
    from: u32,
    size: u32,
    bits: Vec<u64>,
    /// For each word of bits, where its first live grain goes. Filled in when marking is done.
    destinations: Vec<u32>,
}

impl Marks {
    /// The grain at which a reference points, if that is being collected.
    #[inline(always)]
    fn grain(&self, reference: u32) -> Option<u32> {
        let offset = reference.wrapping_sub(self.from);
        (offset < self.size).then_some(offset / GRAIN)
    }

    #[inline(always)]
    fn is_set(&self, grain: u32) -> bool {
        self.bits[(grain / GRAINS_PER_WORD) as usize] >> (grain % GRAINS_PER_WORD) & 1 == 1
    }

    #[inline(always)]
    fn set(&mut self, mut grain: u32, mut count: u32) {
        while count > 0 {
            let shift = grain % GRAINS_PER_WORD;
            let here = count.min(GRAINS_PER_WORD - shift);
            self.bits[(grain / GRAINS_PER_WORD) as usize] |= u64::MAX >> (GRAINS_PER_WORD - here) << shift;
            (grain, count) = (grain + here, count - here);
        }
    }

    /// The first grain from `grain` on whose bit differs from `skipped`, which is all one bit.
    fn skip(&self, grain: u32, skipped: u64) -> u32 {
        let mut index = (grain / GRAINS_PER_WORD) as usize;
        let mut differing =
            self.bits.get(index).map_or(0, |word| (word ^ skipped) & u64::MAX << (grain % GRAINS_PER_WORD));
        while differing == 0 && index + 1 < self.bits.len() {
            index += 1;
            differing = self.bits[index] ^ skipped;
        }
        (index as u32 * GRAINS_PER_WORD + differing.trailing_zeros()).min(self.size / GRAIN)
    }

    #[inline(always)]
    fn forward(&self, reference: u32) -> u32 {
        let Some(grain) = self.grain(reference) else { return reference };
        let index = (grain / GRAINS_PER_WORD) as usize;
        let before = self.bits[index] & !(u64::MAX << (grain % GRAINS_PER_WORD));
        self.destinations[index] + GRAIN * before.count_ones()
    }
}

pub(crate) struct Collection<'a> {
    memory: &'a Memory,
    reader: Reader<'a>,
    marks: Marks,
    /// References that are still to be followed.
    pending: Vec<u32>,
    /// Where references into the collected part stand outside it.
    outer_references: Vec<u32>,
    /// Coroutines that have been reached, whose stacks the caller must add as roots.
    pub(crate) coroutines: Vec<u32>,
}

impl<'a> Collection<'a> {
    /// Starts from the roots in static data and, in a minor collection, in old objects.
    pub(crate) fn start(
        heap: &Heap,
        extent: Extent,
        memory: &'a Memory,
        descriptors: &'a Descriptors,
    ) -> Result<Self, Cause> {
        let from = if extent == Extent::Major { heap.start } else { heap.old_end };
        let size = (heap.top - from) as u32;
        let bits = vec![0; size.div_ceil(GRAIN * GRAINS_PER_WORD) as usize];
        let mut collection = Collection {
            memory,
            reader: Reader { memory: memory.view(), descriptors, last: None },
            marks: Marks { from: from as u32, size, bits, destinations: Vec::new() },
            pending: Vec::new(),
            outer_references: Vec::new(),
            coroutines: Vec::new(),
        };
        descriptors.static_roots.iter().for_each(|&address| collection.add_root_at(address));
        if extent == Extent::Minor {
            collection.add_written_cards(heap)?;
        }
        Ok(collection)
    }

    fn add_written_cards(&mut self, heap: &Heap) -> Result<(), Cause> {
        let (cards, first) = (heap.cards.view(), heap.start / Heap::CARD);
        let mut card = first;
        while card * Heap::CARD < heap.old_end {
            if card % 8 == 0 && cards.load(card as u32, 8) == Some(0) {
                card += 8;
                continue;
            }
            if cards.load(card as u32, 1) != Some(0) {
                let part = card * Heap::CARD..((card + 1) * Heap::CARD).min(heap.old_end);
                let mut address =
                    heap.card_objects.get((card - first) as usize).map_or(part.end, |&object| object.into());
                while address < part.end {
                    let object = self.reader.object(address as u32, heap.old_end)?;
                    object.references(part.clone(), |at| {
                        if part.contains(&at.into()) {
                            self.add_root_at(at);
                        }
                    });
                    address = object.end;
                }
            }
            card += 1;
        }
        Ok(())
    }

    /// Whether an object is in the part that is collected.
    pub(crate) fn covers(&self, reference: u32) -> bool {
        self.marks.grain(reference).is_some()
    }

    /// Whether an object survives, once [`trace`](Collection::trace) has nothing left to do.
    pub(crate) fn survives(&self, reference: u32) -> bool {
        self.marks.grain(reference).is_none_or(|grain| self.marks.is_set(grain))
    }

    #[inline(always)]
    pub(crate) fn add_root(&mut self, reference: u32) -> u32 {
        if self.covers(reference) {
            self.pending.push(reference);
        }
        reference
    }

    fn add_root_at(&mut self, address: u32) {
        let reference = self.reader.word(address);
        if self.covers(reference) {
            self.outer_references.push(address);
            self.pending.push(reference);
        }
    }

    /// Adds the references in a chain of at most `most` local objects. Gives their number.
    pub(crate) fn add_local_objects(&mut self, mut address: u32, most: usize) -> Result<usize, Cause> {
        for count in 0..=most {
            if address == 0 {
                return Ok(count);
            }
            // One whose instruction has not run yet has no descriptor.
            if self.reader.word(address) != 0 {
                self.reader.object(address, self.memory.size())?.references(WHOLE, |at| self.add_root_at(at));
            }
            address = self.reader.word(address.wrapping_add_signed(LOCAL_LINK_OFFSET));
        }
        Err(corrupt(address))
    }

    /// Marks all that the roots so far lead to.
    pub(crate) fn trace(&mut self) -> Result<(), Cause> {
        let limit = u64::from(self.marks.from) + u64::from(self.marks.size);
        while let Some(reference) = self.pending.pop() {
            let grain = (reference - self.marks.from) / GRAIN;
            if self.marks.is_set(grain) {
                continue;
            }
            let object = self.reader.object(reference, if reference % GRAIN == 0 { limit } else { 0 })?;
            self.marks.set(grain, (object.end - u64::from(reference)) as u32 / GRAIN);
            if object.header == self.reader.descriptors.of_coroutines {
                self.coroutines.push(reference);
            }
            object.references(WHOLE, |at| _ = self.add_root(self.reader.word(at)));
        }
        Ok(())
    }

    /// Ends the marking, and decides where each object goes. Gives the end of the last.
    pub(crate) fn plan(&mut self) -> u64 {
        let mut end = self.marks.from;
        let starts = self.marks.bits.iter().map(|word| {
            let start = end;
            end += GRAIN * word.count_ones();
            start
        });
        self.marks.destinations = starts.collect();
        end.into()
    }

    /// Where an object goes.
    #[inline(always)]
    pub(crate) fn forward(&self, reference: u32) -> u32 {
        self.marks.forward(reference)
    }

    /// Where any byte of an object goes.
    pub(crate) fn forward_inner(&self, address: u32) -> u32 {
        self.forward(address - address % GRAIN) + address % GRAIN
    }

    /// The part of the heap that is collected.
    pub(crate) fn range(&self) -> Range<u64> {
        self.marks.from.into()..u64::from(self.marks.from) + u64::from(self.marks.size)
    }

    /// Mends the references in guest memory, and moves the objects.
    pub(crate) fn slide(mut self, heap: &mut Heap) -> Result<(), Cause> {
        let (marks, view) = (&self.marks, self.memory.view());
        // Up to the first garbage, nothing moves.
        let moving = marks.from + GRAIN * marks.skip(0, u64::MAX);
        let mend = |at: u32| match view.load(at, 4) {
            Some(reference) if reference as u32 >= moving => {
                _ = view.store(at, 4, marks.forward(reference as u32).into())
            }
            _ => {}
        };
        self.outer_references.iter().copied().for_each(mend);

        let (from, first_card) = (u64::from(marks.from), heap.start / Heap::CARD);
        heap.card_objects.truncate((from - heap.start).div_ceil(Heap::CARD) as usize);
        let (mut grain, mut to) = (marks.skip(0, 0), from);
        while grain < marks.size / GRAIN {
            let after = marks.skip(grain, u64::MAX);
            let run = from + u64::from(GRAIN * grain)..from + u64::from(GRAIN * after);
            let mut address = run.start;
            while address < run.end {
                let object = self.reader.object(address as u32, run.end)?;
                object.references(WHOLE, mend);
                let distance = run.start - to;
                while heap.start + heap.card_objects.len() as u64 * Heap::CARD < object.end - distance {
                    heap.card_objects.push((address - distance) as u32);
                }
                address = object.end;
            }
            if to != run.start {
                self.memory.copy(to as u32, run.start as u32, (run.end - run.start) as u32)?;
            }
            (grain, to) = (marks.skip(after, 0), to + run.end - run.start);
        }
        heap.cards.fill(first_card as u32, 0, (heap.top.div_ceil(Heap::CARD) - first_card) as u32)
    }
}

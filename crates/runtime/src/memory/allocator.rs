//! `alloc` and `free`. Their records are outside guest memory, where no wild store can spoil them.

use std::ops::Range;

use super::Memory;
use super::ranges::Ranges;

const PAGE: u32 = 4096;
const GRAIN: u32 = 16;

/// The sizes of blocks that share a page. Every power of two is one, and is aligned to itself.
const CLASSES: [u32; 15] = [16, 32, 48, 64, 80, 96, 128, 160, 192, 256, 400, 512, 816, 1024, 2048];

/// Address 0 is nil, so nothing is put there.
const FIRST_ADDRESS: u64 = 4;

#[derive(Clone, Copy, Debug)]
enum Page {
    /// Holds the start of no block.
    Other,
    /// Is cut into blocks of one class. A bit is set for each grain at which one in use starts.
    Small { class: u8, in_use: [u64; 4] },
    /// Starts a block of whole pages.
    Large { pages: u32 },
}

/// Shares out guest memory.
#[derive(Clone, Debug)]
pub(crate) struct Allocator {
    ranges: Ranges,
    has_heap: bool,
    /// From the last page of memory downwards.
    pages: Vec<Page>,
    last_page: u32,
    free_blocks: [Vec<u32>; CLASSES.len()],
}

impl Allocator {
    pub(crate) fn new(memory_size: u64) -> Allocator {
        Allocator {
            ranges: Ranges::new(FIRST_ADDRESS..memory_size),
            has_heap: false,
            pages: Vec::new(),
            last_page: (memory_size / u64::from(PAGE)) as u32,
            free_blocks: Default::default(),
        }
    }

    /// Takes zeroed room for good: at the start of the gap, unless the heap is there.
    pub(crate) fn take_static(&mut self, size: u64, alignment: u32, memory: &Memory) -> Option<u32> {
        let start = if self.has_heap {
            self.ranges.take(size.max(1).next_multiple_of(PAGE.into()), PAGE.into())?
        } else {
            let start = self.ranges.gap.start.next_multiple_of(alignment.into());
            self.ranges.gap.start = Some(start + size).filter(|&end| end <= self.ranges.gap.end)?;
            start
        };
        if self.has_lent_below(start + size) {
            memory.fill(start as u32, 0, size as u32).ok()?;
        }
        start.try_into().ok()
    }

    /// Takes the whole gap, for good.
    pub(crate) fn take_rest(&mut self) -> Range<u64> {
        let Range { start, end } = self.ranges.gap;
        self.ranges.gap.end = start;
        start.min(end)..end
    }

    /// Lets the heap start in the gap, and gives its address.
    pub(crate) fn start_heap(&mut self, alignment: u64) -> u64 {
        self.has_heap = true;
        self.ranges.gap.start.next_multiple_of(alignment)
    }

    /// How far the heap may grow. Its end must still be an address.
    pub(crate) fn heap_limit(&self) -> u64 {
        self.ranges.gap.end.min(u32::MAX.into())
    }

    pub(crate) fn set_heap_end(&mut self, end: u64) {
        self.ranges.gap.start = end.min(self.ranges.gap.end);
    }

    /// Whether a block may have left its bytes in the gap below `end`.
    pub(crate) fn has_lent_below(&self, end: u64) -> bool {
        self.ranges.lowest_lent < end
    }

    /// A block. The alignment is a power of two up to a page.
    pub(crate) fn allocate(&mut self, size: u32, alignment: u32) -> Option<u32> {
        let Some(class) = CLASSES.iter().position(|&class| class >= size && class & (alignment - 1) == 0) else {
            let pages = size.div_ceil(PAGE).max(1);
            return self.take_pages(pages, Page::Large { pages });
        };
        if self.free_blocks[class].is_empty() {
            let start = self.take_pages(1, Page::Small { class: class as u8, in_use: [0; 4] })?;
            self.free_blocks[class]
                .extend((0..PAGE / CLASSES[class]).rev().map(|block| start + block * CLASSES[class]));
        }
        let address = self.free_blocks[class].pop()?;
        if let Page::Small { in_use, .. } = &mut self.pages[(self.last_page - address / PAGE) as usize] {
            let (word, bit) = bit_of(address);
            in_use[word] |= bit;
        }
        Some(address)
    }

    /// Frees a block, unless `address` starts none.
    pub(crate) fn free(&mut self, address: u32) -> Option<()> {
        let (word, bit) = bit_of(address);
        let page = self.pages.get_mut(self.last_page.checked_sub(address / PAGE)? as usize)?;
        match page {
            Page::Small { class, in_use } if address.is_multiple_of(GRAIN) && in_use[word] & bit != 0 => {
                in_use[word] &= !bit;
                self.free_blocks[usize::from(*class)].push(address);
            }
            Page::Large { pages } if address.is_multiple_of(PAGE) => {
                self.ranges.give_back(address.into(), u64::from(*pages) * u64::from(PAGE));
                *page = Page::Other;
            }
            _ => return None,
        }
        Some(())
    }

    fn take_pages(&mut self, count: u32, first: Page) -> Option<u32> {
        let size = u64::from(count) * u64::from(PAGE);
        let start = self.ranges.take(size, PAGE.into()).or_else(|| {
            self.release_empty_pages();
            self.ranges.take(size, PAGE.into())
        })? as u32;
        let index = (self.last_page - start / PAGE) as usize;
        self.pages.resize(self.pages.len().max(index + 1), Page::Other);
        self.pages[index] = first;
        Some(start)
    }

    /// Lets the pages that one class no longer needs serve any size.
    fn release_empty_pages(&mut self) {
        for blocks in &mut self.free_blocks {
            blocks.retain(|&address| {
                let page = &mut self.pages[(self.last_page - address / PAGE) as usize];
                if matches!(page, Page::Small { in_use: [0, 0, 0, 0], .. }) {
                    *page = Page::Other;
                    self.ranges.give_back((address / PAGE * PAGE).into(), PAGE.into());
                }
                !matches!(page, Page::Other)
            });
        }
    }
}

fn bit_of(address: u32) -> (usize, u64) {
    let grain = address % PAGE / GRAIN;
    (grain as usize / 64, 1 << (grain % 64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_aligned_and_apart() {
        let mut allocator = Allocator::new(1 << 24);
        let wanted = (0..600).map(|index| (index * 37 % 5000, 1 << (index % 13)));
        let mut blocks: Vec<_> =
            wanted.map(|(size, alignment)| (allocator.allocate(size, alignment).unwrap(), size, alignment)).collect();
        blocks.sort_unstable();
        assert!(blocks.iter().all(|&(address, _, alignment)| address != 0 && address % alignment == 0));
        assert!(blocks.windows(2).all(|pair| pair[0].0 + pair[0].1.max(1) <= pair[1].0));
    }

    #[test]
    fn only_a_block_in_use_can_be_freed() {
        let mut allocator = Allocator::new(1 << 20);
        for size in [40, 10_000] {
            let block = allocator.allocate(size, 1).unwrap();
            assert_eq!(
                [block + 1, block + 16, block, block].map(|at| allocator.free(at)),
                [None, None, Some(()), None]
            );
        }
    }

    #[test]
    fn freed_small_blocks_make_room_for_a_large_one() {
        let mut allocator = Allocator::new(1 << 20);
        let blocks: Vec<u32> = std::iter::from_fn(|| allocator.allocate(24, 8)).collect();
        assert_eq!(allocator.allocate(1 << 19, 8), None);
        blocks.into_iter().for_each(|block| allocator.free(block).unwrap());
        assert_eq!(allocator.allocate((1 << 20) - PAGE, 8), Some(PAGE));
    }
}

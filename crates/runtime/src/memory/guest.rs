//! The one memory that holds all guest data.
//!
//! ```text
//!          base - 2 GiB - 64 KiB        base        base + size       base + 4 GiB + 64 KiB
//! guarded:         |---- faults ---------|-- memory --|------ faults ----------|
//! ```
//!
//! A 32-bit address, extended with zeros or with its sign and moved by a small offset, stays in
//! this reservation.
#![allow(unsafe_code)]

use std::hint::cold_path;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use rootstock_machine::Op;
use rootstock_machine::limits::{DEFAULT_MEMORY_BYTES, MAX_MEMORY_BYTES};

use super::{Mapping, Protection};
use crate::Cause;

/// A small program touches only the two ends of memory, and must not pay for clearing huge pages.
const SMALL_PAGE_MARGIN: usize = 1 << 20;

/// Guest memory. It never moves, and every access through this type is checked.
///
/// Guest threads may race on it, so it is never seen as a Rust slice.
#[derive(Debug)]
pub struct Memory {
    mapping: Mapping,
    /// Where guest address 0 lies in the mapping: at the start of a page.
    start: usize,
    size: u64,
}

impl Memory {
    /// The largest offset, either way, that native code may add to an extended address.
    pub const MAX_FOLDED_OFFSET: u64 = 1 << 15;
    const GUARD_BELOW: u64 = (2 << 30) + 2 * Memory::MAX_FOLDED_OFFSET;
    const GUARD_ABOVE: u64 = MAX_MEMORY_BYTES + 2 * Memory::MAX_FOLDED_OFFSET;

    /// A memory of `size` bytes, or of the default size. It has guard pages if they are wanted and
    /// to be had.
    pub(crate) fn new(size: Option<u64>, want_guards: bool) -> Result<Memory, String> {
        let wanted = size.unwrap_or(DEFAULT_MEMORY_BYTES);
        if wanted > MAX_MEMORY_BYTES {
            return Err(format!("a memory of {wanted} bytes passes the limit of {} GiB", MAX_MEMORY_BYTES >> 30));
        }
        let guarded = if want_guards { Memory::guarded(wanted) } else { None };
        let memory = guarded.or_else(|| Memory::unguarded(size.or_else(Memory::affordable_size)?));
        memory.ok_or_else(|| format!("the system cannot give {wanted} bytes of memory for the program"))
    }

    fn guarded(size: u64) -> Option<Memory> {
        // Only if memory fills its pages do the bytes just outside it fault.
        if !Mapping::GUARDS || !size.is_multiple_of(Mapping::page_size() as u64) {
            return None;
        }
        let mapping = Mapping::reserve((Memory::GUARD_BELOW + Memory::GUARD_ABOVE).try_into().ok()?)?;
        Memory::within(mapping, Memory::GUARD_BELOW as usize, size)
    }

    pub(crate) fn unguarded(size: u64) -> Option<Memory> {
        Memory::within(Mapping::reserve(size.max(1).try_into().ok()?)?, 0, size)
    }

    /// The default size, or under a cap on address space half of what is left.
    fn affordable_size() -> Option<u64> {
        let fits = |size: &u64| usize::try_from(2 * size).is_ok_and(|twice| Mapping::reserve(twice).is_some());
        (1..=DEFAULT_MEMORY_BYTES >> 20).rev().map(|mebibytes| mebibytes << 20).find(fits)
    }

    fn within(mapping: Mapping, start: usize, size: u64) -> Option<Memory> {
        let end = start + size as usize;
        if size as usize > 8 * SMALL_PAGE_MARGIN {
            mapping.prefer_huge_pages(
                start + SMALL_PAGE_MARGIN..(end - SMALL_PAGE_MARGIN) / SMALL_PAGE_MARGIN * SMALL_PAGE_MARGIN,
            );
        }
        mapping.protect(start..end, Protection::Writable).then_some(Memory { mapping, start, size })
    }

    /// Its size in bytes.
    #[inline]
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The host address of guest address 0.
    #[inline]
    pub fn base(&self) -> *mut u8 {
        self.mapping.start().wrapping_add(self.start)
    }

    /// Whether it has guard pages.
    pub fn is_guarded(&self) -> bool {
        self.start != 0
    }

    /// Whether a host address that is `offset` bytes from the base of a guarded memory is in that
    /// memory's reservation.
    pub fn is_within_guards(offset: u64) -> bool {
        offset.wrapping_add(Memory::GUARD_BELOW) < Memory::GUARD_BELOW + Memory::GUARD_ABOVE
    }

    /// The error for an access from `address` on that leaves memory.
    #[cold]
    pub(crate) fn out_of_bounds(&self, address: u32) -> Cause {
        Cause::OutOfBounds { address: u64::from(address).max(self.size), size: self.size }
    }

    /// A copy of its base and size, which a hot loop can keep in registers.
    #[inline(always)]
    pub fn view(&self) -> View<'_> {
        View { base: self.base(), size: self.size, memory: PhantomData }
    }

    fn span(&self, address: u32, length: usize) -> Result<*mut u8, Cause> {
        self.view().pointer(address, length as u64).ok_or_else(|| self.out_of_bounds(address))
    }

    /// Fills `bytes` from `address` on.
    ///
    /// # Errors
    /// If they are not all in memory.
    pub fn read(&self, address: u32, bytes: &mut [u8]) -> Result<(), Cause> {
        let from = self.span(address, bytes.len())?;
        // SAFETY: the range is in memory, where no slice points. A racing store can change only
        // which bytes are copied.
        unsafe { from.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    /// A copy of the `length` bytes at `address`.
    ///
    /// # Errors
    /// If they are not all in memory.
    pub fn bytes(&self, address: u32, length: u32) -> Result<Vec<u8>, Cause> {
        self.span(address, length as usize)?;
        let mut bytes = vec![0; length as usize];
        self.read(address, &mut bytes).map(|()| bytes)
    }

    /// Writes `bytes` from `address` on.
    ///
    /// # Errors
    /// If they would not all be in memory. Then none is written.
    pub fn write(&self, address: u32, bytes: &[u8]) -> Result<(), Cause> {
        let to = self.span(address, bytes.len())?;
        // SAFETY: as for `read`.
        unsafe { to.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    pub(crate) fn copy(&self, to: u32, from: u32, length: u32) -> Result<(), Cause> {
        let (from, to) = (self.span(from, length as usize)?, self.span(to, length as usize)?);
        // SAFETY: as for `read`; this copy allows an overlap.
        unsafe { to.copy_from(from, length as usize) };
        Ok(())
    }

    /// Lets the system take back the pages in a range, whose contents are no longer needed.
    pub(crate) fn discard(&self, range: Range<u64>) {
        let page = Mapping::page_size() as u64;
        let (start, end) = (range.start.next_multiple_of(page), range.end.min(self.size) / page * page);
        if start < end {
            self.mapping.discard(self.start + start as usize..self.start + end as usize);
        }
    }

    pub(crate) fn fill(&self, address: u32, byte: u8, length: u32) -> Result<(), Cause> {
        let to = self.span(address, length as usize)?;
        // SAFETY: as for `read`.
        unsafe { to.write_bytes(byte, length as usize) };
        Ok(())
    }
}

/// Loads and stores of single numbers in a [`Memory`].
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    base: *mut u8,
    size: u64,
    memory: PhantomData<&'a Memory>,
}

impl View<'_> {
    #[inline(always)]
    fn pointer(self, address: u32, length: u64) -> Option<*mut u8> {
        (u64::from(address) + length <= self.size).then(|| self.base.wrapping_add(address as usize))
    }

    /// The little-endian number of 1, 2, 4 or 8 bytes at `address`, if they are all in memory.
    #[inline(always)]
    pub fn load(self, address: u32, bytes: u32) -> Option<u64> {
        let at = self.pointer(address, bytes.into())?;
        // SAFETY: the bytes are in memory, and each atomic is aligned because the base is.
        Some(unsafe {
            match bytes {
                1 => AtomicU8::from_ptr(at).load(Relaxed).into(),
                2 if address.is_multiple_of(2) => AtomicU16::from_ptr(at.cast()).load(Relaxed).into(),
                4 if address.is_multiple_of(4) => AtomicU32::from_ptr(at.cast()).load(Relaxed).into(),
                8 if address.is_multiple_of(8) => AtomicU64::from_ptr(at.cast()).load(Relaxed),
                _ => {
                    cold_path();
                    let mut word = 0;
                    for byte in 0..bytes as usize {
                        word |= u64::from(AtomicU8::from_ptr(at.add(byte)).load(Relaxed)) << (8 * byte);
                    }
                    word
                }
            }
        })
    }

    /// Writes the low 1, 2, 4 or 8 bytes of `word` at `address`, if they are all in memory.
    #[inline(always)]
    pub fn store(self, address: u32, bytes: u32, word: u64) -> Option<()> {
        let at = self.pointer(address, bytes.into())?;
        // SAFETY: the bytes are in memory, and each atomic is aligned because the base is.
        unsafe {
            match bytes {
                1 => AtomicU8::from_ptr(at).store(word as u8, Relaxed),
                2 if address.is_multiple_of(2) => AtomicU16::from_ptr(at.cast()).store(word as u16, Relaxed),
                4 if address.is_multiple_of(4) => AtomicU32::from_ptr(at.cast()).store(word as u32, Relaxed),
                8 if address.is_multiple_of(8) => AtomicU64::from_ptr(at.cast()).store(word, Relaxed),
                _ => {
                    cold_path();
                    for byte in 0..bytes as usize {
                        AtomicU8::from_ptr(at.add(byte)).store((word >> (8 * byte)) as u8, Relaxed);
                    }
                }
            }
        }
        Some(())
    }

    /// Carries out an atomic instruction on 4 or 8 bytes, if they are aligned and in memory. Gives
    /// what was there.
    pub fn atomic(self, op: Op, address: u32, bytes: u32, [first, second]: [u64; 2]) -> Option<u64> {
        let at = self.pointer(address, bytes.max(4).into()).filter(|_| address.is_multiple_of(bytes.max(4)))?;
        macro_rules! apply {
            ($atomic:ty) => {{
                // SAFETY: the bytes are in memory, and aligned because the base is.
                let place = unsafe { <$atomic>::from_ptr(at.cast()) };
                u64::from(match op {
                    Op::AtomicLoad => place.load(SeqCst),
                    Op::AtomicAdd => place.fetch_add(first as _, SeqCst),
                    Op::AtomicCas => {
                        place.compare_exchange(first as _, second as _, SeqCst, SeqCst).unwrap_or_else(|found| found)
                    }
                    _ => place.swap(first as _, SeqCst),
                })
            }};
        }
        Some(if bytes == 8 { apply!(AtomicU64) } else { apply!(AtomicU32) })
    }
}

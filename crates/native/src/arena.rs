//! Executable memory.
#![allow(unsafe_code)]

use rootstock_machine::limits::MAX_NATIVE_CODE_BYTES;
use rootstock_runtime::{Cause, Mapping, Memory, Protection};

use crate::switch;

pub(crate) const FULL: Cause = Cause::OutOfMemory("native code");

/// One range for all code, so that all is within reach of a direct call. No page of it is ever
/// writable and executable at once.
pub(crate) struct Arena {
    mapping: Mapping,
    used: usize,
}

impl Arena {
    pub(crate) fn of(size: usize) -> Result<Arena, Cause> {
        Ok(Arena { mapping: Mapping::reserve(size).ok_or(FULL)?, used: 0 })
    }

    /// As large an arena as a machine with this memory can afford.
    pub(crate) fn beside(memory: &Memory) -> Result<Arena, Cause> {
        // Without guard pages, address space is scarce: the stacks and the compiler need most of what is left.
        let is_affordable = |&size: &usize| memory.is_guarded() || Mapping::reserve(8 * size).is_some();
        let sizes = (0..10).map(|halvings| MAX_NATIVE_CODE_BYTES >> halvings);
        sizes.filter(is_affordable).find_map(|size| Arena::of(size).ok()).ok_or(FULL)
    }

    /// The first free address that is a multiple of `alignment`.
    pub(crate) fn next_address(&self, alignment: usize) -> u64 {
        self.mapping.start() as u64 + self.used.next_multiple_of(alignment) as u64
    }

    /// Puts code at an address that [`next_address`](Arena::next_address) has just given.
    pub(crate) fn write(&mut self, address: u64, code: &[u8]) -> Result<(), Cause> {
        let offset = (address - self.mapping.start() as u64) as usize;
        let end = offset + code.len();
        let pages = offset / Mapping::page_size() * Mapping::page_size()..end;
        if end > self.mapping.size() || !self.mapping.protect(pages.clone(), Protection::Writable) {
            return Err(FULL);
        }
        let start = self.mapping.start().wrapping_add(offset);
        // SAFETY: the bytes are in the arena, writable, and past all code that is in use.
        unsafe { start.copy_from_nonoverlapping(code.as_ptr(), code.len()) };
        self.used = end;
        self.mapping.protect(pages, Protection::Executable).ok_or(FULL)?;
        switch::flush_instruction_cache(start..start.wrapping_add(code.len()));
        Ok(())
    }
}

//! A coroutine's data stack: chunks of guest memory that never move, taken on first use.
//!
//! Code itself moves [`Context::data_top`] within a chunk, and on return puts back the top and the
//! limit that it found.

use std::sync::Mutex;

use rootstock_machine::limits::MAX_STACK_BYTES;

use crate::memory::Allocator;
use crate::runtime::lock;
use crate::{Cause, Context};

const FIRST_CHUNK_BYTES: u32 = 128;
const LARGEST_SHARED_CHUNK_BYTES: u32 = 1 << 20;

#[derive(Clone, Copy, Debug)]
struct Chunk {
    start: u32,
    size: u32,
    /// The size of this chunk and all before it.
    total: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct DataStack {
    chunks: Vec<Chunk>,
}

impl DataStack {
    /// Moves on to a chunk with room for `size` bytes, and gives its start.
    pub(crate) fn grow(
        &mut self,
        size: u32,
        context: &mut Context,
        allocator: &Mutex<Allocator>,
    ) -> Result<u32, Cause> {
        let is_current = |chunk: &Chunk| chunk.start.wrapping_add(chunk.size) == context.data_limit as u32;
        let next = self.chunks.iter().rposition(is_current).map_or(0, |current| current + 1);
        if self.chunks.get(next).is_none_or(|chunk| chunk.size < size) {
            self.release(self.chunks[..next].last().map_or(0, |current| current.total), allocator);
            let last = self.chunks.last();
            let usual = last.map_or(FIRST_CHUNK_BYTES, |last| (2 * last.size).min(LARGEST_SHARED_CHUNK_BYTES));
            let size = size.max(usual);
            let total = last.map_or(0, |last| last.total) + size as usize;
            if total > MAX_STACK_BYTES + LARGEST_SHARED_CHUNK_BYTES as usize {
                return Err(Cause::StackOverflow);
            }
            let start = lock(allocator).allocate(size, 16).ok_or(Cause::OutOfMemory("the data stack"))?;
            context.stack_growth += u64::from(size);
            self.chunks.reserve_exact(usize::from(self.chunks.is_empty()));
            self.chunks.push(Chunk { start, size, total });
        }
        let Chunk { start, size, .. } = self.chunks[next];
        context.data_limit = start.wrapping_add(size).into();
        Ok(start)
    }

    /// The size of all chunks.
    pub(crate) fn bytes(&self) -> usize {
        self.chunks.last().map_or(0, |last| last.total)
    }

    /// Gives back all chunks but those in the first `kept` bytes.
    #[inline]
    pub(crate) fn release(&mut self, kept: usize, allocator: &Mutex<Allocator>) {
        while let Some(chunk) = self.chunks.pop_if(|last| last.total > kept) {
            lock(allocator).free(chunk.start);
        }
    }
}

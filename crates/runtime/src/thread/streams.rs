//! Reading and writing the standard streams.

use std::ops::Range;

use super::Thread;
use crate::runtime::lock;
use crate::{Cause, Engine, Stop};

/// How many bytes of guest memory are copied out at a time.
const PIECE: usize = 256;

/// How many bytes of input are laid out at a time, for code to take without a request.
const READ_AHEAD: usize = 1024;

impl<E: Engine> Thread<E> {
    #[inline(always)]
    pub(super) fn print(&mut self, stream: i32, bytes: &[u8]) -> Result<(), Cause> {
        self.is_untidy = true;
        self.shared.runtime.print(stream, bytes)
    }

    pub(super) fn flush(&self) -> Result<(), Cause> {
        self.shared.runtime.output.flush()
    }

    #[inline(always)]
    pub(super) fn write_byte(&mut self) -> Result<(), Stop> {
        let (stream, byte): (i32, u32) = self.arguments();
        Ok(self.print(stream, &[byte as u8])?)
    }

    pub(super) fn write_bytes(&mut self) -> Result<(), Cause> {
        let (stream, address, length): (i32, u32, u32) = self.arguments();
        if u64::from(address) + u64::from(length) > self.context.memory_size {
            return Err(self.shared.runtime.memory().out_of_bounds(address));
        }
        let mut piece = [0; PIECE];
        for done in (0..length).step_by(PIECE) {
            let piece = &mut piece[..PIECE.min((length - done) as usize)];
            self.shared.runtime.memory().read(address + done, piece)?;
            self.print(stream, piece)?;
        }
        self.note_bulk(length)
    }

    #[inline(never)]
    pub(super) fn write_string(&mut self) -> Result<(), Stop> {
        let (stream, start, stride): (i32, u32, u32) = self.arguments();
        if !matches!(stride, 1 | 4) {
            return Err(Stop::error(format!("write_string: a character takes 1 or 4 bytes, not {stride}")));
        }
        let (mut piece, mut filled, mut address) = ([0; PIECE], 0, start);
        loop {
            let memory = self.shared.runtime.memory();
            match if stride == 1 { memory.view().load(address, 1) } else { memory.view().load(address, 4) } {
                Some(0) => break self.print(stream, &piece[..filled])?,
                Some(character) => piece[filled] = character as u8,
                None => return Err(memory.out_of_bounds(address).into()),
            }
            (filled, address) = (filled + 1, address.wrapping_add(stride));
            if filled == PIECE {
                self.print(stream, &piece)?;
                filled = 0;
            }
        }
        Ok(self.note_bulk(address.wrapping_sub(start))?)
    }

    pub(super) fn read_byte(&mut self) -> Result<(), Cause> {
        if self.context.input_next == self.context.input_end {
            let most = if self.shared.runtime.program().reads_ahead() { READ_AHEAD } else { 1 };
            let mut words = std::mem::take(&mut self.read_ahead);
            words.clear();
            self.take_input(most, |_, bytes| words.extend(bytes.iter().map(|&byte| u64::from(byte))))?;
            let Range { start, end } = words.as_ptr_range();
            (self.context.input_next, self.context.input_end, self.read_ahead) = (start as u64, end as u64, words);
        }
        let byte = self.take_read_ahead(1).first().map_or(-1, |&byte| byte as i32);
        self.answer(byte);
        Ok(())
    }

    pub(super) fn read_bytes(&mut self) -> Result<(), Cause> {
        let (address, length): (u32, u32) = self.arguments();
        let store =
            |this: &Self, bytes: &[u8]| this.shared.runtime.memory().write(address, bytes).map(|()| bytes.len() as u32);
        let count = if self.context.input_next == self.context.input_end {
            self.take_input(length as usize, store)?
        } else {
            let bytes: Vec<u8> = self.take_read_ahead(length as usize).iter().map(|&byte| byte as u8).collect();
            store(self, &bytes)
        };
        self.answer(count?);
        Ok(())
    }

    fn take_read_ahead(&mut self, most: usize) -> &[u64] {
        let left = (self.context.input_end - self.context.input_next) as usize / size_of::<u64>();
        let taken = &self.read_ahead[self.read_ahead.len() - left..][..left.min(most)];
        self.context.input_next += size_of_val(taken) as u64;
        taken
    }

    fn take_input<T>(&mut self, most: usize, receive: impl FnOnce(&Self, &[u8]) -> T) -> Result<T, Cause> {
        loop {
            let runtime = &self.shared.runtime;
            let waits_apart = runtime.has_spawned() && runtime.seed.is_none();
            let input = if waits_apart { runtime.input.try_lock().ok() } else { Some(lock(&runtime.input)) };
            let is_drained = input.as_ref().is_none_or(|input| input.is_drained());
            if is_drained {
                // A prompt must be seen before its answer is awaited.
                self.flush()?;
                self.check_time()?;
            }
            if let Some(mut input) = input.filter(|_| !is_drained || !waits_apart) {
                return input.take(most, |bytes| receive(self, bytes));
            }
            self.await_input()?;
        }
    }
}

//! Standard input.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use super::{BUFFER_BYTES, failure};
use crate::Cause;

pub(crate) struct Input {
    reader: BufReader<Box<dyn Read + Send>>,
    /// What a read that gave no bytes has met, until the program is told: the end, or an error.
    pending: Option<io::Result<()>>,
}

impl Input {
    pub(crate) fn new(stream: Box<dyn Read + Send>) -> Input {
        Input { reader: BufReader::with_capacity(BUFFER_BYTES, stream), pending: None }
    }

    /// Whether the next [`take`](Input::take) may have to wait.
    pub(crate) fn is_drained(&self) -> bool {
        self.reader.buffer().is_empty() && self.pending.is_none()
    }

    /// How many bytes have been fetched, and not yet taken.
    pub(crate) fn unread(&self) -> usize {
        self.reader.buffer().len()
    }

    pub(crate) fn drop_unread(&mut self) {
        self.reader.consume(self.unread());
    }

    /// Waits until it is not drained.
    pub(crate) fn fill(&mut self) {
        while self.is_drained() {
            self.pending = match self.reader.fill_buf() {
                Ok(bytes) => bytes.is_empty().then_some(Ok(())),
                Err(error) => (error.kind() != ErrorKind::Interrupted).then_some(Err(error)),
            };
        }
    }

    /// Takes up to `most` bytes and shows them to `receive`. It sees none only at the end.
    pub(crate) fn take<T>(&mut self, most: usize, receive: impl FnOnce(&[u8]) -> T) -> Result<T, Cause> {
        self.fill();
        self.pending.take().transpose().map_err(|error| failure(error, Cause::Input))?;
        let available = self.reader.buffer().len().min(most);
        let received = receive(&self.reader.buffer()[..available]);
        self.reader.consume(available);
        Ok(received)
    }
}

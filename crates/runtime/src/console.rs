//! The program's standard streams, buffered.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::sync::{Arc, Mutex};

use rootstock_machine::standard::{STDERR, STDOUT};

use crate::Cause;
use crate::runtime::lock;

const BUFFER_BYTES: usize = 64 << 10;

/// Where a program reads and writes. The machine does the buffering.
///
/// A stream that fails with [`ErrorKind::TimedOut`] ends the run as the time limit does.
pub struct Streams {
    /// Standard input.
    pub input: Box<dyn Read + Send>,
    /// Standard output.
    pub output: Box<dyn Write + Send>,
    /// Standard error.
    pub errors: Box<dyn Write + Send>,
    /// Whether someone is watching, so that each line is delivered as soon as it is whole.
    pub interactive: bool,
}

impl Default for Streams {
    /// No input, and output that goes nowhere.
    fn default() -> Streams {
        Streams {
            input: Box::new(io::empty()),
            output: Box::new(io::sink()),
            errors: Box::new(io::sink()),
            interactive: false,
        }
    }
}

/// An output stream that keeps what is written. Its clones share the bytes.
#[derive(Clone, Debug, Default)]
pub struct Capture(Arc<Mutex<Vec<u8>>>);

impl Capture {
    /// Removes and gives what has been written.
    pub fn take(&self) -> Vec<u8> {
        std::mem::take(&mut lock(&self.0))
    }
}

impl Write for Capture {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(&self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Both output streams. They share one buffer, so that their order is kept.
pub(crate) struct Output {
    streams: [Box<dyn Write + Send>; 2],
    interactive: bool,
    pending: Vec<u8>,
    pending_stream: usize,
    written: u64,
    limit: u64,
}

/// Standard input.
pub(crate) struct Input {
    reader: BufReader<Box<dyn Read + Send>>,
    /// What a read that gave no bytes has met, until the program is told: the end, or an error.
    pending: Option<io::Result<()>>,
}

impl Streams {
    pub(crate) fn open(self, max_output: Option<u64>) -> (Input, Output) {
        let output = Output {
            streams: [self.output, self.errors],
            interactive: self.interactive,
            pending: Vec::new(),
            pending_stream: 0,
            written: 0,
            limit: max_output.unwrap_or(u64::MAX),
        };
        (Input { reader: BufReader::with_capacity(BUFFER_BYTES, self.input), pending: None }, output)
    }
}

fn failure(error: io::Error, cause: fn(io::Error) -> Cause) -> Cause {
    if error.kind() == ErrorKind::TimedOut { Cause::Timeout } else { cause(error) }
}

impl Output {
    #[inline]
    pub(crate) fn write(&mut self, stream: i32, bytes: &[u8]) -> Result<(), Cause> {
        let stream = match stream {
            STDOUT => 0,
            STDERR => 1,
            _ => return Err(Cause::Error(format!("there is no stream {stream}: 1 is output, and 2 is for errors"))),
        };
        if stream != self.pending_stream {
            self.flush()?;
            self.pending_stream = stream;
        }
        let allowed = (self.limit - self.written).min(bytes.len() as u64) as usize;
        self.pending.extend_from_slice(&bytes[..allowed]);
        self.written += allowed as u64;
        if allowed < bytes.len() {
            return Err(Cause::OutputLimit(self.limit));
        }
        if self.pending.len() >= BUFFER_BYTES || self.interactive && bytes.contains(&b'\n') {
            self.flush()?;
        }
        Ok(())
    }

    pub(crate) fn flush(&mut self) -> Result<(), Cause> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let stream = &mut self.streams[self.pending_stream];
        let delivered = stream.write_all(&self.pending).and_then(|()| stream.flush());
        self.pending.clear();
        delivered.map_err(|error| failure(error, Cause::Output))
    }
}

impl Input {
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

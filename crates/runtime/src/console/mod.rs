//! The program's standard streams, buffered.

mod input;
mod output;

use std::io::{self, ErrorKind, Read, Write};
use std::sync::{Arc, Mutex};

pub(crate) use self::input::Input;
pub(crate) use self::output::Output;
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

fn failure(error: io::Error, cause: fn(io::Error) -> Cause) -> Cause {
    if error.kind() == ErrorKind::TimedOut { Cause::Timeout } else { cause(error) }
}

//! Output that is held back until a trace has ended.

use std::io::{self, Seek, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tempfile::SpooledTempFile;

/// More than this is kept in a temporary file.
const BYTES_IN_MEMORY: usize = 1 << 20;

/// Its clones share the bytes.
#[derive(Clone)]
pub struct Held(Arc<Mutex<SpooledTempFile>>);

impl Held {
    pub fn new() -> Held {
        Held(Arc::new(Mutex::new(SpooledTempFile::new(BYTES_IN_MEMORY))))
    }

    fn file(&self) -> MutexGuard<'_, SpooledTempFile> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn release(&self, stream: &mut impl Write) -> io::Result<()> {
        let mut file = self.file();
        file.rewind()?;
        io::copy(&mut *file, stream)?;
        stream.flush()
    }
}

impl Write for Held {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

//! Both output streams. They share one buffer, so that their order is kept.
//!
//! ```text
//! | pending … | filled: room … | open: room for which the lock must be taken … |
//! ```
//!
//! A lock costs several times as much as all the rest of a short write, so a machine's only thread appends without one.
//! A signal handler may look on from any thread: it takes the lock, and reads only as far as `filled`.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::io::Write;
use std::mem::MaybeUninit;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicUsize};

use rootstock_machine::standard::{STDERR, STDOUT};

use super::{BUFFER_BYTES, failure};
use crate::runtime::lock;
use crate::{Cause, Runtime};

pub(crate) struct Output {
    buffer: Box<[MaybeUninit<UnsafeCell<u8>>]>,
    /// Only goes down under the lock.
    filled: AtomicUsize,
    /// How far the buffer can be filled with nothing else to do. Only changes under the lock, as `stream` does.
    open: AtomicUsize,
    stream: AtomicI32,
    sink: Mutex<Sink>,
}

// SAFETY: the buffer has one writer at a time, who writes beyond `filled`. Readers stay below that, and hold the lock.
unsafe impl Sync for Output {}

struct Sink {
    streams: [Box<dyn Write + Send>; 2],
    interactive: bool,
    /// How many bytes have left the buffer.
    delivered: u64,
    limit: u64,
}

impl Runtime {
    /// Writes to a stream. Only threads of this machine may call this, or flush.
    #[inline(always)]
    pub(crate) fn print(&self, stream: i32, bytes: &[u8]) -> Result<(), Cause> {
        let output = &*self.output;
        let fits = output.filled.load(Relaxed) + bytes.len() < output.open.load(Relaxed);
        if self.has_spawned() || stream != output.stream.load(Relaxed) || !fits {
            return output.write(stream, bytes);
        }
        // SAFETY: this is the machine's only thread, and `open` is within the buffer.
        unsafe { output.append(bytes) };
        Ok(())
    }
}

impl Output {
    pub(crate) fn new(streams: [Box<dyn Write + Send>; 2], interactive: bool, limit: Option<u64>) -> Output {
        Output {
            buffer: Box::new_uninit_slice(BUFFER_BYTES),
            filled: 0.into(),
            open: 0.into(),
            stream: STDOUT.into(),
            sink: Mutex::new(Sink { streams, interactive, delivered: 0, limit: limit.unwrap_or(u64::MAX) }),
        }
    }

    #[inline(always)]
    fn start(&self) -> *mut u8 {
        UnsafeCell::raw_get(self.buffer.as_ptr().cast())
    }

    /// # Safety
    /// The bytes must fit, and no other thread may be appending or flushing.
    #[inline(always)]
    unsafe fn append(&self, bytes: &[u8]) {
        let filled = self.filled.load(Relaxed);
        // SAFETY: nobody else reads or writes beyond `filled`.
        unsafe { self.start().add(filled).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        self.filled.store(filled + bytes.len(), Release);
    }

    #[inline(never)]
    fn write(&self, stream: i32, bytes: &[u8]) -> Result<(), Cause> {
        if !matches!(stream, STDOUT | STDERR) {
            return Err(Cause::Error(format!("there is no stream {stream}: 1 is output, and 2 is for errors")));
        }
        let sink = &mut *lock(&self.sink);
        if stream != self.stream.load(Relaxed) {
            self.deliver(sink)?;
            self.stream.store(stream, Relaxed);
        }
        let allowed = (sink.limit - sink.delivered - self.filled.load(Relaxed) as u64).min(bytes.len() as u64) as usize;
        for piece in bytes[..allowed].chunks(BUFFER_BYTES) {
            if self.filled.load(Relaxed) + piece.len() > BUFFER_BYTES {
                self.deliver(sink)?;
            }
            // SAFETY: there is room now, and all other threads take the lock.
            unsafe { self.append(piece) };
        }
        if allowed < bytes.len() {
            return Err(Cause::OutputLimit(sink.limit));
        }
        if !sink.interactive {
            self.open.store((sink.limit - sink.delivered).min(BUFFER_BYTES as u64) as usize, Relaxed);
        } else if bytes.contains(&b'\n') {
            self.deliver(sink)?;
        }
        Ok(())
    }

    pub(crate) fn flush(&self) -> Result<(), Cause> {
        self.deliver(&mut lock(&self.sink))
    }

    /// Flushes from any thread or signal handler, for a process that is about to end. If the lock is taken, the end has
    /// come in the middle of a delivery.
    #[cfg(unix)]
    pub(crate) fn deliver_last(&self) {
        if let Ok(mut sink) = self.sink.try_lock() {
            _ = self.send(&mut sink);
            // The program may still be running, and must not deliver the same again.
            std::mem::forget(sink);
        }
    }

    fn deliver(&self, sink: &mut Sink) -> Result<(), Cause> {
        let sent = self.send(sink);
        sink.delivered += self.filled.load(Relaxed) as u64;
        self.filled.store(0, Relaxed);
        self.open.store(0, Relaxed);
        sent.map_err(|error| failure(error, Cause::Output))
    }

    fn send(&self, sink: &mut Sink) -> std::io::Result<()> {
        // SAFETY: these bytes have been written, and stay as they are while the lock is held.
        let pending = unsafe { std::slice::from_raw_parts(self.start(), self.filled.load(Acquire)) };
        if pending.is_empty() {
            return Ok(());
        }
        let stream = &mut sink.streams[usize::from(self.stream.load(Relaxed) == STDERR)];
        stream.write_all(pending).and_then(|()| stream.flush())
    }
}

//! The process's standard streams, as a program gets them.

use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use rootstock::Streams;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// The most that a pipe which has room is sure to take without blocking.
const PIPE_BYTES: usize = 4096;

/// How long output that is left at the time limit may take to be delivered.
const GRACE: Duration = Duration::from_millis(200);

/// A standard stream with no buffer of its own, which waits no longer than the time limit.
struct Timed<S> {
    stream: S,
    deadline: Option<Instant>,
}

impl<S: AsFd> Timed<S> {
    fn when_ready(&self, event: PollFlags, least: Duration) -> io::Result<BorrowedFd<'_>> {
        if let Some(deadline) = self.deadline {
            let left = Timespec::try_from(deadline.saturating_duration_since(Instant::now()).max(least)).ok();
            if poll(&mut [PollFd::new(&self.stream, event)], left.as_ref())? == 0 {
                return Err(ErrorKind::TimedOut.into());
            }
        }
        Ok(self.stream.as_fd())
    }
}

impl<S: AsFd> Read for Timed<S> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        Ok(rustix::io::read(self.when_ready(PollFlags::IN, Duration::ZERO)?, bytes)?)
    }
}

impl<S: AsFd> Write for Timed<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let most = if self.deadline.is_some() { PIPE_BYTES } else { usize::MAX };
        Ok(rustix::io::write(self.when_ready(PollFlags::OUT, GRACE)?, &bytes[..bytes.len().min(most)])?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn standard(timeout: Option<Duration>) -> Streams {
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    Streams {
        input: Box::new(Timed { stream: io::stdin(), deadline }),
        output: Box::new(Timed { stream: io::stdout(), deadline }),
        errors: Box::new(Timed { stream: io::stderr(), deadline }),
        interactive: io::stdout().is_terminal(),
    }
}

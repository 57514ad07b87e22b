//! The program's streams: input is recorded, and output is not shown again while the past is replayed.

use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex};

use rootstock::Streams;

use crate::lock;

pub(super) struct Tape {
    real: Streams,
    recorded: Vec<u8>,
    /// Where each read of the real input has ended. A replay must get the same pieces.
    ends: Vec<usize>,
    has_ended: bool,
    pub position: usize,
    pub is_muted: bool,
}

struct Reel(Arc<Mutex<Tape>>);
struct Speaker(Arc<Mutex<Tape>>, fn(&mut Streams) -> &mut dyn Write);

impl Tape {
    pub(super) fn new(real: Streams) -> Tape {
        Tape { real, recorded: Vec::new(), ends: Vec::new(), has_ended: false, position: 0, is_muted: false }
    }

    /// The streams for a machine that starts from the beginning.
    pub(super) fn streams(tape: &Arc<Mutex<Tape>>) -> Streams {
        lock(tape).position = 0;
        Streams {
            input: Box::new(Reel(tape.clone())),
            output: Box::new(Speaker(tape.clone(), |real| &mut real.output)),
            errors: Box::new(Speaker(tape.clone(), |real| &mut real.errors)),
            interactive: lock(tape).real.interactive,
        }
    }
}

impl Read for Reel {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let tape = &mut *lock(&self.0);
        if tape.position == tape.recorded.len() && !tape.has_ended {
            let count = tape.real.input.read(bytes)?;
            tape.recorded.extend(&bytes[..count]);
            tape.ends.push(tape.recorded.len());
            tape.has_ended = count == 0;
        }
        let end =
            tape.ends.get(tape.ends.partition_point(|&end| end <= tape.position)).map_or(tape.position, |&end| end);
        let count = (&tape.recorded[tape.position..end]).read(bytes)?;
        tape.position += count;
        Ok(count)
    }
}

impl Write for Speaker {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let tape = &mut *lock(&self.0);
        if !tape.is_muted {
            let stream = self.1(&mut tape.real);
            stream.write_all(bytes).and_then(|()| stream.flush())?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

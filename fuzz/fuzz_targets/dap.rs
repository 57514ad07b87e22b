//! Any bytes from an editor: the adapter answers in whole messages, and ends when its input does.
//!
//! So that a changed request still gets through, a line that starts with `{` is given its header. After the line `wait`,
//! the program gets time to come to a stop.
#![no_main]

use std::io::{self, BufReader, Read, Write};
use std::path::Path;
use std::sync::LazyLock;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use rootstock::machine::{Verified, link};
use rootstock::source::Source;
use rootstock_qbeta::modules::{Modules, NoFiles};

static PROGRAMS: LazyLock<[(&str, Verified); 3]> = LazyLock::new(|| {
    let source = |name, text: &str| Source::new(name, text);
    let qbeta = source("a.qbeta", include_str!("../../examples/races/lost_update.qbeta"));
    let modules = [
        ("a.hir", rootstock_tree::compile(source("a.hir", include_str!("../../examples/tree/factorial.hir"))).ok()),
        ("a.rasm", rootstock_rasm::assemble(source("a.rasm", include_str!("../../examples/rasm/generator.rasm"))).ok()),
        ("a.qbeta", rootstock_qbeta::compile_for_debugging(Modules::open(Path::new("a"), qbeta, &NoFiles)).output),
    ];
    modules.map(|(name, module)| (name, link([module.unwrap()]).unwrap()))
});

struct Requests {
    lines: std::vec::IntoIter<Vec<u8>>,
    unread: io::Cursor<Vec<u8>>,
    stops: Receiver<()>,
}

impl Read for Requests {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        while self.unread.position() == self.unread.get_ref().len() as u64 {
            match self.lines.next() {
                None => break,
                Some(line) if line == b"wait\n" => _ = self.stops.recv_timeout(Duration::from_millis(2)),
                Some(line) => {
                    let header = line.starts_with(b"{").then(|| format!("Content-Length: {}\r\n\r\n", line.len()));
                    self.unread = io::Cursor::new([header.unwrap_or_default().into_bytes(), line].concat());
                }
            }
        }
        self.unread.read(bytes)
    }
}

struct Answers {
    message: Vec<u8>,
    stops: Sender<()>,
}

impl Write for Answers {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.message.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        let message = String::from_utf8(std::mem::take(&mut self.message)).unwrap();
        let (header, body) = message.split_once("\r\n\r\n").unwrap();
        assert_eq!(header, format!("Content-Length: {}", body.len()));
        if body.contains(r#""event":"stopped""#) || body.contains(r#""event":"terminated""#) {
            _ = self.stops.send(());
        }
        Ok(())
    }
}

libfuzzer_sys::fuzz_target!(|script: &[u8]| {
    let lines: Vec<Vec<u8>> = script.split_inclusive(|&byte| byte == b'\n').map(Vec::from).collect();
    let (sender, stops) = channel();
    let requests = BufReader::new(Requests { lines: lines.into_iter(), unread: io::Cursor::default(), stops });
    let answers = Box::new(Answers { message: Vec::new(), stops: sender });
    rootstock_debugger::serve_dap(requests, answers, |name, _| {
        let (_, module) = PROGRAMS.iter().find(|(own, _)| *own == name).ok_or("there is no such file")?;
        Ok((module.clone(), Box::new(io::empty())))
    })
    .unwrap();
});

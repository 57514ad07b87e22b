//! Running the compiler that is being graded.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::str::FromStr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rootstock::source::MAX_SOURCE_BYTES;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// The most that is kept of what a compiler says.
const MESSAGE_BYTES: usize = 4096;

/// How often a compiler that writes nothing is looked at.
const GLANCE: Duration = Duration::from_millis(20);

/// The compilers that are running. Each has a process group of its own, which Ctrl-C does not reach.
fn running() -> MutexGuard<'static, Vec<Pid>> {
    static GROUPS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
    GROUPS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The words of a command. No shell reads them.
#[derive(Clone)]
pub struct Compiler(Vec<String>);

impl FromStr for Compiler {
    type Err = &'static str;

    fn from_str(command: &str) -> Result<Compiler, Self::Err> {
        let words = shlex::split(command).ok_or("a quotation is never closed")?;
        let has_place = words.iter().any(|word| word.contains("{}"));
        has_place.then_some(Compiler(words)).ok_or("it needs a {} to stand for the source file")
    }
}

impl Compiler {
    /// Makes a signal that ends this process end the compilers first.
    pub fn end_on_signals() -> io::Result<()> {
        let mut signals = Signals::new([SIGINT, SIGTERM])?;
        let watch = move || {
            for signal in &mut signals {
                let groups = running();
                groups.iter().for_each(|&group| _ = kill_process_group(group, Signal::KILL));
                _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        };
        std::thread::Builder::new().spawn(watch).map(drop)
    }

    /// What it prints for a source, or else why it has failed.
    pub fn compile(&self, source: &Path, timeout: Duration) -> Result<Vec<u8>, String> {
        // A name must not look like an option.
        let source = if source.as_os_str().as_encoded_bytes().starts_with(b"-") {
            Path::new(".").join(source)
        } else {
            source.into()
        };
        let fill = |word: &String| word.split("{}").map(OsStr::new).collect::<Vec<_>>().join(source.as_os_str());
        let words: Vec<OsString> = self.0.iter().map(fill).collect();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let mut groups = running();
        let mut child = command.spawn().map_err(|error| format!("cannot start {}: {error}", words[0].display()))?;
        let group = Pid::from_child(&child);
        groups.push(group);
        drop(groups);
        let mut written = [Vec::new(), Vec::new()];
        let ending = collect(&mut child, timeout, &mut written);
        if ending.is_err() {
            // With whatever it has started.
            _ = kill_process_group(group, Signal::KILL);
            _ = child.wait();
        }
        running().retain(|&other| other != group);
        let [output, messages] = written;
        let reason = match ending {
            Ok(status) if status.success() => return Ok(output),
            Ok(status) => format!("the compiler ended with {status}"),
            Err(error) if error.kind() == ErrorKind::TimedOut => "the compiler reached the time limit".into(),
            Err(error) => format!("the compiler was stopped: {error}"),
        };
        Err(format!("{reason}\n{}", String::from_utf8_lossy(&messages)))
    }
}

/// Reads a child's output and errors until it ends.
fn collect(child: &mut Child, timeout: Duration, written: &mut [Vec<u8>; 2]) -> io::Result<ExitStatus> {
    let start = Instant::now();
    let pipes = [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(OwnedFd::from)];
    let mut open: Vec<(usize, OwnedFd)> = (0..).zip(pipes.into_iter().flatten()).collect();
    let (mut buffer, mut pause) = ([0; 1 << 16], Duration::from_micros(50));
    loop {
        let status = child.try_wait()?;
        let mut polled: Vec<PollFd> = open.iter().map(|(_, pipe)| PollFd::new(pipe, PollFlags::IN)).collect();
        let wait = if status.is_some() { Duration::ZERO } else { pause };
        if poll(&mut polled, Timespec::try_from(wait).ok().as_ref())? == 0 {
            pause = GLANCE.min(2 * pause);
            if let Some(status) = status {
                return Ok(status);
            }
        }
        if let Some(ready) = polled.iter().position(|pipe| !pipe.revents().is_empty()) {
            let (stream, length) = (open[ready].0, rustix::io::read(&open[ready].1, &mut buffer)?);
            written[stream].extend_from_slice(&buffer[..length]);
            written[1].truncate(MESSAGE_BYTES);
            if length == 0 {
                open.remove(ready);
                pause = Duration::from_micros(50);
            }
        }
        if written[0].len() > MAX_SOURCE_BYTES {
            return Err(io::Error::other(format!("its output passes the limit of {} MiB", MAX_SOURCE_BYTES >> 20)));
        }
        if start.elapsed() > timeout {
            return Err(ErrorKind::TimedOut.into());
        }
    }
}

//! What a signal does to a running program.

use std::fs;
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::command::{command, folder_with};

#[test]
fn a_program_that_is_told_to_end_delivers_its_output() {
    // Changing streams delivers the first byte, which tells that the program is running.
    let program = "label main
      sxp call name print_err name mark call end
      sxp call name print_int const 42 call end
      label again jump name again
    label end
    label mark \"!\"";
    let folder = folder_with("loop.hir", program);
    let mut child = command(&folder, "run loop.hir").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(500));
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    let ended = child.wait_with_output().unwrap();
    assert_eq!((ended.status.signal(), &ended.stdout[..]), (Some(Signal::TERM.as_raw()), &b"42"[..]));
}

#[test]
fn an_interrupt_ends_the_compiler_under_test() {
    let folder = folder_with("slow.tig", "exec 3>alive; sleep 60; echo late >&3");
    fs::write(folder.path().join("slow.stdout"), "").unwrap();
    assert!(Command::new("mkfifo").arg("alive").current_dir(&folder).status().unwrap().success());
    let mut child = command(&folder, "test --ending tig . --compile").arg("sh {}").spawn().unwrap();
    // This opens when the compiler has started, and ends when it and its own child have.
    let alive = fs::File::open(folder.path().join("alive")).unwrap();
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(Signal::INT.as_raw()));
    assert_eq!(std::io::read_to_string(alive).unwrap(), "");
}

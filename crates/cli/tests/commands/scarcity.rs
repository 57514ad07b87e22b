//! A system that gives too little: of address space, of disk, of a reader or of input.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

use crate::command::{command, folder_with};

const ROOTSTOCK: &str = env!("CARGO_BIN_EXE_rootstock");
const MAIN: &str = "main(): ()\nCODE\n";

fn project(text: &str) -> TempDir {
    folder_with("program.rasm", text)
}

fn run(folder: &TempDir, options: &str) -> Command {
    command(folder, format!("run program.rasm {options}").trim_end())
}

#[track_caller]
fn ends(ended: &Output, status: i32, message: &str) {
    let said = String::from_utf8_lossy(&ended.stderr);
    assert!(ended.status.code() == Some(status) && said.contains(message), "{}: {said}", ended.status);
}

/// Runs under a `ulimit`. Gives nothing under an emulator, which would take the cap for itself.
fn limited(limit: &str, command: Command) -> Option<Output> {
    let folder = command.get_current_dir().filter(|_| command.get_program() == ROOTSTOCK)?;
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("ulimit {limit} && exec \"$@\""), "sh", ROOTSTOCK]).args(command.get_args());
    Some(shell.current_dir(folder).output().unwrap())
}

fn capped(command: Command) -> Option<Output> {
    limited("-v 150000", command)
}

#[test]
fn a_source_is_refused_by_its_size_or_for_want_of_memory() {
    let folder = project("");
    let file = File::options().write(true).open(folder.path().join("program.rasm")).unwrap();
    for (size, message) in [(256 << 20, "out of memory"), ((256 << 20) + 1, "passes the limit of 256 MiB")] {
        file.set_len(size).unwrap();
        capped(run(&folder, "")).inspect(|ended| ends(ended, 1, message));
    }
}

#[test]
fn a_program_that_uses_up_the_host_keeps_its_output() {
    let recursion = "CALL deep\nRET\ndeep(): ()\nCODE\nCALL deep\nCALL flush\nRET";
    let marks = "CALL deep, 0\nRET\ndeep($mark: i64): ()\nCODE\nCALL_MARKED $how = deep\nRET";
    let channels = ".again:\nCALL $channel = channel, 1\nJUMP .again";
    for (code, message) in [(recursion, "stack overflow"), (marks, "error: "), (channels, "out of memory")] {
        let folder = project(&format!("{MAIN}CALL write_int, 1, 42\n{code}"));
        for ended in
            ["--engine interpreter", "--engine native"].iter().filter_map(|engine| capped(run(&folder, engine)))
        {
            ends(&ended, 120, message);
            assert_eq!(ended.stdout, b"42");
        }
    }
}

#[test]
fn the_stacks_of_dropped_coroutines_bring_on_a_collection() {
    let deep = "deep($depth: i32): ()\nCODE\nJGT $depth, 0, .on\nSUSPEND nil\nRET\n.on:\nSUB $depth = $depth, 1\n\
                CALL deep, $depth\nCALL flush\nRET";
    let many = "SET $left = 500\n.again:\nCOROUTINE $next = deep, 30000\nRESUME $state = $next\n\
                STORE_REF last, 0, $next\nSUB $left = $left, 1\nJGT $left, 0, .again\nRET";
    let folder = project(&format!("DATA last ROOTS [0] = zeros 4\n{MAIN}{many}\n{deep}"));
    for engine in ["interpreter", "native"] {
        capped(run(&folder, &format!("--engine {engine}"))).inspect(|ended| ends(ended, 0, ""));
    }
}

#[test]
fn programs_under_test_do_not_starve_one_another() {
    let folder = TempDir::new().unwrap();
    for number in 0..20 {
        fs::write(folder.path().join(format!("{number}.rasm")), format!("{MAIN}CALL sleep, 5000\nRET")).unwrap();
        fs::write(folder.path().join(format!("{number}.stdout")), "").unwrap();
    }
    capped(command(&folder, "test --jobs 16 .")).inspect(|ended| ends(ended, 0, ""));
}

#[test]
fn memory_has_at_most_four_gibibytes() {
    let folder = project(&format!("{MAIN}STORE8 -1, 0, 7\nSTORE16 -1, 0, 7\nRET"));
    let ended = |size: &str| run(&folder, &format!("--memory-size {size}")).output().unwrap();
    ends(&ended("4G"), 120, "address 4294967296 is outside memory");
    ends(&ended("4294967297"), 1, "passes the limit of 4 GiB");
    capped(run(&folder, "--memory-size 4G")).inspect(|ended| ends(ended, 1, "the system cannot give"));
}

#[test]
fn output_that_cannot_be_delivered_ends_the_run() {
    let folder = project(&format!("{MAIN}.again:\nCALL write_int, 1, 42\nJUMP .again"));
    let full = File::options().write(true).open("/dev/full").unwrap();
    ends(&run(&folder, "").stdout(full).output().unwrap(), 120, "No space left on device");

    let (reader, writer) = std::io::pipe().unwrap();
    ends(&run(&folder, "--timeout 0.1").stdout(writer.try_clone().unwrap()).output().unwrap(), 124, "time limit");
    drop(reader);
    let ended = run(&folder, "").stdout(writer).output().unwrap();
    assert_eq!((ended.status.code(), &ended.stderr[..]), (Some(120), &b""[..]));
}

#[test]
fn the_time_limit_ends_a_wait_for_input() {
    let (reader, _writer) = std::io::pipe().unwrap();
    for code in ["CALL listen\nRET", "SPAWN $thread = listen\nJOIN $thread\nRET"] {
        let folder = project(&format!("{MAIN}{code}\nlisten(): ()\nCODE\nCALL $byte = read_byte\nRET"));
        let input = Stdio::from(reader.try_clone().unwrap());
        ends(&run(&folder, "--timeout 0.1").stdin(input).output().unwrap(), 124, "time limit");
    }
}

#[test]
fn the_time_limit_ends_a_wait_for_the_source() {
    let (reader, _writer) = std::io::pipe().unwrap();
    ends(&command(".", "run --timeout 0.1 -").stdin(reader).output().unwrap(), 124, "time limit");
}

#[test]
fn a_command_that_cannot_write_says_so() {
    let full = File::options().write(true).open("/dev/full").unwrap();
    ends(&command(".", "--help").stdout(full).output().unwrap(), 1, "No space left on device");

    let folder = project(&format!("{MAIN}RET"));
    limited("-f 1", command(&folder, "build program.rasm -o program")).inspect(|ended| ends(ended, 1, "too large"));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

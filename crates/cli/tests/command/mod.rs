//! Running commands as a user does.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::runner;

/// Runs a command, checks its status, and gives its output and then its errors.
#[track_caller]
pub fn said_by(command: &mut Command, status: i32) -> String {
    let ended = command.stdin(Stdio::null()).output().unwrap();
    let said = String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()).into_owned();
    assert_eq!(ended.status.code(), Some(status), "{said}");
    said
}

/// The same for a command line of `rootstock`, in a folder.
#[track_caller]
pub fn rootstock(folder: impl AsRef<Path>, line: &str, status: i32) -> String {
    said_by(runner::command(env!("CARGO_BIN_EXE_rootstock")).args(line.split(' ')).current_dir(folder), status)
}

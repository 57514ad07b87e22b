//! Running commands as a user does.

use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::runner;

pub const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// A command line of `rootstock`, in a folder.
pub fn command(folder: impl AsRef<Path>, line: &str) -> Command {
    let mut command = runner::command(env!("CARGO_BIN_EXE_rootstock"));
    command.args(line.split(' ')).current_dir(folder);
    command
}

/// A folder that holds one file.
pub fn folder_with(name: &str, text: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join(name), text).unwrap();
    folder
}

/// Runs a command, checks its status, and gives its output and then its errors.
#[track_caller]
pub fn said_by(command: &mut Command, status: i32) -> String {
    let ended = command.stdin(Stdio::null()).output().unwrap();
    let said = String::from_utf8_lossy_owned([ended.stdout, ended.stderr].concat());
    assert_eq!(ended.status.code(), Some(status), "{said}");
    said
}

/// The same for a command line of `rootstock`, in a folder.
#[track_caller]
pub fn rootstock(folder: impl AsRef<Path>, line: &str, status: i32) -> String {
    said_by(&mut command(folder, line), status)
}

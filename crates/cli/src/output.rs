//! The file that a command makes.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::failure::{Failure, Status, deliver};

/// What a file is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Reading,
    Running,
}

/// Writes a file whole, or else leaves what was there. `-` is standard output.
pub fn save(path: &Path, bytes: &[u8], purpose: Use) -> Result<Status, Failure> {
    if path == Path::new("-") {
        return deliver(bytes);
    }
    match replace(path, bytes, purpose) {
        Ok(()) => Ok(Status::SUCCESS),
        Err(error) => Err(Failure::refusal(format!(
            "cannot write {}: {error}; name a file in a folder that you can write to",
            path.display()
        ))),
    }
}

fn replace(path: &Path, bytes: &[u8], purpose: Use) -> io::Result<()> {
    let (path, mode) = match fs::metadata(path) {
        // A pipe or a device is written to, never replaced.
        Ok(old) if !old.is_file() => return fs::write(path, bytes),
        Ok(old) => (fs::canonicalize(path)?, old.permissions().mode()),
        Err(_) => (std::path::absolute(path)?, 0o666),
    };
    // Whoever may read a program may run it.
    let permissions = Permissions::from_mode(if purpose == Use::Running { mode | (mode & 0o444) >> 2 } else { mode });
    let folder = fs::canonicalize(path.parent().unwrap_or(&path))?;
    let mut new = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    new.write_all(bytes)?;
    new.as_file().sync_all()?;
    new.persist(&path).map(drop).map_err(|failure| failure.error)
}

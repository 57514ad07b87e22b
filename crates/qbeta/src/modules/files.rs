//! The files of a module tree, which the compiler reaches only through its caller.

use std::path::{Path, PathBuf};

use rootstock_source::Source;

/// Read access to files.
pub trait Files {
    /// The file at `path`, or a message that names it and says why it cannot be read.
    fn read(&self, path: &Path) -> Result<Source, String>;

    /// The names in a folder, in any order; none if there is no such folder.
    fn list(&self, folder: &Path) -> Vec<String>;
}

/// No files: the program is one text, with the built-in library.
pub struct NoFiles;

impl Files for NoFiles {
    fn read(&self, path: &Path) -> Result<Source, String> {
        Err(format!("cannot read {}: no access to files was granted", path.display()))
    }

    fn list(&self, _: &Path) -> Vec<String> {
        Vec::new()
    }
}

/// `NAME.qbeta`, or else `NAME.xbeta`, in any case.
pub(super) fn source_named<'e>(entries: &'e [String], name: &str) -> Option<&'e String> {
    [".qbeta", ".xbeta"].iter().find_map(|extension| {
        let file = [name, extension].concat();
        entries.iter().filter(|entry| entry.eq_ignore_ascii_case(&file)).min()
    })
}

/// The file that makes a folder a module.
pub(super) fn module_file(files: &dyn Files, folder: &Path) -> Option<PathBuf> {
    source_named(&files.list(folder), folder.file_name()?.to_str()?).map(|file| folder.join(file))
}

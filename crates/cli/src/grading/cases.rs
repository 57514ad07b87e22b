//! Finding the programs in a folder, and the files that say what each should do.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::failure::Failure;
use crate::language::Language;

/// The files beside a program.
#[derive(Clone, Default)]
pub struct Expectation {
    pub stdin: Option<PathBuf>,
    pub stdout: Option<PathBuf>,
    pub stderr: Option<PathBuf>,
    pub status: Option<PathBuf>,
}

pub struct Case {
    pub path: PathBuf,
    pub expectation: Expectation,
}

/// The cases in the order of their names, and the programs of which nothing is expected.
///
/// A program is a file with `ending`. Without one, it is a file that Rootstock can run, or for a
/// compiler's sources any other.
pub fn find_cases(
    folder: &Path,
    ending: Option<&str>,
    are_sources: bool,
) -> Result<(Vec<Case>, Vec<PathBuf>), Failure> {
    let mut groups = BTreeMap::<PathBuf, (Vec<PathBuf>, Expectation)>::new();
    let is_hidden =
        |entry: &walkdir::DirEntry| entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
    for entry in WalkDir::new(folder).into_iter().filter_entry(|entry| !is_hidden(entry)) {
        let entry = entry.map_err(|error| Failure::refusal(format!("cannot read {}: {error}", folder.display())))?;
        // Opening a named pipe could wait for ever.
        if !(entry.file_type().is_file() || entry.path_is_symlink() && entry.path().is_file()) {
            continue;
        }
        let path = entry.into_path();
        let (programs, expectation) = groups.entry(path.with_extension("")).or_default();
        match path.extension().and_then(OsStr::to_str) {
            Some("stdin") => expectation.stdin = Some(path),
            Some("stdout") => expectation.stdout = Some(path),
            Some("stderr") => expectation.stderr = Some(path),
            Some("status") => expectation.status = Some(path),
            found if ending.is_none_or(|ending| found == Some(ending.trim_start_matches('.'))) => programs.push(path),
            _ => {}
        }
    }
    let (mut cases, mut untested) = (Vec::new(), Vec::new());
    for (mut programs, expectation) in groups.into_values() {
        let is_runnable = |path: &PathBuf| Language::by_ending(path).is_some();
        // A compiler may also take what Rootstock can run, if there is nothing else.
        if ending.is_none() && !(are_sources && programs.iter().all(is_runnable)) {
            programs.retain(|path| is_runnable(path) != are_sources);
        }
        programs.sort();
        if expectation.stdout.is_some() || expectation.stderr.is_some() || expectation.status.is_some() {
            cases.extend(programs.into_iter().map(|path| Case { path, expectation: expectation.clone() }));
        } else if ending.is_some() || !are_sources {
            untested.extend(programs);
        }
    }
    if cases.is_empty() {
        let folder = folder.display();
        return Err(Failure::refusal(format!(
            "{folder} has no program with a NAME.stdout, NAME.stderr or NAME.status beside it"
        )));
    }
    Ok((cases, untested))
}

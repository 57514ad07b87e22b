//! qBeta programs, whose other modules the compiler asks for as it reaches them.

use std::path::Path;

use rootstock::machine::Refusal;
use rootstock::source::{Diagnostic, Source};
use rootstock_qbeta::Compiled;
use rootstock_qbeta::modules::{Files, Modules, NoFiles};

use crate::failure::Failure;

struct Disk;

impl Files for Disk {
    fn read(&self, path: &Path) -> Result<Source, String> {
        let near = std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok());
        crate::input::read(near.unwrap_or(path)).map_err(|failure| match failure {
            Failure::Refused(Refusal { errors, .. }) => errors.into_iter().map(|error| error.message).collect(),
            _ => format!("cannot read {}", path.display()),
        })
    }

    fn list(&self, folder: &Path) -> Vec<String> {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }
}

/// Runs the compiler on the program in `source`, and gives its warnings too.
pub fn translate<T>(source: Source, compiler: fn(Modules<'_>) -> Compiled<T>) -> Result<(T, Vec<Diagnostic>), Refusal> {
    // What comes through a pipe has no folder, and so no modules beside it.
    let modules = match std::fs::canonicalize(source.name()).ok().filter(|path| path.is_file()) {
        Some(path) => Modules::open(&path, source, &Disk),
        None => Modules::open(Path::new("program"), source, &NoFiles),
    };
    let Compiled { output, diagnostics, sources } = compiler(modules);
    match output {
        Some(output) => Ok((output, diagnostics)),
        None => Err(Refusal { sources, errors: diagnostics }),
    }
}

//! qBeta programs, whose other modules the compiler asks for as it reaches them.

use std::path::Path;

use rootstock::machine::Refusal;
use rootstock::source::{Diagnostic, Source, Sources, Span};
use rootstock_qbeta::Compiled;
use rootstock_qbeta::modules::{Files, Modules, NoFiles};

use crate::failure::Failure;

/// The deepest nesting fits the main thread's stack only if the compiler is optimised.
const UNOPTIMISED_STACK_BYTES: usize = 64 << 20;

type Compiler<T> = fn(Modules<'_>) -> Compiled<T>;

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
pub fn translate<T: Send>(source: Source, compiler: Compiler<T>) -> Result<(T, Vec<Diagnostic>), Refusal> {
    if !cfg!(debug_assertions) {
        return translate_here(source, compiler);
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(UNOPTIMISED_STACK_BYTES);
        let thread = thread.spawn_scoped(scope, || translate_here(source, compiler)).map_err(|error| Refusal {
            sources: Sources::default(),
            errors: vec![Diagnostic::error(Span::NONE, format!("cannot start the compiler's thread: {error}"))],
        })?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn translate_here<T>(source: Source, compiler: Compiler<T>) -> Result<(T, Vec<Diagnostic>), Refusal> {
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

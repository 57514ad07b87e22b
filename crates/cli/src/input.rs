//! The files that a command is given.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rootstock::machine::{Module, Refusal, Verified, combine, link};
use rootstock::source::{Diagnostic, MAX_SOURCE_BYTES, Severity, Source, Sources};
use rootstock_tree::{Instrumentation, Program, Rules, lower};

use crate::failure::{Failure, tell};
use crate::language::{Language, compile_with_warnings};

#[derive(clap::Args)]
pub struct Files {
    /// The program; `-` is standard input
    #[arg(value_name = "FILE", required = true)]
    pub paths: Vec<PathBuf>,
    /// The language of files whose ending does not tell
    #[arg(long)]
    pub language: Option<Language>,
    /// Refuse a program that has warnings
    #[arg(long)]
    pub deny_warnings: bool,
}

impl Files {
    /// The files as one module, ready to load.
    pub fn link(&self) -> Result<Verified, Failure> {
        Ok(link(self.modules().collect::<Result<Vec<_>, _>>()?)?)
    }

    /// The same, with all calls and coroutines as the source has them. Every run with a seed takes this form, so that a
    /// seed means the same to each command.
    pub fn link_for_debugging(&self) -> Result<Verified, Failure> {
        Ok(link(self.paths.iter().map(|path| self.module(path, true)).collect::<Result<Vec<_>, _>>()?)?)
    }

    /// The files as one module that keeps its templates, and may have any import open.
    pub fn combine(&self) -> Result<Verified, Failure> {
        Ok(combine(self.modules().collect::<Result<Vec<_>, _>>()?)?)
    }

    /// Whether any of the files is Tree.
    pub fn has_tree(&self) -> bool {
        self.paths.iter().any(|path| Language::of(path, self.language) == Language::Tree)
    }

    /// The one Tree file that `feature` takes.
    pub fn tree(&self, feature: &str, rules: Rules) -> Result<Program, Failure> {
        match &self.paths[..] {
            [path] if Language::of(path, self.language) == Language::Tree => self.checked_tree(path, rules),
            _ => Err(Failure::usage(format!("{feature} takes one Tree file"))),
        }
    }

    /// Finding Tree's warnings takes longer than loading it, so that is done only if they matter.
    fn checked_tree(&self, path: &Path, rules: Rules) -> Result<Program, Failure> {
        let program = rootstock_tree::check(read(path)?, rules)?;
        if self.deny_warnings {
            self.warn(program.warnings(), &program.ast().sources())?;
        }
        Ok(program)
    }

    /// The module of each file.
    pub fn modules(&self) -> impl Iterator<Item = Result<Module, Failure>> {
        self.paths.iter().map(|path| self.module(path, false))
    }

    fn module(&self, path: &Path, is_debugged: bool) -> Result<Module, Failure> {
        let language = Language::of(path, self.language);
        if language == Language::Tree {
            return Ok(lower(&self.checked_tree(path, Rules::Rootstock)?, Instrumentation::default()));
        }
        let (module, warnings) = match language {
            Language::Qbeta if is_debugged => {
                crate::qbeta::translate(read(path)?, rootstock_qbeta::compile_for_debugging)?
            }
            _ => compile_with_warnings(language, read(path)?)?,
        };
        self.warn(warnings, &module.sources).map(|()| module)
    }

    /// Shows warnings, or refuses the program for them.
    pub fn warn(&self, mut warnings: Vec<Diagnostic>, sources: &Sources) -> Result<(), Failure> {
        if warnings.is_empty() {
            return Ok(());
        }
        if self.deny_warnings {
            warnings.iter_mut().for_each(|warning| warning.severity = Severity::Error);
            return Err(Refusal { sources: sources.clone(), errors: warnings }.into());
        }
        tell(&warnings, sources);
        Ok(())
    }
}

pub fn read(path: &Path) -> Result<Source, Failure> {
    let name = if path == Path::new("-") { "<stdin>".into() } else { path.display().to_string() };
    match contents(path) {
        Ok(Some(bytes)) => Ok(Source::new(name, bytes)),
        Ok(None) => Err(Failure::refusal(format!("{name} passes the limit of {} MiB", MAX_SOURCE_BYTES >> 20))),
        Err(error) => Err(Failure::refusal(format!("cannot read {name}: {error}"))),
    }
}

/// All that is piped to standard input, for a command that runs a program more than once.
pub fn piped() -> Result<Arc<[u8]>, Failure> {
    let mut input = Vec::new();
    if !io::stdin().is_terminal() {
        io::stdin()
            .read_to_end(&mut input)
            .map_err(|error| Failure::refusal(format!("cannot read the input: {error}")))?;
    }
    Ok(input.into())
}

/// The bytes of a file or a pipe, unless there are too many.
fn contents(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let (size, file): (u64, Box<dyn Read>) = if path == Path::new("-") {
        (0, Box::new(io::stdin()))
    } else {
        let file = File::open(path)?;
        (file.metadata()?.len(), Box::new(file))
    };
    if size > MAX_SOURCE_BYTES as u64 {
        return Ok(None);
    }
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() <= MAX_SOURCE_BYTES).then_some(bytes))
}

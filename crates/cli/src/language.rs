//! From a file to a module, by its language.

use std::path::Path;

use rootstock::machine::{Module, Refusal, object};
use rootstock::source::{Diagnostic, Source, Sources, Span};

/// What a file is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    /// Tree, as HIR or LIR: .hir, .lir, .ir
    Tree,
    /// qBeta: .qbeta, .xbeta
    Qbeta,
    /// The RVM's assembly language: .rasm
    Rasm,
    /// An object file: .trasm
    Trasm,
}

impl Language {
    /// The language of a file: by its ending, or else the one that the user has named.
    pub fn of(path: &Path, named: Option<Language>) -> Language {
        Language::by_ending(path).or(named).unwrap_or(Language::Tree)
    }

    pub(crate) fn by_ending(path: &Path) -> Option<Language> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "hir" | "lir" | "ir" => Some(Language::Tree),
            "qbeta" | "xbeta" => Some(Language::Qbeta),
            "rasm" => Some(Language::Rasm),
            "trasm" => Some(Language::Trasm),
            _ => None,
        }
    }
}

/// The module of one file. It has yet to be linked.
///
/// # Errors
/// If the file is ill-formed.
pub fn compile(language: Language, source: Source) -> Result<Module, Refusal> {
    compile_with_warnings(language, source).map(|(module, _)| module)
}

/// The module of one file, and the warnings that compiling it gave.
///
/// # Errors
/// If the file is ill-formed.
pub fn compile_with_warnings(language: Language, source: Source) -> Result<(Module, Vec<Diagnostic>), Refusal> {
    let module = match language {
        Language::Tree => rootstock_tree::compile(source),
        Language::Qbeta => return crate::qbeta::translate(source, rootstock_qbeta::compile),
        Language::Rasm => rootstock_rasm::assemble(source),
        Language::Trasm => object::read(source.text()).map_err(|reason| {
            let error = Diagnostic::error(Span::NONE, format!("cannot open {}: {reason}", source.name()));
            Refusal { sources: Sources::default(), errors: vec![error] }
        }),
    };
    Ok((module?, Vec::new()))
}

//! `rootstock show`.

use rootstock_qbeta::Compiled;
use rootstock_qbeta::modules::Modules;

use crate::failure::{Failure, Status, deliver};
use crate::input::{Files, read};
use crate::language::Language;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    /// The syntax tree
    Ast,
    /// The module, as RASM that assembles to the same
    Rasm,
    /// Native code, between its source lines
    Asm,
    /// A qBeta program's descriptors: their fields, templates and markings, and where their objects live
    Layout,
}

#[derive(clap::Args)]
#[command(after_help = "Example: rootstock show asm sort.hir")]
pub struct Arguments {
    /// The form to print
    what: Form,
    #[command(flatten)]
    files: Files,
}

pub fn show(Arguments { what, files }: &Arguments) -> Result<Status, Failure> {
    let text = match what {
        Form::Rasm => rootstock_rasm::disassemble(&files.combine()?),
        Form::Layout => qbeta_text(files, "layout", rootstock_qbeta::layout)?,
        Form::Ast => qbeta_text(files, "ast", rootstock_qbeta::syntax_tree)?,
        Form::Asm => {
            let module = files.link()?;
            rootstock::disassemble(&module).map_err(|error| Failure::at(&module.sources, *error))?
        }
    };
    deliver(text.as_bytes())
}

fn qbeta_text(files: &Files, form: &str, show: fn(Modules<'_>) -> Compiled<String>) -> Result<String, Failure> {
    match &files.paths[..] {
        [path] if Language::of(path, files.language) == Language::Qbeta => {
            Ok(crate::qbeta::translate(read(path)?, show)?.0)
        }
        _ => Err(Failure::usage(format!("`show {form}` takes one qBeta file"))),
    }
}

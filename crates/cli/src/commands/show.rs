//! `rootstock show`.

use crate::failure::{Failure, Status, deliver};
use crate::input::{Files, read};
use crate::language::Language;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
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
        Form::Layout => match &files.paths[..] {
            [path] if Language::of(path, files.language) == Language::Qbeta => {
                crate::qbeta::translate(read(path)?, rootstock_qbeta::layout)?
            }
            _ => return Err(Failure::usage("`show layout` takes one qBeta file")),
        },
        Form::Asm => {
            let module = files.link()?;
            rootstock::disassemble(&module).map_err(|error| Failure::at(&module.sources, *error))?
        }
    };
    deliver(text.as_bytes())
}

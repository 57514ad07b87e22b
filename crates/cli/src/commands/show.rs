//! `rootstock show`.

use rootstock_inspect::Graphs;
use rootstock_qbeta::Compiled;
use rootstock_qbeta::modules::Modules;
use rootstock_standalone::Target;
use rootstock_tree::{Rules, linearize, pseudo};

use crate::failure::{Failure, Status, deliver};
use crate::input::{Files, read};
use crate::language::Language;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    /// The syntax tree
    Ast,
    /// A Tree program as short infix statements
    Pseudo,
    /// A Tree program as LIR
    Lir,
    /// The flow graph of each routine
    Cfg,
    /// The module, as RASM that assembles to the same
    Rasm,
    /// Native code, between its source lines
    Asm,
    /// A qBeta program's descriptors: their fields, templates and markings, and where their objects live
    Layout,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Picture {
    /// For Graphviz
    Dot,
    /// For a browser
    Svg,
}

#[derive(clap::Args)]
#[command(after_help = "Example: rootstock show asm sort.hir")]
pub struct Arguments {
    /// The form to print
    what: Form,
    #[command(flatten)]
    files: Files,
    /// How `cfg` is drawn
    #[arg(long, default_value = "dot")]
    format: Picture,
    /// What `asm` is compiled for, such as aarch64-apple-darwin [default: this very processor]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<Target>,
}

pub fn show(Arguments { what, files, format, target }: &Arguments) -> Result<Status, Failure> {
    let text = match what {
        Form::Ast if Language::of(&files.paths[0], files.language) == Language::Tree => {
            files.tree("`show ast`", Rules::Unsafe)?.ast().to_string()
        }
        Form::Ast => qbeta_text(files, "ast", rootstock_qbeta::syntax_tree)?,
        Form::Pseudo => pseudo(&files.tree("`show pseudo`", Rules::Havm)?),
        Form::Lir => linearize(&files.tree("`show lir`", Rules::Havm)?).ast().to_string(),
        Form::Cfg => match format {
            Picture::Dot => Graphs::new(&files.link()?).dot(),
            Picture::Svg => Graphs::new(&files.link()?).svg(),
        },
        Form::Rasm => rootstock_rasm::disassemble(&files.combine()?),
        Form::Layout => qbeta_text(files, "layout", rootstock_qbeta::layout)?,
        Form::Asm => {
            let module = files.link()?;
            rootstock_standalone::disassemble(&module, *target).map_err(|error| Failure::at(&module.sources, *error))?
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

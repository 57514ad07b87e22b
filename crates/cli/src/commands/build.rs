//! `rootstock build`.

use std::path::{Path, PathBuf};

use rootstock::machine::object;

use crate::failure::{Failure, Status};
use crate::input::Files;
use crate::language::Language;
use crate::output::save;

#[derive(clap::Args)]
#[command(after_help = "Example: rootstock build --emit trasm vector.rasm table.rasm -o containers.trasm")]
pub struct Arguments {
    #[command(flatten)]
    files: Files,
    /// What to make: `trasm`, an object file, is the only form
    #[arg(long, value_name = "FORM")]
    emit: Option<String>,
    /// The file to write; `-` is standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

pub fn build(Arguments { files, emit, output }: &Arguments) -> Result<Status, Failure> {
    if emit.as_deref() != Some("trasm") {
        return Err(Failure::usage("`--emit trasm` is the only form that `build` can make"));
    }
    let is_output =
        |path: &Path| path.canonicalize().is_ok_and(|path| output.canonicalize().is_ok_and(|it| it == path));
    if files.paths.iter().any(|path| Language::of(path, files.language) != Language::Trasm && is_output(path)) {
        return Err(Failure::usage(format!("the output would replace the source file {}", output.display())));
    }
    save(output, &object::write(&*files.combine()?))
}

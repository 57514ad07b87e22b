//! `rootstock build`.

use std::path::{Path, PathBuf};

use rootstock::machine::object;
use rootstock_standalone::{Image, Target};

use crate::failure::{Failure, Status};
use crate::input::Files;
use crate::language::Language;
use crate::output::{Use, save};
use crate::quantities::size;

const RUNTIME: &str = "rootstock-runtime";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Form {
    /// An executable that needs no Rootstock
    Exe,
    /// Its machine code as an ELF or Mach-O object
    Obj,
    /// An object file for the RVM
    Trasm,
}

#[derive(clap::Args)]
#[command(after_help = "Example: rootstock build sort.hir -o sort")]
pub struct Arguments {
    #[command(flatten)]
    files: Files,
    /// What to make
    #[arg(long, value_name = "FORM", default_value = "exe")]
    emit: Form,
    /// The file to write; `-` is standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// What to compile for, such as aarch64-unknown-linux-gnu [default: this system]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<Target>,
    /// The target's rootstock-runtime [default: the one beside this command]
    #[arg(long, value_name = "FILE")]
    runtime: Option<PathBuf>,
    /// Bytes of guest memory, which may end in K, M or G [default: 1G]
    #[arg(long, value_name = "BYTES", value_parser = size)]
    memory_size: Option<u64>,
}

pub fn build(Arguments { files, emit, output, target, runtime, memory_size }: &Arguments) -> Result<Status, Failure> {
    let is_output =
        |path: &Path| path.canonicalize().is_ok_and(|path| output.canonicalize().is_ok_and(|it| it == path));
    let is_kept = |path: &Path| *emit == Form::Trasm && Language::of(path, files.language) == Language::Trasm;
    if let Some(path) = files.paths.iter().chain(runtime).find(|path| !is_kept(path) && is_output(path)) {
        return Err(Failure::usage(format!("the output would replace the source file {}", path.display())));
    }
    if *emit == Form::Trasm {
        if target.is_some() || runtime.is_some() || memory_size.is_some() {
            return Err(Failure::usage("`--emit trasm` takes no `--target`, `--runtime` or `--memory-size`"));
        }
        return save(output, &object::write(&*files.combine()?), Use::Reading);
    }

    let (module, target) = (files.link()?, target.unwrap_or(Target::HOST));
    let refuse = |error: Box<_>| Failure::at(&module.sources, *error);
    if *emit == Form::Obj {
        let object = Image::compile(&module, target, *memory_size).and_then(|image| image.object());
        return save(output, &object.map_err(refuse)?, Use::Reading);
    }
    if module.entry.is_none() {
        let name = files.paths[0].display();
        return Err(Failure::refusal(format!("{name} has no function `main`; `--emit trasm` makes a library")));
    }
    let path = runtime.clone().map_or_else(|| installed_runtime(target), Ok)?;
    let runtime = std::fs::read(&path).map_err(|error| unusable(&path, target, &error))?;
    let image = Image::compile(&module, target, *memory_size).map_err(refuse)?;
    save(output, &image.executable(runtime).map_err(|error| unusable(&path, target, &error.message))?, Use::Running)
}

fn installed_runtime(target: Target) -> Result<PathBuf, Failure> {
    let command = std::env::current_exe().and_then(std::fs::canonicalize);
    let command = command.map_err(|error| Failure::refusal(format!("cannot find {RUNTIME}: {error}")))?;
    Ok(command.with_file_name(if target == Target::HOST { RUNTIME.into() } else { format!("{RUNTIME}-{target}") }))
}

fn unusable(runtime: &Path, target: Target, reason: &dyn std::fmt::Display) -> Failure {
    Failure::refusal(format!(
        "cannot use {}: {reason}\nPut this version's {RUNTIME} for {target} there, or name it with `--runtime`. \
         Its release archive has it, and `cargo build --release --target {target}` makes it.",
        runtime.display()
    ))
}

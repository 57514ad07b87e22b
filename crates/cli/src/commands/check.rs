//! `rootstock check`.

use std::path::Path;

use rootstock::machine::{Refusal, Verified, combine, link};
use rootstock::source::{Diagnostic, Severity, Sources, Span};
use rootstock::{Config, Machine};
use rootstock_tree::{Instrumentation, Program, Rules, lower, parse};
use serde_json::{Value, json};

use crate::failure::{Failure, Status, deliver, tell};
use crate::input::{Files, read};
use crate::language::{Language, compile_with_warnings};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// For people, on stderr
    Text,
    /// An array with an object for each problem, on stdout
    Json,
}

#[derive(clap::Args)]
#[command(after_help = "Example: rootstock check sort.hir")]
pub struct Arguments {
    #[command(flatten)]
    files: Files,
    /// How to show the problems
    #[arg(long, default_value = "text")]
    format: Format,
    /// Also require a Tree program to be LIR
    #[arg(long)]
    lir: bool,
    /// Also require a Tree program to be in SSA form, with each use dominated by its definition
    #[arg(long)]
    ssa: bool,
    /// Also link the files as one program, and require all its imports to be defined
    #[arg(long)]
    link: bool,
}

/// Checks each file alone, so that they may be separate programs, or a client without its library.
pub fn check(arguments: &Arguments) -> Result<Status, Failure> {
    let (paths, mut objects, mut modules) = (&arguments.files.paths, Vec::new(), Vec::new());
    let mut report = |path: &Path, found: Result<(Sources, Vec<Diagnostic>), Failure>| {
        let (sources, mut problems) = match found {
            Err(Failure::Refused(Refusal { sources, errors })) => (sources, errors),
            other => other?,
        };
        if arguments.files.deny_warnings {
            problems.iter_mut().for_each(|problem| problem.severity = Severity::Error);
        }
        match arguments.format {
            Format::Text => tell(&problems, &sources),
            Format::Json => objects.extend(problems.iter().map(|problem| object(path, problem, &sources).to_string())),
        }
        Ok::<_, Failure>(problems.iter().all(|problem| problem.severity != Severity::Error))
    };
    let mut is_sound = true;
    for path in paths {
        is_sound &= report(path, problems(path, arguments, |module| modules.extend(arguments.link.then_some(module))))?;
    }
    if arguments.link && modules.len() == paths.len() {
        is_sound &= report(&paths[0], load(modules).map(|()| Default::default()))?;
    }
    if arguments.format == Format::Json {
        deliver(format!("[{}]\n", objects.join(",\n ")).as_bytes())?;
    }
    Ok(if is_sound { Status::SUCCESS } else { Status::REFUSED })
}

/// Does all that `run` does before the program starts.
fn load(modules: Vec<Verified>) -> Result<(), Failure> {
    let module = link(modules.into_iter().map(Verified::into_module))?;
    let loaded = Machine::new(Config::default()).and_then(|mut machine| machine.load(&module));
    loaded.map(drop).map_err(|error| Failure::at(&module.sources, *error))
}

/// The errors and warnings of a file. If it has a module, `keep` gets that.
fn problems(
    path: &Path,
    arguments: &Arguments,
    keep: impl FnOnce(Verified),
) -> Result<(Sources, Vec<Diagnostic>), Failure> {
    let (language, source) = (Language::of(path, arguments.files.language), read(path)?);
    if language != Language::Tree {
        let (module, warnings) = compile_with_warnings(language, source)?;
        let sources = module.sources.clone();
        keep(combine([module])?);
        return Ok((sources, warnings));
    }
    let program = Program::new(parse(source)?);
    let mut problems = program.errors(Rules::Rootstock);
    if problems.is_empty() {
        // The machine has limits of its own.
        match combine([lower(&program, Instrumentation::default())]) {
            Ok(module) => keep(module),
            Err(refusal) => problems = refusal.errors,
        }
    }
    if arguments.lir {
        problems.extend(program.lir_errors());
    }
    if arguments.ssa {
        problems.extend([program.ssa_errors(), program.undominated_uses()].concat());
    }
    problems.sort_by_key(|error| error.span);
    let is_new = |warning: &Diagnostic| problems.binary_search_by_key(&warning.span, |error| error.span).is_err();
    let warnings: Vec<Diagnostic> = program.warnings().into_iter().filter(is_new).collect();
    problems.extend(warnings);
    problems.sort_by_key(|problem| problem.span);
    Ok((program.ast().sources(), problems))
}

fn object(path: &Path, problem: &Diagnostic, sources: &Sources) -> Value {
    let placed = |span: Span, message: &str| {
        let source = sources.get(span.source);
        let start = source.map(|source| source.position(span));
        let end =
            source.filter(|source| source.has_text()).map(|source| source.position(Span { start: span.end, ..span }));
        json!({
            "message": message,
            "file": source.map_or(path.to_string_lossy(), |source| source.name().into()),
            "line": start.map(|start| start.line),
            "column": start.map(|start| start.column),
            "end_line": end.map(|end| end.line),
            "end_column": end.map(|end| end.column),
        })
    };
    let mut object = placed(problem.span, &problem.message);
    object["severity"] = if problem.severity == Severity::Error { "error" } else { "warning" }.into();
    object["notes"] =
        [&problem.label].into_iter().chain(&problem.notes).filter(|note| !note.is_empty()).cloned().collect();
    object["related"] = problem.related.iter().map(|(span, label)| placed(*span, label)).collect();
    object
}

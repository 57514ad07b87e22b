//! `rootstock test`.

use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use crate::failure::{Failure, Status, deliver};
use crate::grading::{Case, Compiler, Format, Grade, Limits, Verdict, find_cases, grade, report};
use crate::language::Language;

#[derive(clap::Args)]
#[command(after_help = "A program NAME.hir is tested if NAME.stdout, NAME.stderr or NAME.status stands beside it; \
                        NAME.stdin is its input.\nExample: rootstock test --compile 'tc -H {}' tiger-programs")]
pub struct Arguments {
    /// The folder of programs, which is searched with those below it
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Run what this command prints for each source, whose name takes the place of {}
    #[arg(long, value_name = "COMMAND")]
    compile: Option<Compiler>,
    /// Test only the files with this ending, such as `tig`
    #[arg(long)]
    ending: Option<String>,
    /// The language of what the compiler prints, or of files whose ending does not tell
    #[arg(long)]
    language: Option<Language>,
    /// The form of the report on stdout
    #[arg(long, default_value = "text")]
    format: Format,
    /// How many programs to run at once [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    limits: Limits,
}

pub fn test(arguments: &Arguments) -> Result<Status, Failure> {
    let start = Instant::now();
    let (cases, untested) = find_cases(&arguments.folder, arguments.ending.as_deref(), arguments.compile.is_some())?;
    if arguments.compile.is_some() {
        Compiler::end_on_signals().map_err(|error| Failure::refusal(format!("cannot catch Ctrl-C: {error}")))?;
    }
    let grades = grade_all(&cases, arguments)?;
    deliver(report(arguments.format, &grades, &untested, start.elapsed()).as_bytes())?;
    Ok(if grades.iter().all(|grade| grade.verdict == Verdict::Passed) { Status::SUCCESS } else { Status::REFUSED })
}

/// The grades, in the order of the cases.
fn grade_all(cases: &[Case], arguments: &Arguments) -> Result<Vec<Grade>, Failure> {
    let [next, done, failed] = [0; 3].map(AtomicUsize::new);
    let shows_progress = io::stderr().is_terminal();
    let work = || {
        let mut grades = Vec::new();
        loop {
            let index = next.fetch_add(1, Relaxed);
            let Some(case) = cases.get(index) else { return grades };
            let grade = grade(case, arguments.compile.as_ref(), arguments.language, &arguments.limits);
            if shows_progress {
                failed.fetch_add(usize::from(grade.verdict != Verdict::Passed), Relaxed);
                let (done, failed) = (done.fetch_add(1, Relaxed) + 1, failed.load(Relaxed));
                _ = io::stderr().write_all(format!("\r{done} of {} run, {failed} failed", cases.len()).as_bytes());
            }
            grades.push((index, grade));
        }
    };
    let jobs = arguments.jobs.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    let jobs = jobs.min(arguments.limits.affordable_jobs());
    let grades = std::thread::scope(|scope| {
        // As deep a stack as `run` has.
        let spawn = |_| std::thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, work);
        let workers = (0..jobs.min(cases.len())).map(spawn).collect::<io::Result<Vec<_>>>()?;
        let join = |worker: std::thread::ScopedJoinHandle<_>| {
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        io::Result::Ok(workers.into_iter().flat_map(join).collect::<Vec<_>>())
    });
    if shows_progress {
        _ = io::stderr().write_all(b"\r\x1b[K");
    }
    let mut grades = grades.map_err(|error| Failure::refusal(format!("cannot start {jobs} threads: {error}")))?;
    grades.sort_by_key(|&(index, _)| index);
    Ok(grades.into_iter().map(|(_, grade)| grade).collect())
}

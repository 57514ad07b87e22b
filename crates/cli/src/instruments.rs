//! The options of `run` that watch a program.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use rootstock::machine::limits::DEFAULT_MEMORY_BYTES;
use rootstock::machine::standard::STDERR;
use rootstock::machine::{Refusal, Verified, link};
use rootstock::{Caller, Machine};
use rootstock_debugger::{Diagram, detect_races};
use rootstock_inspect::Counters;
use rootstock_tree::{Instrumentation, Observers, Rules, Shadow, Sink, explain_bad_accesses, lower};
use rustix::process::{Resource, getrlimit};

use crate::failure::{Failure, tell};
use crate::input::Files;
use crate::output::{Use, save};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Trace {
    /// Every node, as OVM shows it
    All,
    /// Only calls, with their arguments and results
    Calls,
}

#[derive(clap::Args)]
pub struct Instruments {
    /// Stop a Tree program at its first bad access or bad return, and any other at its first data race
    #[arg(long)]
    sanitize: bool,
    /// Show on stderr what a Tree program does
    #[arg(long, value_name = "WHAT", num_args = 0..=1, require_equals = true, default_missing_value = "all")]
    trace: Option<Trace>,
    /// Show the calls and steps of each routine, and its hottest lines
    #[arg(long, conflicts_with_all = ["sanitize", "trace"])]
    profile: bool,
    /// Show the branches that were never taken
    #[arg(long, conflicts_with = "sanitize")]
    coverage: bool,
    /// Draw the calls between objects, coroutines and threads as a page of HTML
    #[arg(long, value_name = "OUT.html", conflicts_with_all = ["sanitize", "trace", "profile", "coverage"])]
    diagram: Option<PathBuf>,
}

impl Instruments {
    fn finds_races(&self, files: &Files) -> bool {
        self.sanitize && self.trace.is_none() && !files.has_tree()
    }

    /// Races are looked for, and diagrams drawn, while threads take turns.
    pub fn seed(&self, files: &Files, asked: Option<u64>) -> Option<u64> {
        asked.or((self.finds_races(files) || self.diagram.is_some()).then_some(0))
    }

    /// The memory that the machine needs to give the program what the user has asked for.
    pub fn memory_size(&self, files: &Files, asked: Option<u64>) -> Option<u64> {
        // Under a cap on address space, the machine settles the default.
        let default = || getrlimit(Resource::As).current.is_none().then_some(DEFAULT_MEMORY_BYTES);
        if self.sanitize && files.has_tree() { asked.or_else(default).map(Shadow::memory_for) } else { asked }
    }

    /// The module to run. The machine gets the host functions that it imports.
    pub fn prepare(
        &self,
        files: &Files,
        is_seeded: bool,
        machine: &mut Machine,
    ) -> Result<(Verified, Option<Counters>), Failure> {
        let module = if self.finds_races(files) {
            detect_races(machine);
            files.link_for_debugging()?
        } else if self.sanitize || self.trace.is_some() {
            self.watched_tree(files, machine)?
        } else if is_seeded {
            files.link_for_debugging()?
        } else {
            files.link()?
        };
        if !self.profile && !self.coverage {
            return Ok((module, None));
        }
        let sources = module.sources.clone();
        let (module, counters) = Counters::add(module).map_err(|errors| Refusal { sources, errors })?;
        Ok((module, Some(counters)))
    }

    /// Starts to record a diagram if one is wanted, and gives what saves it.
    pub fn diagram(
        &self,
        files: &Files,
        machine: &mut Machine,
    ) -> Result<impl FnOnce() -> Result<(), Failure> + use<>, Failure> {
        let existing = self.diagram.as_ref().and_then(|path| path.canonicalize().ok());
        if existing.is_some() && files.paths.iter().any(|path| path.canonicalize().ok() == existing) {
            return Err(Failure::usage("`--diagram` would write over the program"));
        }
        let (recording, title) =
            (self.diagram.clone().map(|path| (path, Diagram::record(machine))), files.paths[0].display().to_string());
        Ok(move || {
            recording
                .map_or(Ok(()), |(path, diagram)| save(&path, diagram.page(&title).as_bytes(), Use::Reading).map(drop))
        })
    }

    fn watched_tree(&self, files: &Files, machine: &mut Machine) -> Result<Verified, Failure> {
        let program = Arc::new(files.tree(if self.sanitize { "`--sanitize`" } else { "`--trace`" }, Rules::Rootstock)?);
        let mut observers = Observers::new(program.clone());
        match self.trace {
            Some(Trace::All) => observers.trace(Sink::Stream(STDERR)),
            Some(Trace::Calls) => observers.trace_calls(Sink::Stream(STDERR)),
            None => {}
        }
        observers.attach(machine);
        let sanitize = self.sanitize.then(|| Shadow::within(machine.memory().size()));
        if let Some(shadow) = sanitize {
            explain_bad_accesses(machine, program.clone(), shadow);
        }
        Ok(link([lower(&program, Instrumentation { probes: observers.detail(), sanitize })])?)
    }

    /// Shows what has been counted, however the run has ended.
    pub fn report(&self, counters: Counters, machine: &mut Machine) {
        let counts = match counters.read(machine) {
            Ok(counts) => counts,
            Err(stop) => {
                Failure::refusal(format!("cannot read the counts: {stop}")).report();
                return;
            }
        };
        if self.coverage {
            let (warnings, summary) = counts.coverage();
            tell(&warnings, &machine.sources());
            _ = writeln!(io::stderr(), "{summary}");
        }
        if self.profile {
            _ = io::stderr().write_all(counts.profile().as_bytes());
        }
    }
}

//! Runs every program under `tests/` and `examples/` on every engine. Adding a test is adding a file.
//!
//! A program holds its expectation in comments, in its own language's way of writing one:
//!
//! | comment | means |
//! |---|---|
//! | `expect: TEXT` | the next line of output |
//! | `expect stderr: TEXT` | the next line of errors that the program writes |
//! | `expect status: N` | it exits with that status |
//! | `expect trap: TEXT` | it traps on this line, with TEXT in the message |
//! | `expect error: TEXT` | it is refused on this line, with TEXT in the message |
//! | `expect warning: TEXT` | it draws a warning on this line, with TEXT in the message |
//! | `stdin: TEXT` | the next line of input |
//! | `seeds: N` | its threads are interleaved in N ways, and not just in a few |
//!
//! The whole message of a trap or a refusal stands beside the program in `NAME.message`, which
//! `UPDATE=1 cargo test` writes.
//!
//! Each program must also behave the same after it has been through RASM, and through an object file.

use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Failed, Trial};
use rootstock::machine::{Module, Op, Refusal, Verified, combine, link, object};
use rootstock::source::{Diagnostic, Source, Sources, Style};
use rootstock::{Capture, Config, Engine, Machine, Stop, Streams};
use rootstock_cli::{Language, compile, compile_with_warnings};

const ENDINGS: [&str; 4] = ["hir", "lir", "rasm", "qbeta"];

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    std::env::set_current_dir(root).unwrap();
    let files =
        ["tests", "examples"].into_iter().flat_map(walkdir::WalkDir::new).map(|entry| entry.unwrap().into_path());
    let programs =
        files.filter(|path| path.extension().is_some_and(|ending| ENDINGS.iter().any(|known| ending == *known)));
    // A file that expects nothing is a part of another program.
    let tests = programs.map(Program::read).filter(|program| program.text.contains(" expect"));
    let trials = tests.map(|program| Trial::test(program.path.display().to_string(), move || program.test()));
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}

/// Each way of running a module that must give the same.
fn configurations(module: &Verified, seeds: u64) -> Vec<(&'static str, Config)> {
    let on = |engine| Config { engine, ..Config::default() };
    let mut all = vec![
        ("the interpreter", on(Engine::Interpreter)),
        ("native code", on(Engine::Native)),
        ("bounds checks", Config { bounds_checks: true, ..on(Engine::Native) }),
        ("both engines", on(Engine::Auto)),
        ("early tiering", Config { warm_up: Some(1), ..on(Engine::Auto) }),
        ("later tiering", Config { warm_up: Some(7), ..on(Engine::Auto) }),
    ];
    if [Op::New, Op::NewArray, Op::Coroutine, Op::CallMarked, Op::CallTry].into_iter().any(|op| module.uses(op)) {
        all.push(("the interpreter under stress", Config { stress: true, ..on(Engine::Interpreter) }));
        all.push(("native code under stress", Config { stress: true, ..on(Engine::Native) }));
        all.push(("tiering under stress", Config { stress: true, warm_up: Some(3), ..on(Engine::Auto) }));
    }
    if module.uses(Op::Spawn) {
        all.extend((0..seeds).map(|seed| ("a seed", Config { seed: Some(seed), ..Config::default() })));
    }
    all
}

struct Program {
    path: PathBuf,
    text: String,
}

impl Program {
    fn read(path: PathBuf) -> Program {
        Program { text: String::from_utf8_lossy_owned(fs::read(&path).unwrap()), path }
    }

    /// The line number and the text of each comment that starts with `word`.
    fn comments(&self, word: &str) -> Vec<(u32, &str)> {
        let word = format!(" {word}:");
        let texts = self.text.lines().map(|line| line.split_once(&word).map(|(_, text)| text.trim_prefix(' ')));
        (1..).zip(texts).filter_map(|(line, text)| Some((line, text?))).collect()
    }

    fn lines(&self, word: &str) -> String {
        self.comments(word).iter().map(|(_, text)| format!("{text}\n")).collect()
    }

    fn compile(&self) -> Result<(Module, Vec<Diagnostic>), Refusal> {
        let source = Source::new(self.path.display().to_string(), fs::read(&self.path).unwrap());
        compile_with_warnings(Language::of(&self.path, None), source)
    }

    fn test(&self) -> Result<(), Failed> {
        let compiled = self.compile();
        if let Ok((module, warnings)) = &compiled {
            self.check_errors("expect warning", warnings, &module.sources)?;
        }
        match compiled.and_then(|(module, _)| Ok((link([module.clone()])?, combine([module])?))) {
            Err(Refusal { sources, errors }) => self.check_errors("expect error", &errors, &sources),
            Ok((module, unlinked)) => {
                self.check_errors("expect error", &[], &module.sources)?;
                let seeds = self.comments("seeds").first().map_or(Ok(5), |(_, seeds)| seeds.parse())?;
                let plain =
                    configurations(&module, seeds).into_iter().map(|(name, config)| (name, module.clone(), config));
                let copies = self.round_trips(&unlinked)?.map(|(name, copy)| (name, copy, Config::default()));
                plain.chain(copies).try_for_each(|(name, module, config)| {
                    self.run(&module, config)
                        .map_err(|fault| format!("with {name}: {}", fault.message().unwrap_or_default()).into())
                })
            }
        }
    }

    /// The module as it comes back from `show rasm`, and from `build --emit trasm`.
    fn round_trips(&self, module: &Verified) -> Result<[(&'static str, Verified); 2], Failed> {
        let (text, file) = (rootstock_rasm::disassemble(module), object::write(module));
        if self.compile().is_ok_and(|(again, _)| object::write(&again) != file) {
            return Err("a second build gives another object file".into());
        }
        let reopen = |language, bytes| {
            let copy = compile(language, Source::new("the copy", bytes)).and_then(|copy| link([copy]));
            copy.map_err(|Refusal { sources, errors }| errors[0].render(&sources, Style::Plain))
        };
        Ok([
            ("its RASM", reopen(Language::Rasm, text.into_bytes())?),
            ("its object file", reopen(Language::Trasm, file)?),
        ])
    }

    fn run(&self, module: &Verified, config: Config) -> Result<(), Failed> {
        let (output, errors) = (Capture::default(), Capture::default());
        let streams = Streams {
            input: Box::new(Cursor::new(self.lines("stdin"))),
            output: Box::new(output.clone()),
            errors: Box::new(errors.clone()),
            interactive: false,
        };
        let mut machine = Machine::new(Config { streams, ..config }).map_err(|error| error.message)?;
        let loaded = machine.load(module).map_err(|error| error.message)?;
        let (status, traps) = match machine.run(&loaded) {
            Ok(status) | Err(Stop::Exit(status)) => (status, Vec::new()),
            Err(Stop::Trap(trap)) => (0, vec![trap.diagnostic(&machine.sources())]),
        };
        self.check_errors("expect trap", &traps, &machine.sources())?;
        for (word, stream) in [("expect", output), ("expect stderr", errors)] {
            let (found, wanted) = (String::from_utf8_lossy_owned(stream.take()), self.lines(word));
            if !found.lines().eq(wanted.lines()) {
                return Err(format!("wanted\n{wanted}but it wrote\n{found}").into());
            }
        }
        let wanted = self.comments("expect status").first().map_or(Ok(0), |(_, status)| status.parse())?;
        if status == wanted { Ok(()) } else { Err(format!("status {status}, not {wanted}").into()) }
    }

    fn check_errors(&self, word: &str, errors: &[Diagnostic], sources: &Sources) -> Result<(), Failed> {
        let wanted = self.comments(word);
        let rendered: String = errors.iter().map(|error| error.render(sources, Style::Plain) + "\n").collect();
        let agrees = |(error, (line, text)): (&Diagnostic, &(u32, &str))| {
            let found = sources.get(error.span.source).map(|source| source.position(error.span).line);
            error.message.contains(text) && found == Some(*line)
        };
        if errors.len() != wanted.len() || !errors.iter().zip(&wanted).all(agrees) {
            return Err(format!("{word}: {wanted:?}, but found\n{rendered}").into());
        }
        // A copy knows its source by name alone, and so shows no line of it.
        if !sources.files().iter().any(|file| file.has_text() && Path::new(file.name()) == self.path) {
            return Ok(());
        }
        let snapshot = self.path.with_extension("message");
        if !errors.is_empty() && std::env::var_os("UPDATE").is_some() {
            fs::write(&snapshot, &rendered)?;
        }
        match errors.is_empty() || fs::read_to_string(&snapshot).is_ok_and(|known| known == rendered) {
            true => Ok(()),
            false => Err(format!("the message differs from {}:\n{rendered}", snapshot.display()).into()),
        }
    }
}

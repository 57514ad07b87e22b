//! `rootstock debug`.

use std::cell::RefCell;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rootstock::Streams;
use rootstock_debugger::{Console, Session, Setup};
use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;
use rustyline::{Editor, Helper, Highlighter, Hinter, Validator, completion};

use crate::failure::{Failure, Status, deliver};
use crate::input::Files;
use crate::streams;

const PROMPT: &str = "(rootstock) ";

#[derive(clap::Args)]
#[command(after_help = "Commands come from standard input; `help` lists them.\n\
                        Example: rootstock debug --seed 7 bank.qbeta")]
pub struct Arguments {
    #[command(flatten)]
    files: Files,
    /// The order in which threads take turns, as for `run`
    #[arg(long, value_name = "N", default_value = "0")]
    seed: u64,
    /// What the program reads [default: the terminal, or nothing if the commands are piped]
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// The program's arguments
    #[arg(last = true, value_name = "ARG")]
    arguments: Vec<OsString>,
}

#[derive(Helper, Highlighter, Hinter, Validator)]
struct Completer(Rc<RefCell<Console>>);

impl completion::Completer for Completer {
    type Candidate = String;

    fn complete(&self, line: &str, end: usize, _: &rustyline::Context) -> rustyline::Result<(usize, Vec<String>)> {
        let (start, word) = completion::extract_word(line, end, None, |character| " ([*&!".contains(character));
        Ok((start, self.0.borrow().complete(&line[..start], word)))
    }
}

/// A file for the program to read.
pub fn open_input(path: &Path) -> Result<Box<dyn Read + Send>, Failure> {
    let file =
        File::open(path).map_err(|error| Failure::refusal(format!("cannot read {}: {error}", path.display())))?;
    Ok(Box::new(file))
}

pub fn debug(Arguments { files, seed, input, arguments }: Arguments) -> Result<Status, Failure> {
    let (standard, is_typed) = (streams::standard(None), io::stdin().is_terminal());
    let streams = match input {
        Some(path) => Streams { input: open_input(&path)?, ..standard },
        None if is_typed => standard,
        None => Streams { input: Box::new(io::empty()), ..standard },
    };
    let arguments = arguments.into_iter().map(OsString::into_encoded_bytes).collect();
    let setup = Setup { seed, arguments, streams, ..Setup::default() };
    signal_hook::flag::register(signal_hook::consts::SIGINT, setup.interrupt.clone())
        .map_err(|error| Failure::refusal(format!("cannot catch Ctrl-C: {error}")))?;
    let console = Console::new(Session::new(files.link_for_debugging()?, setup).map_err(Failure::refusal)?);
    if is_typed { converse(console) } else { follow_script(console) }
}

fn unreadable(error: impl std::fmt::Display) -> Failure {
    Failure::refusal(format!("cannot read a command: {error}"))
}

/// Carries out a command, and tells whether it was good.
fn obey(console: &mut Console, line: &str) -> Result<bool, Failure> {
    match console.execute(line) {
        Ok(answer) if answer.is_empty() => Ok(true),
        Ok(answer) => deliver((answer + "\n").as_bytes()).map(|_| true),
        Err(fault) => {
            _ = writeln!(io::stderr(), "error: {fault}");
            Ok(false)
        }
    }
}

fn follow_script(mut console: Console) -> Result<Status, Failure> {
    let mut status = Status::SUCCESS;
    for line in io::stdin().lock().split(b'\n') {
        if !obey(&mut console, &String::from_utf8_lossy(&line.map_err(unreadable)?))? {
            status = Status::REFUSED;
        }
        if console.has_quit() {
            break;
        }
    }
    Ok(status)
}

fn converse(console: Console) -> Result<Status, Failure> {
    let (console, mut last) = (Rc::new(RefCell::new(console)), String::new());
    let config = rustyline::Config::builder().auto_add_history(true).completion_type(rustyline::CompletionType::List);
    let mut editor = Editor::<_, DefaultHistory>::with_config(config.build()).map_err(unreadable)?;
    editor.set_helper(Some(Completer(console.clone())));
    while !console.borrow().has_quit() {
        match editor.readline(PROMPT) {
            // An empty line repeats the last command.
            Ok(line) if line.trim().is_empty() => {}
            Ok(line) => last = line,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => break,
            Err(error) => return Err(unreadable(error)),
        }
        obey(&mut console.borrow_mut(), &last)?;
    }
    Ok(Status::SUCCESS)
}

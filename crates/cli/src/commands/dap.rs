//! `rootstock dap`.

use std::io::{self, BufReader, Read};
use std::path::Path;

use rootstock::machine::{Refusal, Verified};
use rootstock::source::Style;
use rootstock_debugger::serve_dap;

use super::debug::open_input;
use crate::failure::{Failure, Status};
use crate::input::Files;

fn open(program: &str, input: Option<&str>) -> Result<(Verified, Box<dyn Read + Send>), Failure> {
    if program == "-" {
        return Err(Failure::refusal("the program must be a file, since standard input carries the protocol"));
    }
    let module = Files { paths: vec![program.into()], language: None, deny_warnings: false }.link_for_debugging()?;
    Ok((module, input.map_or(Ok(Box::new(io::empty()) as _), |path| open_input(Path::new(path)))?))
}

fn explain(failure: Failure) -> String {
    let Refusal { sources, errors } = failure.into_errors();
    errors.iter().map(|error| error.render(&sources, Style::Plain) + "\n").collect()
}

pub fn dap() -> Result<Status, Failure> {
    serve_dap(BufReader::new(io::stdin()), Box::new(io::stdout()), |program, input| {
        open(program, input).map_err(explain)
    })
    .map(|()| Status::SUCCESS)
    .map_err(|error| Failure::refusal(format!("cannot start a thread: {error}")))
}

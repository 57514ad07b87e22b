//! `rootstock explore`.

use std::ffi::OsString;
use std::io::Cursor;
use std::sync::Arc;

use rootstock::machine::{Op, Verified};
use rootstock::{Capture, Config, Streams};
use rootstock_debugger::detect_races;

use crate::failure::{Failure, Status, deliver};
use crate::input::{Files, piped};
use crate::launch::launch;

/// The most output that is kept of one schedule, for comparing.
const MAX_OUTPUT_BYTES: u64 = 64 << 20;

/// How much of a line that differs is shown.
const SHOWN_BYTES: usize = 200;

#[derive(clap::Args)]
#[command(after_help = "Each schedule gets what is piped to standard input. The status is 120 if one fails.\n\
                        Example: rootstock explore --schedules 1000 bank.qbeta")]
pub struct Arguments {
    #[command(flatten)]
    files: Files,
    /// How many schedules to try
    #[arg(long, value_name = "N", default_value = "200", value_parser = clap::value_parser!(u64).range(1..))]
    schedules: u64,
    /// The seed of the first schedule
    #[arg(long, value_name = "N", default_value = "0")]
    seed: u64,
    /// Stop with status 124 if one schedule takes more calls and backward jumps than this
    #[arg(long, value_name = "N", default_value = "1000000000")]
    max_steps: u64,
    /// The program's arguments
    #[arg(last = true, value_name = "ARG")]
    arguments: Vec<OsString>,
}

/// What can be seen of a run that has ended well.
#[derive(PartialEq)]
struct Outcome {
    status: Status,
    streams: [Vec<u8>; 2],
}

impl Outcome {
    /// The first thing in which it differs from `first`.
    fn difference(&self, first: &Outcome) -> String {
        for ((own, other), name) in self.streams.iter().zip(&first.streams).zip(["stdout", "stderr"]) {
            let lines = |text| <[u8]>::split_inclusive(text, |&byte| byte == b'\n').map(Some).chain([None]);
            if let Some((pair, number)) = lines(own).zip(lines(other)).zip(1..).find(|((a, b), _)| a != b) {
                let [own, other] = <[_; 2]>::from(pair).map(|line| match line {
                    Some(line) => format!("{:?}", String::from_utf8_lossy(&line[..line.len().min(SHOWN_BYTES)])),
                    None => "nothing".to_owned(),
                });
                return format!("prints {own} as line {number} of {name}, where the first printed {other}");
            }
        }
        format!("ends with status {}, where the first ended with {}", self.status.0, first.status.0)
    }
}

impl Arguments {
    fn try_schedule(&self, module: &Verified, input: &Arc<[u8]>, seed: u64) -> Result<Outcome, Failure> {
        let [output, errors] = [(); 2].map(|()| Capture::default());
        let config = Config {
            seed: Some(seed),
            max_steps: Some(self.max_steps),
            max_output: Some(MAX_OUTPUT_BYTES),
            arguments: self.arguments.iter().cloned().map(OsString::into_encoded_bytes).collect(),
            file_access: true,
            streams: Streams {
                input: Box::new(Cursor::new(input.clone())),
                output: Box::new(output.clone()),
                errors: Box::new(errors.clone()),
                interactive: false,
            },
            ..Config::default()
        };
        launch(module, config, detect_races).map(|status| Outcome { status, streams: [output.take(), errors.take()] })
    }
}

pub fn explore(arguments: &Arguments) -> Result<Status, Failure> {
    let module = arguments.files.link_for_debugging()?;
    if module.entry.is_none() {
        return Err(Failure::refusal(format!("{} has no function `main` to run", arguments.files.paths[0].display())));
    }
    let (input, mut first) = (piped()?, None);
    let schedules = if module.uses(Op::Spawn) { arguments.schedules } else { 1 };
    for count in 1..=schedules {
        let seed = arguments.seed.wrapping_add(count - 1);
        let (what, status) = match arguments.try_schedule(&module, &input, seed) {
            Ok(outcome) => match &first {
                Some(first) if outcome != *first => (outcome.difference(first), Status::TRAPPED),
                _ => {
                    first = Some(outcome);
                    continue;
                }
            },
            Err(failure @ Failure::Trapped(..)) => ("fails".to_owned(), failure.report()),
            Err(failure) => return Err(failure),
        };
        let advice = format!("`run --sanitize` and `debug` show it again with --seed {seed}");
        return deliver(format!("schedule {count} {what}\n{advice}\n").as_bytes()).map(|_| status);
    }
    deliver(&match module.uses(Op::Spawn) {
        true => {
            format!("{schedules} schedules: no trap, race or deadlock, and the same output from each\n").into_bytes()
        }
        false => "the program starts no thread, so it has one schedule, and that ends well\n".into(),
    })
}

//! HAVM's profile.

use std::fmt::Write;

use rootstock_runtime::{Caller, Stop};

use super::{Event, Observer, Sink};
use crate::lower::probe::Moment;
use crate::program::Callee;
use crate::syntax::Form;

/// What is counted, and the cycles that HAVM charges for each.
const ROWS: [(&str, u64); 8] = [
    ("fetches from temporary", 1),
    ("fetches from memory", 1),
    ("binary operations", 1),
    ("function calls", 10),
    ("stores to temporary", 1),
    ("stores to memory", 10),
    ("jumps", 1),
    ("conditional jumps", 1),
];

pub(super) struct Counters {
    sink: Sink,
    counts: [u64; ROWS.len()],
    /// The routines that are under way.
    depth: u64,
}

impl Counters {
    pub fn new(sink: Sink) -> Counters {
        Counters { sink, counts: [0; ROWS.len()], depth: 0 }
    }

    fn report(&self) -> String {
        let mut text = String::from("/* Profiling.  */\n");
        for ((name, _), count) in ROWS.iter().zip(self.counts) {
            _ = writeln!(text, "{name:22} : {count}");
        }
        let cycles: u64 = ROWS.iter().zip(self.counts).map(|((_, cost), count)| cost * count).sum();
        text + &format!("\n/* Execution time.  */\nnumber of cycles : {cycles}\n")
    }
}

impl Observer for Counters {
    fn observe(&mut self, &Event { program, moment, node, .. }: &Event, caller: &mut dyn Caller) -> Result<(), Stop> {
        let calls_routine = || matches!(program.callee(node), Callee::Routine(_));
        let row = match moment {
            Moment::Start | Moment::Call if moment == Moment::Start || calls_routine() => {
                self.depth += 1;
                3
            }
            Moment::Return => {
                self.depth -= 1;
                let report = (self.depth == 0).then(|| self.report());
                return report.map_or(Ok(()), |report| self.sink.write(caller, report.as_bytes()));
            }
            _ => match (moment, program.ast.form(node)) {
                (Moment::Leave, Form::Temp(_)) => 0,
                (Moment::Leave, Form::Mem) => 1,
                (Moment::Leave, Form::Binop(_)) => 2,
                (Moment::Leave, Form::Move) if program.ast.assigned(node).is_some() => 4,
                (Moment::Leave, Form::Move) => 5,
                (Moment::Enter, Form::Jump) => 6,
                (Moment::Leave, Form::CJump(_)) => 7,
                _ => return Ok(()),
            },
        };
        self.counts[row] += 1;
        Ok(())
    }
}

//! Where a run has spent its instructions.

use std::cmp::Reverse;
use std::fmt::Write;

use rootstock_machine::analysis::FlowGraph;
use rootstock_machine::{Op, Slot};
use rootstock_source::SourceId;
use rustc_hash::FxHashMap;

use crate::Counts;
use crate::counters::Counted;

/// The lines that are shown for each routine.
const HOT_LINES: usize = 3;

/// The most characters that are shown of a line.
const SHOWN_CHARACTERS: usize = 50;

struct Row<'a> {
    function: &'a Counted<u64>,
    steps: u64,
    instructions: u64,
    /// Each line with the instructions that it has run, most first.
    lines: Vec<((SourceId, u32), u64)>,
}

impl Counts {
    /// A table of the routines that have run, each with its hottest lines. A step is a call that it
    /// has made or a backward jump.
    pub fn profile(&self) -> String {
        let mut rows: Vec<Row> =
            self.functions.iter().filter(|function| function.calls > 0).map(|f| self.row(f)).collect();
        rows.sort_by_key(|row| Reverse(row.instructions));
        let total: f64 = rows.iter().map(|row| row.instructions as f64).sum();
        let share = |instructions: u64| format!("{:.1}%", 100.0 * instructions as f64 / total);
        let mut text = format!(
            "{:>12} {:>12} {:>14} {:>6}  routine, and its hottest lines\n",
            "calls", "steps", "instructions", "share"
        );
        for Row { function, steps, instructions, lines } in rows {
            let (calls, name) = (function.calls, function.symbol.name.escape_debug());
            _ = writeln!(text, "{calls:12} {steps:12} {instructions:14} {:>6}  {name}", share(instructions));
            for &((source, line), count) in lines.iter().take(HOT_LINES) {
                let source = &self.sources[source];
                let code = String::from_utf8_lossy(source.text()[source.line_range(line)].trim_ascii());
                let code: String =
                    code.chars().take(SHOWN_CHARACTERS).map(|c| if c.is_control() { ' ' } else { c }).collect();
                _ = writeln!(text, "{count:40} {:>6}    {}:{line}  {code}", share(count), source.name());
            }
        }
        text
    }

    fn row<'a>(&self, function: &'a Counted<u64>) -> Row<'a> {
        let graph = FlowGraph::new(&function.body);
        let (mut steps, mut instructions, mut lines) = (0_u64, 0_u64, FxHashMap::<_, u64>::default());
        for (position, (instruction, &runs)) in function.body.instructions.iter().zip(&function.runs).enumerate() {
            if instruction.op == Op::Label || runs == 0 {
                continue;
            }
            instructions = instructions.saturating_add(runs);
            if instruction.targets().any(|target| graph.instructions(graph.block_of(target)).start < position) {
                steps = steps.saturating_add(function.jumps(position));
            } else if instruction.op.info().inputs.contains(&Slot::Callee) {
                steps = steps.saturating_add(runs);
            }
            if let Some(source) = self.sources.get(instruction.span.source) {
                let count = lines.entry((instruction.span.source, source.position(instruction.span).line)).or_default();
                *count = count.saturating_add(runs);
            }
        }
        let mut lines = Vec::from_iter(lines);
        lines.sort_by_key(|&(line, count)| (Reverse(count), line));
        Row { function, steps, instructions, lines }
    }
}

//! What a run has left out.

use std::collections::BTreeMap;

use rootstock_machine::analysis::FlowGraph;
use rootstock_machine::{Flow, Op};
use rootstock_source::{Diagnostic, Span};

use crate::Counts;

/// A branch of the source. Each instance of a template has an instruction for it.
#[derive(Default)]
struct Branch {
    /// How often it has jumped, and how often it has gone on.
    counts: [u64; 2],
    /// What follows in each case.
    places: [Option<Span>; 2],
}

impl Counts {
    /// A warning for each routine that was never called and for each branch that was reached but
    /// always went one way, and then a line that sums up. Checks that lead to a trap do not count.
    pub fn coverage(&self) -> (Vec<Diagnostic>, String) {
        let mut routines = BTreeMap::<Span, (&str, bool)>::new();
        let mut branches = BTreeMap::<(Span, usize), Branch>::new();
        for function in self.functions.iter().filter(|function| !function.symbol.span.is_none()) {
            routines.entry(function.symbol.span).or_insert((&function.symbol.name, false)).1 |= function.calls > 0;
            let (code, graph) = (&function.body.instructions, FlowGraph::new(&function.body));
            for block in graph.blocks().filter(|&block| graph.is_reachable(block)) {
                let Some(position) = graph.instructions(block).last() else { continue };
                let starts: Vec<usize> = graph.successors(block).map(|next| graph.instructions(next).start).collect();
                let firsts = starts.iter().map(|&start| code[start..].iter().find(|next| next.op != Op::Label));
                let is_check = firsts.clone().flatten().any(|first| first.op == Op::Trap);
                if code[position].op.info().flow != Flow::Branch || code[position].span.is_none() || is_check {
                    continue;
                }
                // A test of constants is how compilers write `while 1`. It matters only if it cuts code off.
                let is_constant = code[position].reads().next().is_none();
                if is_constant && starts.iter().all(|&start| function.has_reached(start)) {
                    continue;
                }
                let branch = branches.entry((code[position].span, position)).or_default();
                for ((count, place), (more, first)) in (branch.counts.iter_mut().zip(&mut branch.places))
                    .zip([function.jumps(position), function.passes[position]].into_iter().zip(firsts))
                {
                    *count = count.saturating_add(more);
                    *place =
                        first.map(|first| first.span).filter(|span| !span.is_none() && *span != code[position].span);
                }
            }
        }
        let uncalled = routines.iter().filter(|(_, (_, is_called))| !is_called);
        let mut warnings: Vec<Diagnostic> = uncalled
            .map(|(&span, (name, _))| Diagnostic::warning(span, format!("`{name}` was never called")))
            .collect();
        let called = routines.len() - warnings.len();
        for (&(span, _), Branch { counts, places }) in &branches {
            let (runs, missed) = match *counts {
                [0, runs] if runs > 0 => (runs, places[0]),
                [runs, 0] if runs > 0 => (runs, places[1]),
                _ => continue,
            };
            let times = if runs == 1 { "ran once".into() } else { format!("went the same way all {runs} times") };
            let mut warning =
                Diagnostic::warning(span, "a branch was never taken").with_label(format!("this test {times}"));
            warning.related.extend(missed.map(|place| (place, "it never led here".into())));
            warnings.push(warning);
        }
        warnings.sort_by_key(|warning| warning.span);
        let taken = branches.values().flat_map(|branch| branch.counts).filter(|&count| count > 0).count();
        let (branches, routines) = (2 * branches.len(), routines.len());
        (warnings, format!("coverage: {taken} of {branches} branches taken, {called} of {routines} routines called"))
    }
}

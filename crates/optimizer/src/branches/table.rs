//! Turns a chain of branches that compare one value with constants into a `JUMP_TABLE`.

use std::collections::BTreeMap;

use rootstock_machine::{Kind, Op, Operand, Value};

use crate::graph::{Edge, Graph, plain};

const FEWEST_CASES: usize = 5;

/// A table may have this many entries for each case.
const SPARSEST: usize = 8;

/// A chain that is left after fewer tests than this, on average, is quicker as it is.
const FEWEST_TESTS: f32 = 2.5;

/// The value and the constant that a block compares, and its edges for equal and for not.
fn case(graph: &Graph, block: usize) -> Option<(Operand, i64, &Edge, &Edge)> {
    let (op @ (Op::JumpEq | Op::JumpNe), &[value, constant]) = (graph[block].exit.op, graph[block].exit.inputs())
    else {
        return None;
    };
    let (equal, edges) = (usize::from(op == Op::JumpNe), &graph[block].edges);
    graph.body.kind_of(value).filter(|kind| kind.is_integer())?;
    Some((value, constant.word()? as i64, &edges[equal], &edges[1 - equal]))
}

pub(crate) fn make_tables(graph: &mut Graph) {
    let (ways_in, mut is_taken) = (graph.ways_in(), vec![false; graph.blocks.len()]);
    for first in 0..graph.blocks.len() {
        let Some((value, ..)) = case(graph, first).filter(|_| !is_taken[first]) else { continue };
        let (mut cases, mut otherwise) = (BTreeMap::new(), Edge::new(first, Vec::new()));
        let (mut tests, mut chain) = (0.0, Vec::new());
        while let Some((_, constant, equal, other)) = case(graph, otherwise.to).filter(|case| case.0 == value)
            && (cases.is_empty() || graph[otherwise.to].code.is_empty() && ways_in[otherwise.to].len() == 1)
        {
            cases.entry(constant).or_insert_with(|| Edge { share: otherwise.share * equal.share, ..equal.clone() });
            chain.push(otherwise.to);
            tests += otherwise.share;
            otherwise = Edge { share: otherwise.share * other.share, ..other.clone() };
        }
        chain.iter().for_each(|&block| is_taken[block] = true);
        let (Some((&least, _)), Some((&most, _))) = (cases.first_key_value(), cases.last_key_value()) else { continue };
        let is_dense = most.abs_diff(least) < (SPARSEST * cases.len()) as u64;
        if cases.len() >= FEWEST_CASES && is_dense && (tests >= FEWEST_TESTS || graph.is_estimate) {
            let kind = graph.body.kind_of(value).unwrap_or(Kind::I32);
            let index = graph.compute(first, Op::Sub, kind, &[value, Value::from_word(kind, least as u64).into()]);
            let entries = (least..=most)
                .map(|constant| cases.remove(&constant).unwrap_or_else(|| Edge { share: 0.0, ..otherwise.clone() }));
            graph[first].edges = [otherwise.clone()].into_iter().chain(entries).collect();
            graph[first].exit = plain(Op::JumpTable, &[], &[index]);
        }
    }
    graph.reorder();
}

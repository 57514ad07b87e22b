//! The immediate dominator of each block, by the method of Lengauer and Tarjan.

use super::Graph;

const NONE: usize = usize::MAX;

/// Blocks go by their numbers in a depth-first walk.
struct Forest {
    semidominators: Vec<usize>,
    ancestors: Vec<usize>,
    /// The block with the least semidominator on the way from each to its ancestor.
    best: Vec<usize>,
    path: Vec<usize>,
}

impl Forest {
    /// The block with the least semidominator on the way to the root, which it shortens.
    fn best_above(&mut self, block: usize) -> usize {
        let mut top = block;
        while self.ancestors[top] != NONE && self.ancestors[self.ancestors[top]] != NONE {
            self.path.push(top);
            top = self.ancestors[top];
        }
        while let Some(lower) = self.path.pop() {
            let upper = self.ancestors[lower];
            if self.semidominators[self.best[upper]] < self.semidominators[self.best[lower]] {
                self.best[lower] = self.best[upper];
            }
            self.ancestors[lower] = self.ancestors[upper];
        }
        self.best[block]
    }
}

/// Every block must be reachable. The entry gets itself.
pub(super) fn immediate_dominators(graph: &Graph, ways_in: &[Vec<(usize, usize)>]) -> Vec<usize> {
    let count = graph.blocks.len();
    let (mut numbers, mut blocks, mut parents) = (vec![NONE; count], Vec::new(), Vec::new());
    let mut pending = vec![(0, 0)];
    while let Some((block, parent)) = pending.pop() {
        if numbers[block] == NONE {
            numbers[block] = blocks.len();
            pending.extend(graph[block].edges.iter().map(|edge| (edge.to, blocks.len())));
            blocks.push(block);
            parents.push(parent);
        }
    }
    let all = || (0..count).collect();
    let mut forest = Forest { semidominators: all(), ancestors: vec![NONE; count], best: all(), path: Vec::new() };
    // For each block, a list of those whose semidominator it is: the first, and the next of each.
    let (mut firsts, mut nexts, mut dominators) = (vec![NONE; count], vec![NONE; count], vec![0; count]);
    for (block, &parent) in parents.iter().enumerate().skip(1).rev() {
        for way in &ways_in[blocks[block]] {
            let best = forest.best_above(numbers[way.0]);
            forest.semidominators[block] = forest.semidominators[block].min(forest.semidominators[best]);
        }
        nexts[block] = std::mem::replace(&mut firsts[forest.semidominators[block]], block);
        forest.ancestors[block] = parent;
        let mut waiting = std::mem::replace(&mut firsts[parent], NONE);
        while waiting != NONE {
            let best = forest.best_above(waiting);
            dominators[waiting] =
                if forest.semidominators[best] < forest.semidominators[waiting] { best } else { parent };
            waiting = nexts[waiting];
        }
    }
    for block in 1..count {
        if dominators[block] != forest.semidominators[block] {
            dominators[block] = dominators[dominators[block]];
        }
    }
    numbers.into_iter().map(|number| blocks[dominators[number]]).collect()
}

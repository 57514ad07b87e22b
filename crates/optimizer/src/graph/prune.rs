//! Drops what the other passes leave behind: dead blocks, needless parameters, unused results.

use rootstock_machine::{Op, Operand, Register};

use super::{Block, Edge, Graph, is_pure};

/// Each round finds the needless parameters of one more of the loops that lie inside one another.
const MOST_ROUNDS: usize = 8;

impl Graph {
    /// Each register must be set once. Afterwards the blocks are in reverse postorder.
    pub fn prune(&mut self) {
        self.reorder();
        self.replace_needless_parameters();
        self.drop_unused();
        self.join_blocks();
        self.reorder();
    }

    /// Keeps the blocks that can be reached, in reverse postorder.
    pub fn reorder(&mut self) {
        let mut numbers = vec![None; self.blocks.len()];
        let (mut order, mut path) = (Vec::with_capacity(numbers.len()), vec![(0, self[0].edges.iter())]);
        while let Some((block, edges)) = path.last_mut() {
            match edges.find(|edge| numbers[edge.to].replace(0).is_none()) {
                Some(edge) => path.push((edge.to, self[edge.to].edges.iter())),
                None => {
                    order.push(*block);
                    path.pop();
                }
            }
        }
        order.iter().rev().enumerate().for_each(|(number, &block)| numbers[block] = Some(number));
        let mut old: Vec<Option<Block>> = self.blocks.drain(..).map(Some).collect();
        self.blocks.extend(order.iter().rev().filter_map(|&block| old[block].take()));
        for edge in self.blocks.iter_mut().flat_map(|block| &mut block.edges) {
            edge.to = numbers[edge.to].unwrap_or(0);
        }
    }

    /// For each block, the edges that lead to it, each as its block and its position there.
    pub fn ways_in(&self) -> Vec<Vec<(usize, usize)>> {
        let mut ways = vec![Vec::new(); self.blocks.len()];
        for (from, block) in self.blocks.iter().enumerate() {
            block.edges.iter().enumerate().for_each(|(position, edge)| ways[edge.to].push((from, position)));
        }
        ways
    }

    /// Replaces each parameter that only ever gets one value.
    pub fn replace_needless_parameters(&mut self) {
        let ways_in = self.ways_in();
        let mut replacements: Vec<Option<Operand>> = vec![None; self.body.registers.len()];
        let resolve = |replacements: &[Option<Operand>], mut value: Operand| {
            while let Some(earlier) = value.register().and_then(|register| replacements[register.index()]) {
                value = earlier;
            }
            value
        };
        for _ in 0..MOST_ROUNDS {
            let mut has_found = false;
            for (block, ways) in self.blocks.iter().zip(&ways_in) {
                for (at, &parameter) in block.parameters.iter().enumerate() {
                    let given =
                        ways.iter().map(|&(from, edge)| resolve(&replacements, self[from].edges[edge].arguments[at]));
                    let mut others = given.filter(|&value| value != parameter.into());
                    if replacements[parameter.index()].is_none()
                        && let Some(only) = others.next().filter(|&first| others.all(|value| value == first))
                    {
                        (replacements[parameter.index()], has_found) = (Some(only), true);
                    }
                }
            }
            if !has_found {
                break;
            }
        }
        self.blocks.iter_mut().flat_map(Block::inputs_mut).for_each(|input| *input = resolve(&replacements, *input));
    }

    pub fn drop_unused(&mut self) {
        let (ways_in, body) = (self.ways_in(), &self.body);
        let is_optional =
            |instruction: &_| is_pure(body, instruction) || matches!(instruction.op, Op::ContextGet | Op::HostGet);
        // For a result that may be dropped: its block, and its position among the parameters and then the code.
        let mut sources = vec![None; body.registers.len()];
        let mut pending: Vec<Register> = Vec::new();
        for (number, block) in self.blocks.iter().enumerate() {
            block
                .parameters
                .iter()
                .enumerate()
                .for_each(|(at, parameter)| sources[parameter.index()] = Some((number, at)));
            for (instruction, at) in block.code.iter().chain([&block.exit]).zip(block.parameters.len()..) {
                match instruction.result().filter(|_| is_optional(instruction)) {
                    Some(result) => sources[result.index()] = Some((number, at)),
                    None => pending.extend(instruction.reads()),
                }
            }
        }
        while let Some(register) = pending.pop() {
            let Some((block, at)) = sources[register.index()].take() else { continue };
            match at.checked_sub(self[block].parameters.len()) {
                Some(at) => pending.extend(self[block].code[at].reads()),
                None => {
                    let given = ways_in[block].iter().map(|&(from, edge)| self[from].edges[edge].arguments[at]);
                    pending.extend(given.filter_map(Operand::register));
                }
            }
        }
        let is_used = |register: Register| sources[register.index()].is_none();
        for (block, ways) in ways_in.into_iter().enumerate() {
            let mut parameters = std::mem::take(&mut self[block].parameters);
            for (from, edge) in ways {
                let mut of = parameters.iter();
                self[from].edges[edge].arguments.retain(|_| of.next().is_some_and(|&parameter| is_used(parameter)));
            }
            parameters.retain(|&parameter| is_used(parameter));
            self[block].parameters = parameters;
            self[block].code.retain(|instruction| instruction.results().all(is_used));
        }
    }

    /// Leads edges past empty blocks, and joins a block to the only one that it follows.
    fn join_blocks(&mut self) {
        for block in (0..self.blocks.len()).rev() {
            for position in 0..self[block].edges.len() {
                let (edge, next) = (&self[block].edges[position], &self[self[block].edges[position].to]);
                if next.exit.op == Op::Jump && next.code.is_empty() && next.parameters.is_empty() {
                    self[block].edges[position] = Edge { share: edge.share, ..next.edges[0].clone() };
                }
            }
        }
        self.reorder();
        let ways_in = self.ways_in();
        for block in 0..self.blocks.len() {
            while let [Edge { to, ref arguments, .. }] = self[block].edges[..]
                && self[block].exit.op == Op::Jump
                && arguments.is_empty()
                && ways_in[to].len() == 1
                && to > block
            {
                // What is left in its place can no longer be reached.
                let next = std::mem::replace(&mut self[to], Block::before(Edge::new(to, Vec::new()), 0.0));
                let joined = &mut self[block];
                joined.code.extend(next.code);
                (joined.exit, joined.edges) = (next.exit, next.edges);
                joined.is_unlikely |= next.is_unlikely && block != 0;
            }
        }
    }
}

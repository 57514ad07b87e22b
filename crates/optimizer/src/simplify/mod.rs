//! Does nothing twice, and nothing whose outcome is known: one walk down the tree of dominators
//! that numbers values, applies [algebra], decides [branches](facts) and forwards [memory].

mod algebra;
mod facts;
mod memory;

use rootstock_machine::{Body, Instruction, Kind, Op, Operand, Register};
use rustc_hash::FxHashMap;

use self::facts::{Facts, Verdict};
use self::memory::Contents;
use crate::effects::{Effects, Surroundings, access};
use crate::graph::{Graph, Shape, is_pure, plain, sees_address};

/// An instruction whose result follows from its inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Expression {
    op: Op,
    /// Of the result.
    kind: Kind,
    /// Those that it does not take are zero.
    inputs: [Operand; 3],
}

struct Simplifier<'a> {
    around: &'a Surroundings<'a>,
    shape: &'a Shape,
    body: &'a mut Body,
    /// For each register of the old code, the value that stands for it.
    replacements: Vec<Operand>,
    definitions: FxHashMap<Register, Expression>,
    /// Where each expression was last computed.
    computed: FxHashMap<Expression, (Register, usize)>,
    facts: Facts,
    contents: Contents,
    block: usize,
    /// The block's new code so far.
    code: Vec<Instruction>,
    /// The instruction that the new ones stand for.
    source: Instruction,
}

pub(crate) fn simplify(around: &Surroundings, graph: &mut Graph) {
    let shape = &Shape::new(graph);
    let effects: Vec<Effects> =
        shape.loops.iter().map(|round| around.effects_of_blocks(graph, &round.blocks)).collect();
    let Graph { body, blocks, .. } = graph;
    let mut simplifier = Simplifier {
        around,
        shape,
        replacements: (0..body.registers.len() as u32).map(|number| Register(number).into()).collect(),
        body,
        definitions: FxHashMap::default(),
        computed: FxHashMap::default(),
        facts: Facts::default(),
        contents: Contents::default(),
        block: 0,
        code: Vec::new(),
        source: plain(Op::Jump, &[], &[]),
    };
    // For each block: the edges to it that may be taken, and what memory holds on all of them.
    let mut arrivals: Vec<(Vec<(usize, usize)>, Contents)> = vec![Default::default(); blocks.len()];
    for block in shape.walk() {
        let (ways, contents) = std::mem::take(&mut arrivals[block]);
        (simplifier.block, simplifier.contents) = (block, contents);
        simplifier.facts.enter(block, shape);
        let closes_cycle = |way: &&(usize, usize)| way.0 >= block;
        let cycles = shape.ways_in[block].iter().filter(closes_cycle).count();
        if cycles > 0 {
            let is_plain_loop =
                |&number: &usize| shape.loops[number].head() == block && shape.loops[number].back_edges.len() == cycles;
            let known = shape.innermost[block].filter(is_plain_loop).map(|number| effects[number].clone());
            simplifier.contents.forget(&known.unwrap_or_else(Effects::anything));
        } else if let [(from, edge)] = ways[..] {
            for (parameter, &argument) in blocks[block].parameters.iter().zip(&blocks[from].edges[edge].arguments) {
                simplifier.replacements[parameter.index()] = argument;
            }
            simplifier.assume(&blocks[from].exit, edge == 0);
        }

        let own = &mut blocks[block];
        own.code.drain(..).for_each(|instruction| simplifier.instruction(instruction));
        own.inputs_mut().for_each(|input| *input = simplifier.replacement(*input));
        if let Some(edge) = simplifier.exit(&mut own.exit, own.edges.len()) {
            own.decide(edge);
        }
        own.code.append(&mut simplifier.code);
        let may_run = block == 0 || cycles > 0 || !ways.is_empty();
        for (position, edge) in own.edges.iter().enumerate().filter(|(_, edge)| may_run && edge.to > block) {
            let (ways, contents) = &mut arrivals[edge.to];
            if ways.is_empty() {
                contents.clone_from(&simplifier.contents)
            } else {
                contents.meet(&simplifier.contents)
            }
            ways.push((block, position));
        }
    }
    graph.prune();
}

impl Simplifier<'_> {
    fn replacement(&self, old: Operand) -> Operand {
        old.register().map_or(old, |register| self.replacements[register.index()])
    }

    fn kind_of(&self, value: Operand) -> Kind {
        self.body.kind_of(value).unwrap_or(Kind::I32)
    }

    /// The operation and the first two inputs that gave a value, if that is known.
    fn definition(&self, value: Operand) -> Option<(Op, Operand, Operand)> {
        self.definitions.get(&value.register()?).map(|known| (known.op, known.inputs[0], known.inputs[1]))
    }

    fn instruction(&mut self, mut instruction: Instruction) {
        instruction.inputs_mut().iter_mut().for_each(|input| *input = self.replacement(*input));
        (self.source.span, self.source.inlined) = (instruction.span, instruction.inlined);
        let is_checked = instruction.op.info().effect == rootstock_machine::Effect::Checked;
        let result = instruction.result();
        let value = if access(&instruction).is_some() {
            self.guest_access(instruction)
        } else if matches!(instruction.op, Op::ContextGet | Op::ContextPut) {
            self.context_access(instruction)
        } else if instruction.op == Op::Set && self.kind_of(instruction.operands[0]) == Kind::I32 {
            Some(self.address_of(instruction.inputs()[0]))
        } else if (is_checked || is_pure(self.body, &instruction)) && !sees_address(self.body, &instruction) {
            Some(self.make(instruction.op, self.kind_of(instruction.operands[0]), instruction.inputs()))
        } else {
            if let Some(result) =
                result.filter(|&result| instruction.op == Op::Set && self.kind_of(result.into()) == Kind::Ref)
            {
                // Such an object is not on the heap, so its address stays good.
                let inputs = [instruction.inputs()[0], 0.into(), 0.into()];
                self.definitions.insert(result, Expression { op: Op::Set, kind: Kind::Ref, inputs });
            }
            self.contents.forget(&self.around.effects(&instruction));
            self.code.push(instruction);
            None
        };
        if let (Some(result), Some(value)) = (result, value) {
            self.replacements[result.index()] = value;
        }
    }

    /// The value of an expression as it stands, which is computed unless it has been.
    fn number(&mut self, op: Op, kind: Kind, inputs: &[Operand]) -> Operand {
        let expression =
            Expression { op, kind, inputs: [0, 1, 2].map(|at| inputs.get(at).copied().unwrap_or(0.into())) };
        if let Some(&(known, block)) = self.computed.get(&expression)
            && self.shape.dominates(block, self.block)
        {
            return known.into();
        }
        let result = self.body.add_register(kind);
        self.code.push(self.source.derive(op, &[result], inputs));
        self.computed.insert(expression, (result, self.block));
        self.definitions.insert(result, expression);
        self.learn(result, expression);
        result.into()
    }

    /// Simplifies the end of a block, and gives the edge that it takes if that is known.
    fn exit(&mut self, exit: &mut Instruction, edges: usize) -> Option<usize> {
        (self.source.span, self.source.inlined) = (exit.span, exit.inlined);
        if exit.op == Op::JumpTable {
            return exit.inputs()[0].word().map(|index| if index < edges as u64 - 1 { index as usize + 1 } else { 0 });
        }
        match self.compare(exit.op.comparison()?, exit.inputs()[0], exit.inputs()[1]) {
            Verdict::Known(holds) => Some(usize::from(!holds)),
            Verdict::Open(comparison, a, b) => {
                *exit = exit.derive(comparison.branch()?, &[], &[a, b]);
                None
            }
        }
    }
}

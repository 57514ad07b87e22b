//! Finds the values that change by the same amount in each round, and the test that counts the rounds.

use rootstock_machine::{Instruction, Kind, Op, Operand, Register};
use rustc_hash::FxHashMap;

use crate::graph::{Graph, Loop, is_pure, sees_address};
use crate::guard::Guard;

/// Keeps the products of slopes and distances within 64 bits.
pub(super) const STEEPEST: i64 = 1 << 20;

/// What a round adds to an `i32`: a number, times a register that the loop does not set if there is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Slope(pub i64, pub Option<Register>);

pub(super) const FLAT: Slope = Slope(0, None);

impl Slope {
    fn plus(self, other: Slope, factor: i64) -> Option<Slope> {
        let (sum, unit) =
            (self.0 + factor.checked_mul(other.0).filter(|term| term.abs() <= STEEPEST)?, self.1.or(other.1));
        let is_alike = self.0 == 0 || other.0 == 0 || self.1 == other.1;
        (is_alike && sum.abs() <= STEEPEST).then_some(Slope(sum, unit.filter(|_| sum != 0)))
    }
}

/// A branch that stays in the loop as long as `value`, which has a slope, compares so with `bound`, which has none.
#[derive(Clone, Copy, Debug)]
pub(super) struct Test {
    pub block: usize,
    pub staying_edge: usize,
    pub comparison: Op,
    pub value: Operand,
    pub bound: Operand,
    pub slope: Slope,
}

pub(super) struct Inductions {
    parameters: Vec<Register>,
    /// For each register that the loop sets, its slope if it has one.
    slopes: FxHashMap<Register, Option<Slope>>,
    definitions: FxHashMap<Register, Instruction>,
}

impl Inductions {
    /// The loop has one back edge.
    pub fn new(graph: &Graph, round: &Loop) -> Inductions {
        let code = || round.blocks.iter().flat_map(|&block| &graph[block].code);
        let is_plain =
            |instruction: &&Instruction| is_pure(&graph.body, instruction) && !sees_address(&graph.body, instruction);
        let mut found = Inductions {
            parameters: graph[round.head()].parameters.clone(),
            slopes: round.blocks.iter().flat_map(|&block| graph[block].results()).map(|set| (set, None)).collect(),
            definitions: code().filter(is_plain).filter_map(|one| Some((one.result()?, one.clone()))).collect(),
        };
        let (last, edge) = round.back_edges[0];
        let next_values = graph[round.head()].parameters.iter().zip(&graph[last].edges[edge].arguments);
        let steps: Vec<_> =
            next_values.map(|(&parameter, &next)| (parameter, found.step(graph, parameter, next))).collect();
        found.slopes.extend(steps);
        for instruction in code().filter(is_plain) {
            let slope = found.derive(graph, instruction);
            found.slopes.extend(instruction.results().map(|result| (result, slope)));
        }
        found
    }

    fn step(&self, graph: &Graph, parameter: Register, next: Operand) -> Option<Slope> {
        let sum = self.definitions.get(&next.register()?).filter(|sum| sum.op == Op::Add)?;
        let at = sum.inputs().iter().position(|&input| input == parameter.into())?;
        match sum.inputs()[1 - at] {
            _ if graph.body.registers[parameter.index()] != Kind::I32 => None,
            Operand::Register(step) => (!self.slopes.contains_key(&step)).then_some(Slope(1, Some(step))),
            step => FLAT.plus(Slope(1, None), step.word()? as i64),
        }
    }

    fn derive(&self, graph: &Graph, instruction: &Instruction) -> Option<Slope> {
        let slopes: Vec<Slope> = instruction.inputs().iter().map(|&input| self.slope(input)).collect::<Option<_>>()?;
        let constant = || instruction.inputs()[1].word().map(|word| word as i64);
        match instruction.op {
            _ if slopes.iter().all(|&slope| slope == FLAT) => Some(FLAT),
            _ if graph.body.kind_of(instruction.operands[0]) != Some(Kind::I32) => None,
            Op::Add => slopes[0].plus(slopes[1], 1),
            Op::Sub => slopes[0].plus(slopes[1], -1),
            Op::Mul => FLAT.plus(slopes[0], constant()?),
            Op::Shl => FLAT.plus(slopes[0], 1 << (constant()? & 31)),
            _ => None,
        }
    }

    pub fn slope(&self, value: Operand) -> Option<Slope> {
        value.register().and_then(|register| self.slopes.get(&register).copied()).unwrap_or(Some(FLAT))
    }

    /// The test that a block ends in, if it is one.
    pub fn test(&self, graph: &Graph, round: &Loop, block: usize) -> Option<Test> {
        let (exit, edges) = (&graph[block].exit, &graph[block].edges);
        let (comparison, &[a, b]) = (exit.op.comparison()?, exit.inputs()) else { return None };
        (round.contains(edges[0].to) != round.contains(edges[1].to)).then_some(())?;
        let staying_edge = usize::from(round.contains(edges[1].to));
        let comparison = if staying_edge == 0 { comparison } else { comparison.opposite(graph.body.kind_of(a)?)? };
        let (comparison, value, bound, slope) = match (self.slope(a)?, self.slope(b)?) {
            (slope, FLAT) => (comparison, a, b, slope),
            (FLAT, slope) => (comparison.mirrored(), b, a, slope),
            _ => return None,
        };
        Some(Test { block, staying_edge, comparison, value, bound, slope })
    }

    /// Computes what a value that has a slope is in the round that the guard's fallback starts.
    pub fn first(&self, guard: &mut Guard, value: Operand) -> Operand {
        let mut known = self.parameters.iter().copied().zip(guard.fallback.arguments.iter().copied()).collect();
        self.repeat(guard, value, &mut known)
    }

    fn repeat(&self, guard: &mut Guard, value: Operand, known: &mut FxHashMap<Register, Operand>) -> Operand {
        let Some(register) = value.register() else { return value };
        let Some(instruction) = self.definitions.get(&register).filter(|_| !known.contains_key(&register)) else {
            return known.get(&register).copied().unwrap_or(value);
        };
        let inputs: Vec<Operand> = instruction.inputs().iter().map(|&input| self.repeat(guard, input, known)).collect();
        *known.entry(register).or_insert(guard.repeat(instruction, &inputs))
    }
}

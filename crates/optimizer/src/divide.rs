//! Makes division cheap: a remainder that is spelt out becomes `REM`, and a constant divisor a
//! multiplication, as Granlund and Montgomery describe it.

use rootstock_machine::{Instruction, Kind, Op, Operand, Register, Value};
use rustc_hash::FxHashMap;

use crate::graph::Graph;

/// Turns `a - a / b * b` into `REM`, where the quotient is wanted for nothing else.
pub(crate) fn find_remainders(graph: &mut Graph) {
    let uses = graph.uses();
    for code in graph.blocks.iter_mut().map(|block| &mut block.code) {
        let mut positions = FxHashMap::<Operand, usize>::default();
        for at in 0..code.len() {
            let source = |value: Operand, op: Op| positions.get(&value).copied().filter(|&at| code[at].op == op);
            let division = || {
                let (Op::Sub, &[a, product]) = (code[at].op, code[at].inputs()) else { return None };
                let factors = code[source(product, Op::Mul)?].inputs();
                let is_of = |side: usize| {
                    source(factors[side], Op::Div).filter(|&at| code[at].inputs() == [a, factors[1 - side]])
                };
                is_of(0).or_else(|| is_of(1)).filter(|_| graph.body.kind_of(a) != Some(Kind::F64))
            };
            match (division(), code[at].result()) {
                (Some(division), Some(result)) => {
                    code[division].op = Op::Rem;
                    code[at] = code[at].derive(Op::Set, &[result], &code[division].operands[..1]);
                }
                (_, Some(result)) if uses[result.index()] == 1 => _ = positions.insert(result.into(), at),
                _ => {}
            }
        }
    }
}

/// Replaces each division by a constant, and each multiplication that one addition can do.
pub(crate) fn reduce_strength(graph: &mut Graph) {
    for block in 0..graph.blocks.len() {
        for instruction in std::mem::take(&mut graph[block].code) {
            let kind = graph.body.kind_of_instruction(&instruction);
            match (Writer { graph, block, kind }.reduce(&instruction), instruction.results().collect::<Vec<Register>>())
            {
                (Some(value), results) => graph[block].code.push(instruction.derive(Op::Set, &results, &[value])),
                (None, _) => graph[block].code.push(instruction),
            }
        }
    }
}

struct Writer<'a> {
    graph: &'a mut Graph,
    block: usize,
    kind: Kind,
}

impl Writer<'_> {
    fn bits(&self) -> u32 {
        8 * self.kind.bytes()
    }

    fn with(&mut self, op: Op, a: Operand, b: Operand) -> Operand {
        self.graph.compute(self.block, op, self.kind, &[a, b])
    }

    fn by(&mut self, op: Op, a: Operand, number: impl Into<u64>) -> Operand {
        self.with(op, a, Value::from_word(self.kind, number.into()).into())
    }

    /// Does `work` on an `i32` in 64 bits.
    fn widely(&mut self, extend: Op, x: Operand, work: impl FnOnce(&mut Writer, Operand) -> Operand) -> Operand {
        let wide = self.graph.compute(self.block, extend, Kind::I64, &[x]);
        let result = work(&mut Writer { graph: self.graph, block: self.block, kind: Kind::I64 }, wide);
        self.graph.compute(self.block, Op::Wrap, Kind::I32, &[result])
    }

    fn reduce(&mut self, instruction: &Instruction) -> Option<Operand> {
        let &[x, divisor] = instruction.inputs() else { return None };
        let word = divisor.word().filter(|&word| word != 0 && self.kind.is_integer())?;
        let unsigned = word & u64::MAX >> (64 - self.bits());
        let quotient = match instruction.op {
            Op::Mul if matches!(word, 3 | 5 | 9) => {
                let shifted = self.by(Op::Shl, x, word.ilog2());
                return Some(self.with(Op::Add, x, shifted));
            }
            Op::URem if unsigned.is_power_of_two() => return Some(self.by(Op::And, x, unsigned - 1)),
            Op::UDiv | Op::URem => self.unsigned_quotient(x, unsigned),
            Op::Div | Op::Rem => {
                let quotient = self.signed_quotient(x, (word as i64).unsigned_abs());
                self.by(Op::Mul, quotient, (word as i64).signum() as u64)
            }
            _ => return None,
        };
        if matches!(instruction.op, Op::Div | Op::UDiv) {
            return Some(quotient);
        }
        let whole = self.with(Op::Mul, quotient, divisor);
        Some(self.with(Op::Sub, x, whole))
    }

    fn signed_quotient(&mut self, x: Operand, divisor: u64) -> Operand {
        let (bits, log) = (self.bits(), (divisor - 1).bit_width());
        let sign = self.by(Op::Sar, x, bits - 1);
        if divisor == 1 {
            return x;
        }
        if divisor.is_power_of_two() {
            let bias = self.by(Op::Shr, if log == 1 { x } else { sign }, bits - log);
            let biased = self.with(Op::Add, x, bias);
            return self.by(Op::Sar, biased, log);
        }
        let reciprocal = ((1_u128 << (bits - 1 + log)) / u128::from(divisor) + 1) as u64;
        let floor = if self.kind == Kind::I32 {
            self.widely(Op::Extend, x, |wide, x| {
                let product = wide.by(Op::Mul, x, reciprocal);
                wide.by(Op::Sar, product, bits - 1 + log)
            })
        } else {
            // The reciprocal has its top bit set, so a signed product is short of one `x`.
            let high = self.by(Op::MulHigh, x, reciprocal);
            let whole = self.with(Op::Add, high, x);
            self.by(Op::Sar, whole, log - 1)
        };
        self.with(Op::Sub, floor, sign)
    }

    fn unsigned_quotient(&mut self, x: Operand, divisor: u64) -> Operand {
        if divisor.is_power_of_two() {
            return self.by(Op::Shr, x, divisor.ilog2());
        }
        if self.kind == Kind::I32 {
            return self.widely(Op::UExtend, x, |wide, x| wide.by(Op::UMulHigh, x, u64::MAX / divisor + 1));
        }
        let (log, divisor) = (divisor.ilog2() + 1, u128::from(divisor));
        let high = self.by(Op::UMulHigh, x, ((((1 << log) - divisor) << 64) / divisor + 1) as u64);
        let rest = self.with(Op::Sub, x, high);
        let half = self.by(Op::Shr, rest, 1_u32);
        let sum = self.with(Op::Add, high, half);
        self.by(Op::Shr, sum, log - 1)
    }
}

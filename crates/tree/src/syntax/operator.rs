//! The operators of `binop` and the relations of `cjump`.

use rootstock_machine::Op;

use super::Type::{self, Float, Int};

/// An operator or a relation: a row of one table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Operator(u8);

/// The word, the symbol, the instruction and the type of the operands.
const TABLE: &[(&str, &str, Op, Type)] = &[
    ("add", "+", Op::Add, Int),
    ("sub", "-", Op::Sub, Int),
    ("mul", "*", Op::Mul, Int),
    ("div", "/", Op::Div, Int),
    ("eq", "=", Op::JumpEq, Int),
    ("ne", "<>", Op::JumpNe, Int),
    ("lt", "<", Op::JumpLt, Int),
    ("gt", ">", Op::JumpGt, Int),
    ("le", "<=", Op::JumpLe, Int),
    ("ge", ">=", Op::JumpGe, Int),
    ("mod", "%", Op::Rem, Int),
    ("and", "&", Op::And, Int),
    ("or", "|", Op::Or, Int),
    ("xor", "^", Op::Xor, Int),
    ("lshift", "<<", Op::Shl, Int),
    ("rshift", ">>>", Op::Shr, Int),
    ("arshift", ">>", Op::Sar, Int),
    ("ult", "<u", Op::JumpULt, Int),
    ("ugt", ">u", Op::JumpUGt, Int),
    ("ule", "<=u", Op::JumpULe, Int),
    ("uge", ">=u", Op::JumpUGe, Int),
    ("addF", "+.", Op::Add, Float),
    ("subF", "-.", Op::Sub, Float),
    ("mulF", "*.", Op::Mul, Float),
    ("divF", "/.", Op::Div, Float),
    ("eqF", "=.", Op::JumpEq, Float),
    ("neF", "<>.", Op::JumpNe, Float),
    ("ltF", "<.", Op::JumpLt, Float),
    ("gtF", ">.", Op::JumpGt, Float),
    ("leF", "<=.", Op::JumpLe, Float),
    ("geF", ">=.", Op::JumpGe, Float),
];

/// The rows whose symbols are Tree too. The other symbols are only for showing.
const SPELT_BY_SYMBOL: [std::ops::Range<usize>; 2] = [0..11, 21..25];

impl Operator {
    pub const ADD: Operator = Operator(0);
    pub const SUB: Operator = Operator(1);

    /// The operator with this word, or this symbol, bare or in parentheses.
    pub(super) fn spelt(spelling: &[u8]) -> Option<Operator> {
        // EPITA's compiler drops a letter.
        let word = if spelling == b"lshft" { b"lshift" } else { spelling };
        let symbol = spelling.strip_circumfix(b"(", b")").unwrap_or(spelling);
        let by_word = TABLE.iter().position(|row| row.0.as_bytes().eq_ignore_ascii_case(word));
        let by_symbol = || SPELT_BY_SYMBOL.into_iter().flatten().find(|&row| TABLE[row].1.as_bytes() == symbol);
        by_word.or_else(by_symbol).map(|row| Operator(row as u8))
    }

    pub fn word(self) -> &'static str {
        TABLE[self.0 as usize].0
    }

    /// The instruction: a compare-and-branch for a relation.
    pub fn op(self) -> Op {
        TABLE[self.0 as usize].2
    }

    pub fn operand_type(self) -> Type {
        TABLE[self.0 as usize].3
    }

    pub fn symbol(self) -> &'static str {
        TABLE[self.0 as usize].1
    }

    /// The relation that holds just when this one does not. An ordering of floats has none.
    pub fn negated(self) -> Option<Operator> {
        let wanted = (self.op().negated(self.operand_type().kind())?, self.operand_type());
        TABLE.iter().position(|row| (row.2, row.3) == wanted).map(|row| Operator(row as u8))
    }

    pub fn is_relation(self) -> bool {
        self.op().comparison().is_some()
    }
}

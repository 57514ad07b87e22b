//! What the instruction table says of an instruction.

use crate::{Kind, Op};

/// What may stand as an operand.
///
/// All the `Integer`, `Number` and `Any` operands of one instruction are of the same kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// The instruction's kind, which is `i32` or `i64`.
    Integer,
    /// The instruction's kind, which is `i32`, `i64` or `f64`.
    Number,
    /// The instruction's kind, whichever that is.
    Any,
    /// An `i32`.
    I32,
    /// An `i64`.
    I64,
    /// An `f64`.
    F64,
    /// A reference.
    Ref,
    /// An integer of either width, whatever the other operands are.
    EitherInteger,
    /// Any kind, whatever the other operands are.
    Word,
    /// An address or a reference.
    Base,
    /// A function, or a code value in a register.
    Callee,
    /// A constant `i32`.
    Constant,
    /// The address of static data.
    Data,
    /// A `rel_addr`.
    Target,
    /// A message.
    Text,
    /// A thread variable.
    Variable,
    /// An overridable symbol.
    Dynamic,
    /// A block of template values.
    Block,
}

impl Slot {
    /// Whether the operand gives the instruction its kind.
    #[inline]
    pub fn is_generic(self) -> bool {
        matches!(self, Slot::Integer | Slot::Number | Slot::Any)
    }

    /// Whether a register or constant of this kind may stand here.
    #[inline]
    pub fn admits(self, kind: Kind) -> bool {
        match self {
            Slot::Integer | Slot::EitherInteger => kind.is_integer(),
            Slot::Number => kind != Kind::Ref,
            Slot::Any | Slot::Word => true,
            Slot::I32 | Slot::Callee | Slot::Constant | Slot::Data => kind == Kind::I32,
            Slot::I64 => kind == Kind::I64,
            Slot::F64 => kind == Kind::F64,
            Slot::Ref => kind == Kind::Ref,
            Slot::Base => matches!(kind, Kind::I32 | Kind::Ref),
            Slot::Target | Slot::Text | Slot::Variable | Slot::Dynamic | Slot::Block => false,
        }
    }

    /// What belongs here, in a user's words.
    pub fn description(self) -> &'static str {
        match self {
            Slot::Integer | Slot::EitherInteger => "an integer",
            Slot::Number => "a number",
            Slot::Any | Slot::Word => "a number or a reference",
            Slot::I32 => "an i32",
            Slot::I64 => "an i64",
            Slot::F64 => "an f64",
            Slot::Ref => "a reference",
            Slot::Base => "an address or a reference",
            Slot::Callee => "code",
            Slot::Constant => "a constant i32",
            Slot::Data => "static data",
            Slot::Target => "a rel_addr",
            Slot::Text => "a text",
            Slot::Variable => "a thread variable",
            Slot::Dynamic => "an overridable symbol",
            Slot::Block => "a values block",
        }
    }
}

/// The section of the reference that an instruction stands in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    /// Copies.
    Move,
    /// Arithmetic on integers and floats.
    Arithmetic,
    /// Operations on the bits of integers.
    Bits,
    /// Comparisons that give 0 or 1.
    Comparison,
    /// From one kind to another.
    Conversion,
    /// Guest memory, the data stack and thread variables.
    Memory,
    /// Jumps and traps.
    Control,
    /// Calls and returns.
    Call,
    /// Objects and references.
    Object,
    /// Non-local exits.
    Exit,
    /// Coroutines and preemption.
    Coroutine,
    /// Threads and atomics.
    Thread,
    /// Made by the machine for its engines, and refused in a module.
    Internal,
    /// Forms of RASM that the assembler expands to the others, and refused in a module.
    Listing,
}

/// What an instruction does besides setting its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Nothing: its results follow from its inputs.
    Pure,
    /// Its results follow from its inputs, but some inputs make it trap.
    Checked,
    /// It reads or changes the machine's state.
    Stateful,
}

/// Where control goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// To the next instruction.
    Next,
    /// To its target, or to the next instruction.
    Branch,
    /// To one of its targets.
    Jump,
    /// Out of the function.
    Leave,
}

/// A row of the instruction table.
#[derive(Debug)]
pub struct Info {
    /// The name in RASM.
    pub mnemonic: &'static str,
    /// The section of the reference.
    pub group: Group,
    /// The registers that it sets.
    pub results: &'static [Slot],
    /// Any number of further results.
    pub more_results: Option<Slot>,
    /// The operands that it reads.
    pub inputs: &'static [Slot],
    /// Any number of further inputs.
    pub more_inputs: Option<Slot>,
    /// What else it does.
    pub effect: Effect,
    /// Where control goes.
    pub flow: Flow,
    /// What it does, for the reference. It calls the inputs `a`, `b`, `c`.
    pub summary: &'static str,
}

impl Info {
    /// The slots of an instruction with `results` results. Endless if inputs may repeat.
    #[inline]
    pub fn slots(&self, results: usize) -> impl Iterator<Item = Slot> {
        let repeat = |slot: Option<Slot>| std::iter::from_fn(move || slot);
        let results = self.results.iter().copied().chain(repeat(self.more_results)).take(results);
        results.chain(self.inputs.iter().copied()).chain(repeat(self.more_inputs))
    }
}

/// Each comparison, the branch on it, and the branch on its opposite among integers.
const CONDITIONS: [(Op, Op, Op); 10] = [
    (Op::Eq, Op::JumpEq, Op::JumpNe),
    (Op::Ne, Op::JumpNe, Op::JumpEq),
    (Op::Lt, Op::JumpLt, Op::JumpGe),
    (Op::Le, Op::JumpLe, Op::JumpGt),
    (Op::Gt, Op::JumpGt, Op::JumpLe),
    (Op::Ge, Op::JumpGe, Op::JumpLt),
    (Op::ULt, Op::JumpULt, Op::JumpUGe),
    (Op::ULe, Op::JumpULe, Op::JumpUGt),
    (Op::UGt, Op::JumpUGt, Op::JumpULe),
    (Op::UGe, Op::JumpUGe, Op::JumpULt),
];

impl Op {
    /// Whether a module may hold this instruction.
    #[inline]
    pub fn is_stored(self) -> bool {
        !matches!(self.info().group, Group::Internal | Group::Listing)
    }

    /// Whether the collector may run during this instruction of a lowered body.
    #[inline]
    pub fn may_collect(self) -> bool {
        matches!(self, Op::Call | Op::Service | Op::Tick)
    }

    /// Those of a callee's parameters that a call with `count` listed arguments must give. None if
    /// the callee should take a mark, and does not.
    pub fn listed_parameters(self, parameters: &[Kind], count: usize) -> Option<&[Kind]> {
        match self {
            Op::CallMarked | Op::CallTry => parameters.strip_prefix(&[Kind::I64]),
            Op::Coroutine => Some(parameters.get(..count).unwrap_or(parameters)),
            _ => Some(parameters),
        }
    }

    /// The comparison that a compare-and-branch makes.
    pub fn comparison(self) -> Option<Op> {
        CONDITIONS.iter().find(|row| row.1 == self).map(|row| row.0)
    }

    /// The compare-and-branch that makes this comparison.
    pub fn branch(self) -> Option<Op> {
        CONDITIONS.iter().find(|row| row.0 == self).map(|row| row.1)
    }

    /// The comparison that holds just when this one does not, on operands of `kind`.
    pub fn opposite(self, kind: Kind) -> Option<Op> {
        self.branch()?.negated(kind)?.comparison()
    }

    /// Whether this is a comparison of unsigned integers.
    pub fn is_unsigned(self) -> bool {
        matches!(self, Op::ULt | Op::ULe | Op::UGt | Op::UGe)
    }

    /// The comparison that says the same with its operands exchanged.
    pub fn mirrored(self) -> Op {
        const PAIRS: [[Op; 2]; 4] = [[Op::Lt, Op::Gt], [Op::Le, Op::Ge], [Op::ULt, Op::UGt], [Op::ULe, Op::UGe]];
        PAIRS.iter().find(|pair| pair.contains(&self)).map_or(self, |pair| pair[usize::from(pair[0] == self)])
    }

    /// The compare-and-branch that is taken just when this one is not, on operands of `kind`.
    /// An ordering of floats has none, because of NaN.
    pub fn negated(self, kind: Kind) -> Option<Op> {
        let exact = kind != Kind::F64 || matches!(self, Op::JumpEq | Op::JumpNe);
        CONDITIONS.iter().find(|row| exact && row.1 == self).map(|row| row.2)
    }
}

//! A function as a list of instructions: the form that front ends, passes and engines work on.

use rootstock_source::Span;
use smallvec::SmallVec;

use crate::{Flow, FunctionId, Kind, Label, Op, Operand, Register, Signature};

/// An opcode with its operands and its place in the source.
#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    /// The opcode.
    pub op: Op,
    /// How many of the operands are results.
    pub result_count: u16,
    /// The inlined call that this came from, as an index into [`Body::inlined`].
    pub inlined: Option<u32>,
    /// The source that this came from.
    pub span: Span,
    /// The results, then the inputs.
    pub operands: SmallVec<Operand, 3>,
}

impl Instruction {
    /// An instruction that sets `results` from `inputs`.
    #[inline]
    pub fn new(op: Op, results: &[Register], inputs: &[Operand], span: Span) -> Instruction {
        let count = results.len() + inputs.len();
        let operand = |at: usize| results.get(at).map_or_else(|| inputs[at - results.len()], |&result| result.into());
        let operands = match count {
            1 => [operand(0)].into(),
            2 => [operand(0), operand(1)].into(),
            3 => [operand(0), operand(1), operand(2)].into(),
            _ => (0..count).map(operand).collect(),
        };
        let result_count = u16::try_from(results.len()).unwrap_or(u16::MAX);
        Instruction { op, result_count, inlined: None, span, operands }
    }

    /// Another instruction that stands for the same source as this one.
    pub fn derive(&self, op: Op, results: &[Register], inputs: &[Operand]) -> Instruction {
        Instruction { inlined: self.inlined, ..Instruction::new(op, results, inputs, self.span) }
    }

    /// The mark of a place.
    pub fn label(label: Label) -> Instruction {
        Instruction::new(Op::Label, &[], &[label.into()], Span::NONE)
    }

    /// The registers that it sets.
    #[inline]
    pub fn results(&self) -> impl Iterator<Item = Register> {
        self.operands[..self.result_count.into()].iter().filter_map(|operand| operand.register())
    }

    /// The first register that it sets.
    #[inline]
    pub fn result(&self) -> Option<Register> {
        self.results().next()
    }

    /// The operands that it reads.
    #[inline]
    pub fn inputs(&self) -> &[Operand] {
        &self.operands[self.result_count.into()..]
    }

    /// The operands that it reads.
    #[inline]
    pub fn inputs_mut(&mut self) -> &mut [Operand] {
        &mut self.operands[self.result_count.into()..]
    }

    /// Its results after those that the table lists one by one.
    pub fn more_results(&self) -> &[Operand] {
        &self.operands[self.op.info().results.len()..self.result_count.into()]
    }

    /// Its inputs after those that the table lists one by one.
    pub fn more_inputs(&self) -> &[Operand] {
        &self.inputs()[self.op.info().inputs.len()..]
    }

    /// The registers that it reads.
    #[inline]
    pub fn reads(&self) -> impl Iterator<Item = Register> {
        self.inputs().iter().filter_map(|operand| operand.register())
    }

    /// The place that it marks, if it is a label.
    #[inline]
    pub fn marks(&self) -> Option<Label> {
        if self.op == Op::Label { self.operands[0].label() } else { None }
    }

    /// The places that it may jump to.
    #[inline]
    pub fn targets(&self) -> impl Iterator<Item = Label> {
        let jumps = matches!(self.op.info().flow, Flow::Branch | Flow::Jump);
        let operands = if jumps { self.inputs() } else { &[] };
        operands.iter().filter_map(|operand| operand.label())
    }

    /// Whether the next instruction may run after it.
    #[inline]
    pub fn falls_through(&self) -> bool {
        matches!(self.op.info().flow, Flow::Next | Flow::Branch)
    }

    /// The function that it calls, if it names one.
    pub fn callee(&self) -> Option<FunctionId> {
        if matches!(self.op, Op::Call | Op::TailCall) { self.inputs()[0].function() } else { None }
    }
}

/// The parts of a native frame that optimised code can name, as the array of `HOST_GET` and `HOST_PUT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameArea {
    /// References, which the collector updates.
    Roots,
    /// Numbers.
    Words,
}

/// A call that was replaced by its callee's instructions. Backtraces still show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inlined {
    /// The function that was called.
    pub callee: FunctionId,
    /// The place of the call.
    pub span: Span,
    /// The inlined call that the call itself came from.
    pub parent: Option<u32>,
}

/// A function's registers and instructions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Body {
    /// What it takes and gives. The parameters arrive in the first registers.
    pub signature: Signature,
    /// The kind of each register.
    pub registers: Vec<Kind>,
    /// The source's names for registers, where it has any. `ROUTINE:NAME` belongs to that inlined routine alone.
    pub register_names: Vec<(Register, Box<str>)>,
    /// One more than the highest label.
    pub label_count: u32,
    /// The instructions, with an [`Op::Label`] at each place that is jumped to.
    pub instructions: Vec<Instruction>,
    /// The calls that the optimizer has inlined.
    pub inlined: Vec<Inlined>,
}

impl Body {
    /// A function with no instructions yet, and a register for each parameter.
    pub fn new(signature: Signature) -> Body {
        Body { registers: signature.parameters.clone(), signature, ..Body::default() }
    }

    /// A new register.
    pub fn add_register(&mut self, kind: Kind) -> Register {
        self.registers.push(kind);
        Register(self.registers.len() as u32 - 1)
    }

    /// A new label, which marks no place yet.
    pub fn add_label(&mut self) -> Label {
        self.label_count += 1;
        Label(self.label_count - 1)
    }

    /// The registers that are set in more than one place, counting the entry for a parameter.
    pub fn rewritten_registers(&self) -> Vec<Register> {
        let mut writes = vec![0_u8; self.registers.len()];
        writes[..self.signature.parameters.len()].fill(1);
        for register in self.instructions.iter().flat_map(Instruction::results) {
            writes[register.index()] = writes[register.index()].saturating_add(1);
        }
        (0..).map(Register).zip(writes).filter(|&(_, writes)| writes > 1).map(|(register, _)| register).collect()
    }

    /// The kind of a register or a constant.
    #[inline]
    pub fn kind_of(&self, operand: Operand) -> Option<Kind> {
        match operand {
            Operand::Register(register) => self.registers.get(register.index()).copied(),
            Operand::Value(value) => value.kind(),
        }
    }

    /// The kind that an instruction works in: that of its [generic](crate::Slot::is_generic)
    /// operands, or `i32` if it has none.
    #[inline]
    pub fn kind_of_instruction(&self, instruction: &Instruction) -> Kind {
        let info = instruction.op.info();
        let generic = |slots: &[crate::Slot]| slots.iter().position(|slot| slot.is_generic());
        let operand =
            generic(info.results).or_else(|| Some(usize::from(instruction.result_count) + generic(info.inputs)?));
        operand.and_then(|at| self.kind_of(instruction.operands[at])).unwrap_or(Kind::I32)
    }

    /// The signature that a call or tail call expects of its callee.
    pub fn signature_of_call(&self, call: &Instruction) -> Signature {
        let results = match call.op {
            Op::TailCall => self.signature.results.clone(),
            _ => call.results().map(|result| self.registers[result.index()]).collect(),
        };
        Signature { parameters: call.inputs()[1..].iter().filter_map(|&input| self.kind_of(input)).collect(), results }
    }
}

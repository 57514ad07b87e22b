//! Writing one function: jumps that fall through where they can, and traps kept out of the way.

use rootstock_machine::{Body, Instruction, Kind, Label, Op, Operand, Register, Signature};
use rootstock_source::Span;

pub(super) struct Code {
    body: Body,
    /// The blocks that end in a trap. They go after all the others.
    cold: Vec<Instruction>,
    /// The number of instructions, not counting labels at the end.
    settled: usize,
    /// The source of the instructions that are added next.
    pub span: Span,
}

impl Code {
    pub fn new(signature: Signature) -> Code {
        Code { body: Body::new(signature), cold: Vec::new(), settled: 0, span: Span::NONE }
    }

    /// Starts another function, in the memory of the last.
    pub fn restart(&mut self, signature: Signature) {
        let mut instructions = std::mem::take(&mut self.body.instructions);
        instructions.clear();
        *self = Code::new(signature);
        self.body.instructions = instructions;
    }

    pub fn register(&mut self, kind: Kind) -> Register {
        self.body.add_register(kind)
    }

    pub fn name(&mut self, register: Register, name: &str) {
        self.body.register_names.push((register, name.into()));
    }

    pub fn label(&mut self) -> Label {
        self.body.add_label()
    }

    #[inline]
    pub fn emit(&mut self, op: Op, results: &[Register], inputs: &[Operand]) {
        self.body.instructions.push(Instruction::new(op, results, inputs, self.span));
        self.settled = self.body.instructions.len();
    }

    /// Adds an instruction whose result is a new 32-bit register.
    pub fn word(&mut self, op: Op, inputs: &[Operand]) -> Register {
        let result = self.register(Kind::I32);
        self.emit(op, &[result], inputs);
        result
    }

    /// Makes a label mark the next instruction, and drops a jump that it makes needless.
    pub fn place(&mut self, label: Label) {
        let target = Operand::from(label);
        let mut needless = false;
        if let [before @ .., jump] = &self.body.instructions[..self.settled]
            && jump.op == Op::Jump
        {
            let elsewhere = jump.operands[0];
            needless = elsewhere == target;
            if let Some(branch) = before.last().filter(|branch| !needless && branch.operands.get(2) == Some(&target))
                && let Some(negated) = branch.op.negated(self.body.kind_of_instruction(branch))
            {
                let branch = &mut self.body.instructions[self.settled - 2];
                (branch.op, branch.operands[2], needless) = (negated, elsewhere, true);
            }
        }
        if needless {
            self.settled -= 1;
            self.body.instructions.remove(self.settled);
        }
        self.body.instructions.push(Instruction::label(label));
    }

    /// A label and a block that is kept out of the way. Its last instruction must be a trap.
    pub fn cold(&mut self, block: &[(Op, &[Operand])]) -> Label {
        let label = self.label();
        self.cold.push(Instruction::label(label));
        self.cold.extend(block.iter().map(|&(op, inputs)| Instruction::new(op, &[], inputs, self.span)));
        label
    }

    /// Traps with the operands `trap` if the compare-and-branch `op` is taken.
    pub fn trap_if(&mut self, op: Op, [left, right]: [Operand; 2], trap: &[Operand]) {
        let label = self.cold(&[(Op::Trap, trap)]);
        self.emit(op, &[], &[left, right, label.into()]);
    }

    pub fn finish(&mut self) -> &Body {
        self.body.instructions.append(&mut self.cold);
        &self.body
    }
}

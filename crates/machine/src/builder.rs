//! Writing a function, an instruction at a time.

use rootstock_source::Span;

use crate::{Body, Instruction, Kind, Label, Op, Operand, Register, Signature};

/// Writes a [`Body`]. It checks nothing: that is for [`verify`](crate::verify).
///
/// ```
/// use rootstock_machine::{Builder, Kind, Module, Op, Signature, Symbol, operands, verify};
///
/// let signature = Signature::new([Kind::I64], [Kind::I64]);
/// let mut module = Module::default();
/// let double = module.declare(Symbol::export("double"), signature.clone());
/// let mut code = Builder::new(signature);
/// let product = code.compute(Op::Mul, Kind::I64, &operands![code.parameter(0), 2_i64]);
/// code.emit(Op::Return, &[], &operands![product]);
/// module.define(double, &code.finish());
/// assert!(verify(module).is_ok());
/// ```
#[derive(Debug)]
pub struct Builder {
    body: Body,
    span: Span,
}

impl Builder {
    /// Starts a function.
    pub fn new(signature: Signature) -> Builder {
        Builder::extending(Body::new(signature))
    }

    /// Goes on from the end of a body.
    pub fn extending(body: Body) -> Builder {
        Builder { body, span: Span::NONE }
    }

    /// The register in which a parameter arrives.
    pub fn parameter(&self, index: usize) -> Register {
        Register(index as u32)
    }

    /// A new register.
    pub fn register(&mut self, kind: Kind) -> Register {
        self.body.add_register(kind)
    }

    /// Gives a register the name that it has in the source.
    pub fn name(&mut self, register: Register, name: impl Into<Box<str>>) {
        self.body.register_names.push((register, name.into()));
    }

    /// A new label, to be [placed](Builder::place) once.
    pub fn label(&mut self) -> Label {
        self.body.add_label()
    }

    /// Makes a label mark the next instruction.
    pub fn place(&mut self, label: Label) {
        self.body.instructions.push(Instruction::label(label));
    }

    /// Sets the source of the instructions that follow.
    pub fn at(&mut self, span: Span) -> &mut Builder {
        self.span = span;
        self
    }

    /// Adds an instruction.
    #[inline]
    pub fn emit(&mut self, op: Op, results: &[Register], inputs: &[Operand]) {
        self.body.instructions.push(Instruction::new(op, results, inputs, self.span));
    }

    /// Adds an instruction whose one result goes to a new register.
    pub fn compute(&mut self, op: Op, kind: Kind, inputs: &[Operand]) -> Register {
        let result = self.register(kind);
        self.emit(op, &[result], inputs);
        result
    }

    /// The function so far.
    pub fn body(&self) -> &Body {
        &self.body
    }

    /// The function.
    pub fn finish(self) -> Body {
        self.body
    }
}

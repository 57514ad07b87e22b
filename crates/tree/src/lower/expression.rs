//! Expressions.

use std::ops::Range;

use rootstock_machine::{Op, Operand, Register};

use super::Detail;
use super::probe::Moment;
use super::routine::Lowering;
use super::sanitize::Use;
use crate::program::{Callee, Meaning};
use crate::syntax::{Form, Name, NodeId, Operator, Type};

/// The most nodes that are searched for an effect on a pending operand. Past it, one is assumed.
const LOOK_AHEAD: NodeId = 40;

/// What an expression gives.
#[derive(Clone, Copy)]
pub(super) enum Value {
    Void,
    Of(Type, Operand),
}

pub(super) fn zero(type_: Type) -> Operand {
    match type_ {
        Type::Int => 0.into(),
        Type::Float => 0.0.into(),
    }
}

impl Lowering<'_> {
    /// Evaluates an expression. Its last instruction, if it has one, sets the temp `into`.
    pub(super) fn expression(&mut self, node: NodeId, into: Option<Name>) -> Value {
        let value = match self.ast.form(node) {
            Form::Const(number) => Value::Of(Type::Int, number.into()),
            Form::ConstF(index) => Value::Of(Type::Float, self.ast.floats[index as usize].into()),
            Form::Name(name) => Value::Of(Type::Int, self.literal(node, name)),
            Form::Temp(name) => {
                let type_ = self.plan.types.of(self.plan.program, node).unwrap_or(Type::Int);
                let register = self.read(node, name, type_);
                if self.faults.is_some() {
                    // A survey must find each read at its own place.
                    self.copy(node, type_, register);
                }
                Value::Of(type_, register)
            }
            Form::Eseq => {
                self.probe(Moment::Enter, node, &[]);
                self.statement(node + 1);
                self.expression(self.ast.after(node + 1), into)
            }
            Form::Argument(type_) => {
                let value = self.expression(node + 1, None);
                return Value::Of(type_, self.expect(node + 1, value, type_));
            }
            Form::Mem => return self.load(node, into),
            Form::Binop(operator) => return self.binop(node, operator, into),
            Form::Call(type_) => return self.call(node, type_, into),
            form => unreachable!("the parser takes no {form:?} for an expression"),
        };
        self.probe(Moment::Leave, node, &[value]);
        value
    }

    fn literal(&mut self, node: NodeId, name: Name) -> Operand {
        let spelling = self.ast.spelling(name);
        let fault = match self.plan.program.label(name).meaning {
            Meaning::Literal(index) => return self.literals[index as usize].into(),
            Meaning::Undefined => format!("label `{spelling}` is not defined"),
            _ => format!("label `{spelling}` marks code, which has no address"),
        };
        self.refuse(node, fault);
        zero(Type::Int)
    }

    fn binop(&mut self, node: NodeId, operator: Operator, into: Option<Name>) -> Value {
        let (type_, pending) = (operator.operand_type(), self.temps.pending);
        self.probe(Moment::Enter, node, &[]);
        let operands = self.operands(node, type_, self.ast.after(node));
        self.probe(Moment::Leave, node, &operands.map(|operand| Value::Of(type_, operand)));
        self.temps.pending = pending;
        let result = self.result(into, type_);
        self.at(node);
        self.code.emit(operator.op(), &[result], &operands);
        Value::Of(type_, result.into())
    }

    fn load(&mut self, node: NodeId, into: Option<Name>) -> Value {
        let pending = self.temps.pending;
        self.probe(Moment::Enter, node, &[]);
        let [base, offset] = self.address(node + 1, self.ast.after(node));
        self.at(node);
        self.check_mem(node, Use::Read, base, offset);
        // A probe shows the address after the load, so the value must not take its register.
        let result = if self.probes(Detail::Nodes) {
            self.scratch(Type::Int)
        } else {
            self.temps.pending = pending;
            self.result(into, Type::Int)
        };
        self.code.emit(Op::LoadAligned, &[result], &[base, offset]);
        let value = Value::Of(Type::Int, result.into());
        self.probe(Moment::Leave, node, &[Value::Of(Type::Int, base), value]);
        value
    }

    /// An address as a base and an offset, which keep their values up to the node `until`.
    pub(super) fn address(&mut self, node: NodeId, until: NodeId) -> [Operand; 2] {
        let folds = !self.probes(Detail::Nodes);
        let (base, offset) = match self.ast.displaced(node) {
            Some(displaced) if folds => displaced,
            None if folds && self.ast.form(node) == Form::Binop(Operator::ADD) => {
                return self.operands(node, Type::Int, until);
            }
            _ => (node, 0),
        };
        let value = self.operand(base, until);
        [self.expect(base, value, Type::Int), offset.into()]
    }

    /// The first two children of a node, which keep their values up to the node `until`.
    pub(super) fn operands(&mut self, node: NodeId, type_: Type, until: NodeId) -> [Operand; 2] {
        let (left, right) = self.ast.pair(node);
        let values = (self.operand(left, until), self.operand(right, until));
        [self.expect(left, values.0, type_), self.expect(right, values.1, type_)]
    }

    /// Evaluates an expression whose value is not used until the node `until`. If it is a temp's
    /// own register, and the nodes in between may set that or jump away, it is copied.
    #[inline]
    pub(super) fn operand(&mut self, node: NodeId, until: NodeId) -> Value {
        let value = self.expression(node, None);
        match (value, self.yielded_temp(node)) {
            (Value::Of(type_, source), Some(name)) if self.may_disturb(self.ast.after(node)..until, name) => {
                Value::Of(type_, self.copy(node, type_, source).into())
            }
            _ => value,
        }
    }

    /// Drops a value. A temp is still read, so that it is checked if it may not be set.
    pub(super) fn discard(&mut self, node: NodeId, value: Value) {
        if let (Value::Of(type_, source), Some(name)) = (value, self.yielded_temp(node))
            && !name.is_global()
        {
            self.copy(node, type_, source);
        }
    }

    fn copy(&mut self, node: NodeId, type_: Type, source: Operand) -> Register {
        let copy = self.scratch(type_);
        self.at(node);
        self.code.emit(Op::Set, &[copy], &[source]);
        copy
    }

    #[inline]
    fn yielded_temp(&self, node: NodeId) -> Option<Name> {
        let node = if let Form::Argument(_) = self.ast.form(node) { node + 1 } else { node };
        if let Form::Temp(name) = self.ast.form(self.ast.yielding(node)) { Some(name) } else { None }
    }

    fn may_disturb(&self, nodes: Range<NodeId>, temp: Name) -> bool {
        let changes_it = |routine: usize| self.plan.frames.uses[routine].changed().any(|name| name == temp);
        nodes.end - nodes.start > LOOK_AHEAD
            || self.ast.forms(nodes).any(|(node, form)| match form {
                Form::Eseq => true,
                Form::Call(_) => {
                    matches!(self.plan.program.callee(node), Callee::Routine(callee) if changes_it(callee))
                }
                _ => false,
            })
    }

    /// The register for a result: that of the temp `into`, or else a scratch one.
    #[inline]
    pub(super) fn result(&mut self, into: Option<Name>, type_: Type) -> Register {
        match into.filter(|name| type_ == Type::Int || !name.is_global()) {
            Some(name) => self.register(name, type_),
            None => self.scratch(type_),
        }
    }

    /// The value of `node` as an operand of some type. If it is not one, this traps.
    #[inline]
    pub(super) fn expect(&mut self, node: NodeId, value: Value, wanted: Type) -> Operand {
        match value {
            Value::Of(type_, operand) if type_ == wanted => operand,
            _ => self.mismatch(node, value, wanted),
        }
    }

    #[cold]
    fn mismatch(&mut self, node: NodeId, value: Value, wanted: Type) -> Operand {
        let fault = match value {
            Value::Of(type_, _) => format!("expected {}, found {}", wanted.description(), type_.description()),
            Value::Void => "this call gives no value, so it can stand only under `sxp`".into(),
        };
        self.refuse(self.ast.yielding(node), fault);
        zero(wanted)
    }

    /// Traps at a node if control gets here.
    #[cold]
    pub(super) fn refuse(&mut self, node: NodeId, fault: impl Into<String>) {
        self.fail(self.plan.program.error(node, fault));
    }
}

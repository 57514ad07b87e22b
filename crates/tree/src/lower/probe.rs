//! Probes: calls that tell the host what the program is evaluating.
//!
//! A probe hands over each of its values by a call of its own, and then names the moment and the node.

use rootstock_machine::{Kind, Op, Register, Signature, operands};

use super::expression::Value;
use super::routine::Lowering;
use crate::syntax::{Form, NodeId, Type};

/// The host functions that probes call.
pub(crate) const INT: &str = "tree.probe.int";
pub(crate) const FLOAT: &str = "tree.probe.float";
pub(crate) const VOID: &str = "tree.probe.void";
pub(crate) const EVENT: &str = "tree.probe";

/// Where there are probes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Before and after each call.
    Calls,
    /// At every node.
    Nodes,
}

/// When a probe runs, and the values that it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Moment {
    /// Before `main`: `sp`.
    Start,
    /// Before a statement, or before the children of an expression.
    Enter,
    /// Just before a call: its arguments.
    Call,
    /// After a node: the operands of a `binop` or a `cjump`; else any address, then the value.
    Leave,
    /// At a routine's end.
    Return,
}

impl Moment {
    /// In the order of their numbers.
    pub const ALL: [Moment; 5] = [Moment::Start, Moment::Enter, Moment::Call, Moment::Leave, Moment::Return];
}

impl Lowering<'_> {
    #[inline]
    pub(super) fn probes(&self, detail: Detail) -> bool {
        self.plan.instrumentation.probes == Some(detail)
    }

    #[inline]
    pub(super) fn probe(&mut self, moment: Moment, node: NodeId, values: &[Value]) {
        let at_call = || matches!(self.ast.form(node), Form::Call(_)) && moment != Moment::Enter;
        if self.probes(Detail::Nodes) || self.probes(Detail::Calls) && at_call() {
            self.at(node);
            self.emit_probe(moment, node, values);
        }
    }

    pub(super) fn probe_start(&mut self, sp: Register) {
        if self.plan.instrumentation.probes.is_some() {
            self.emit_probe(Moment::Start, 0, &[Value::Of(Type::Int, sp.into())]);
        }
    }

    #[cold]
    fn emit_probe(&mut self, moment: Moment, node: NodeId, values: &[Value]) {
        for &value in values {
            let (name, parameters, operand) = match value {
                Value::Void => (VOID, vec![], None),
                Value::Of(Type::Int, operand) => (INT, vec![Kind::I32], Some(operand)),
                Value::Of(Type::Float, operand) => (FLOAT, vec![Kind::F64], Some(operand)),
            };
            let callee = self.runtime.import(name, || Signature::new(parameters, []));
            self.code.emit(Op::Call, &[], &[&operands![callee], operand.as_slice()].concat());
        }
        let callee = self.runtime.import(EVENT, || Signature::new([Kind::I32; 2], []));
        self.code.emit(Op::Call, &[], &operands![callee, moment as i32, node as i32]);
    }
}

//! Statements.

use rootstock_machine::{Op, operands};

use super::expression::Value;
use super::probe::Moment;
use super::routine::Lowering;
use super::sanitize::Use;
use crate::analysis::FrameMove;
use crate::syntax::{Form, Name, NodeId, Operator, Type};

impl Lowering<'_> {
    pub(super) fn statement(&mut self, node: NodeId) {
        let (form, pending) = (self.ast.form(node), self.temps.pending);
        if let Form::Label(name) = form
            && self.plan.program.is_target(node, name)
        {
            let label = self.label(name);
            self.code.place(label);
        }
        self.probe(Moment::Enter, node, &[]);
        match form {
            Form::Seq => {
                self.ast.children(node).for_each(|child| self.statement(child));
                self.probe(Moment::Leave, node, &[]);
            }
            Form::Sxp => {
                let value = self.expression(node + 1, None);
                self.discard(node + 1, value);
                self.probe(Moment::Leave, node, &[value]);
            }
            Form::Move => match self.ast.form(node + 1) {
                Form::Temp(name) => self.assign(node, name),
                Form::Mem => self.store(node),
                _ => self.refuse(node + 1, "the destination of a `move` must be a `temp` or a `mem`"),
            },
            Form::Jump => {
                self.at(node);
                let label = self.destination(node + 1);
                self.code.emit(Op::Jump, &[], &operands![label]);
            }
            Form::CJump(relation) => self.branch(node, relation),
            _ => {}
        }
        self.temps.pending = pending;
    }

    fn assign(&mut self, node: NodeId, name: Name) {
        let known = self.plan.frames.moves.get(&node).copied();
        let sanitizes = self.plan.instrumentation.sanitize.is_some();
        let shift = match known {
            Some(FrameMove::Dead) => return,
            Some(FrameMove::Restores(_)) if !sanitizes => return,
            Some(FrameMove::Restores(shift) | FrameMove::Shifts(shift)) => Some(shift),
            None => None,
        };
        // The sanitizer needs the old `sp` beside the new.
        let value = self.expression(node + 2, (!sanitizes || name != Name::SP).then_some(name));
        let type_ = match value {
            Value::Of(type_, _) if !name.is_global() => type_,
            _ => Type::Int,
        };
        let (source, register) = (self.expect(node + 2, value, type_), self.register(name, type_));
        self.at(node);
        if name == Name::SP {
            if shift.is_none_or(|shift| shift < 0) {
                let top = self.scratch(Type::Int);
                self.runtime.check_stack(&mut self.code, source, top);
            }
            self.move_stack(register, source, shift);
        }
        // Even `move temp t temp t` reads its temp.
        if source != register.into() || matches!(self.ast.form(self.ast.yielding(node + 2)), Form::Temp(_)) {
            self.code.emit(Op::Set, &[register], &[source]);
        }
        self.written(node, name, type_);
        self.watch_result(node, name);
        self.probe(Moment::Leave, node, &[value]);
    }

    fn store(&mut self, node: NodeId) {
        let source = self.ast.after(node + 1);
        let [base, offset] = self.address(node + 2, self.ast.after(node));
        let value = self.expression(source, None);
        let word = match value {
            Value::Of(Type::Float, float) => {
                let bits = self.scratch(Type::Int);
                self.code.emit(Op::SingleBits, &[bits], &[float]);
                bits.into()
            }
            _ => self.expect(source, value, Type::Int),
        };
        self.at(node + 1);
        self.check_mem(node + 1, Use::Write, base, offset);
        self.code.emit(Op::StoreAligned, &[], &[base, offset, word]);
        self.probe(Moment::Leave, node, &[Value::Of(Type::Int, base), value]);
    }

    fn branch(&mut self, node: NodeId, relation: Operator) {
        let [left, right] = self.operands(node, relation.operand_type(), self.ast.after(node));
        let values = [left, right].map(|operand| Value::Of(relation.operand_type(), operand));
        self.probe(Moment::Leave, node, &values);
        self.at(node);
        let [yes, no] = self.ast.branches(node).map(|operand| self.destination(operand));
        self.code.emit(relation.op(), &[], &operands![left, right, yes]);
        self.code.emit(Op::Jump, &[], &operands![no]);
    }
}

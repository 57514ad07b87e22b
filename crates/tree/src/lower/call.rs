//! Calls.

use rootstock_machine::{FunctionId, Op, Operand, Register};
use smallvec::SmallVec;

use super::expression::{Value, zero};
use super::probe::Moment;
use super::routine::Lowering;
use crate::builtin::Builtin;
use crate::program::Callee;
use crate::syntax::{Name, NodeId, Type};

type Inputs = SmallVec<Operand, 8>;

impl Lowering<'_> {
    pub(super) fn call(&mut self, node: NodeId, type_: Type, into: Option<Name>) -> Value {
        let (ast, pending) = (self.ast, self.temps.pending);
        self.probe(Moment::Enter, node, &[]);
        let values: SmallVec<Value, 4> = ast.arguments(node).map(|one| self.operand(one, ast.after(node))).collect();
        self.probe(Moment::Call, node, &values);
        let value = match self.plan.program.callee(node) {
            Callee::Routine(routine) => {
                let inputs = self.routine_inputs(node, routine, &values);
                self.temps.pending = pending;
                // The call itself may set `fp` and `sp`.
                self.call_routine(node, routine, &inputs, type_, into.filter(|name| !name.is_global()))
            }
            Callee::Builtin(builtin) => {
                let inputs = self.builtin_inputs(node, builtin, &values);
                self.temps.pending = pending;
                let result = builtin.result().map(|sort| (sort.type_(), self.result(into, sort.type_())));
                self.at(node);
                self.code.emit(Op::Call, result.map(|result| result.1).as_slice(), &inputs);
                if builtin == Builtin::Exit {
                    // What follows is never reached, so it reads no temp that is not set.
                    self.code.emit(Op::Trap, &[], &[self.runtime.text("`exit` has returned").into()]);
                }
                result.map_or(Value::Void, |(type_, register)| Value::Of(type_, register.into()))
            }
            Callee::Unknown(name) => {
                self.fail(self.plan.program.unknown_routine(node, name));
                Value::Of(type_, zero(type_))
            }
            Callee::Computed => {
                self.refuse(node + 1, "the callee of a `call` must be a `name`");
                Value::Of(type_, zero(type_))
            }
        };
        self.probe(Moment::Leave, node, &[value]);
        value
    }

    fn routine_inputs(&mut self, node: NodeId, routine: usize, values: &[Value]) -> Inputs {
        let interface = &self.plan.interfaces[routine];
        let mut inputs: Inputs = SmallVec::from([FunctionId(routine as u32).into()]);
        inputs.extend(interface.parameters.iter().map(|parameter| zero(parameter.type_)));
        let mut given = [0; 2];
        for (argument, &value) in self.ast.arguments(node).zip(values) {
            let type_ = if let Value::Of(type_, _) = value { type_ } else { Type::Int };
            let (operand, place) = (self.expect(argument, value, type_), (type_, given[type_ as usize]));
            match interface.parameters.binary_search_by_key(&place, |parameter| (parameter.type_, parameter.position)) {
                Ok(index) => inputs[1 + index] = operand,
                Err(_) => self.discard(argument, value),
            }
            given[type_ as usize] += 1;
        }
        inputs.extend(interface.counted().map(|type_| Operand::from(given[type_ as usize] as i32)));
        inputs
            .extend(self.plan.frames.uses[routine].needed().map(|name| Operand::from(self.register(name, Type::Int))));
        inputs
    }

    fn call_routine(
        &mut self,
        node: NodeId,
        routine: usize,
        inputs: &[Operand],
        wanted: Type,
        into: Option<Name>,
    ) -> Value {
        let mut value = zero(wanted);
        let mut results: SmallVec<Register, 4> = SmallVec::new();
        for type_ in self.plan.interfaces[routine].results() {
            results.push(self.result(into.filter(|_| type_ == wanted), type_));
            value = if type_ == wanted { results[results.len() - 1].into() } else { value };
        }
        results.extend(self.plan.frames.uses[routine].changed().map(|name| self.register(name, Type::Int)));
        let was_set = self.plan.instrumentation.sanitize.map(|_| self.scratch(Type::Int));
        results.extend(was_set);
        self.at(node);
        self.code.emit(Op::Call, &results, inputs);
        if let Some(was_set) = was_set {
            self.check_result(node, routine, wanted, was_set);
        }
        Value::Of(wanted, value)
    }

    fn builtin_inputs(&mut self, node: NodeId, builtin: Builtin, values: &[Value]) -> Inputs {
        let parameters = builtin.parameters();
        let mut inputs: Inputs = SmallVec::from([self.runtime.builtin(builtin).into()]);
        if values.len() == parameters.len() {
            for ((argument, &value), sort) in self.ast.arguments(node).zip(values).zip(parameters) {
                inputs.push(self.expect(argument, value, sort.type_()));
            }
        } else {
            let (name, count) = (builtin.name(), parameters.len());
            let plural = if count == 1 { "" } else { "s" };
            self.refuse(node, format!("`{name}` takes {count} argument{plural}, but is given {}", values.len()));
            inputs.extend(parameters.iter().map(|sort| zero(sort.type_())));
        }
        self.at(node);
        self.check_builtin(node, builtin, &inputs[1..]);
        inputs.extend(builtin.allocates().then(|| Operand::from(self.register(Name::SP, Type::Int))));
        inputs
    }
}

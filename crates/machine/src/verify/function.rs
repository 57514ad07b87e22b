//! Checks of one function's code.

use rootstock_source::{Diagnostic, Span};

use crate::analysis::{FlowGraph, Liveness};
use crate::limits::{MAX_FRAME_BYTES, MAX_PARAMETERS, MAX_PASSED_VALUES, MAX_TRAP_OPERANDS};
use crate::{
    Body, Code, Data, Function, Instruction, Kind, Linkage, Module, Op, Operand, Signature, Slot, Value, ValueType,
};

type Checked = Result<(), String>;

pub(super) fn check(module: &Module, function: &Function, code: &Code) -> Result<Body, Box<Diagnostic>> {
    if !code.registers.starts_with(&function.signature.parameters) {
        return Err(Diagnostic::error(Span::NONE, "the first registers must be the parameters").into());
    }
    let body = code.decode_unnamed(&function.signature)?;
    let mut checker = Checker { module, function, body: &body, frame_bytes: 0 };
    for (position, instruction) in body.instructions.iter().enumerate().filter(|(_, step)| step.op != Op::Label) {
        let checked = checker.operands(instruction).and_then(|()| checker.agreement(position, instruction));
        checked.map_err(|fault| Diagnostic::error(instruction.span, fault))?;
    }
    flow(&body, code)?;
    Ok(body)
}

fn flow(body: &Body, code: &Code) -> Result<(), Box<Diagnostic>> {
    let graph = FlowGraph::new(body);
    let last = graph.blocks().end - 1;
    if graph.instructions(last).is_empty() && graph.is_reachable(last) {
        let span = body.instructions.iter().rev().fold(Span::NONE, |span, step| span.or(step.span));
        return Err(Diagnostic::error(span, "the code runs off its end").with_label("no `RET` follows this").into());
    }
    match Liveness::new(body, &graph).unset_reads().first() {
        None => Ok(()),
        Some(read) => {
            let named = code.register_names.iter().find(|(register, _)| *register == read.register);
            let name = named.map_or_else(|| format!("$r{}", read.register.0), |(_, name)| name.to_string());
            let span = body.instructions[read.position].span;
            Err(Diagnostic::error(span, format!("register `{name}` may be read before it is set")).into())
        }
    }
}

struct Checker<'a> {
    module: &'a Module,
    function: &'a Function,
    body: &'a Body,
    frame_bytes: u64,
}

impl<'a> Checker<'a> {
    /// What a template value or an overridable symbol is declared to be.
    fn declared_type(&self, operand: Operand) -> Option<&'a ValueType> {
        match operand.value()? {
            Value::Template(index) => Some(&self.function.template.get(index as usize)?.requires),
            Value::Dynamic(id) => Some(&self.module.dynamics.get(id.index())?.holds),
            _ => None,
        }
    }

    #[inline]
    fn kind(&self, operand: Operand) -> Option<Kind> {
        match operand {
            Operand::Value(value @ Value::Code(_)) => self.module.plain_function(value).map(|_| Kind::I32),
            Operand::Value(Value::Data(id)) => self.module.data.get(id.index()).map(|_| Kind::I32),
            Operand::Value(Value::Template(_) | Value::Dynamic(_)) => self.declared_type(operand)?.kind(),
            _ => self.body.kind_of(operand),
        }
    }

    /// The signature of a callee that is not in a register.
    fn signature(&self, callee: Operand) -> Option<&'a Signature> {
        match (callee.function(), self.declared_type(callee)) {
            (Some(id), _) => Some(&self.module.functions.get(id.index())?.signature),
            (_, Some(ValueType::Code(signature))) => Some(signature),
            _ => None,
        }
    }

    #[inline]
    fn fits(&self, slot: Slot, operand: Operand) -> bool {
        let module = self.module;
        match (slot, operand.value()) {
            (Slot::Target, Some(Value::Label(_))) | (Slot::Constant, Some(Value::I32(_))) => true,
            (Slot::Text, Some(Value::Text(id))) => id.index() < module.texts.len(),
            (Slot::Variable, Some(Value::Variable(id))) => id.index() < module.variables.len(),
            (Slot::Dynamic, Some(Value::Dynamic(id))) => id.index() < module.dynamics.len(),
            (Slot::Block, Some(Value::Block(id))) => id.index() < module.blocks.len(),
            (Slot::Block, Some(Value::OwnBlock)) => true,
            (Slot::Block, _) => self.declared_type(operand) == Some(&ValueType::Block),
            (Slot::Callee, Some(_)) => self.signature(operand).is_some(),
            (Slot::Data, Some(Value::Data(id))) => id.index() < module.data.len(),
            (Slot::Constant | Slot::Data, _) => false,
            _ => self.kind(operand).is_some_and(|kind| slot.admits(kind)),
        }
    }

    /// Checks each operand against the table.
    fn operands(&self, instruction: &Instruction) -> Checked {
        let info = instruction.op.info();
        let mnemonic = info.mnemonic;
        if !instruction.op.is_stored() {
            return Err(format!("`{mnemonic}` is internal to the machine"));
        }
        let results = usize::from(instruction.result_count);
        let mut own_kind = None;
        for (index, (&operand, slot)) in instruction.operands.iter().zip(info.slots(results)).enumerate() {
            if index < results && operand.register().is_none() {
                return Err(format!("a result of `{mnemonic}` must be a register"));
            }
            if !self.fits(slot, operand) {
                let (wanted, found) = (slot.description(), self.describe(operand));
                return Err(format!("operand {} of `{mnemonic}` must be {wanted}, not {found}", index + 1));
            }
            if slot.is_generic()
                && let Some(kind) = self.kind(operand)
                && let Some(other) = own_kind.replace(kind).filter(|&other| other != kind)
            {
                return Err(format!("`{mnemonic}` mixes {other} and {kind}"));
            }
        }
        Ok(())
    }

    fn describe(&self, operand: Operand) -> String {
        match (operand.value(), self.kind(operand)) {
            (Some(Value::Label(_)), _) => "a rel_addr".into(),
            (Some(Value::Code(_)), Some(_)) => "code".into(),
            (Some(Value::Code(_)), None) => "a template without its block".into(),
            (None, Some(kind)) => format!("a register of kind {kind}"),
            (Some(_), Some(kind)) => format!("a value of kind {kind}"),
            (_, None) => "this value".into(),
        }
    }

    /// Checks what the table cannot say: that operands agree with a declaration.
    fn agreement(&mut self, position: usize, instruction: &Instruction) -> Checked {
        let inputs = instruction.inputs();
        match (instruction.op, inputs.first().and_then(|first| first.value())) {
            (op, _) if op.info().inputs.first() == Some(&Slot::Callee) => self.call(instruction),
            (Op::Exit | Op::Resume | Op::ResumeFor | Op::Suspend | Op::Join, _) => {
                passable(instruction.more_inputs().len().max(instruction.more_results().len()))
            }
            (Op::New | Op::NewArray | Op::NewLocal, _) => self.descriptor(instruction.op, inputs[0]),
            (Op::IsA, _) => self.descriptor(Op::IsA, inputs[1]),
            (Op::Return, _) => self.same_kinds("the function returns", &self.function.signature.results, inputs),
            (Op::Trap, _) if inputs.len() > 1 + MAX_TRAP_OPERANDS => {
                Err(format!("`TRAP` passes the limit of {MAX_TRAP_OPERANDS} operands"))
            }
            (Op::Get | Op::Put, Some(Value::Variable(id))) => {
                let operand = instruction.operands[usize::from(instruction.op == Op::Put)];
                self.same_kinds("the variable holds", &[self.module.variables[id.index()].1], &[operand])
            }
            (Op::Frame, Some(Value::I32(bytes))) => {
                self.frame_bytes += u64::from(bytes as u32).next_multiple_of(16);
                match self.frame_bytes > MAX_FRAME_BYTES.into() {
                    true => Err(format!("the frame passes the limit of {} MiB", MAX_FRAME_BYTES >> 20)),
                    false => Ok(()),
                }
            }
            (Op::Bind, Some(Value::Dynamic(id))) => {
                let next = self.body.instructions.get(position + 1).map(|next| next.op);
                if !matches!(
                    next,
                    Some(Op::Bind | Op::Call | Op::CallShared | Op::CallMarked | Op::CallTry | Op::CallEnsure)
                ) {
                    return Err("`BIND` must stand right before a call that is not a tail call".into());
                }
                let dynamic = &self.module.dynamics[id.index()];
                let agrees = match (&dynamic.holds, inputs[1]) {
                    (ValueType::Code(signature), Operand::Value(_)) => self.signature(inputs[1]) == Some(signature),
                    (holds, operand) => holds.kind() == self.kind(operand),
                };
                if agrees {
                    Ok(())
                } else {
                    Err(format!("`{}` can be bound only to {}", dynamic.symbol.name, dynamic.holds))
                }
            }
            _ => Ok(()),
        }
    }

    /// Checks a descriptor that this module defines. The runtime checks any other.
    fn descriptor(&self, op: Op, operand: Operand) -> Checked {
        let Some(Value::Data(id)) = operand.value() else { return Ok(()) };
        let Data { symbol, layout, .. } = &self.module.data[id.index()];
        let fault = match (op, layout.as_ref().map(|layout| layout.element.is_some())) {
            (_, None) if symbol.linkage != Linkage::Import => "is no descriptor",
            (Op::New | Op::NewLocal, Some(true)) => "describes arrays, which `NEW_ARRAY` makes",
            (Op::NewArray, Some(false)) => "does not describe arrays",
            _ => return Ok(()),
        };
        Err(format!("`{}` {fault}", symbol.name))
    }

    fn call(&self, call: &Instruction) -> Checked {
        let (op, arguments) = (call.op, call.more_inputs());
        if arguments.len().max(call.result_count.into()) > MAX_PARAMETERS {
            return Err(format!("this call passes the limit of {MAX_PARAMETERS} arguments or results"));
        }
        let callee = call.inputs()[0];
        if op == Op::CallShared && callee.function().is_none() {
            return Err("`CALL_SHARED` must name its template".into());
        }
        let callees = call.inputs().iter().zip(op.info().inputs).filter(|(_, slot)| **slot == Slot::Callee);
        for id in callees.filter_map(|(callee, _)| callee.function()).filter(|_| op != Op::CallShared) {
            if let Function { symbol, template, .. } = &self.module.functions[id.index()]
                && let Some(open) = template.first()
            {
                return Err(format!("template value `{}` of `{}` is never given", open.name, symbol.name));
            }
        }
        if matches!(op, Op::CallMarked | Op::CallTry | Op::CallEnsure) {
            passable(call.more_results().len())?;
        }
        if let (Op::CallEnsure, Some(clean_up)) = (op, call.inputs().get(1).and_then(|&second| self.signature(second)))
        {
            self.same_kinds("the clean-up takes", &clean_up.parameters, arguments)?;
            self.same_kinds("the clean-up returns", &clean_up.results, &[])?;
        }
        match self.signature(callee) {
            Some(signature) => self.callee(call, signature),
            None if matches!(op, Op::Coroutine | Op::Spawn) => {
                Err(format!("`{}` must name its function", op.info().mnemonic))
            }
            None => Ok(()),
        }
    }

    fn callee(&self, call: &Instruction, callee: &Signature) -> Checked {
        let arguments = call.more_inputs();
        let parameters = call.op.listed_parameters(&callee.parameters, arguments.len());
        let parameters = parameters.ok_or("the callee must take a mark, an i64, as its first parameter")?;
        self.same_kinds("the callee takes", parameters, arguments)?;
        match call.op {
            Op::TailCall if callee.results == self.function.signature.results => Ok(()),
            Op::TailCall => Err("the callee of a tail call must return the same kinds as its caller".into()),
            Op::Coroutine | Op::Spawn => passable(callee.results.len().max(callee.parameters.len() - arguments.len())),
            _ => self.same_kinds("the callee returns", &callee.results, call.more_results()),
        }
    }

    fn same_kinds(&self, subject: &str, wanted: &[Kind], operands: &[Operand]) -> Checked {
        let found = operands.iter().filter_map(|&operand| self.kind(operand));
        if found.clone().eq(wanted.iter().copied()) {
            return Ok(());
        }
        let list =
            |kinds: &mut dyn Iterator<Item = Kind>| kinds.map(|kind| kind.to_string()).collect::<Vec<_>>().join(", ");
        Err(format!("{subject} ({}), not ({})", list(&mut wanted.iter().copied()), list(&mut { found })))
    }
}

fn passable(count: usize) -> Checked {
    if count <= MAX_PASSED_VALUES {
        Ok(())
    } else {
        Err(format!("at most {MAX_PASSED_VALUES} values can pass this way"))
    }
}

//! From templates and blocks to functions that can be called.
//!
//! Each pair of a template and a block that the program can reach becomes a function. An
//! instantiated one is a copy of the code with the values filled in. A shared one is only a list of
//! values for the template's *shared form*: one copy of the code for all pairs, in which each inner
//! call that depends on the block goes through one more template value.

use std::rc::Rc;

use rootstock_source::{Diagnostic, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::renumber;
use crate::limits::MAX_INSTANCE_BYTES;
use crate::{
    BlockId, Code, Definition, Function, FunctionId, Instance, Linkage, Module, Op, Operand, Sharing, Symbol,
    TemplateValue, Value, ValueType,
};

/// What replaces a dropped template. If data or a block still names it, the verifier refuses that.
const NO_FUNCTION: Value = Value::Code(FunctionId(u32::MAX));

/// Whether there is anything to resolve in a verified module.
pub(super) fn are_used(module: &Module) -> bool {
    !module.blocks.is_empty() || module.functions.iter().any(needs_block)
}

/// A function that only passes its block on has no template values, and is a template all the same.
fn needs_block(function: &Function) -> bool {
    !function.template.is_empty()
        || matches!(&function.definition, Definition::Code(code) if code.values.contains(&Value::OwnBlock))
}

/// What [`resolve`] has worked out.
#[derive(Default)]
pub(super) struct Resolution {
    /// The functions to add, with no definition yet.
    added: Vec<Function>,
    definitions: Vec<(FunctionId, Definition)>,
    /// The requirements that are not met.
    pub(super) errors: Vec<Diagnostic>,
    /// The templates and blocks that are needed, but only imported.
    pub(super) undefined: Vec<Diagnostic>,
}

impl Resolution {
    /// Gives the module that was resolved its instances, in place of its templates and blocks.
    pub(super) fn apply(self, mut module: Module) -> Module {
        module.functions.extend(self.added);
        for (id, definition) in self.definitions {
            module.functions[id.index()].definition = definition;
        }
        let (mut dropped, mut shared) = (FxHashMap::default(), Vec::new());
        for (index, function) in (0..).zip(&module.functions) {
            if let Definition::Shared { template, .. } = function.definition {
                shared.push(Value::Code(template));
            } else if needs_block(function) {
                dropped.insert(Value::Code(FunctionId(index)), NO_FUNCTION);
            }
        }
        for template in &shared {
            dropped.remove(template);
        }
        module.blocks.clear();
        renumber::remove(&mut module, &dropped);
        module
    }
}

/// Works out every instance that a verified module can reach.
pub(super) fn resolve(module: &Module) -> Resolution {
    let mut resolver = Resolver {
        module,
        given: (module.blocks.iter())
            .map(|block| block.values.iter().map(|(name, value, span)| (name.as_str(), (*value, *span))).collect())
            .collect(),
        instances: FxHashMap::default(),
        forms: FxHashMap::default(),
        pending: Vec::new(),
        lacking: FxHashSet::default(),
        size: 0,
        resolution: Resolution::default(),
    };
    let functions = || (0..).map(FunctionId).zip(&module.functions);
    for (id, function) in functions() {
        if let Definition::Instance(instance) = function.definition {
            resolver.instances.entry(instance).or_insert(id);
            resolver.pending.push((id, instance, function.symbol.span));
        }
    }
    for (id, function) in functions().filter(|(_, function)| !needs_block(function)) {
        if let Definition::Code(code) = &function.definition
            && code.values.iter().any(|value| matches!(value, Value::Block(_)))
        {
            let definition =
                rewrite(function, code, &[], |callee, block, span| resolver.call(callee, block, Sharing::Shared, span));
            resolver.resolution.definitions.push((id, definition));
        }
    }
    resolver.resolution.errors.extend(calls_without_block(module));
    let mut done = 0;
    while let Some(&(id, instance, span)) = resolver.pending.get(done) {
        done += 1;
        let definition = resolver.define(instance, span);
        resolver.resolution.definitions.extend(definition.map(|definition| (id, definition)));
        if resolver.size > MAX_INSTANCE_BYTES {
            let message = format!("the instances of templates pass the limit of {} MiB", MAX_INSTANCE_BYTES >> 20);
            resolver.resolution.errors.push(Diagnostic::error(span, message));
            break;
        }
    }
    resolver.resolution
}

/// The verifier tells a template by its values, and so lets through the calls of one that has none.
fn calls_without_block(module: &Module) -> Vec<Diagnostic> {
    let forwards: Vec<bool> = module.functions.iter().map(|it| it.template.is_empty() && needs_block(it)).collect();
    let forwarder = |value: Value| Operand::from(value).function().filter(|id| forwards.get(id.index()) == Some(&true));
    let mut errors = Vec::new();
    for function in &module.functions {
        let Definition::Code(code) = &function.definition else { continue };
        if !code.values.iter().any(|&value| forwarder(value).is_some()) {
            continue;
        }
        for step in code.decode(&function.signature).expect("the module is verified").instructions {
            let named = step.inputs().iter().skip(usize::from(step.op == Op::CallShared));
            for id in named.filter_map(|operand| forwarder(operand.value()?)) {
                let Symbol { name, span, .. } = &module.functions[id.index()].symbol;
                let error =
                    Diagnostic::error(step.span, format!("`{name}` passes its block on, and is never given one"));
                errors.push(error.with_related(*span, "this template"));
            }
        }
    }
    errors
}

/// The code that a template's shared instances run.
struct SharedForm {
    function: FunctionId,
    /// The template and the block operand of each call that has become a further template value.
    calls: Vec<(FunctionId, Value, Span)>,
}

struct Resolver<'a> {
    module: &'a Module,
    /// The values of each block, by name.
    given: Vec<FxHashMap<&'a str, (Value, Span)>>,
    instances: FxHashMap<Instance, FunctionId>,
    forms: FxHashMap<FunctionId, Rc<SharedForm>>,
    /// Every instance in the order of discovery, with a place that uses it.
    pending: Vec<(FunctionId, Instance, Span)>,
    /// The imports that have been reported as undefined.
    lacking: FxHashSet<&'a str>,
    /// The bytes of all instances so far.
    size: usize,
    resolution: Resolution,
}

impl<'a> Resolver<'a> {
    fn add(&mut self, name: String, like: &Function, template: Vec<TemplateValue>) -> FunctionId {
        let symbol = Symbol::private(name).at(like.symbol.span);
        let added = &mut self.resolution.added;
        added.push(Function { symbol, signature: like.signature.clone(), template, definition: Definition::None });
        FunctionId((self.module.functions.len() + added.len() - 1) as u32)
    }

    /// The function to call for `template` with `block`.
    fn call(&mut self, template: FunctionId, block: Value, sharing: Sharing, span: Span) -> Value {
        let Value::Block(block) = block else { unreachable!("a block operand is verified, and then filled in") };
        let instance = Instance { template, block, sharing };
        if let Some(&known) = self.instances.get(&instance) {
            return Value::Code(known);
        }
        let id = self.add(self.module.instance_name(instance), &self.module.functions[template.index()], Vec::new());
        self.instances.insert(instance, id);
        self.pending.push((id, instance, span));
        Value::Code(id)
    }

    fn define(&mut self, instance: Instance, used: Span) -> Option<Definition> {
        let template = &self.module.functions[instance.template.index()];
        self.size += size_of::<Function>() + size_of::<Value>() * template.template.len();
        let values: Vec<_> = template.template.iter().map(|open| self.meet(open, instance, used)).collect();
        let code = match &template.definition {
            Definition::Code(code) => code,
            Definition::None => return self.lack(&template.symbol, "template", used),
            Definition::Instance(_) | Definition::Shared { .. } => {
                let message = format!("`{}` is an instance already, and takes no block", template.symbol.name);
                self.resolution.errors.push(Diagnostic::error(used, message));
                return None;
            }
        };
        let values: Vec<Value> = values.into_iter().collect::<Option<_>>()?;
        let fill = |block| match block {
            Value::OwnBlock => Value::Block(instance.block),
            Value::Template(index) => values[index as usize],
            constant => constant,
        };
        if instance.sharing == Sharing::Shared && needs_block(template) {
            let form = self.shared_form(instance.template, code);
            self.size += size_of::<Value>() * form.calls.len();
            let own = values.iter().copied().filter(|value| !matches!(value, Value::Block(_)));
            let inner =
                form.calls.iter().map(|&(callee, block, at)| self.call(callee, fill(block), Sharing::Shared, at));
            return Some(Definition::Shared { template: form.function, values: own.chain(inner).collect() });
        }
        self.size += code.bytes.len() + size_of_val(&code.values[..]) + size_of_val(&code.spans[..]);
        Some(rewrite(template, code, &values, |callee, block, at| self.call(callee, fill(block), instance.sharing, at)))
    }

    fn shared_form(&mut self, id: FunctionId, code: &Code) -> Rc<SharedForm> {
        if let Some(form) = self.forms.get(&id) {
            return form.clone();
        }
        let template = &self.module.functions[id.index()];
        let (mut open, mut renumbered) = (Vec::new(), Vec::new());
        for value in &template.template {
            renumbered.push(Value::Template(open.len() as u32));
            open.extend((value.requires != ValueType::Block).then(|| value.clone()));
        }
        let (mut calls, mut slots) = (Vec::new(), FxHashMap::default());
        let definition = rewrite(template, code, &renumbered, |callee, block, span| match block {
            Value::Block(_) => self.call(callee, block, Sharing::Shared, span),
            _ => *slots.entry((callee, block)).or_insert_with(|| {
                let Function { symbol, signature, .. } = &self.module.functions[callee.index()];
                let name = format!("{}[{}]", symbol.name, calls.len());
                open.push(TemplateValue { name, requires: ValueType::Code(signature.clone()), span });
                calls.push((callee, block, span));
                Value::Template(open.len() as u32 - 1)
            }),
        });
        let function = self.add(template.symbol.name.clone(), template, open);
        self.resolution.definitions.push((function, definition));
        self.forms.entry(id).or_insert(Rc::new(SharedForm { function, calls })).clone()
    }

    /// The value that an instance's block gives for `open`, if it is what is required.
    fn meet(&mut self, open: &TemplateValue, instance: Instance, used: Span) -> Option<Value> {
        let module = self.module;
        let (template, block) = (&module.functions[instance.template.index()], &module.blocks[instance.block.index()]);
        let TemplateValue { name, requires, span } = open;
        let subject = || format!("template value `{name}` of `{}`", template.symbol.name);
        let error = match self.find(instance.block, name) {
            Err(searched) if searched.linkage == Linkage::Import => return self.lack(searched, "block", used),
            Err(searched) => Diagnostic::error(used, format!("{} is never given", subject()))
                .with_label(format!("used here with block `{}`", block.symbol.name))
                .with_related(searched.span, format!("`{}` lacks it", searched.name)),
            Ok((value, given)) => {
                let value = match (value, requires) {
                    (Value::I64(number), ValueType::Number(kind)) => {
                        Value::from_integer(*kind, number.into()).unwrap_or(value)
                    }
                    _ => value,
                };
                let found = module.type_of(value)?;
                if found == *requires {
                    return Some(value);
                }
                Diagnostic::error(given, format!("{} must be {requires}, not {found}", subject()))
                    .with_label(format!("given here, for block `{}`", block.symbol.name))
            }
        };
        self.resolution.errors.push(error.with_related(*span, format!("required here, as {requires}")));
        None
    }

    fn lack<T>(&mut self, symbol: &'a Symbol, what: &str, used: Span) -> Option<T> {
        if self.lacking.insert(&symbol.name) {
            let error = Diagnostic::error(used, format!("no file defines the {what} `{}`", symbol.name));
            self.resolution.undefined.push(error.with_label("needed here").with_related(symbol.span, "imported here"));
        }
        None
    }

    /// Looks a name up. A block that lacks `T_SIZE` may give a block for `T`, whose `SIZE` is meant.
    /// On failure, gives the block that was searched last.
    fn find(&self, mut block: BlockId, mut name: &str) -> Result<(Value, Span), &'a Symbol> {
        loop {
            let given = &self.given[block.index()];
            if let Some(&found) = given.get(name) {
                return Ok(found);
            }
            match name.split_once('_').and_then(|(argument, rest)| Some((given.get(argument)?.0, rest))) {
                Some((Value::Block(inner), rest)) => (block, name) = (inner, rest),
                _ => return Err(&self.module.blocks[block.index()].symbol),
            }
        }
    }
}

/// A copy of `code` with `values` for its template values, in which each `CALL_SHARED` is a `CALL`
/// of what `callee` gives for its template, its block operand and its place.
fn rewrite(
    function: &Function,
    code: &Code,
    values: &[Value],
    mut callee: impl FnMut(FunctionId, Value, Span) -> Value,
) -> Definition {
    let mut body = code.decode(&function.signature).expect("the module is verified");
    for instruction in &mut body.instructions {
        let call = match (instruction.op, instruction.inputs()) {
            (Op::CallShared, &[Operand::Value(Value::Code(template)), Operand::Value(block), ..]) => {
                Some(callee(template, block, instruction.span))
            }
            _ => None,
        };
        for operand in &mut instruction.operands {
            if let Operand::Value(Value::Template(index)) = *operand {
                *operand = values[index as usize].into();
            }
        }
        if let Some(callee) = call {
            instruction.op = Op::Call;
            instruction.operands.remove(instruction.result_count.into());
            instruction.inputs_mut()[0] = callee.into();
        }
    }
    Definition::Code(Box::new(Code::encode(&body)))
}

//! The names of a file, and the values that are written with them.

use std::rc::Rc;

use rootstock_machine::standard::Standard;
use rootstock_machine::{
    Block, BlockId, Data, DataId, Definition, Dynamic, FunctionId, Instance, Kind, Label, Linkage, Module, Signature,
    Symbol, TextId, Value, ValueType,
};
use rootstock_source::{Diagnostic, Span};
use rustc_hash::FxHashMap;

use super::places::Places;
use crate::syntax::{
    self, Convention, Datum, Entry, Expression, Form, Item, Name, Parameter, Passing, Tag, Term, Type,
};
use crate::{Fallible, fail};

/// What an expression stands for, before its use is known.
#[derive(Clone, Copy)]
pub enum Meaning<'a> {
    Value(Value),
    Integer(i128),
    /// With the offset at which it is written, so that all uses of one `#value` share its data.
    String(&'a [u8], u32),
}

/// The labels of a function.
pub type Labels<'a> = FxHashMap<&'a str, (Label, Span)>;

pub struct Scope<'a> {
    pub module: Module,
    pub places: &'a Places,
    names: FxHashMap<(&'a str, u32), (Value, Span)>,
    /// The convention of each function, and of each overridable symbol that holds code.
    conventions: FxHashMap<Value, Rc<Convention<'a>>>,
    instances: FxHashMap<Instance, FunctionId>,
    blocks: FxHashMap<Vec<(String, Value)>, BlockId>,
    strings: FxHashMap<u32, DataId>,
    texts: FxHashMap<&'a [u8], TextId>,
}

impl<'a> Scope<'a> {
    pub fn new(module: Module, places: &'a Places) -> Scope<'a> {
        Scope {
            module,
            places,
            names: FxHashMap::default(),
            conventions: FxHashMap::default(),
            instances: FxHashMap::default(),
            blocks: FxHashMap::default(),
            strings: FxHashMap::default(),
            texts: FxHashMap::default(),
        }
    }

    /// Adds an item to the module, less whatever needs other items.
    pub fn declare(&mut self, item: &'a Item<'a>) -> Fallible<Value> {
        let Name { text, copy, span } = &item.name;
        if let Some(&(_, first)) = self.names.get(&(text, *copy)) {
            return Err(twice(text, *span, first));
        }
        let symbol = Symbol { name: text.to_string(), linkage: item.linkage, span: self.places.of(*span) };
        let module = &mut self.module;
        let value = match &item.form {
            Form::Function(function) => Value::Code(module.declare(symbol, function.convention.signature())),
            Form::Instance(_) => Value::Code(module.declare(symbol, Signature::default())),
            Form::Block(_) => Value::Block(module.add_block(Block { symbol, values: Vec::new() })),
            Form::ThreadVariable(kind) => Value::Variable(module.add_variable(symbol, *kind)),
            Form::Overridable { holds, .. } => {
                Value::Dynamic(module.add_dynamic(Dynamic { symbol, holds: holds.value_type(), default: None }))
            }
            Form::Data(data) => {
                let Some(size) = data.contents.iter().map(Datum::size).try_fold(0, u32::checked_add) else {
                    return fail(*span, format!("`{text}` passes the limit of 4 GiB"));
                };
                Value::Data(module.add_data(Data { size, ..Data::new(symbol, data.alignment, Vec::new()) }))
            }
        };
        if let Form::Function(syntax::Function { convention, .. })
        | Form::Overridable { holds: Type::Code(convention), .. } = &item.form
        {
            self.conventions.insert(value, convention.clone());
        }
        self.names.insert((text, *copy), (value, *span));
        Ok(value)
    }

    pub fn convention(&self, callee: Value) -> Option<&Rc<Convention<'a>>> {
        self.conventions.get(&callee)
    }

    /// The function `main`, if this file defines it.
    pub fn main(&self) -> Option<FunctionId> {
        let &(Value::Code(main), _) = self.names.get(&("main", 0))? else { return None };
        (self.module.functions[main.index()].symbol.linkage != Linkage::Import).then_some(main)
    }

    /// The item with a name. A function of the standard module is imported on first use.
    fn item(&mut self, name: &'a Name<'a>) -> Fallible<Value> {
        if let Some(&(value, _)) = self.names.get(&(&name.text, name.copy)) {
            return Ok(value);
        }
        let Some(standard) = Standard::named(&name.text).filter(|_| name.copy == 0) else {
            let error = Diagnostic::error(name.span, format!("nothing is named `{}`", name.text));
            return Err(error.with_note("what another file or the host defines must be declared with `IMPORT`").into());
        };
        let signature = standard.signature();
        let on_stack =
            |(index, &kind)| Parameter { register: syntax::numbered_register(index), kind, passing: Passing::Stack };
        let convention = Convention {
            parameters: signature.parameters.iter().enumerate().map(on_stack).collect(),
            results: (0..).map(syntax::numbered_register).zip(signature.results.iter().copied()).collect(),
        };
        let symbol = Symbol::import(&*name.text).at(self.places.of(name.span));
        let value = Value::Code(self.module.declare(symbol, signature));
        self.conventions.insert(value, Rc::new(convention));
        self.names.insert((&name.text, 0), (value, name.span));
        Ok(value)
    }

    pub fn function(&mut self, name: &'a Name<'a>) -> Fallible<FunctionId> {
        match self.item(name)? {
            Value::Code(id) => Ok(id),
            _ => fail(name.span, format!("`{}` is not a function", name.text)),
        }
    }

    /// What a value means. `labels` are those of the function that it stands in, if any.
    pub fn meaning(&mut self, expression: &'a Expression<'a>, labels: Option<&Labels>) -> Fallible<Meaning<'a>> {
        let span = expression.span;
        Ok(Meaning::Value(match &expression.term {
            Term::Register(..) | Term::Entry(_) => {
                return fail(span, "this can stand only as an instruction's operand");
            }
            Term::Integer(number) => return Ok(Meaning::Integer(*number)),
            Term::String(bytes) => return Ok(Meaning::String(bytes, span.start)),
            Term::Constant(value) => *value,
            Term::Symbol(name) => self.item(name)?,
            Term::Label(name) => match labels.and_then(|labels| labels.get(name)) {
                Some(&(label, _)) => Value::Label(label),
                None => return fail(span, format!("there is no label `{name}` in this function")),
            },
            Term::Size(name) => match self.item(name)? {
                Value::Data(id) if self.module.data[id.index()].symbol.linkage != Linkage::Import => {
                    return Ok(Meaning::Integer(self.module.data[id.index()].size.into()));
                }
                _ => return fail(name.span, format!("`{}` is not data of this file", name.text)),
            },
            Term::Instance(instance) => {
                let instance = self.instance(instance)?;
                Value::Code(self.unnamed_instance(instance, span))
            }
            Term::Block(block) => Value::Block(self.unnamed_block(&block.0, &block.1, span)?),
            Term::Tagged(tag, inner) => {
                let meaning = self.meaning(inner, labels)?;
                return self.check_tag(*tag, meaning, inner.span).map(|()| meaning);
            }
        }))
    }

    fn check_tag(&self, tag: Tag, meaning: Meaning, span: Span) -> Fallible<()> {
        let found = match meaning {
            Meaning::Value(Value::Code(_)) => Some(Tag::Code),
            Meaning::Value(Value::Data(_)) | Meaning::String(..) => Some(Tag::Address),
            Meaning::Value(Value::Block(_) | Value::OwnBlock) => Some(Tag::Block),
            Meaning::Value(Value::Label(_)) => Some(Tag::Label),
            Meaning::Value(Value::Dynamic(id)) => match self.module.dynamics[id.index()].holds {
                ValueType::Code(_) => Some(Tag::Code),
                ValueType::Number(Kind::I32) => Some(Tag::Address),
                _ => None,
            },
            _ => None,
        };
        let wanted = match tag {
            Tag::Code => "the name of a function",
            Tag::Address => "data",
            Tag::Block => "a block",
            Tag::Label => "a label",
        };
        if found == Some(tag) { Ok(()) } else { fail(span, format!("this is not {wanted}")) }
    }

    /// A value outside any function, which is of kind `kind` if it is a bare integer.
    pub fn value(&mut self, expression: &'a Expression<'a>, kind: Kind) -> Fallible<Value> {
        let meaning = self.meaning(expression, None)?;
        self.settle(meaning, kind, expression.span)
    }

    /// Gives an integer the kind `kind`, and a string its place in memory, with a zero after it.
    pub fn settle(&mut self, meaning: Meaning, kind: Kind, span: Span) -> Fallible<Value> {
        match meaning {
            Meaning::Value(value) => Ok(value),
            Meaning::Integer(number) => Value::from_integer(kind, number)
                .map_or_else(|| fail(span, format!("{number} does not fit the kind {kind}")), Ok),
            Meaning::String(bytes, offset) => Ok(Value::Data(*self.strings.entry(offset).or_insert_with(|| {
                let symbol = Symbol::private("string").at(self.places.of(span));
                self.module.add_data(Data::new(symbol, 1, [bytes, &[0]].concat()))
            }))),
        }
    }

    pub fn text(&mut self, bytes: &'a [u8]) -> Value {
        Value::Text(*self.texts.entry(bytes).or_insert_with(|| self.module.add_text(String::from_utf8_lossy(bytes))))
    }

    /// The values of a block. The linker gives an `i64` there the kind that a template requires.
    pub fn entries(&mut self, entries: &'a [Entry<'a>]) -> Fallible<Vec<(String, Value, Span)>> {
        let places = self.places;
        let entry = |entry: &'a Entry| {
            Ok((entry.name.to_string(), self.value(&entry.value, Kind::I64)?, places.of(entry.span)))
        };
        entries.iter().map(entry).collect()
    }

    fn unnamed_block(&mut self, name: &str, entries: &'a [Entry<'a>], span: Span) -> Fallible<BlockId> {
        let values = self.entries(entries)?;
        let key = values.iter().map(|(name, value, _)| (name.clone(), *value)).collect();
        let symbol = Symbol::private(name).at(self.places.of(span));
        Ok(*self.blocks.entry(key).or_insert_with(|| self.module.add_block(Block { symbol, values })))
    }

    pub fn instance(&mut self, instance: &'a syntax::Instance<'a>) -> Fallible<Instance> {
        let template = self.function(&instance.template)?;
        let is_instance = matches!(self.module.functions[template.index()].definition, Definition::Instance(_));
        if is_instance || self.convention(Value::Code(template)).is_none() {
            return fail(instance.template.span, format!("`{}` is an instance already", instance.template.text));
        }
        match self.meaning(&instance.block, None)? {
            Meaning::Value(Value::Block(block)) => Ok(Instance { template, block, sharing: instance.sharing }),
            _ => fail(instance.block.span, "this is not a block"),
        }
    }

    pub fn define_instance(&mut self, id: FunctionId, instance: Instance) {
        let convention = self.conventions[&Value::Code(instance.template)].clone();
        let function = &mut self.module.functions[id.index()];
        (function.signature, function.definition) = (convention.signature(), Definition::Instance(instance));
        self.conventions.insert(Value::Code(id), convention);
        self.instances.entry(instance).or_insert(id);
    }

    fn unnamed_instance(&mut self, instance: Instance, span: Span) -> FunctionId {
        if let Some(&known) = self.instances.get(&instance) {
            return known;
        }
        let symbol = Symbol::private(self.module.instance_name(instance)).at(self.places.of(span));
        let id = self.module.declare(symbol, Signature::default());
        self.define_instance(id, instance);
        id
    }
}

/// The error for a name that is given twice.
pub fn twice(name: &str, again: Span, first: Span) -> Box<Diagnostic> {
    Diagnostic::error(again, format!("`{name}` is defined twice")).with_related(first, "first defined here").into()
}

//! From [syntax](crate::syntax) to a module.
//!
//! All items are declared first, so that their order is free. A function then goes through four
//! passes: [`draft`] looks up its names, [`flags`] and [`stack`] expand the listing forms, and
//! [`kinds`] finds the kind of each register and number.

mod classes;
mod draft;
mod flags;
mod kinds;
mod places;
mod scope;
mod stack;

use rootstock_machine::limits::MAX_SOURCE_BYTES;
use rootstock_machine::{DataId, FunctionId, Kind, Layout, Linkage, Module, TemplateValue, Value, ValueType};
use rootstock_source::{Diagnostic, Sources};

use self::draft::Draft;
use self::places::Places;
use self::scope::{Meaning, Scope};
use crate::syntax::{Data, Datum, File, Form, Function, Item};
use crate::{Fallible, fail};

pub fn assemble(file: &File, sources: &mut Sources) -> Result<Module, Vec<Diagnostic>> {
    let places = Places::new(&file.directives, sources);
    let module = Module { sources: sources.clone(), max_memory: file.max_memory, ..Module::default() };
    let mut assembler = Assembler { scope: Scope::new(module, &places), errors: Vec::new(), data_bytes: 0 };
    assembler.file(file);
    let Assembler { scope, errors, .. } = assembler;
    if errors.is_empty() {
        Ok(scope.module)
    } else {
        Err(errors.into_iter().map(|error| places.trace(error)).collect())
    }
}

struct Assembler<'a> {
    scope: Scope<'a>,
    errors: Vec<Diagnostic>,
    /// The contents of all data so far, which `zeros` can make far larger than the text.
    data_bytes: usize,
}

impl<'a> Assembler<'a> {
    fn file(&mut self, file: &'a File<'a>) {
        let mut declared = Vec::new();
        for item in &file.items {
            match self.scope.declare(item) {
                Ok(value) => declared.push((item, value)),
                Err(error) => self.errors.push(*error),
            }
        }
        // A named instance has no signature until it is defined, and code needs that.
        declared.sort_by_key(|(item, _)| !matches!(item.form, Form::Instance(_)));
        for (item, value) in declared {
            let outcome = self.define(item, value);
            self.errors.extend(outcome.err().map(|error| *error));
        }
        match file.entry.as_ref().map(|name| self.scope.function(name)).transpose() {
            Ok(entry) => self.scope.module.entry = entry.or_else(|| self.scope.main()),
            Err(error) => self.errors.push(*error),
        }
    }

    fn define(&mut self, item: &'a Item<'a>, declared: Value) -> Fallible<()> {
        let scope = &mut self.scope;
        match (&item.form, declared) {
            (Form::Function(function), Value::Code(id)) => self.function(item, function, id)?,
            (Form::Data(data), Value::Data(id)) => self.data(item, data, id)?,
            (Form::Instance(instance), Value::Code(id)) => {
                let instance = scope.instance(instance)?;
                scope.define_instance(id, instance);
            }
            (Form::Block(entries), Value::Block(id)) => {
                scope.module.blocks[id.index()].values = scope.entries(entries)?
            }
            (Form::Overridable { holds, default: Some(default) }, Value::Dynamic(id)) => {
                let value = scope.value(default, holds.value_type().kind().unwrap_or(Kind::I64))?;
                scope.module.dynamics[id.index()].default = Some(value);
            }
            _ => {}
        }
        Ok(())
    }

    fn function(&mut self, item: &Item, function: &'a Function<'a>, id: FunctionId) -> Fallible<()> {
        let places = self.scope.places;
        let requirements: Vec<Option<ValueType>> = if item.linkage == Linkage::Import {
            function.template.iter().map(|open| Some(open.requires.as_ref()?.value_type())).collect()
        } else {
            let Some(code) = &function.code else {
                return fail(item.name.span, format!("`{}` needs `CODE`, or `IMPORT` before it", item.name.text));
            };
            let Some(mut draft) = Draft::new(&mut self.scope, item, function, code, &mut self.errors) else {
                return Ok(());
            };
            flags::expand(&mut draft)?;
            stack::expand(&mut draft, &self.scope)?;
            let (mut body, requirements) = kinds::infer(draft, &self.scope.module)?;
            body.instructions.iter_mut().for_each(|instruction| instruction.span = places.of(instruction.span));
            self.scope.module.define(id, &body);
            requirements.into_iter().map(Some).collect()
        };
        let defined = &mut self.scope.module.functions[id.index()];
        for (open, requires) in function.template.iter().zip(requirements) {
            let Some(requires) = requires else {
                return fail(open.span, format!("`#{}` needs a type, as there is no code to tell it by", open.name));
            };
            defined.template.push(TemplateValue { name: open.name.to_string(), requires, span: places.of(open.span) });
        }
        Ok(())
    }

    fn data(&mut self, item: &Item, written: &'a Data<'a>, id: DataId) -> Fallible<()> {
        let (mut bytes, mut relocations, mut offset) = (Vec::new(), Vec::new(), 0);
        for datum in &written.contents {
            let word;
            let known = match datum {
                Datum::Bytes(known) => &known[..],
                Datum::Zeros(_) => &[],
                Datum::Word(expression) => match self.scope.meaning(expression, None)? {
                    Meaning::Integer(size) => {
                        word = (size as u32).to_le_bytes();
                        &word[..]
                    }
                    meaning => {
                        relocations.push((offset as u32, self.scope.settle(meaning, Kind::I32, expression.span)?));
                        &[]
                    }
                },
            };
            if !known.is_empty() {
                self.data_bytes += offset - bytes.len() + known.len();
                if self.data_bytes > MAX_SOURCE_BYTES {
                    let limit = MAX_SOURCE_BYTES >> 20;
                    return fail(item.name.span, format!("data passes the limit of {limit} MiB before its last zeros"));
                }
                bytes.resize(offset, 0);
                bytes.extend_from_slice(known);
            }
            offset += datum.size() as usize;
        }
        let parent = written.parent.as_ref().map(|parent| match self.scope.value(parent, Kind::I32)? {
            Value::Data(parent) => Ok(parent),
            _ => fail(parent.span, "only a descriptor can be extended"),
        });
        let parent = parent.transpose()?;
        let data = &mut self.scope.module.data[id.index()];
        data.references.clone_from(&written.roots);
        data.layout = written.layout.clone().map(|layout| Box::new(Layout { parent, ..layout }));
        (data.bytes, data.relocations) = (bytes, relocations);
        Ok(())
    }
}

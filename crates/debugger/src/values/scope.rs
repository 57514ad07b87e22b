//! The names that a frame sees.

use std::cell::Cell;
use std::sync::{Arc, Mutex};

use rootstock::machine::{self, Body, Definition, FunctionId, Kind, Register, ValueType};
use rootstock::source::{Sources, Span};
use rootstock_runtime::{Runtime, Scene};
use rustc_hash::FxHashMap;

use super::{Item, Named, Value};
use crate::frames::{Frame, inlined_calls};
use crate::lock;
use crate::symbols::{class_of, statics};

type Group = fn(&Scope) -> Named;

/// The kinds of names, each with what lists them.
pub(crate) const GROUPS: [(&str, Group); 5] = [
    ("locals", |scope| scope.locals()),
    ("frame", |scope| scope.frame_words()),
    ("values", |scope| scope.values()),
    ("bindings", |scope| scope.bindings()),
    ("variables", |scope| scope.statics()),
];

/// How many origins are followed outwards, and how many words of a frame are shown.
const MAX_ORIGINS: usize = 32;
const MAX_FRAME_WORDS: usize = 256;

/// The named registers that each place of a function sees. Finding them takes a pass over the function.
type Visible = Mutex<FxHashMap<(FunctionId, Span), Arc<[(String, Register, Kind)]>>>;

/// What is known of a program's names, wherever it stands.
pub(crate) struct Names {
    pub sources: Sources,
    visible: Visible,
}

impl Names {
    pub(crate) fn new(sources: Sources) -> Names {
        Names { sources, visible: Visible::default() }
    }

    pub(crate) fn scope<'a>(&'a self, scene: &'a dyn Scene, frames: &'a [Frame]) -> Scope<'a> {
        Scope { scene, sources: &self.sources, visible: &self.visible, frames, is_frame_used: false.into() }
    }
}

pub(crate) struct Scope<'a> {
    pub scene: &'a dyn Scene,
    pub sources: &'a Sources,
    visible: &'a Visible,
    /// The frame, and then its callers.
    pub frames: &'a [Frame],
    /// Whether a name that was looked up has needed the frame.
    pub is_frame_used: Cell<bool>,
}

/// The registers of `body` that belong to a frame. One named `ROUTINE:NAME` is that routine's alone, from its first use on.
fn visible_registers(body: &Body, sources: &Sources, frame: &Frame) -> Vec<(String, Register, Kind)> {
    let (mut here, mut first_uses, mut is_ours) = (None, FxHashMap::default(), vec![false; body.registers.len()]);
    for (position, instruction) in body.instructions.iter().enumerate() {
        let calls = || inlined_calls(sources, instruction.span);
        here = here.or(calls().any(|span| span == frame.span).then_some(position));
        let is_within = calls().any(|span| span.source == frame.span.source);
        for register in instruction.results().chain(instruction.reads()) {
            first_uses.entry(register).or_insert(position);
            is_ours[register.index()] |= is_within;
        }
    }
    let start = |register: Register| match register.index() < body.signature.parameters.len() {
        true => Some(0),
        false => first_uses.get(&register).map(|position| position + 1),
    };
    let (mut names, mut found) = (body.register_names.clone(), Vec::<(String, Register, Kind)>::new());
    names.sort_by_key(|&(register, _)| start(register).unwrap_or(usize::MAX));
    for (register, name) in names {
        let has_begun = start(register).is_some_and(|start| start <= here.unwrap_or(0));
        let is_inlined = sources.inlining(frame.span.source).is_some();
        let name = match name.split_once(':') {
            None => &*name,
            Some((owner, name))
                if owner == frame.routine && has_begun && (is_ours[register.index()] || !is_inlined) =>
            {
                name
            }
            _ => continue,
        };
        found.retain(|(earlier, ..)| earlier != name || name == "this");
        found.push((name.to_owned(), register, body.registers[register.index()]));
    }
    found
}

impl Scope<'_> {
    pub(crate) fn runtime(&self) -> &Runtime {
        self.scene.runtime()
    }

    fn locals_of(&self, frame: &Frame) -> Named {
        let (runtime, program) = (self.runtime(), self.runtime().program());
        let find = || {
            let declared = program.declared(program.origin(frame.function));
            let Definition::Code(code) = &declared.definition else { return Arc::default() };
            code.decode(&declared.signature)
                .map(|body| visible_registers(&body, self.sources, frame).into())
                .unwrap_or_default()
        };
        let visible = lock(self.visible).entry((frame.function, frame.span)).or_insert_with(find).clone();
        let mut locals = Vec::new();
        for (name, register, kind) in &*visible {
            let is_stale = *kind == Kind::Ref && !frame.references.contains(register) && self.scene.collections() > 0;
            let value = match frame.registers.get(register.index()) {
                Some(&word) if !is_stale => Value::of(*kind, word),
                _ => Value::Words("<no longer in use>".to_owned()),
            };
            if name == "this" {
                locals.extend(value.fields(runtime));
            }
            locals.push((name.clone(), value.into()));
        }
        // A routine that runs once has its items in static data.
        let own = statics(runtime).find(|(_, data)| Some(&*data.symbol.name) == frame.routine.rsplit('.').next());
        locals.extend(own.map_or_default(|(address, _)| Value::Reference(address).fields(runtime)));
        locals
    }

    pub(crate) fn locals(&self) -> Named {
        self.frames.first().map_or_default(|frame| self.locals_of(frame))
    }

    /// The words between Tree's `sp` and `fp`.
    fn frame_words(&self) -> Named {
        let locals = self.locals();
        let pointer = |wanted: &str| match locals.iter().find(|(name, _)| name == wanted)?.1.value {
            Value::Integer(address) => Some(address),
            _ => None,
        };
        let Some(fp) = pointer("fp").filter(|&fp| fp != 0) else { return Vec::new() };
        let addresses = (pointer("sp").filter(|&sp| sp != 0).unwrap_or(fp)..=fp).rev().step_by(4).take(MAX_FRAME_WORDS);
        let word = |address: i64| Item::load(self.runtime(), address as u32, Kind::I32);
        addresses.map(|address| (format!("*(fp - {})", fp - address), word(address))).collect()
    }

    /// The VALUES block of the function, and what has been injected into it if it is a shared instance.
    fn values(&self) -> Named {
        let program = self.runtime().program();
        let Some((frame, (module, addresses, _))) = self.frames.first().zip(program.modules().next()) else {
            return Vec::new();
        };
        let item = |value: &machine::Value| match (*value, value.kind().zip(value.word())) {
            (machine::Value::Data(data), _) => Some(Value::Integer(addresses[data.index()].into())),
            (machine::Value::Code(code), _) => Some(Value::Words(module.functions[code.index()].symbol.name.clone())),
            (_, number) => number.map(|(kind, word)| Value::of(kind, word)),
        };
        let (template, mut values) = (program.declared(program.origin(frame.function)), Vec::new());
        if let Definition::Shared { values: given, .. } = &program.declared(frame.function).definition {
            values.extend(template.template.iter().map(|open| format!("#{}", open.name)).zip(given));
        }
        if let Definition::Code(code) = &template.definition {
            values.extend((0..).map(|index| format!("[{index}]")).zip(&code.values));
        }
        values.into_iter().filter_map(|(name, value)| Some((name, item(value)?.into()))).collect()
    }

    /// The overridable symbols, as they are bound now on the frame's stack.
    fn bindings(&self) -> Named {
        let program = self.runtime().program();
        let dynamics = program.modules().flat_map(|(module, _, slots)| module.dynamics.iter().zip(slots));
        let bound = dynamics.filter_map(|(dynamic, &slot)| {
            let word = *self.frames.first()?.bindings.get(slot as usize)?;
            let value = match dynamic.holds {
                ValueType::Number(kind) => Value::of(kind, word),
                _ => Value::Words(program.name(rootstock_runtime::Program::function_of(word as u32)).to_owned()),
            };
            Some((dynamic.symbol.name.clone(), value.into()))
        });
        bound.collect()
    }

    fn statics(&self) -> Named {
        let runtime = self.runtime();
        let shown = statics(runtime).filter(|(_, data)| data.layout.is_none()).filter_map(|(address, data)| {
            let item = match (class_of(runtime, address).filter(|_| !data.relocations.is_empty()), data.size) {
                (Some((_, layout)), _) if layout.element.is_some() || layout.fixed.size <= layout.header_bytes() => {
                    return None;
                }
                (Some(_), _) => Value::Reference(address).into(),
                (_, 4) => Item::load(runtime, address, if data.references.is_empty() { Kind::I32 } else { Kind::Ref }),
                (_, 8) => Item::load(runtime, address, Kind::I64),
                (_, size) => Value::Block(address, size).into(),
            };
            Some((data.symbol.name.clone(), item))
        });
        shown.collect()
    }

    /// Looks through the names from the inside out, until `pick` finds what it wants.
    pub(crate) fn search<T>(&self, pick: impl Fn(&Named) -> Option<T>) -> Option<T> {
        let runtime = self.runtime();
        let in_frame = self.frames.first().and_then(|own| {
            let encloses =
                |outer: &&Frame| own.routine.split('.').any(|part| outer.routine.rsplit('.').next() == Some(part));
            let inlined_in = self.frames.iter().take(own.height.2 + 1).filter(encloses);
            let origins =
                |names: &Named| Some(names.iter().rfind(|(name, _)| name == "origin")?.1.value.fields(runtime));
            let around = |frame| std::iter::successors(Some(self.locals_of(frame)), origins).take(MAX_ORIGINS);
            let mut names =
                inlined_in.flat_map(around).chain([Scope::values, Scope::bindings].into_iter().map(|of| of(self)));
            names.find_map(|names| pick(&names))
        });
        if in_frame.is_some() {
            self.is_frame_used.set(true);
            return in_frame;
        }
        let statics = self.statics();
        pick(&statics).or_else(|| statics.iter().find_map(|(_, item)| pick(&item.value.fields(runtime))))
    }
}

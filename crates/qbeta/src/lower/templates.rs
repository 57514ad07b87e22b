//! Descriptor templates: what the instances of one descriptor share. Each object starts with the address of its own.
//!
//! ```text
//! | offset of name | size | super | kind | run | virtual bindings… | name |
//! 0                4      8       12     16    20
//! ```
//!
//! The collector's map goes with it as the machine's `Layout`. A binding has a slot only if some call cannot tell which
//! one it gets, and the slots are numbered as such calls are met, among all descriptors with the same top superpattern.

use rootstock_machine::{self as machine, Data, DataId, Shape, Symbol, Value};

use super::layout::BOX_HEADER;
use super::strings::STRING_GRAIN;
use super::{Generation, Lowering, Routine};
use crate::program::{AttributeId, DescriptorId, Nature, Outcome, Repr};

const SIZE: usize = 4;
const SUPER: u32 = 8;
pub(super) const KIND: u32 = 12;
/// The code that runs an instance's statements anew, for `call`.
pub(super) const RUN: u32 = 16;
const SLOTS: u32 = 20;

/// What a template says its instances are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ObjectKind {
    Plain,
    Indexed,
    Value,
    Coroutine,
}

/// What a slot is for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Selector {
    /// Generates a virtual's binding, for a caller that passes and expects this.
    Virtual { declaration: AttributeId, arguments: Vec<Repr>, outcome: Outcome, yields: Repr },
    /// Runs the statements of the level below this one.
    Inner(DescriptorId),
    /// Resumes an instance of this descriptor that has no stack.
    Call(DescriptorId),
}

pub(crate) struct Template {
    data: DataId,
    /// Whether an object has it, and it is not just the parent of one that does.
    is_used: bool,
    /// How many selectors of its family have been looked at.
    filled: usize,
    pub slots: Vec<(u32, Selector, Routine)>,
}

impl Lowering<'_> {
    /// The descriptor whose template the instances of `descriptor` have: `x: obj P` adds nothing to `P`.
    pub fn class(&self, descriptor: DescriptorId) -> DescriptorId {
        let adds = |&level: &DescriptorId| {
            let (own, usage) = (&self.program[level], &self.reach[level]);
            let is_anonymous = own.form != crate::program::Form::Pattern && !own.has_block && own.attributes.is_empty();
            !is_anonymous
                || usage.stores_origin
                || usage.is_resumable
                || usage.is_left
                || usage.is_restarted
                || own.parent.is_none()
        };
        self.program.chain(descriptor).find(adds).unwrap_or(descriptor)
    }

    /// The one class that all instances of a descriptor have, if they have only one.
    pub(super) fn sole_class(&mut self, descriptor: DescriptorId) -> Option<DescriptorId> {
        if let Some(&known) = self.sole_classes.get(&descriptor) {
            return known;
        }
        let mut classes = self.reach[descriptor].instances.iter().map(|&instance| self.class(instance));
        let sole = classes.next().filter(|&first| classes.all(|other| other == first));
        self.sole_classes.insert(descriptor, sole);
        sole
    }

    /// The template for a new instance.
    pub(super) fn template(&mut self, descriptor: DescriptorId) -> DataId {
        let class = self.class(descriptor);
        let data = self.template_data(class);
        if !self.templates.get_mut(&class).is_some_and(|template| std::mem::replace(&mut template.is_used, true)) {
            self.used_templates.push(class);
        }
        data
    }

    /// The template of a descriptor, to compare with.
    pub(super) fn template_data(&mut self, descriptor: DescriptorId) -> DataId {
        if let Some(template) = self.templates.get(&descriptor) {
            return template.data;
        }
        let parent = self.program[descriptor].parent.filter(|_| self.program[descriptor].nature == Nature::Object);
        let parent = parent.map(|parent| self.template_data(parent));
        let kind = self.object_kind(descriptor);
        let fixed = self.layout(descriptor).shape(if kind == ObjectKind::Value { BOX_HEADER } else { 0 });
        let element = (kind == ObjectKind::Indexed).then(|| self.element(descriptor));
        let bytes = [0, fixed.size, 0, kind as u32, 0].into_iter().flat_map(u32::to_le_bytes).collect();
        let mut data = Data::new(Symbol::private(format!("{}.template", self.title(descriptor))), 4, bytes);
        data.relocations.extend(parent.map(|parent| (SUPER, Value::Data(parent))));
        let fields = self.fields(descriptor, if kind == ObjectKind::Value { BOX_HEADER } else { 0 });
        data.layout = Some(Box::new(machine::Layout { fixed, element, parent, fields }));
        let data = self.module.add_data(data);
        self.templates.insert(descriptor, Template { data, is_used: false, filled: 0, slots: Vec::new() });
        data
    }

    pub fn object_kind(&self, descriptor: DescriptorId) -> ObjectKind {
        match self.program[descriptor].nature {
            Nature::Object if self.reach[descriptor].is_resumable => ObjectKind::Coroutine,
            Nature::Object => ObjectKind::Plain,
            Nature::String | Nature::Array(_) => ObjectKind::Indexed,
            Nature::Value | Nature::Scalar(_) => ObjectKind::Value,
        }
    }

    fn owner(&self, selector: &Selector) -> DescriptorId {
        match *selector {
            Selector::Virtual { declaration, .. } => self.program[declaration].owner,
            Selector::Inner(level) | Selector::Call(level) => level,
        }
    }

    /// The offset of a slot in the templates that have it.
    pub(super) fn slot(&mut self, selector: Selector) -> u32 {
        let family = self.selectors.entry(self.program.top(self.owner(&selector))).or_default();
        let index = family.iter().position(|known| *known == selector).unwrap_or_else(|| {
            family.push(selector);
            family.len() - 1
        });
        SLOTS + 4 * index as u32
    }

    /// Asks for the code of each slot that has none yet.
    pub(super) fn fill_templates(&mut self) {
        for index in 0..self.used_templates.len() {
            let class = self.used_templates[index];
            if self.reach[class].is_resumable {
                self.function(if self.is_stackless(class) { Routine::Step(class) } else { Routine::Run(class) });
            }
            let family = self.selectors.get(&self.program.top(class)).map_or(&[][..], Vec::as_slice);
            let Some(template) = self.templates.get_mut(&class) else { continue };
            let first = std::mem::replace(&mut template.filled, family.len());
            for (index, selector) in (first as u32..).zip(family[first..].to_vec()) {
                if let Some(routine) = self.implementation(class, &selector) {
                    self.function(routine.clone());
                    self.templates.entry(class).and_modify(|it| it.slots.push((SLOTS + 4 * index, selector, routine)));
                }
            }
        }
    }

    pub(super) fn implementation(&self, class: DescriptorId, selector: &Selector) -> Option<Routine> {
        if !self.program.extends(class, self.owner(selector)) {
            return None;
        }
        Some(match selector.clone() {
            Selector::Virtual { declaration, arguments, outcome, yields } => {
                let descriptor = self.reach.binding(self.program, class, declaration)?;
                Routine::Generate(Generation { descriptor, takes_origin: true, arguments, outcome, yields })
            }
            Selector::Inner(level) => Routine::Inner { class, level },
            Selector::Call(_) => self.is_stackless(class).then_some(Routine::Step(class))?,
        })
    }

    /// Writes the slots and the name of each template.
    pub(super) fn finish_templates(&mut self) {
        for (class, whole) in &self.whole_layouts {
            if let Some(&object) = self.statics.get(class) {
                let (data, Shape { size, references }) = (&mut self.module.data[object.index()], whole.shape(0));
                (data.size, data.references) = (size, references);
            }
            if let Some(template) = self.templates.get(class) {
                let (data, shape) = (&mut self.module.data[template.data.index()], whole.shape(0));
                data.bytes[SIZE..SIZE + 4].copy_from_slice(&shape.size.to_le_bytes());
                data.layout.iter_mut().for_each(|layout| layout.fixed = shape.clone());
            }
        }
        for (&class, template) in &self.templates {
            let data = &mut self.module.data[template.data.index()];
            let run = (template.is_used && self.reach[class].is_resumable && self.stackful.contains(&class))
                .then_some((RUN, Routine::Run(class)));
            let slots = template.slots.iter().map(|(offset, _, routine)| (*offset, routine.clone()));
            data.relocations.extend(
                run.into_iter().chain(slots).map(|(offset, routine)| (offset, Value::Code(self.functions[&routine]))),
            );
            let end = template.slots.last().map_or(SLOTS, |slot| slot.0 + 4);
            data.bytes.resize(end as usize, 0);
            data.bytes[..4].copy_from_slice(&end.to_le_bytes());
            data.bytes.extend(self.program.title(class, &self.modules.ast.names).bytes().chain([0]));
            data.size = data.bytes.len() as u32;
        }
    }

    /// The only instance of a static descriptor.
    pub(super) fn static_data(&mut self, descriptor: DescriptorId) -> DataId {
        if let Some(&data) = self.statics.get(&descriptor) {
            return data;
        }
        let (shape, template) = (self.layout(descriptor).shape(0), self.template(descriptor));
        let mut data = Data::new(Symbol::private(self.title(descriptor)), 8, Vec::new());
        (data.size, data.references) = (shape.size, shape.references);
        data.relocations.push((0, Value::Data(template)));
        let data = self.module.add_data(data);
        self.statics.insert(descriptor, data);
        data
    }

    /// A String that is static data. Each literal has its own, whatever its text.
    pub(super) fn literal(&mut self, text: &std::rc::Rc<[u8]>) -> DataId {
        if let Some((data, _)) = self.literals.get(&text.as_ptr()) {
            return *data;
        }
        let mut bytes = vec![0; self.elements_offset() as usize];
        bytes[4..8].copy_from_slice(&(text.len() as u32).to_le_bytes());
        bytes.extend_from_slice(text);
        bytes.resize(bytes.len().next_multiple_of(STRING_GRAIN as usize), 0);
        let mut data = Data::new(Symbol::private("text"), 8, bytes);
        data.relocations.extend(self.string.map(|string| (0, Value::Data(self.template(string)))));
        let data = self.module.add_data(data);
        self.literals.insert(text.as_ptr(), (data, text.clone()));
        data
    }
}

//! The source's names for fields and registers, which a debugger and a report of a race show.

use rootstock_machine::{Field, Operand};

use super::Lowering;
use super::frames::Home;
use super::layout::Content;
use super::places::{Base, Held, Object};
use super::writer::Writer;
use crate::program::{AttributeId, DescriptorId, Repr};

impl Lowering<'_> {
    fn item_name(&self, item: AttributeId) -> &str {
        self.modules.ast.names.text(self.program[item].name.spelling)
    }

    /// The data items and origins of a descriptor's instances, where those start `start` bytes into an object.
    pub(super) fn fields(&mut self, descriptor: DescriptorId, start: u32) -> Vec<Field> {
        let mut fields = Vec::new();
        for word in &self.layout(descriptor).words {
            let name = match word.content {
                Content::Item(item) => match self.program[item].repr {
                    Repr::Value(value) => {
                        let offset = word.offset - self.offset(item);
                        let Some(part) = self.fields(value, 0).into_iter().find(|part| part.offset == offset) else {
                            continue;
                        };
                        format!("{}.{}", self.item_name(item), part.name)
                    }
                    _ => self.item_name(item).to_owned(),
                },
                Content::Origin(level) if self.layout(level).origin == Some(word.offset) => "origin".to_owned(),
                _ => continue,
            };
            fields.push(Field { name, offset: start + word.offset, kind: word.kind });
        }
        fields
    }
}

impl Writer<'_, '_> {
    fn holder_of(&self, object: Object) -> Operand {
        match object.base {
            Base::Memory(reference) => reference,
            Base::Frame(id) => self.frame(id).base,
        }
    }

    /// Names each register `PATTERN:ITEM` that holds an item, or `PATTERN:this` if it refers to a whole object.
    pub fn name_registers(&mut self) {
        for frame in &self.frames {
            let level = &self.program[frame.descriptor];
            let is_library = self.all.module.sources.get(level.span.source).is_none_or(|source| source.is_library());
            if is_library || frame.home == Home::Static {
                continue;
            }
            let mut named: Vec<(Operand, String)> = vec![(frame.base, "this".to_owned())];
            if frame.home == Home::Registers {
                let fields = self.all.fields(frame.descriptor, 0).into_iter();
                named.extend(
                    fields.filter_map(|field| Some(((*frame.registers.get(&field.offset)?).into(), field.name))),
                );
                named.extend(frame.known.iter().filter_map(|(&item, held)| {
                    let operand = match *held {
                        Held::Number(number) => number,
                        Held::Object(object) if self.program[item].repr == Repr::Reference => self.holder_of(object),
                        _ => return None,
                    };
                    Some((operand, self.all.item_name(item).to_owned()))
                }));
            }
            named.extend(frame.origins.last().map(|&(_, origin)| (self.holder_of(origin), "origin".to_owned())));
            if level.parent.is_some_and(|parent| self.program[parent].is_built_in) {
                named.retain(|(_, name)| !name.starts_with('_'));
            }
            let routine = self.all.full_title(self.all.routine_of(frame.descriptor));
            let registers = named.into_iter().filter_map(|(operand, name)| Some((operand.register()?, name)));
            self.body
                .register_names
                .extend(registers.map(|(register, name)| (register, format!("{routine}:{name}").into())));
        }
    }
}

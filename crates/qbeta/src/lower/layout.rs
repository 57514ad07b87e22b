//! Where an object keeps each of its data items.
//!
//! ```text
//! object: | template | hash? | coroutine? | top level's origin? mark? items… | next level's … |
//! array:  | template | length | hash? | elements…
//! value:  | top level's origin? items… | next level's … |          inside its holder
//! ```
//!
//! A subpattern's layout extends its superpattern's. Only programs that hash have the hash, only the relatives of a
//! coroutine have room for its stack, and only a level that is left or restarted has a mark for that.

use std::rc::Rc;

use rootstock_machine::{Kind, Shape};

use super::Lowering;
use crate::program::{AttributeId, DescriptorId, Nature, Repr};

/// Where a value lies in the object that holds nothing else.
pub(super) const BOX_HEADER: u32 = 8;

/// One number or reference of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Word {
    pub offset: u32,
    pub kind: Kind,
    pub content: Content,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    /// A data item, or a part of one that is a value.
    Item(AttributeId),
    Origin(DescriptorId),
    Mark(DescriptorId),
    Coroutine,
    /// The state or a register of a coroutine without a stack.
    Saved,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    /// For an array, the size of its header.
    pub size: u32,
    pub alignment: u32,
    pub words: Vec<Word>,
    /// Where this level has its origin: a reference, and for a value also its offset and its template.
    pub origin: Option<u32>,
    pub mark: Option<u32>,
}

impl Layout {
    fn reserve(&mut self, size: u32, alignment: u32) -> u32 {
        let offset = self.size.next_multiple_of(alignment);
        (self.size, self.alignment) = (offset + size, self.alignment.max(alignment));
        offset
    }

    pub(super) fn add(&mut self, kind: Kind, content: Content) -> u32 {
        let offset = self.reserve(kind.bytes(), kind.bytes());
        self.words.push(Word { offset, kind, content });
        offset
    }

    /// What the collector must know of it, where it starts `start` bytes into an object.
    pub fn shape(&self, start: u32) -> Shape {
        let references = self.words.iter().filter(|word| word.kind == Kind::Ref).map(|word| start + word.offset);
        Shape { size: start + self.size.next_multiple_of(self.alignment.min(4)), references: references.collect() }
    }
}

/// The kind of register that holds a number or a reference.
pub(super) fn kind(repr: Repr) -> Kind {
    match repr {
        Repr::Float => Kind::F64,
        Repr::Reference => Kind::Ref,
        _ => Kind::I32,
    }
}

impl Lowering<'_> {
    pub fn layout(&mut self, descriptor: DescriptorId) -> Rc<Layout> {
        if let Some(layout) = &self.layouts[descriptor.index()] {
            return layout.clone();
        }
        let (own, usage) = (&self.program[descriptor], &self.reach[descriptor]);
        let mut layout = match (own.nature, own.parent) {
            (Nature::String | Nature::Array(_), _) => {
                Layout { size: self.elements_offset(), alignment: 8, ..Layout::default() }
            }
            (_, Some(parent)) => Layout { origin: None, mark: None, ..Layout::clone(&self.layout(parent)) },
            (Nature::Object, None) => {
                let mut header = Layout { size: self.coroutine_offset(), alignment: 8, ..Layout::default() };
                if usage.has_resumable {
                    header.add(Kind::Ref, Content::Coroutine);
                    if self.reach.forks {
                        header.add(Kind::I32, Content::Coroutine);
                    }
                }
                header
            }
            _ => Layout { alignment: 4, ..Layout::default() },
        };
        if !matches!(own.nature, Nature::String | Nature::Array(_)) {
            self.add_level(descriptor, &mut layout);
        }
        self.layouts[descriptor.index()].insert(Rc::new(layout)).clone()
    }

    fn add_level(&mut self, level: DescriptorId, layout: &mut Layout) {
        let (program, usage) = (self.program, &self.reach[level]);
        if let Some(enclosing) = program[level].enclosing.filter(|&it| usage.stores_origin && !program[it].is_static) {
            layout.origin = Some(layout.add(Kind::Ref, Content::Origin(level)));
            if program.is_inline(enclosing) {
                layout.add(Kind::I32, Content::Origin(level));
                layout.add(Kind::I32, Content::Origin(level));
            }
        }
        if (usage.is_left || usage.is_restarted) && !program.is_inline(level) {
            layout.mark = Some(layout.add(Kind::I64, Content::Mark(level)));
        }
        for &item in &program[level].attributes {
            self.offsets[item.index()] = match program[item].repr {
                Repr::Void => continue,
                Repr::Value(value) => {
                    let inner = self.layout(value);
                    let start = layout.reserve(inner.size, inner.alignment);
                    layout.words.extend(inner.words.iter().map(|word| {
                        let content =
                            if let Content::Item(_) = word.content { Content::Item(item) } else { word.content };
                        Word { offset: start + word.offset, content, ..*word }
                    }));
                    start
                }
                repr => layout.add(kind(repr), Content::Item(item)),
            };
        }
    }

    pub fn offset(&mut self, item: AttributeId) -> u32 {
        self.layout(self.program[item].owner);
        self.offsets[item.index()]
    }

    pub(super) fn coroutine_offset(&self) -> u32 {
        if self.reach.hashes { 8 } else { 4 }
    }

    /// Where a resumable object tells whether it has been forked, in a program that forks.
    pub(super) fn forked_offset(&self) -> u32 {
        self.coroutine_offset() + 4
    }

    pub(super) fn elements_offset(&self) -> u32 {
        if self.reach.hashes { 16 } else { 8 }
    }

    /// One element of an array or a String.
    pub fn element(&mut self, array: DescriptorId) -> Shape {
        match self.program[array].nature {
            Nature::Array(Repr::Value(value)) => {
                let layout = self.layout(value);
                Shape { size: layout.size.next_multiple_of(layout.alignment).max(4), ..layout.shape(0) }
            }
            Nature::Array(Repr::Reference) => Shape { size: 4, references: vec![0] },
            Nature::Array(repr) => Shape { size: kind(repr).bytes(), references: Vec::new() },
            _ => Shape { size: 1, references: Vec::new() },
        }
    }

    /// The registers in which something is passed or returned.
    pub(super) fn kinds(&mut self, repr: Repr) -> Vec<Kind> {
        match repr {
            Repr::Void => Vec::new(),
            Repr::Value(value) => self.layout(value).words.iter().map(|word| word.kind).collect(),
            _ => vec![kind(repr)],
        }
    }

    /// The registers that point at an instance. A value is its holder, its offset in that, and its template.
    pub(super) fn pointer_kinds(&self, descriptor: DescriptorId) -> Vec<Kind> {
        if self.program.is_inline(descriptor) { vec![Kind::Ref, Kind::I32, Kind::I32] } else { vec![Kind::Ref] }
    }
}

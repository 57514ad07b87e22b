//! The values of a program that stands still, and how they are shown.

mod expression;
mod scope;

use rootstock::machine::{Kind, Layout};
use rootstock_runtime::Runtime;

pub(crate) use self::expression::Expression;
pub(crate) use self::scope::{GROUPS, Names, Scope};
use crate::symbols::class_of;

/// How many parts of a value are shown in its line, and how many are listed at all.
const SHOWN_PARTS: usize = 20;
const MAX_PARTS: u32 = 1000;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Integer(i64),
    /// The bits, so that a NaN equals itself.
    Float(u64),
    Reference(u32),
    /// Static data that is no object: its address and its size.
    Block(u32, u32),
    /// What can only be shown.
    Words(String),
}

/// A value, and where in memory it is kept.
#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub value: Value,
    pub place: Option<(u32, Kind)>,
}

pub(crate) type Named = Vec<(String, Item)>;

impl From<Value> for Item {
    fn from(value: Value) -> Item {
        Item { value, place: None }
    }
}

impl Item {
    pub(crate) fn load(runtime: &Runtime, address: u32, kind: Kind) -> Item {
        match runtime.memory().view().load(address, kind.bytes()) {
            Some(word) => Item { value: Value::of(kind, word), place: Some((address, kind)) },
            None => Value::Words(format!("<address {address} is outside memory>")).into(),
        }
    }
}

impl Value {
    pub(crate) fn of(kind: Kind, word: u64) -> Value {
        match kind {
            Kind::I32 => Value::Integer((word as i32).into()),
            Kind::I64 => Value::Integer(word as i64),
            Kind::F64 => Value::Float(word),
            Kind::Ref => Value::Reference(word as u32),
        }
    }

    /// How many elements it has, if it is an array or a block.
    fn length(&self, runtime: &Runtime) -> Option<u32> {
        match *self {
            Value::Block(_, size) => Some(size / 4),
            Value::Reference(object) => {
                class_of(runtime, object)?.1.element.as_ref()?;
                Some(runtime.memory().view().load(object.wrapping_add(Layout::LENGTH_OFFSET), 4)? as u32)
            }
            _ => None,
        }
    }

    /// An element, counting from 0.
    pub(crate) fn element(&self, runtime: &Runtime, index: u32) -> Option<Item> {
        self.length(runtime).filter(|&length| index < length)?;
        let (start, size, is_reference) = match *self {
            Value::Reference(object) => {
                let Layout { fixed, element, .. } = class_of(runtime, object)?.1;
                let element = element.as_ref()?;
                (object.wrapping_add(fixed.size), element.size, element.references == [0])
            }
            Value::Block(start, _) => (start, 4, false),
            _ => return None,
        };
        let address = start.wrapping_add(index.wrapping_mul(size));
        let number = |bytes| runtime.memory().view().load(address, bytes);
        Some(match size {
            4 => Item::load(runtime, address, if is_reference { Kind::Ref } else { Kind::I32 }),
            1 | 2 => Value::Integer(number(size)? as i64).into(),
            // The machine does not know whether eight bytes are a float.
            8 => Value::Words(format!("{0} or {1:?}", number(8)? as i64, f64::from_bits(number(8)?))).into(),
            _ => Value::Block(address, size).into(),
        })
    }

    /// The fields of an object. Where the source has no names for them, they go by their offsets.
    pub(crate) fn fields(&self, runtime: &Runtime) -> Named {
        let &Value::Reference(object) = self else { return Vec::new() };
        let Some((_, layout)) = class_of(runtime, object) else { return Vec::new() };
        let at = |offset, kind| Item::load(runtime, object.wrapping_add(offset), kind);
        if !layout.fields.is_empty() {
            return layout.fields.iter().map(|field| (field.name.clone(), at(field.offset, field.kind))).collect();
        }
        let kind = |offset| if layout.fixed.references.contains(&offset) { Kind::Ref } else { Kind::I32 };
        let offsets = (layout.header_bytes()..layout.fixed.size).step_by(4).take(MAX_PARTS as usize);
        offsets.map(|offset| (format!("at{offset}"), at(offset, kind(offset)))).collect()
    }

    /// Its fields, and its first elements.
    pub(crate) fn parts(&self, runtime: &Runtime) -> Named {
        let elements = (0..MAX_PARTS).map_while(|index| Some((format!("[{index}]"), self.element(runtime, index)?)));
        self.fields(runtime).into_iter().chain(elements).collect()
    }

    /// One line of text. Objects are opened `depth` deep.
    pub(crate) fn show(&self, runtime: &Runtime, depth: usize) -> String {
        let title = match *self {
            Value::Integer(number) => return number.to_string(),
            Value::Float(bits) => return format!("{:?}", f64::from_bits(bits)),
            Value::Words(ref words) => return words.clone(),
            Value::Reference(0) => return "none".to_owned(),
            Value::Block(address, size) => format!("{size} bytes @{address}"),
            Value::Reference(object) => match class_of(runtime, object) {
                Some((_, layout)) if layout.element.as_ref().is_some_and(|element| element.size == 1) => {
                    let length = self.length(runtime).unwrap_or(0);
                    let text = runtime.memory().bytes(object.wrapping_add(layout.fixed.size), length.min(MAX_PARTS));
                    let more = if length > MAX_PARTS { "…" } else { "" };
                    return format!("{:?}{more}", String::from_utf8_lossy(&text.unwrap_or_default()));
                }
                class => format!("{}@{object}", class.map_or_default(|(name, _)| name)),
            },
        };
        let parts = if depth == 0 { Vec::new() } else { self.parts(runtime) };
        let show = |(name, item): &(String, Item)| match item.value.show(runtime, depth - 1) {
            shown if name.starts_with('[') => shown,
            shown => format!("{name} = {shown}"),
        };
        let more = (parts.len() > SHOWN_PARTS).then(|| "…".to_owned());
        let shown: Vec<String> = parts.iter().take(SHOWN_PARTS).map(show).chain(more).collect();
        if shown.is_empty() { title } else { format!("{title} {{{}}}", shown.join(", ")) }
    }
}

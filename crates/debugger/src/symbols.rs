//! What the source calls a place in guest memory.

use rootstock::machine::{Data, Layout, Linkage};
use rootstock_runtime::Runtime;

/// Each item of static data, with its address.
pub(crate) fn statics(runtime: &Runtime) -> impl Iterator<Item = (u32, &Data)> {
    let all =
        runtime.program().modules().flat_map(|(module, addresses, _)| addresses.iter().copied().zip(&module.data));
    all.filter(|(_, data)| data.symbol.linkage != Linkage::Import)
}

/// The name and the layout of the object at an address, if its first word is a descriptor.
pub(crate) fn class_of(runtime: &Runtime, object: u32) -> Option<(&str, &Layout)> {
    let header = runtime.memory().view().load(object, 4).filter(|_| object != 0)? as u32;
    let (_, descriptor) = statics(runtime).find(|(address, data)| *address == header && data.layout.is_some())?;
    let name = &descriptor.symbol.name;
    Some((name.trim_suffix(".template"), descriptor.layout.as_deref()?))
}

/// Words for `address`, which the code has reached from `base`.
pub(crate) fn describe_place(runtime: &Runtime, base: u32, address: u32) -> String {
    let holder = statics(runtime).find(|(start, data)| address.wrapping_sub(*start) < data.size);
    let start = holder.map_or(base, |(start, _)| start);
    let (offset, class) = (address.wrapping_sub(start), class_of(runtime, start));
    let field = class.and_then(|(_, layout)| layout.fields.iter().find(|field| field.offset == offset));
    let array = class.and_then(|(name, layout)| {
        Some((name, offset.checked_sub(layout.fixed.size)?.checked_div(layout.element.as_ref()?.size)?))
    });
    match (holder.map(|(_, data)| &data.symbol.name), class, field, array) {
        (Some(name), _, Some(field), _) => format!("`{name}.{}`", field.name),
        (Some(name), ..) if offset == 0 => format!("`{name}`"),
        (Some(name), ..) => format!("byte {offset} of `{name}`"),
        (_, Some((class, _)), Some(field), _) => format!("`{}` of one `{class}`", field.name),
        (.., Some((class, index))) => format!("element {index}, counting from 0, of one `{class}`"),
        (_, Some((class, layout)), ..) if offset < layout.fixed.size => format!("byte {offset} of one `{class}`"),
        _ => format!("address {address}"),
    }
}

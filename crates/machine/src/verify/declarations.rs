//! Checks of all in a module but its code.

use rootstock_source::Diagnostic;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::limits::{MAX_ALIGNMENT, MAX_ANCESTORS, MAX_OBJECT_BYTES, MAX_PARAMETERS};
use crate::{Block, Data, Definition, Dynamic, Function, Kind, Layout, Linkage, Module, Symbol, Value, ValueType};

type Checked = Result<(), String>;

pub(super) fn check(module: &Module) -> Vec<Diagnostic> {
    let functions = module.functions.iter().map(|item| (&item.symbol, function(module, item)));
    let data = module.data.iter().map(|item| (&item.symbol, data(module, item)));
    let dynamics = module.dynamics.iter().map(|item| (&item.symbol, dynamic(module, item)));
    let variables = module.variables.iter().map(|(symbol, kind)| (symbol, variable(symbol, *kind)));
    let blocks = module.blocks.iter().map(|item| (&item.symbol, block(module, item)));

    let mut errors = Vec::new();
    let mut exports = FxHashMap::<&str, &Symbol>::default();
    for (symbol, checked) in functions.chain(data).chain(dynamics).chain(variables).chain(blocks) {
        let error = |fault: &str| Diagnostic::error(symbol.span, format!("`{}` {fault}", symbol.name));
        errors.extend(checked.err().map(|fault| error(&fault)));
        if symbol.linkage == Linkage::Export
            && let Some(first) = exports.insert(&symbol.name, symbol)
        {
            errors.push(error("is exported twice").with_related(first.span, "first here"));
        }
    }
    errors.extend(entry(module));
    errors
}

fn require(holds: bool, fault: &str) -> Checked {
    holds.ok_or_else(|| fault.to_owned())
}

fn defined_unless_imported(symbol: &Symbol, defined: bool) -> Checked {
    match symbol.linkage {
        Linkage::Import => require(!defined, "is both imported and defined"),
        Linkage::Private | Linkage::Export => require(defined, "is declared, but neither defined nor imported"),
    }
}

fn function(module: &Module, function: &Function) -> Checked {
    let signature = &function.signature;
    if signature.parameters.len().max(signature.results.len()) > MAX_PARAMETERS {
        return Err(format!("passes the limit of {MAX_PARAMETERS} parameters or results"));
    }
    defined_unless_imported(&function.symbol, function.definition != Definition::None)?;
    let holds_reference = function.template.iter().any(|value| value.requires == ValueType::Number(Kind::Ref));
    require(!holds_reference, "has a template value that is a reference")?;
    distinct(function.template.iter().map(|value| &value.name))?;
    let template = match &function.definition {
        Definition::None | Definition::Code(_) => return Ok(()),
        Definition::Instance(instance) => {
            require(instance.block.index() < module.blocks.len(), "is an instance with a block that is not there")?;
            instance.template
        }
        Definition::Shared { template, .. } => *template,
    };
    let template = module.functions.get(template.index()).ok_or("is an instance of a function that is not there")?;
    require(function.template.is_empty(), "is both an instance and a template")?;
    require(template.signature == *signature, "has another signature than its template")?;
    if let Definition::Shared { values, .. } = &function.definition {
        require(matches!(template.definition, Definition::Code(_)), "shares a template that has no code")?;
        let given = values.iter().map(|&value| module.type_of(value));
        let meets = given.eq(template.template.iter().map(|value| Some(value.requires.clone())));
        require(meets, "does not give the values that its template requires")?;
    }
    Ok(())
}

fn data(module: &Module, data: &Data) -> Checked {
    if !data.alignment.is_power_of_two() || data.alignment > MAX_ALIGNMENT {
        return Err(format!("needs an alignment that is a power of two up to {MAX_ALIGNMENT}"));
    }
    require(data.bytes.len() <= data.size as usize, "has more contents than its size")?;
    let mut offsets: Vec<u32> = data.relocations.iter().map(|&(offset, _)| offset).collect();
    offsets.sort_unstable();
    require(offsets.windows(2).all(|pair| pair[1] - pair[0] >= 4), "holds two addresses that overlap")?;
    references(&data.references, 0, data.size)?;
    require(data.references.is_empty() || data.alignment >= 4, "holds references, so it needs an alignment of 4")?;
    data.layout.as_deref().map_or(Ok(()), |own| layout(module, data, own))?;
    data.relocations.iter().try_for_each(|&(offset, value)| {
        require(u64::from(offset) + 4 <= data.size.into(), "has more contents than its size")?;
        let relocatable = matches!(value, Value::Code(_) | Value::Data(_)) && module.type_of(value).is_some();
        require(relocatable, "refers to what is neither data nor a function that can be called")
    })
}

fn references(offsets: &[u32], first: u32, size: u32) -> Checked {
    let ascending = offsets.is_sorted_by(|a, b| a < b);
    let inside = offsets.iter().all(|&at| at % 4 == 0 && at >= first && u64::from(at) + 4 <= size.into());
    require(ascending && inside, "needs its references at rising multiples of 4, among its fields")
}

fn layout(module: &Module, descriptor: &Data, layout: &Layout) -> Checked {
    require(descriptor.symbol.linkage != Linkage::Import, "is both imported and defined")?;
    let Layout { fixed, element, .. } = layout;
    if fixed.size.max(element.as_ref().map_or(0, |element| element.size)) > MAX_OBJECT_BYTES {
        return Err(format!("describes objects that pass the limit of {} MiB", MAX_OBJECT_BYTES >> 20));
    }
    require(fixed.size >= layout.header_bytes(), "describes objects that are smaller than their header")?;
    references(&fixed.references, layout.header_bytes(), fixed.size)?;
    if let Some(element) = element {
        references(&element.references, 0, element.size)?;
        let aligned = element.references.is_empty() || (fixed.size | element.size) % 4 == 0;
        require(aligned, "describes elements with references, which must start at multiples of 4")?;
    }
    let mut parent = layout.parent;
    for _ in 0..=MAX_ANCESTORS {
        parent = match parent.map(|id| module.data.get(id.index())) {
            Some(Some(Data { layout: Some(layout), .. })) => layout.parent,
            Some(Some(data)) if data.symbol.linkage == Linkage::Import => None,
            Some(_) => return Err("extends what is no descriptor".into()),
            None => return Ok(()),
        };
    }
    Err(format!("extends itself, or passes the limit of {MAX_ANCESTORS} ancestors"))
}

fn dynamic(module: &Module, dynamic: &Dynamic) -> Checked {
    defined_unless_imported(&dynamic.symbol, dynamic.default.is_some())?;
    let overridable = dynamic.holds.kind().is_some_and(|kind| kind != Kind::Ref);
    require(overridable, "can hold only a number, an address or code")?;
    match dynamic.default {
        Some(value) if module.type_of(value).as_ref() != Some(&dynamic.holds) => {
            Err(format!("is declared as {}, but its value is not", dynamic.holds))
        }
        _ => Ok(()),
    }
}

fn block(module: &Module, block: &Block) -> Checked {
    require(block.symbol.linkage != Linkage::Import || block.values.is_empty(), "is both imported and defined")?;
    distinct(block.values.iter().map(|(name, ..)| name))?;
    match block.values.iter().find(|&&(_, value, _)| module.type_of(value).is_none()) {
        Some((name, ..)) => Err(format!("must give a number, an address, a block or callable code for `{name}`")),
        None => Ok(()),
    }
}

fn distinct<'a>(mut names: impl Iterator<Item = &'a String>) -> Checked {
    let mut seen = FxHashSet::default();
    names.find(|&name| !seen.insert(name)).map_or(Ok(()), |name| Err(format!("has two values named `{name}`")))
}

fn variable(symbol: &Symbol, kind: Kind) -> Checked {
    require(symbol.linkage == Linkage::Private, "is a thread variable, which is private to its module")?;
    require(kind != Kind::Ref, "is a thread variable, which cannot hold a reference")
}

fn entry(module: &Module) -> Option<Diagnostic> {
    let Some(entry) = module.plain_function(Value::Code(module.entry?)) else {
        return Some(Diagnostic::error(rootstock_source::Span::NONE, "the entry is no function that can be called"));
    };
    let runnable =
        entry.signature.parameters.is_empty() && matches!(entry.signature.results[..], [] | [Kind::I32 | Kind::I64]);
    let message = format!("`{}` must take nothing, and return nothing or an exit status", entry.symbol.name);
    (!runnable).then(|| Diagnostic::error(entry.symbol.span, message))
}

//! Tying each import to the export of its name.

use rootstock_source::{Diagnostic, Sources};
use rustc_hash::FxHashMap;

use super::renumber;
use crate::{Linkage, Module, Symbol, Value};

/// Makes one module of several verified ones, whose spans refer to `sources`.
pub(super) fn merge(parts: Vec<Module>, sources: Sources) -> (Module, Vec<Diagnostic>) {
    let mut whole = Module { sources, ..Module::default() };
    let mut owners = FxHashMap::<Value, usize>::default();
    let mut entries = Vec::new();
    for (owner, part) in parts.into_iter().enumerate() {
        owners.extend(part.symbols().map(|(item, _)| (renumber::after(&whole, item), owner)));
        entries.extend(renumber::append(&mut whole, part));
    }
    whole.entry = entries.first().copied();

    let mut errors = Vec::new();
    let with = |linkage| whole.symbols().filter(move |(_, symbol)| symbol.linkage == linkage);
    let mut providers = FxHashMap::<&str, (Value, &Symbol)>::default();
    for (item, symbol) in with(Linkage::Export) {
        let (first, other) = *providers.entry(&symbol.name).or_insert((item, symbol));
        if first != item {
            let error = Diagnostic::error(symbol.span, format!("`{}` is defined twice", symbol.name));
            errors.push(error.with_label("defined again here").with_related(other.span, "first defined here"));
        }
    }
    if let ([first, second, ..], []) = (&entries[..], &errors[..]) {
        let [first, second] = [first, second].map(|entry| whole.functions[entry.index()].symbol.span);
        errors.push(Diagnostic::error(second, "two files are programs").with_related(first, "the first starts here"));
    }

    let mut replacements = FxHashMap::default();
    for (item, symbol) in with(Linkage::Import) {
        // Where nothing defines a name, its first import stands for the others.
        let (provider, other) = *providers.entry(&symbol.name).or_insert((item, symbol));
        if owners[&provider] == owners[&item] {
            continue;
        }
        match disagreement(&whole, item, provider) {
            None => drop(replacements.insert(item, provider)),
            Some((declared, found)) => {
                let verb = if other.linkage == Linkage::Export { "defined" } else { "declared" };
                let message = format!("`{}` is imported as {declared}, but {verb} as {found}", symbol.name);
                let error = Diagnostic::error(symbol.span, message).with_label("imported here");
                errors.push(error.with_related(other.span, format!("{verb} here")));
            }
        }
    }
    renumber::remove(&mut whole, &replacements);
    (whole, errors)
}

/// What an import says and what its provider says instead, if they differ.
fn disagreement(module: &Module, import: Value, provider: Value) -> Option<(String, String)> {
    let describe = |item| match item {
        Value::Code(id) => format!("a function {}", module.functions[id.index()].signature),
        Value::Dynamic(id) => format!("an overridable {}", module.dynamics[id.index()].holds),
        Value::Block(_) => "a block".to_owned(),
        _ => "data".to_owned(),
    };
    let (declared, found) = (describe(import), describe(provider));
    if declared != found {
        return Some((declared, found));
    }
    let (Value::Code(import), Value::Code(provider)) = (import, provider) else { return None };
    let [declared, found] = [import, provider].map(|id| &module.functions[id.index()].template);
    let found: FxHashMap<_, _> = found.iter().map(|value| (&value.name, &value.requires)).collect();
    declared.iter().find_map(|value| {
        let &other = found.get(&value.name).filter(|&&other| *other != value.requires)?;
        Some((format!("a template with `{}`: {}", value.name, value.requires), format!("one with {other}")))
    })
}

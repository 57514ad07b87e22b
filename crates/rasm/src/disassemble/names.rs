//! Spelling names and strings so that they read back as they were.

use rootstock_machine::{Linkage, Module, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::syntax::RESERVED;

pub fn may_stand_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_.".contains(character)
}

/// Whether a name can follow `$` or `#` as it is.
pub fn is_plain(name: &str) -> bool {
    !name.is_empty() && name.chars().all(may_stand_in_name)
}

pub fn string(bytes: &[u8]) -> String {
    quote(bytes, '"')
}

fn quote(bytes: &[u8], mark: char) -> String {
    let mut quoted = String::from(mark);
    for &byte in bytes {
        match char::from(byte) {
            found if found == mark => quoted.extend(['\\', mark]),
            other @ ('"' | '\'') => quoted.push(other),
            _ => quoted.extend(byte.escape_ascii().map(char::from)),
        }
    }
    quoted.push(mark);
    quoted
}

/// The name of an item, or of a value within brackets.
pub fn word(name: &str) -> String {
    let starts_well = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    if is_plain(name) && starts_well && !RESERVED.contains(&name) {
        name.to_owned()
    } else {
        quote(name.as_bytes(), '`')
    }
}

/// The name of a value.
pub fn entry(name: &str) -> String {
    if is_plain(name) { format!("#{name}") } else { format!("#{}", quote(name.as_bytes(), '`')) }
}

/// The spelling of each item. Where names repeat, all but one get a `~` and a number.
pub fn of_items(module: &Module) -> FxHashMap<Value, String> {
    let mut items: Vec<_> = module.symbols().collect();
    let is_entry = |item| module.entry.map(Value::Code) == Some(item);
    items.sort_by_key(|&(item, symbol)| (!is_entry(item), symbol.linkage == Linkage::Private));
    let mut copies = FxHashMap::<&str, u32>::default();
    // A function that is spelled `main` would become the entry.
    if module.entry.is_none() {
        copies.insert("main", 1);
    }
    let mut names = FxHashMap::default();
    for (item, symbol) in items {
        let (name, copy) = (word(&symbol.name), copies.entry(&symbol.name).or_default());
        names.insert(item, if *copy == 0 { name } else { format!("{name}~{copy}") });
        *copy += 1;
    }
    names
}

/// Hands out names, each once.
#[derive(Default)]
pub struct Unique {
    taken: FxHashSet<String>,
    /// For each name that was asked for again, the last number put after it.
    suffixes: FxHashMap<String, u32>,
}

impl Unique {
    /// `wanted`, with a number after it if it is taken.
    pub fn claim(&mut self, wanted: String) -> String {
        let mut name = wanted.clone();
        while !self.taken.insert(name.clone()) {
            let suffix = self.suffixes.entry(wanted.clone()).or_insert(1);
            *suffix += 1;
            name = format!("{wanted}_{suffix}");
        }
        name
    }
}

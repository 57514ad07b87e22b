//! Adding a module to a machine.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, Release};

use rootstock_machine::limits::{MAX_SYMBOLS, MAX_VARIABLES};
use rootstock_machine::standard::Standard;
use rootstock_machine::{Definition, FunctionId, Linkage, Module, Op, Signature, Symbol, Verified};
use rootstock_source::{Diagnostic, Span};

use super::{Export, Implementation, LoadedFunction, Placed, Program, Row, Tables};
use crate::memory::Allocator;
use crate::runtime::lock;
use crate::{Function, Memory};

pub(super) type Refusal = Box<Diagnostic>;

/// The signature number of a template's own row, which no call can ask for.
const UNCALLABLE: u32 = u32::MAX;

/// A module in a machine.
#[derive(Clone, Debug)]
pub struct Loaded {
    machine: u64,
    entry: Option<FunctionId>,
    functions: Vec<Option<FunctionId>>,
}

impl Loaded {
    /// The function that runs the module as a program.
    pub fn entry(&self) -> Option<Function> {
        self.entry.map(|id| Function { machine: self.machine, id })
    }

    /// Any function of the module that is no template, exported or not.
    pub fn function(&self, function: FunctionId) -> Option<Function> {
        self.functions.get(function.index())?.map(|id| Function { machine: self.machine, id })
    }
}

pub(super) fn refuse(symbol: &Symbol, fault: impl std::fmt::Display) -> Refusal {
    Diagnostic::error(symbol.span, format!("`{}` {fault}", symbol.name)).into()
}

/// The refusal of one import, which names the others that nothing defines.
pub(super) fn missing(tables: &Tables, module: &Module, symbol: &Symbol, what: &str) -> Refusal {
    let mut refusal = refuse(symbol, format_args!("is imported, but there is no {what} of that name"));
    let is_known = |name: &String| {
        tables.exports.contains_key(name) || tables.host_functions.contains_key(name) || Standard::named(name).is_some()
    };
    let imports = module.symbols().map(|(_, other)| other).filter(|other| other.linkage == Linkage::Import);
    let others = imports.map(|other| &other.name).filter(|&name| *name != symbol.name && !is_known(name));
    let others: Vec<String> = others.map(|name| format!("`{name}`")).collect();
    refusal.notes.extend((!others.is_empty()).then(|| format!("also missing: {}", others.join(", "))));
    refusal
}

fn mismatch(symbol: &Symbol, wanted: &impl std::fmt::Display, found: &impl std::fmt::Display) -> Refusal {
    refuse(symbol, format_args!("is imported as {wanted}, but is defined as {found}"))
}

impl Program {
    pub(crate) fn load(
        &self,
        module: &Verified,
        memory: &Memory,
        allocator: &Mutex<Allocator>,
    ) -> Result<Loaded, Refusal> {
        let tables = &mut *lock(&self.tables);
        self.check_room(tables, module, memory)?;
        let (functions, new_functions) = self.place_functions(tables, module)?;
        let dynamics = self.place_dynamics(tables, module)?;
        let data = self.place_data(tables, module, memory, allocator)?;

        // Nothing fails from here on.
        let placed = Placed {
            module: module.clone(),
            functions,
            data,
            dynamics,
            first_source: tables.sources.files().len() as u32,
            first_text: tables.text_count,
            first_variable: tables.variable_count,
        };
        tables.text_count += module.texts.len() as u32;
        tables.variable_count += module.variables.len() as u32;
        for source in module.sources.files() {
            tables.sources.add(source.clone());
        }
        for default in module.dynamics.iter().filter_map(|dynamic| dynamic.default) {
            self.default_bindings.push(placed.word(default));
        }
        self.initialize_data(&placed, memory);
        self.preempts.fetch_or(module.uses(Op::ResumeFor), Release);
        self.is_threaded.fetch_or(module.uses(Op::Spawn), Release);
        self.add_functions(tables, &placed, new_functions);
        export(tables, &placed, self.modules.count() as u32);
        let callable = module.functions.iter().zip(&placed.functions);
        let loaded = Loaded {
            machine: self.serial,
            entry: module.entry.map(|entry| placed.functions[entry.index()]),
            functions: callable.map(|(function, &id)| function.template.is_empty().then_some(id)).collect(),
        };
        self.modules.push(placed);
        self.edition.fetch_add(1, Release);
        Ok(loaded)
    }

    fn check_room(&self, tables: &Tables, module: &Verified, memory: &Memory) -> Result<(), Refusal> {
        let refuse_all = |message: String| Err(Diagnostic::error(Span::NONE, message).into());
        let counts = [
            ("functions", self.functions.count() + module.functions.len(), MAX_SYMBOLS),
            ("texts", tables.text_count as usize + module.texts.len(), MAX_SYMBOLS),
            ("overridable symbols", self.default_bindings.count() + module.dynamics.len(), MAX_SYMBOLS),
            ("thread variables", tables.variable_count as usize + module.variables.len(), MAX_VARIABLES),
        ];
        if let Some((what, _, limit)) = counts.into_iter().find(|(_, count, limit)| count > limit) {
            return refuse_all(format!("the program passes the limit of {limit} {what}"));
        }
        if let Some(most) = module.max_memory.filter(|&most| most < memory.size()) {
            return refuse_all(format!("a memory of {} bytes passes this program's limit of {most}", memory.size()));
        }
        let changes_code =
            module.uses(Op::Spawn) && !self.is_threaded() || module.uses(Op::ResumeFor) && !self.switches_at_steps();
        if changes_code && self.has_lowered.load(Relaxed) {
            return refuse_all(
                "the first module with `SPAWN` or `RESUME_FOR` must be loaded before any code runs".into(),
            );
        }
        let functions = module.functions.iter().map(|function| &function.symbol);
        let others = module.data.iter().map(|data| &data.symbol).chain(module.dynamics.iter().map(|item| &item.symbol));
        let mut exports = functions.chain(others).filter(|symbol| symbol.linkage == Linkage::Export);
        match exports.find(|symbol| tables.exports.contains_key(&symbol.name)) {
            Some(symbol) => Err(refuse(symbol, "is exported by a module that is loaded already")),
            None => Ok(()),
        }
    }

    /// The number of each function, and those that are new to the machine.
    fn place_functions(
        &self,
        tables: &Tables,
        module: &Verified,
    ) -> Result<(Vec<FunctionId>, Vec<LoadedFunction>), Refusal> {
        if let Some(symbol) = module.unlinked() {
            return Err(refuse(symbol, "needs a template, so its module must be linked before it is loaded"));
        }
        let (mut numbers, mut new) = (Vec::with_capacity(module.functions.len()), Vec::new());
        for (index, function) in module.functions.iter().enumerate() {
            let symbol = &function.symbol;
            let agree = |found: &Signature| match *found == function.signature {
                true => Ok(()),
                false => Err(mismatch(symbol, &function.signature, found)),
            };
            let implementation = if symbol.linkage != Linkage::Import {
                Implementation::Code
            } else if let Some(&Export::Function(id)) = tables.exports.get(&symbol.name) {
                agree(self.signature(id))?;
                numbers.push(id);
                continue;
            } else if let Some(host) = tables.host_functions.get(&symbol.name) {
                agree(&host.signature)?;
                Implementation::Host(Box::new(host.clone()))
            } else {
                let standard =
                    Standard::named(&symbol.name).ok_or_else(|| missing(tables, module, symbol, "function"))?;
                agree(&standard.signature())?;
                Implementation::Standard(standard)
            };
            numbers.push(FunctionId((self.functions.count() + new.len()) as u32));
            new.push(LoadedFunction { module: self.modules.count() as u32, index: index as u32, implementation });
        }
        Ok((numbers, new))
    }

    fn place_dynamics(&self, tables: &Tables, module: &Module) -> Result<Vec<u32>, Refusal> {
        let mut slots = self.default_bindings.count() as u32..;
        let place = |dynamic: &rootstock_machine::Dynamic| match tables.exports.get(&dynamic.symbol.name) {
            _ if dynamic.default.is_some() => Ok(slots.next().unwrap_or_default()),
            Some(&Export::Dynamic { slot, module, index }) => {
                let found = &self.modules[module as usize].module.dynamics[index as usize].holds;
                if *found == dynamic.holds { Ok(slot) } else { Err(mismatch(&dynamic.symbol, &dynamic.holds, found)) }
            }
            _ => Err(missing(tables, module, &dynamic.symbol, "overridable symbol")),
        };
        module.dynamics.iter().map(place).collect()
    }

    fn add_functions(&self, tables: &mut Tables, placed: &Placed, functions: Vec<LoadedFunction>) {
        let mut rows = Vec::with_capacity(functions.len());
        for mut function in functions {
            let declared = &placed.module.functions[function.index as usize];
            let mut values_address = 0;
            if let Definition::Shared { template, values } = &declared.definition {
                let words: Box<[u64]> = values.iter().map(|&value| placed.word(value)).collect();
                values_address = words.as_ptr() as u64;
                function.implementation = Implementation::Shared(placed.functions[template.index()], words);
            }
            let signature =
                if declared.template.is_empty() { tables.signature_number(&declared.signature) } else { UNCALLABLE };
            let id = FunctionId(self.functions.push(function) as u32);
            rows.push(Row::new(id, signature, self.first_entry, values_address));
        }
        tables.rows.extend(&rows);
    }
}

fn export(tables: &mut Tables, placed: &Placed, module_number: u32) {
    let module = &placed.module;
    let functions = module.functions.iter().zip(&placed.functions).filter(|(function, _)| function.template.is_empty());
    let functions = functions.map(|(function, &id)| (&function.symbol, Export::Function(id)));
    let data = module.data.iter().zip(&placed.data).map(|(data, &address)| (&data.symbol, Export::Data(address)));
    let dynamics = module.dynamics.iter().zip(&placed.dynamics).zip(0..);
    let dynamics =
        dynamics.map(|((item, &slot), index)| (&item.symbol, Export::Dynamic { slot, module: module_number, index }));
    let exported = functions.chain(data).chain(dynamics).filter(|(symbol, _)| symbol.linkage == Linkage::Export);
    tables.exports.extend(exported.map(|(symbol, export)| (symbol.name.clone(), export)));
}

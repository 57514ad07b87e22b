//! Moving a module's items about, and mending every index that names them.
//!
//! The [`Value`] that refers to an item serves as its identity.

use rootstock_source::{SourceId, Sources, Span};
use rustc_hash::FxHashMap;

use crate::{BlockId, DataId, Definition, DynamicId, FunctionId, Module, TextId, Value, VariableId};

/// Takes the files of all modules into one list, to which their spans then refer.
pub(super) fn pool_sources(modules: &mut [Module]) -> Sources {
    let mut pool = Sources::default();
    for module in modules {
        let own = std::mem::take(&mut module.sources);
        let ids: Vec<SourceId> = own.files().iter().map(|file| pool.add(file.clone())).collect();
        for span in spans(module) {
            *span = ids.get(span.source.0 as usize).map_or(Span::NONE, |&source| Span { source, ..*span });
        }
    }
    pool
}

fn spans(module: &mut Module) -> impl Iterator<Item = &mut Span> {
    let functions = module.functions.iter_mut().flat_map(|function| {
        let code = match &mut function.definition {
            Definition::Code(code) => &mut code.spans[..],
            _ => &mut [],
        };
        function.template.iter_mut().map(|value| &mut value.span).chain(code).chain([&mut function.symbol.span])
    });
    let blocks = module
        .blocks
        .iter_mut()
        .flat_map(|block| block.values.iter_mut().map(|(.., span)| span).chain([&mut block.symbol.span]));
    functions
        .chain(blocks)
        .chain(module.data.iter_mut().map(|data| &mut data.symbol.span))
        .chain(module.dynamics.iter_mut().map(|dynamic| &mut dynamic.symbol.span))
        .chain(module.variables.iter_mut().map(|(symbol, _)| &mut symbol.span))
}

/// What a value of a module becomes when the module is appended to `whole`.
pub(super) fn after(whole: &Module, value: Value) -> Value {
    let shift = |index: u32, earlier: usize| index.saturating_add(earlier as u32);
    match value {
        Value::Code(id) => Value::Code(FunctionId(shift(id.0, whole.functions.len()))),
        Value::Data(id) => Value::Data(DataId(shift(id.0, whole.data.len()))),
        Value::Text(id) => Value::Text(TextId(shift(id.0, whole.texts.len()))),
        Value::Variable(id) => Value::Variable(VariableId(shift(id.0, whole.variables.len()))),
        Value::Dynamic(id) => Value::Dynamic(DynamicId(shift(id.0, whole.dynamics.len()))),
        Value::Block(id) => Value::Block(BlockId(shift(id.0, whole.blocks.len()))),
        _ => value,
    }
}

/// Puts the items of `part` after those of `whole`, and gives the new index of its entry.
pub(super) fn append(whole: &mut Module, mut part: Module) -> Option<FunctionId> {
    change_references(&mut part, |value| after(whole, value));
    let Module { sources: _, functions, data, texts, variables, dynamics, blocks, entry, max_memory } = part;
    whole.functions.extend(functions);
    whole.data.extend(data);
    whole.texts.extend(texts);
    whole.variables.extend(variables);
    whole.dynamics.extend(dynamics);
    whole.blocks.extend(blocks);
    whole.max_memory = whole.max_memory.into_iter().chain(max_memory).min();
    entry
}

/// Removes the items that are keys of `replacements`. What named one names its replacement instead.
pub(super) fn remove(module: &mut Module, replacements: &FxHashMap<Value, Value>) {
    type Moves = FxHashMap<Value, Value>;
    fn sift<T>(items: &mut Vec<T>, identity: fn(u32) -> Value, gone: &Moves, moves: &mut Moves) {
        for (index, item) in (0..).zip(std::mem::take(items)) {
            if !gone.contains_key(&identity(index)) {
                moves.insert(identity(index), identity(items.len() as u32));
                items.push(item);
            }
        }
    }
    let mut moves = Moves::default();
    sift(&mut module.functions, |index| Value::Code(FunctionId(index)), replacements, &mut moves);
    sift(&mut module.data, |index| Value::Data(DataId(index)), replacements, &mut moves);
    sift(&mut module.dynamics, |index| Value::Dynamic(DynamicId(index)), replacements, &mut moves);
    sift(&mut module.blocks, |index| Value::Block(BlockId(index)), replacements, &mut moves);
    let follow = |map: &Moves, value| map.get(&value).copied().unwrap_or(value);
    change_references(module, |value| follow(&moves, follow(replacements, value)));
}

/// Applies `change` to every value in a module, and to every index that a value could hold.
fn change_references(module: &mut Module, change: impl Fn(Value) -> Value) {
    let in_place = |value: &mut Value| *value = change(*value);
    let function = |id: &mut FunctionId| {
        if let Value::Code(new) = change(Value::Code(*id)) {
            *id = new;
        }
    };
    for definition in module.functions.iter_mut().map(|function| &mut function.definition) {
        match definition {
            Definition::None => {}
            Definition::Code(code) => code.values.iter_mut().for_each(in_place),
            Definition::Instance(instance) => {
                function(&mut instance.template);
                if let Value::Block(new) = change(Value::Block(instance.block)) {
                    instance.block = new;
                }
            }
            Definition::Shared { template, values } => {
                function(template);
                values.iter_mut().for_each(in_place);
            }
        }
    }
    module.data.iter_mut().flat_map(|data| &mut data.relocations).for_each(|(_, value)| in_place(value));
    for parent in module.data.iter_mut().filter_map(|data| data.layout.as_mut()?.parent.as_mut()) {
        if let Value::Data(new) = change(Value::Data(*parent)) {
            *parent = new;
        }
    }
    module.dynamics.iter_mut().flat_map(|dynamic| &mut dynamic.default).for_each(in_place);
    module.blocks.iter_mut().flat_map(|block| &mut block.values).for_each(|(_, value, _)| in_place(value));
    module.entry.iter_mut().for_each(function);
}

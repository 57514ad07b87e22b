//! A module: what a front end makes and a machine loads.

use std::fmt;

use rootstock_source::{Sources, Span};

use crate::{BlockId, Body, Code, DataId, DynamicId, FunctionId, Kind, TextId, Value, VariableId};

/// The kinds of a function's parameters and results.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    /// What it takes.
    pub parameters: Vec<Kind>,
    /// What it gives.
    pub results: Vec<Kind>,
}

impl Signature {
    /// A signature.
    pub fn new(parameters: impl Into<Vec<Kind>>, results: impl Into<Vec<Kind>>) -> Signature {
        Signature { parameters: parameters.into(), results: results.into() }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |kinds: &[Kind]| kinds.iter().map(Kind::to_string).collect::<Vec<_>>().join(", ");
        write!(f, "({}): ({})", list(&self.parameters), list(&self.results))
    }
}

/// Who can see a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// Its module alone. The name need not be unique.
    Private,
    /// Other modules and the host.
    Export,
    /// It is defined elsewhere, by another module or by the host.
    Import,
}

/// The name of a thing in a module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// The name, which backtraces show.
    pub name: String,
    /// Who can see it.
    pub linkage: Linkage,
    /// Where it is declared.
    pub span: Span,
}

impl Symbol {
    /// A name for this module alone.
    pub fn private(name: impl Into<String>) -> Symbol {
        Symbol { name: name.into(), linkage: Linkage::Private, span: Span::NONE }
    }

    /// A name that other modules and the host can use.
    pub fn export(name: impl Into<String>) -> Symbol {
        Symbol { linkage: Linkage::Export, ..Symbol::private(name) }
    }

    /// A name that is defined elsewhere.
    pub fn import(name: impl Into<String>) -> Symbol {
        Symbol { linkage: Linkage::Import, ..Symbol::private(name) }
    }

    /// The same name, declared at `span`.
    pub fn at(self, span: Span) -> Symbol {
        Symbol { span, ..self }
    }
}

/// What a template value or an overridable symbol stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ValueType {
    /// A number or an address.
    Number(Kind),
    /// A function.
    Code(Signature),
    /// The block for an inner call.
    Block,
}

impl ValueType {
    /// The kind of register that can hold it.
    pub fn kind(&self) -> Option<Kind> {
        match self {
            ValueType::Number(kind) => Some(*kind),
            ValueType::Code(_) => Some(Kind::I32),
            ValueType::Block => None,
        }
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ValueType::Number(kind) => write!(f, "{kind}"),
            ValueType::Code(signature) => write!(f, "code {signature}"),
            ValueType::Block => f.write_str("block"),
        }
    }
}

/// A value that a template leaves open, and what it requires of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TemplateValue {
    /// The name under which a block gives it.
    pub name: String,
    /// What it must be.
    pub requires: ValueType,
    /// Where it is declared.
    pub span: Span,
}

/// A function.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// Its name.
    pub symbol: Symbol,
    /// What it takes and gives.
    pub signature: Signature,
    /// The values that it leaves open. If there are any, it runs only as an [`Instance`].
    pub template: Vec<TemplateValue>,
    /// What it does.
    pub definition: Definition,
}

impl Function {
    /// The host memory that it takes, with its code or its values and its source map.
    pub fn footprint(&self) -> usize {
        let definition = match &self.definition {
            Definition::None | Definition::Instance(_) => 0,
            Definition::Shared { values, .. } => size_of_val(&**values),
            Definition::Code(code) => {
                let Code { registers, register_names, values, bytes, spans } = &**code;
                let names: usize = register_names.iter().map(|named| size_of_val(named) + named.1.len()).sum();
                size_of::<Code>()
                    + registers.len()
                    + names
                    + size_of_val(&**values)
                    + bytes.len()
                    + size_of_val(&**spans)
            }
        };
        let template: usize = self.template.iter().map(|open| size_of_val(open) + open.name.len()).sum();
        let signature = self.signature.parameters.len() + self.signature.results.len();
        size_of::<Function>() + self.symbol.name.len() + signature + template + definition
    }
}

/// What a function does.
#[derive(Clone, Debug, PartialEq)]
pub enum Definition {
    /// Nothing here: it is imported.
    None,
    /// It runs its own code.
    Code(Box<Code>),
    /// It is a template with a block. Linking turns this into `Code` or `Shared`.
    Instance(Instance),
    /// It runs the code of `template`, with `values` for its template values, in their order.
    Shared {
        /// The function whose code runs.
        template: FunctionId,
        /// The injected VALUES block.
        values: Box<[Value]>,
    },
}

/// A template with the block that gives its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instance {
    /// The function with open values.
    pub template: FunctionId,
    /// The values.
    pub block: BlockId,
    /// When they are filled in.
    pub sharing: Sharing,
}

/// When a template's values are filled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sharing {
    /// When linking: the instance gets a copy of the code.
    Instantiated,
    /// When running: all instances share the code.
    Shared,
}

/// Named values to inject into templates.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    /// Its name.
    pub symbol: Symbol,
    /// Each value, with its name and its place in the source.
    pub values: Vec<(String, Value, Span)>,
}

/// Static data in guest memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Data {
    /// Its name.
    pub symbol: Symbol,
    /// Its size in bytes. What `bytes` does not cover is zero.
    pub size: u32,
    /// A power of two that divides its address.
    pub alignment: u32,
    /// Its first contents.
    pub bytes: Vec<u8>,
    /// Addresses and code values, each written over the four bytes at an offset when loading.
    pub relocations: Vec<(u32, Value)>,
    /// The offsets at which it holds references, which are roots for the collector.
    pub references: Vec<u32>,
    /// If it is a descriptor, the layout of its objects.
    pub layout: Option<Box<Layout>>,
}

/// A size, and where the references are.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    /// The size in bytes.
    pub size: u32,
    /// The offset of each reference: a multiple of 4.
    pub references: Vec<u32>,
}

/// What the collector knows of the objects of one descriptor.
///
/// ```text
/// object: | descriptor | fields…                  |
/// array:  | descriptor | length | fields…         | element 0 | element 1 | …
///         0            4        8                 fixed.size
/// ```
///
/// An object is aligned to 8 bytes, and starts with the address of its descriptor. What the
/// descriptor holds, such as a name and the bindings of virtuals, is up to the front end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// The object from its first byte on, less any elements.
    pub fixed: Shape,
    /// If it is an array, each element.
    pub element: Option<Shape>,
    /// The descriptor that this one extends, for `IS_A`.
    pub parent: Option<DataId>,
    /// The source's names for what it holds, for a debugger.
    pub fields: Vec<Field>,
}

/// A named number or reference in an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// Its name in the source.
    pub name: String,
    /// Where it is, from the object's first byte.
    pub offset: u32,
    /// What it holds.
    pub kind: Kind,
}

impl Layout {
    /// The offset of an array's length.
    pub const LENGTH_OFFSET: u32 = 4;

    /// The offset of the first field.
    pub fn header_bytes(&self) -> u32 {
        if self.element.is_some() { 8 } else { 4 }
    }
}

impl Data {
    /// Data that holds just `bytes`.
    pub fn new(symbol: Symbol, alignment: u32, bytes: Vec<u8>) -> Data {
        let size = u32::try_from(bytes.len()).unwrap_or(u32::MAX);
        Data { symbol, size, alignment, bytes, relocations: Vec::new(), references: Vec::new(), layout: None }
    }
}

/// An overridable symbol: an address, a constant or a function that a call can rebind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dynamic {
    /// Its name.
    pub symbol: Symbol,
    /// What it stands for.
    pub holds: ValueType,
    /// Its value where no call overrides it. An import has none.
    pub default: Option<Value>,
}

/// A unit of code and data.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// The files that its spans refer to.
    pub sources: Sources,
    /// Its functions, imported ones too.
    pub functions: Vec<Function>,
    /// Its static data, which is laid out in this order.
    pub data: Vec<Data>,
    /// The messages of its traps.
    pub texts: Vec<String>,
    /// Its thread variables: numbers outside guest memory, of which each thread has its own,
    /// starting at zero. No store can reach them, so they suit an allocator's records.
    pub variables: Vec<(Symbol, Kind)>,
    /// Its overridable symbols.
    pub dynamics: Vec<Dynamic>,
    /// Its blocks of template values.
    pub blocks: Vec<Block>,
    /// The function that runs it as a program. It takes nothing, and may return the exit status.
    pub entry: Option<FunctionId>,
    /// The most guest memory that it can work in, if that is less than the machine's limit.
    pub max_memory: Option<u64>,
}

fn push<T>(list: &mut Vec<T>, item: T) -> u32 {
    list.push(item);
    list.len() as u32 - 1
}

impl Module {
    /// Every item that has a name, with the value that refers to it.
    pub fn symbols(&self) -> impl Iterator<Item = (Value, &Symbol)> {
        let functions = (0..).zip(&self.functions).map(|(at, item)| (Value::Code(FunctionId(at)), &item.symbol));
        let data = (0..).zip(&self.data).map(|(at, item)| (Value::Data(DataId(at)), &item.symbol));
        let variables = (0..).zip(&self.variables).map(|(at, item)| (Value::Variable(VariableId(at)), &item.0));
        let dynamics = (0..).zip(&self.dynamics).map(|(at, item)| (Value::Dynamic(DynamicId(at)), &item.symbol));
        let blocks = (0..).zip(&self.blocks).map(|(at, item)| (Value::Block(BlockId(at)), &item.symbol));
        functions.chain(data).chain(variables).chain(dynamics).chain(blocks)
    }

    /// What backtraces call an instance that has no name of its own.
    pub fn instance_name(&self, instance: Instance) -> String {
        let (template, block) = (&self.functions[instance.template.index()], &self.blocks[instance.block.index()]);
        format!("{}[{}]", template.symbol.name, block.symbol.name)
    }

    /// Adds a function. Unless it is an import, it must then be [defined](Module::define).
    pub fn declare(&mut self, symbol: Symbol, signature: Signature) -> FunctionId {
        let function = Function { symbol, signature, template: Vec::new(), definition: Definition::None };
        FunctionId(push(&mut self.functions, function))
    }

    /// Gives a function its code.
    pub fn define(&mut self, function: FunctionId, body: &Body) {
        self.functions[function.index()].definition = Definition::Code(Box::new(Code::encode(body)));
    }

    /// Adds static data.
    pub fn add_data(&mut self, data: Data) -> DataId {
        DataId(push(&mut self.data, data))
    }

    /// Adds the message of a trap.
    pub fn add_text(&mut self, text: impl Into<String>) -> TextId {
        TextId(push(&mut self.texts, text.into()))
    }

    /// Adds a thread variable.
    pub fn add_variable(&mut self, symbol: Symbol, kind: Kind) -> VariableId {
        VariableId(push(&mut self.variables, (symbol, kind)))
    }

    /// Adds an overridable symbol.
    pub fn add_dynamic(&mut self, dynamic: Dynamic) -> DynamicId {
        DynamicId(push(&mut self.dynamics, dynamic))
    }

    /// Adds a block of template values.
    pub fn add_block(&mut self, block: Block) -> BlockId {
        BlockId(push(&mut self.blocks, block))
    }
}

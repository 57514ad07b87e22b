//! A RASM file as it is written.

use std::borrow::Cow;
use std::rc::Rc;

use rootstock_machine::{Kind, Layout, Linkage, Op, Sharing, Signature, Value, ValueType};
use rootstock_source::Span;

#[derive(Default)]
pub struct File<'a> {
    pub items: Vec<Item<'a>>,
    pub entry: Option<Name<'a>>,
    pub max_memory: Option<u64>,
    /// The `FILE` and `LINE` directives, each with the offset from which it holds.
    pub directives: Vec<(u32, Directive)>,
}

pub enum Directive {
    File(String),
    Line { line: u32, column: u32 },
}

/// The name of an item. `copy`, written `name~2`, tells apart private items of the same name.
#[derive(Clone)]
pub struct Name<'a> {
    pub text: Cow<'a, str>,
    pub copy: u32,
    pub span: Span,
}

pub struct Item<'a> {
    pub name: Name<'a>,
    pub linkage: Linkage,
    pub form: Form<'a>,
}

pub enum Form<'a> {
    Function(Function<'a>),
    Instance(Instance<'a>),
    Block(Vec<Entry<'a>>),
    Data(Box<Data<'a>>),
    Overridable { holds: Type<'a>, default: Option<Expression<'a>> },
    ThreadVariable(Kind),
}

pub struct Function<'a> {
    pub convention: Rc<Convention<'a>>,
    pub template: Vec<OpenValue<'a>>,
    pub values: Vec<Entry<'a>>,
    /// The source's names for registers, from `VARIABLE` directives.
    pub variables: Vec<(&'a str, String)>,
    pub code: Option<Vec<Statement<'a>>>,
}

/// A signature, with the names and the passing that a bare `CALL` or `RET` goes by.
#[derive(Default)]
pub struct Convention<'a> {
    pub parameters: Vec<Parameter<'a>>,
    pub results: Vec<(Cow<'a, str>, Kind)>,
}

impl Convention<'_> {
    pub fn signature(&self) -> Signature {
        Signature {
            parameters: self.parameters.iter().map(|parameter| parameter.kind).collect(),
            results: self.results.iter().map(|&(_, kind)| kind).collect(),
        }
    }
}

pub struct Parameter<'a> {
    pub register: Cow<'a, str>,
    pub kind: Kind,
    pub passing: Passing,
}

/// The bytes that a pushed value takes in memory.
pub const WORD_BYTES: u32 = 8;

/// Where a bare `CALL` finds an argument.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    /// In the caller's register of the same name.
    Register,
    /// On the stack.
    Stack,
    /// On the stack, as this many words, of which the callee gets the address.
    Words(u32),
}

/// The register of a parameter or a result that is given no name.
pub fn numbered_register(index: usize) -> Cow<'static, str> {
    format!("$r{index}").into()
}

#[derive(Clone)]
pub enum Type<'a> {
    Number(Kind),
    Code(Rc<Convention<'a>>),
    Block,
}

impl Type<'_> {
    pub fn value_type(&self) -> ValueType {
        match self {
            Type::Number(kind) => ValueType::Number(*kind),
            Type::Code(convention) => ValueType::Code(convention.signature()),
            Type::Block => ValueType::Block,
        }
    }
}

/// `TEMPLATE #name: type`.
pub struct OpenValue<'a> {
    pub name: Cow<'a, str>,
    pub requires: Option<Type<'a>>,
    pub span: Span,
}

/// `#name = value`.
pub struct Entry<'a> {
    pub name: Cow<'a, str>,
    pub value: Expression<'a>,
    pub span: Span,
}

pub struct Instance<'a> {
    pub template: Name<'a>,
    pub block: Expression<'a>,
    pub sharing: Sharing,
}

#[derive(Default)]
pub struct Data<'a> {
    pub alignment: u32,
    pub roots: Vec<u32>,
    /// The layout of a descriptor, less its parent.
    pub layout: Option<Layout>,
    pub parent: Option<Expression<'a>>,
    pub contents: Vec<Datum<'a>>,
}

pub enum Datum<'a> {
    Bytes(Vec<u8>),
    Zeros(u32),
    /// Four bytes that depend on another item.
    Word(Expression<'a>),
}

impl Datum<'_> {
    pub fn size(&self) -> u32 {
        match self {
            Datum::Bytes(bytes) => bytes.len() as u32,
            Datum::Zeros(count) => *count,
            Datum::Word(_) => Kind::I32.bytes(),
        }
    }
}

pub enum Statement<'a> {
    Label(&'a str, Span),
    Instruction { op: Op, results: usize, operands: Vec<Expression<'a>>, span: Span },
}

pub struct Expression<'a> {
    pub term: Term<'a>,
    pub span: Span,
}

pub enum Term<'a> {
    /// `$name`, perhaps with its kind.
    Register(&'a str, Option<Kind>),
    /// `#name`.
    Entry(Cow<'a, str>),
    /// `.name`.
    Label(&'a str),
    /// A whole number, which takes the kind that each use needs.
    Integer(i128),
    Constant(Value),
    /// The message of a `TRAP`, and elsewhere the address of its bytes.
    String(Vec<u8>),
    Symbol(Box<Name<'a>>),
    /// `size name`.
    Size(Box<Name<'a>>),
    Instance(Box<Instance<'a>>),
    /// `[NAME = value, …]`, with a name for backtraces.
    Block(Box<(String, Vec<Entry<'a>>)>),
    /// A value after a word that says what it must be.
    Tagged(Tag, Box<Expression<'a>>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tag {
    Code,
    Address,
    Block,
    Label,
}

/// The words that are values themselves, and so name an item only in backquotes.
pub const RESERVED: [&str; 4] = ["nil", "own", "inf", "nan"];

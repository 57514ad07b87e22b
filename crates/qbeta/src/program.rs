//! A checked program: its descriptors, their attributes, and what they do, with every name resolved.
//!
//! The checker fills this in on demand, so parts of the library that nothing reaches stay blank.

use std::ops::{Index, IndexMut};
use std::rc::Rc;

use rootstock_machine::Op;
use rootstock_source::Span;

use crate::syntax::{DeclKind, Name, Names, Role};

/// Names a descriptor of a [`Program`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct DescriptorId(pub u32);

/// Names an attribute of a [`Program`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct AttributeId(pub u32);

/// How a data item or the value of an expression is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Repr {
    /// There is no value.
    Void,
    /// An integer, a char or a Boolean.
    Integer,
    Float,
    /// An object, an array or a String.
    Reference,
    /// A value object, inline.
    Value(DescriptorId),
}

/// Where a descriptor stands in the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Module,
    Pattern,
    /// The declaration or a binding of a virtual, by a declaration or by an argument.
    Binding,
    /// The object of this `obj` item.
    Part(AttributeId),
    /// A singular object that is generated where it stands: an invocation with a block, a `do`, a branch.
    Block,
    /// A type with virtual arguments, as in `ref Set(#Item)`. It is never generated.
    Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Integer,
    Char,
    Boolean,
    Float,
}

/// What kind of thing a descriptor's instances are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Nature {
    Object,
    /// A value object. A subpattern of a scalar is one too.
    Value,
    Scalar(Scalar),
    String,
    /// The copy of the pattern `Array` for elements that are held in this way.
    Array(Repr),
}

#[derive(Debug)]
pub(crate) struct Descriptor {
    /// Its own name, or that of its superpattern.
    pub name: Option<Name>,
    pub span: Span,
    pub form: Form,
    pub nature: Nature,
    pub enclosing: Option<DescriptorId>,
    /// The superpattern, unless that is `Object`. [`Program::set_parent`] sets it, with the next two.
    pub parent: Option<DescriptorId>,
    /// How many superpatterns it has.
    pub depth: u32,
    /// One of them, so chosen that any other is a logarithmic number of steps away.
    pub shortcut: Option<DescriptorId>,
    /// Whether it has just one instance: a module, or an `obj` item of such a descriptor.
    pub is_static: bool,
    pub is_built_in: bool,
    /// Without a block of its own, it passes `inner` on to the next level.
    pub has_block: bool,
    pub attributes: Vec<AttributeId>,
    /// The parameters that are not bound yet, inherited ones first.
    pub formals: Vec<AttributeId>,
    pub result: Option<AttributeId>,
    /// If it is a unit, how many of the base unit it is.
    pub unit_factor: f64,
    pub code: Option<Rc<Code>>,
}

/// What one level of an object does.
#[derive(Debug, Default)]
pub(crate) struct Code {
    /// The origin of the superpattern's level.
    pub parent_origin: Option<Expr>,
    /// If the descriptor is only another name for a virtual of `parent_origin`, that virtual.
    pub forward: Option<AttributeId>,
    /// The arguments for the superpattern.
    pub arguments: Vec<(AttributeId, Expr)>,
    /// The declaration phase.
    pub initialisers: Vec<Expr>,
    pub statements: Vec<Expr>,
    /// The library's `_whenSuspended: do`, which whoever generates the object runs once it has been suspended.
    pub when_suspended: Option<Expr>,
    /// The library's `_whenEnded: do`, which runs after the statements, even if it or an object around it is left.
    pub when_ended: Option<Expr>,
}

#[derive(Debug)]
pub(crate) struct Attribute {
    pub name: Name,
    pub owner: DescriptorId,
    pub kind: DeclKind,
    pub role: Role,
    /// How it is stored: `Void` for a pattern, a constant, a module, or an item that has not been checked.
    pub repr: Repr,
    /// For a pattern or a binding, its descriptor; for a module or an `obj` item, that of its object, if it has one.
    pub descriptor: Option<DescriptorId>,
    /// For a data item that is stored, the descriptor of its type.
    pub declared_type: Option<DescriptorId>,
    /// Whether it is a String that starts as `""`.
    pub starts_empty: bool,
}

impl Attribute {
    pub fn is_data(&self) -> bool {
        matches!(self.kind, DeclKind::Obj | DeclKind::Var | DeclKind::Val | DeclKind::Ref)
    }

    pub fn is_virtual(&self) -> bool {
        matches!(self.kind, DeclKind::Virtual | DeclKind::Further | DeclKind::Final)
    }

    pub fn is_formal(&self) -> bool {
        matches!(self.role, Role::In | Role::Named | Role::Designator)
    }
}

/// An expression or a statement.
#[derive(Clone, Debug)]
pub(crate) struct Expr {
    pub kind: ExprKind,
    pub repr: Repr,
    pub span: Span,
    /// Whether evaluating it may assign a variable.
    pub acts: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum ExprKind {
    Integer(i32),
    Float(f64),
    Text(Rc<[u8]>),
    None,
    /// The enclosing object at the level of this descriptor, or its only instance.
    This(DescriptorId),
    Field(Box<Expr>, AttributeId),
    /// An element of an array of that descriptor, or a byte of a String: the array, then the index.
    Element(DescriptorId, Box<[Expr; 2]>),
    /// A new array of that descriptor, with these elements.
    List(DescriptorId, Vec<Expr>),
    Call(Box<Call>),
    Primitive(Primitive, Vec<Expr>),
    /// The operand, held in another way. A value object is cut down or filled with zeros, and a number becomes the
    /// one data item of a value object.
    Convert(Box<Expr>),
    /// The place, then the value.
    Assign(Box<[Expr; 2]>),
    /// The condition, then both branches.
    If(Box<[Expr; 3]>),
    /// Yields the value of the last.
    Sequence(Vec<Expr>),
    Inner(DescriptorId),
    Leave(DescriptorId),
    Restart(DescriptorId),
    /// Generates the child modules of this module that are part of the program and do not lead to its main module.
    Children(DescriptorId),
}

/// The generation of an object.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub origin: Expr,
    pub target: Target,
    /// One for each formal that is a data item.
    pub arguments: Vec<Expr>,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Target {
    Pattern(DescriptorId),
    /// What the origin binds this virtual to. It is named by its first declaration.
    Virtual(AttributeId),
}

/// What a generation yields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Outcome {
    Nothing,
    Object,
    Result,
}

/// An operation that the compiler implements. A receiver is its first operand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Primitive {
    /// Arithmetic or a comparison that is one instruction.
    Machine(Op),
    /// Compares two value objects field by field.
    SameValue,
    /// Whether two references are the same, or are strings with the same bytes.
    SameText,
    Power,
    Log,
    CubeRoot,
    PutByte,
    PutInteger,
    GetByte,
    PutFloat,
    FloatText,
    Print,
    Fail,
    /// An array or a String of that descriptor and a given length.
    NewArray(DescriptorId),
    /// The same, with the elements that an object binds this virtual to. That object is the second operand.
    NewArrayOf(DescriptorId, AttributeId),
    Length(DescriptorId),
    AsString(DescriptorId),
    CopyBytes,
    /// Overwrites a piece of a variable, of this many bytes.
    PutPiece(u32),
    IdentityHash,
    /// The [factor](Descriptor::unit_factor) of a value's own descriptor.
    UnitFactor,
    /// These four have the descriptor that their operand is declared with.
    Suspend(DescriptorId),
    Resume(DescriptorId),
    Attach(DescriptorId),
    Fork(DescriptorId),
    IsSuspended,
    Disable,
    Enable,
    CompareAndSwap,
    Exchange,
    Wait,
    Notify,
    Sleep,
    /// The object that was forked for this thread. With a descriptor, `none` unless it extends that.
    ThisCore(Option<DescriptorId>),
    /// A multiple of 4 that no other running thread has.
    ThreadNumber,
    Processors,
    CpuTime,
    OpenFile,
    ReadFile,
    FileEnded,
    CloseFile,
    /// What is declared but not implemented, by its name. It fails when it is run.
    Missing(crate::syntax::Symbol),
}

impl Primitive {
    /// Whether its first operand is a variable, which it may change.
    pub fn takes_variable(self) -> bool {
        use Primitive::{CompareAndSwap, Exchange, Notify, PutPiece, Wait};
        matches!(self, PutPiece(_) | CompareAndSwap | Exchange | Wait | Notify)
    }
}

impl Expr {
    pub fn new(kind: ExprKind, repr: Repr, span: Span) -> Expr {
        let mut expr = Expr { kind, repr, span, acts: false };
        expr.acts = match &expr.kind {
            ExprKind::Primitive(Primitive::Machine(_) | Primitive::Length(_), _) => {
                expr.operands().iter().any(|it| it.acts)
            }
            ExprKind::Call(_) | ExprKind::Primitive(..) | ExprKind::Assign(_) | ExprKind::Inner(_) => true,
            _ => expr.operands().iter().any(|operand| operand.acts),
        };
        expr
    }

    /// The expressions directly inside it, but for the origin of a call.
    pub fn operands(&self) -> &[Expr] {
        match &self.kind {
            ExprKind::Field(operand, _) | ExprKind::Convert(operand) => std::slice::from_ref(operand),
            ExprKind::Element(_, pair) | ExprKind::Assign(pair) => &**pair,
            ExprKind::If(parts) => &**parts,
            ExprKind::List(_, all) | ExprKind::Primitive(_, all) | ExprKind::Sequence(all) => all,
            ExprKind::Call(call) => &call.arguments,
            _ => &[],
        }
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.kind, ExprKind::Integer(_) | ExprKind::Float(_) | ExprKind::Text(_))
    }

    pub fn assign(place: Expr, value: Expr) -> Expr {
        let span = place.span;
        Expr::new(ExprKind::Assign(Box::new([place, value])), Repr::Void, span)
    }

    pub fn sequence(all: Vec<Expr>, span: Span) -> Expr {
        let repr = all.last().map_or(Repr::Void, |last| last.repr);
        Expr::new(ExprKind::Sequence(all), repr, span)
    }

    /// The same value, held as `repr`.
    pub fn held_as(self, repr: Repr) -> Expr {
        let span = self.span;
        match (&self.kind, repr) {
            _ if self.repr == repr => self,
            (&ExprKind::Integer(number), Repr::Float) => Expr::new(ExprKind::Float(number.into()), repr, span),
            _ => Expr::new(ExprKind::Convert(Box::new(self)), repr, span),
        }
    }
}

/// The value of an integer operation, unless it is an error.
pub(crate) fn fold(op: Op, left: i32, right: i32) -> Option<i32> {
    Some(match op {
        Op::Add => left.wrapping_add(right),
        Op::Sub => left.wrapping_sub(right),
        Op::Mul => left.wrapping_mul(right),
        Op::Div => left.checked_div(right)?,
        Op::Rem => left.checked_rem(right)?,
        Op::And => left & right,
        Op::Or => left | right,
        Op::Eq => (left == right).into(),
        Op::Ne => (left != right).into(),
        Op::Lt => (left < right).into(),
        Op::Le => (left <= right).into(),
        Op::Gt => (left > right).into(),
        Op::Ge => (left >= right).into(),
        _ => return None,
    })
}

#[derive(Debug, Default)]
pub(crate) struct Program {
    pub descriptors: Vec<Descriptor>,
    pub attributes: Vec<Attribute>,
}

impl Program {
    /// A descriptor and its superpatterns, the most specific first.
    pub fn chain(&self, descriptor: DescriptorId) -> impl Iterator<Item = DescriptorId> {
        std::iter::successors(Some(descriptor), |&level| self[level].parent)
    }

    /// A descriptor and those around it, the innermost first.
    pub fn nest(&self, descriptor: DescriptorId) -> impl Iterator<Item = DescriptorId> {
        std::iter::successors(Some(descriptor), |&level| self[level].enclosing)
    }

    /// The descriptors around `site` that have a `_whenEnded`, and are cut short by an exit to `target`.
    pub fn cut_short(&self, site: DescriptorId, target: DescriptorId) -> impl Iterator<Item = DescriptorId> {
        let has_hook = |level: DescriptorId| self[level].code.as_ref().is_some_and(|code| code.when_ended.is_some());
        self.nest(site).take_while(move |&level| level != target).filter(move |&level| self.chain(level).any(has_hook))
    }

    /// Gives a descriptor its superpattern, which has its own already.
    pub fn set_parent(&mut self, descriptor: DescriptorId, parent: DescriptorId) {
        // Two leaps of one length are joined, as the digits of a skew binary number are.
        let near = self[parent].shortcut.unwrap_or(parent);
        let far = self[near].shortcut.unwrap_or(near);
        let are_equal = self[parent].depth - self[near].depth == self[near].depth - self[far].depth;
        let (depth, own) = (self[parent].depth + 1, &mut self[descriptor]);
        (own.parent, own.depth, own.shortcut) = (Some(parent), depth, Some(if are_equal { far } else { parent }));
    }

    /// The level of a descriptor that has `depth` superpatterns, or itself if it has fewer.
    pub fn level_at(&self, mut descriptor: DescriptorId, depth: u32) -> DescriptorId {
        while let Some(parent) = self[descriptor].parent.filter(|_| self[descriptor].depth > depth) {
            descriptor = self[descriptor].shortcut.filter(|&it| self[it].depth >= depth).unwrap_or(parent);
        }
        descriptor
    }

    /// The superpattern of a descriptor that has none itself.
    pub fn top(&self, descriptor: DescriptorId) -> DescriptorId {
        self.level_at(descriptor, 0)
    }

    pub fn extends(&self, descriptor: DescriptorId, ancestor: DescriptorId) -> bool {
        self.level_at(descriptor, self[ancestor].depth) == ancestor
    }

    /// The formals that take a value when the descriptor is generated.
    pub fn data_formals(&self, descriptor: DescriptorId) -> impl Iterator<Item = AttributeId> {
        self[descriptor].formals.iter().copied().filter(|&formal| self[formal].is_data())
    }

    /// Whether the instances have no identity, and lie inside their holders.
    pub fn is_inline(&self, descriptor: DescriptorId) -> bool {
        matches!(self[descriptor].nature, Nature::Value | Nature::Scalar(_))
    }

    /// How an instance is held when it is an origin.
    pub fn instance_repr(&self, descriptor: DescriptorId) -> Repr {
        if self.is_inline(descriptor) { Repr::Value(descriptor) } else { Repr::Reference }
    }

    /// What messages call a descriptor.
    pub fn title<'n>(&self, descriptor: DescriptorId, names: &'n Names) -> &'n str {
        let name = self.nest(descriptor).find_map(|level| self[level].name);
        name.map_or_default(|name| names.text(name.spelling))
    }
}

macro_rules! indexed {
    ($($id:ident $field:ident $entry:ident)*) => {$(
        impl $id {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Index<$id> for Program {
            type Output = $entry;

            fn index(&self, id: $id) -> &$entry {
                &self.$field[id.index()]
            }
        }

        impl IndexMut<$id> for Program {
            fn index_mut(&mut self, id: $id) -> &mut $entry {
                &mut self.$field[id.index()]
            }
        }
    )*};
}

indexed!(DescriptorId descriptors Descriptor AttributeId attributes Attribute);

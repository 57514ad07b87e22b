//! The syntax tree. One [`Ast`] holds all modules of a program, and every node is `Copy`.

use rootstock_source::Span;

use super::{Id, List, Name, Names, Node};

/// How deep a syntax tree may be. Each operator of a chain, and each step of a path, is a level.
pub const MAX_NESTING: usize = 1000;

/// Names a declaration.
pub type DeclId = Id<Decl>;
/// Names a descriptor.
pub type DescId = Id<Desc>;
/// Names an expression or a statement.
pub type ExprId = Id<Expr>;

/// A name with its meaning: a pattern, a data item, or a label.
#[derive(Clone, Copy, Debug)]
pub struct Decl {
    /// What it is called. An operator is a name too.
    pub name: Name,
    /// What it declares.
    pub kind: DeclKind,
    /// Whether it is a parameter or a result.
    pub role: Role,
    /// All that follows the kind. For `x: var T(1)` or `x: ref T` that is a descriptor with only a superpattern.
    pub desc: DescId,
}

/// What a declaration declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeclKind {
    /// `P: D`
    Pattern,
    /// `V:< D`
    Virtual,
    /// `V::< D`
    Further,
    /// `V:: D`, which may also be an argument by name.
    Final,
    /// `x: obj D`
    Obj,
    /// `x: var T`
    Var,
    /// `x: val e`
    Val,
    /// `x: ref T`
    Ref,
    /// `L: do D`, which is a statement too.
    Do,
}

/// The part that a declaration plays in an invocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// None.
    Plain,
    /// A parameter: it has `in` before it, or stands in a signature.
    In,
    /// A parameter that may be given by name: `x:< var T` or `x:< ref T`.
    Named,
    /// A parameter whose argument is a new name for it: `@x:< var T`.
    Designator,
    /// The result: it has `out` or `->` before it.
    Out,
}

/// A descriptor: a superpattern and a block, either of which may be missing.
#[derive(Clone, Copy, Debug)]
pub struct Desc {
    /// The superpattern with its arguments; for a data item, the type or the initial value.
    pub superpattern: Option<ExprId>,
    /// The parameters in the signature of the pattern that this describes, and last its `->` result.
    pub signature: List<Decl>,
    /// The bindings written before the block, then the block's items.
    pub items: List<Item>,
    /// Whether there is a block or a binding. Without one, `V:: P` makes `V` another name for `P`.
    pub has_block: bool,
    /// From the superpattern to the end of the block.
    pub span: Span,
}

/// What a block consists of. `...` leaves no item, and a slot leaves those of its file.
#[derive(Clone, Copy, Debug)]
pub enum Item {
    /// A declaration, or a `do` statement.
    Decl(DeclId),
    /// A statement.
    Statement(ExprId),
    /// `%name a, b`
    Property(Property),
}

/// `%name a, b`
#[derive(Clone, Copy, Debug)]
pub struct Property {
    /// The name, without `%`.
    pub name: Name,
    /// What follows it.
    pub arguments: List<Expr>,
}

/// An expression or a statement.
#[derive(Clone, Copy, Debug)]
pub struct Expr {
    /// What it is.
    pub kind: ExprKind,
    /// All of its text.
    pub span: Span,
}

/// The forms of expressions and statements. Parentheses around one expression leave no node.
#[derive(Clone, Copy, Debug)]
pub enum ExprKind {
    /// `12`. The sign of `-12` is part of it.
    Integer(i32),
    /// Digits that are too many for an integer. That is no error where a factor or a quantity is wanted.
    Oversized(f64),
    /// `1.5`. The sign of `-1.5` is part of it.
    Float(f64),
    /// `'c'`
    Char(u8),
    /// `"text"`, with its escapes replaced.
    String(List<u8>),
    /// `"a{e}b"`: the texts and the expressions, in order. There may be just one.
    Interpolation(List<Expr>),
    /// `(a, b)`: two elements or more.
    List(List<Expr>),
    /// `x`, `f(a)`, `r.x`, `r.put(v):at[i]`. Also `this(P)`, `inner(=)`, `leave(L)`, `none` and `true`.
    Invoke {
        /// What stands before the dot.
        receiver: Option<ExprId>,
        /// The name, with its keyword parts joined.
        name: Name,
        /// The arguments of all parts.
        arguments: List<Expr>,
    },
    /// `#P`, `#a.P`, `#Edge:to`: holds the whole path.
    Pattern(ExprId),
    /// `a + b`
    Binary {
        /// The receiver.
        left: ExprId,
        /// The operator, as a name.
        operator: Name,
        /// The argument.
        right: ExprId,
    },
    /// `-x`. A unary plus leaves no node.
    Negate(ExprId),
    /// `!x`
    Not(ExprId),
    /// `3 m`, `9.8 "m*s^-2"`. Any stray name after a primary reads as this.
    WithUnit {
        /// The primary.
        value: ExprId,
        /// The symbol or the formula. The span of a formula leaves out the quotes.
        unit: Name,
    },
    /// `P(a)` with a block: a singular object. Its descriptor has a superpattern.
    Object(DescId),
    /// A block on its own, as an argument or a statement. Its descriptor has no superpattern.
    Block(DescId),
    /// `target := value`
    Assign {
        /// The path on the left.
        target: ExprId,
        /// The right side.
        value: ExprId,
    },
    /// `if c :then a :else b`. A branch that is one statement is wrapped in a block.
    If {
        /// The condition.
        condition: ExprId,
        /// The block after `:then`.
        then: DescId,
        /// The block after `:else`.
        otherwise: Option<DescId>,
    },
    /// What a syntax error left, which has been reported.
    Error,
}

macro_rules! ast {
    ($($field:ident: $node:ty),*) => {
        /// The nodes of all files parsed so far. Index it with an [`Id`] or a [`List`].
        #[derive(Debug, Default)]
        pub struct Ast {
            /// The texts of the names.
            pub names: Names,
            $($field: Vec<$node>),*
        }

        $(impl Node for $node {
            fn all(ast: &Ast) -> &Vec<Self> {
                &ast.$field
            }

            fn all_mut(ast: &mut Ast) -> &mut Vec<Self> {
                &mut ast.$field
            }
        })*
    };
}

ast!(decls: Decl, descs: Desc, items: Item, exprs: Expr, bytes: u8);

impl Ast {
    /// A name as it was typed.
    pub fn spelling(&self, name: Name) -> &str {
        self.names.text(name.spelling)
    }

    /// The properties among a descriptor's items.
    pub fn properties(&self, desc: DescId) -> impl Iterator<Item = Property> {
        self[self[desc].items].iter().filter_map(|item| match item {
            Item::Property(property) => Some(*property),
            _ => None,
        })
    }
}

//! The syntax tree, as one flat list.
//!
//! Tree is written in prefix order, and its nodes are stored in that order. Each knows where its
//! subtree ends, so a subtree is a range, and most passes are a loop over one.
//!
//! ```text
//! node    0     1       2          3       4
//! form    move  temp a  binop add  temp b  const 1
//! after   5     2       5          4       5
//! ```

use std::ops::Range;
use std::sync::Arc;

use rootstock_machine::Kind;
use rootstock_source::{Diagnostic, Source, SourceId, Sources, Span};

use super::names::Names;
use super::{Name, Operator};

/// The position of a node in the list.
pub(crate) type NodeId = u32;

/// What a temp or an expression holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Type {
    Int,
    Float,
}

impl Type {
    pub const BOTH: [Type; 2] = [Type::Int, Type::Float];

    pub fn kind(self) -> Kind {
        match self {
            Type::Int => Kind::I32,
            Type::Float => Kind::F64,
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Type::Int => "an integer",
            Type::Float => "a float",
        }
    }

    /// The temp in which a routine leaves a result of this type.
    pub fn result(self) -> Name {
        match self {
            Type::Int => Name::RV,
            Type::Float => Name::FV,
        }
    }
}

/// What a node is. The comments list its children.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Label(Name),
    /// Indexes [`Ast::literals`].
    Literal(u32),
    /// The destination, the source.
    Move,
    /// The expression.
    Sxp,
    /// The target, then a `Name` for each listed label.
    Jump,
    /// Two operands, then the `Name`s of the true and the false label.
    CJump(Operator),
    /// The statements.
    Seq,
    Const(i32),
    /// Indexes [`Ast::floats`].
    ConstF(u32),
    Name(Name),
    Temp(Name),
    /// The address.
    Mem,
    /// Two operands.
    Binop(Operator),
    /// `call` or `callF`: the callee, then the arguments.
    Call(Type),
    /// The statement, the expression.
    Eseq,
    /// The prefix `int` or `float`: the argument.
    Argument(Type),
}

#[derive(Clone, Copy, Debug)]
struct Node {
    form: Form,
    after: NodeId,
    start: u32,
    end: u32,
}

/// A `label NAME "text"`.
#[derive(Clone, Debug)]
pub(crate) struct Literal {
    pub name: Name,
    pub text: Vec<u8>,
}

/// A Tree file, parsed. Its [`Display`](std::fmt::Display) is Tree that can be read back.
#[derive(Clone, Debug)]
pub struct Ast {
    nodes: Vec<Node>,
    pub(crate) source: Arc<Source>,
    pub(crate) names: Names,
    pub(crate) literals: Vec<Literal>,
    pub(crate) floats: Vec<f64>,
    /// The labels that follow a `# Routine: NAME` comment, in order, each with that name.
    pub(crate) titles: Vec<(NodeId, String)>,
    /// The errors that did not stop the parser.
    pub(crate) flaws: Vec<Diagnostic>,
    /// The most nodes that enclose any node.
    pub(crate) depth: usize,
}

impl Ast {
    pub(crate) fn new(source: Arc<Source>) -> Ast {
        Ast {
            nodes: Vec::new(),
            source,
            names: Names::default(),
            literals: Vec::new(),
            floats: Vec::new(),
            titles: Vec::new(),
            flaws: Vec::new(),
            depth: 0,
        }
    }

    /// Makes room for about the nodes of its source, so that a long list is not moved again and again.
    pub(super) fn reserve(&mut self) {
        const BYTES_PER_LINE: usize = 12;
        self.nodes.reserve(self.source.text().len() / BYTES_PER_LINE);
    }

    /// A tree with no nodes yet, in which the forms of this one mean the same.
    pub(crate) fn emptied(&self) -> Ast {
        let (names, literals, floats) = (self.names.clone(), self.literals.clone(), self.floats.clone());
        Ast { names, literals, floats, depth: self.depth + 1, ..Ast::new(self.source.clone()) }
    }

    /// Adds whole subtrees of another tree.
    pub(crate) fn append(&mut self, other: &Ast, nodes: Range<NodeId>) {
        let first = self.len();
        let moved = |node: &Node| Node { after: node.after - nodes.start + first, ..*node };
        self.nodes.extend(other.nodes[nodes.start as usize..nodes.end as usize].iter().map(moved));
    }

    /// The line on which a node starts.
    pub(crate) fn line(&self, node: NodeId) -> u32 {
        self.source.line_of(self.span(node).start as usize)
    }

    /// The file, as the spans of its diagnostics know it.
    pub fn sources(&self) -> Sources {
        let mut sources = Sources::default();
        sources.add(self.source.clone());
        sources
    }

    /// Adds a node. It is a leaf until it is [closed](Ast::close).
    #[inline]
    pub(crate) fn push(&mut self, form: Form, bytes: Range<usize>) -> NodeId {
        let id = self.len();
        self.nodes.push(Node { form, after: id + 1, start: bytes.start as u32, end: bytes.end as u32 });
        id
    }

    /// Makes all the nodes added since `node` its subtree, which ends at byte `end`.
    #[inline]
    pub(crate) fn close(&mut self, node: NodeId, end: usize) {
        let after = self.len();
        let node = &mut self.nodes[node as usize];
        (node.after, node.end) = (after, end as u32);
    }

    #[inline]
    pub(crate) fn len(&self) -> NodeId {
        self.nodes.len() as NodeId
    }

    #[inline]
    pub(crate) fn form(&self, node: NodeId) -> Form {
        self.nodes[node as usize].form
    }

    /// The first node past the subtree of `node`.
    #[inline]
    pub(crate) fn after(&self, node: NodeId) -> NodeId {
        self.nodes[node as usize].after
    }

    #[inline]
    pub(crate) fn span(&self, node: NodeId) -> Span {
        let Node { start, end, .. } = self.nodes[node as usize];
        Span { source: SourceId(0), start, end }
    }

    /// Every node of a range, with its form.
    #[inline]
    pub(crate) fn forms(&self, nodes: Range<NodeId>) -> impl Iterator<Item = (NodeId, Form)> {
        nodes.clone().zip(self.nodes[nodes.start as usize..nodes.end as usize].iter().map(|node| node.form))
    }

    /// The outermost nodes of a range.
    #[inline]
    pub(crate) fn siblings(&self, nodes: Range<NodeId>) -> impl Iterator<Item = NodeId> + Clone {
        let within = move |node: NodeId| (node < nodes.end).then_some(node);
        std::iter::successors(within(nodes.start), move |&node| within(self.after(node)))
    }

    #[inline]
    pub(crate) fn children(&self, node: NodeId) -> impl Iterator<Item = NodeId> + Clone {
        self.siblings(node + 1..self.after(node))
    }

    /// The first two children.
    #[inline]
    pub(crate) fn pair(&self, node: NodeId) -> (NodeId, NodeId) {
        (node + 1, self.after(node + 1))
    }

    /// The arguments of a call.
    #[inline]
    pub(crate) fn arguments(&self, call: NodeId) -> impl Iterator<Item = NodeId> + Clone {
        self.children(call).skip(1)
    }

    /// The `Name`s of the true and the false label of a `cjump`.
    #[inline]
    pub(crate) fn branches(&self, cjump: NodeId) -> [NodeId; 2] {
        [self.after(cjump) - 2, self.after(cjump) - 1]
    }

    /// The label that a node names, if it is a `name`.
    #[inline]
    pub(crate) fn named(&self, node: NodeId) -> Option<Name> {
        if let Form::Name(name) = self.form(node) { Some(name) } else { None }
    }

    /// The temp that a node assigns, if it is a `move` to a temp.
    #[inline]
    pub(crate) fn assigned(&self, node: NodeId) -> Option<Name> {
        if self.form(node) != Form::Move {
            return None;
        }
        if let Form::Temp(name) = self.form(node + 1) { Some(name) } else { None }
    }

    /// Whether a `temp` node reads its temp, and is not the destination of a `move`.
    #[inline]
    pub(crate) fn is_read(&self, temp: NodeId) -> bool {
        self.form(temp - 1) != Form::Move
    }

    /// The node that gives an expression its value, past any `eseq`.
    pub(crate) fn yielding(&self, mut node: NodeId) -> NodeId {
        while self.form(node) == Form::Eseq {
            node = self.pair(node).1;
        }
        node
    }

    /// An expression as a base and a constant, if it adds or subtracts one.
    pub(crate) fn displaced(&self, node: NodeId) -> Option<(NodeId, i32)> {
        let Form::Binop(operator @ (Operator::ADD | Operator::SUB)) = self.form(node) else { return None };
        let (left, right) = self.pair(node);
        match (self.form(left), operator, self.form(right)) {
            (_, Operator::ADD, Form::Const(offset)) => Some((left, offset)),
            (_, _, Form::Const(offset)) => Some((left, offset.wrapping_neg())),
            (Form::Const(offset), Operator::ADD, _) => Some((right, offset)),
            _ => None,
        }
    }

    pub(crate) fn spelling(&self, name: Name) -> &str {
        self.names.spelling(name)
    }

    /// Runs a pass that recurses over the tree, on a stack that is deep enough for this one.
    pub(crate) fn with_stack<T: Send>(&self, pass: impl FnOnce() -> T + Send) -> T {
        const SHALLOW: usize = 200;
        const BYTES_PER_LEVEL: usize = if cfg!(debug_assertions) { 4096 } else { 1536 };
        if self.depth <= SHALLOW {
            return pass();
        }
        let thread = std::thread::Builder::new().stack_size((1 << 20) + self.depth * BYTES_PER_LEVEL);
        let outcome = std::thread::scope(|scope| thread.spawn_scoped(scope, pass).expect("memory for a stack").join());
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

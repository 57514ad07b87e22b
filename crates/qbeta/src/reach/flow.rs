//! Which objects each reference may hold. Downcasts are unchecked, so a declaration alone does not tell.
//!
//! Each data item gets the nearest descriptor that all objects assigned to it extend. Where that has the attribute in
//! use, no check of the class is needed.

use rustc_hash::FxHashMap;

use crate::program::{AttributeId, DescriptorId, Expr, ExprKind, Outcome, Primitive, Program, Repr, Target};

/// Something that references flow through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    /// The instances of a descriptor, or any object at all.
    Instances(Option<DescriptorId>),
    Item(AttributeId),
    /// The elements of all arrays.
    Elements,
    /// An argument of a virtual, by its position.
    Argument(AttributeId, usize),
    /// The result of a virtual.
    Result(AttributeId),
    /// The arrays of a virtual.
    Arrays(AttributeId),
}

const ANY: Node = Node::Instances(None);

impl Node {
    /// Where the value of a reference expression comes from, unless it is `none`.
    pub fn of(expr: &Expr, program: &Program, string: Option<DescriptorId>) -> Option<Node> {
        Some(match &expr.kind {
            _ if expr.repr != Repr::Reference => return None,
            ExprKind::None => return None,
            ExprKind::Sequence(all) => return Node::of(all.last()?, program, string),
            ExprKind::Text(_) | ExprKind::Primitive(Primitive::AsString(_) | Primitive::FloatText, _) => {
                Node::Instances(string)
            }
            &ExprKind::This(class)
            | &ExprKind::List(class, _)
            | &ExprKind::Primitive(Primitive::NewArray(class), _) => Node::Instances(Some(class)),
            &ExprKind::Primitive(Primitive::NewArrayOf(_, element), _) => Node::Arrays(element),
            // A value's fields are also written when it is copied as a whole.
            &ExprKind::Field(_, item) if !program.is_inline(program[item].owner) => Node::Item(item),
            ExprKind::Element(..) => Node::Elements,
            ExprKind::Call(call) => match (call.target, call.outcome) {
                (Target::Pattern(pattern), _) if program[pattern].form == crate::program::Form::Binding => ANY,
                (Target::Pattern(pattern), Outcome::Object) => Node::Instances(Some(pattern)),
                (Target::Pattern(pattern), _) => program[pattern].result.map_or(ANY, Node::Item),
                (Target::Virtual(declaration), Outcome::Result) => Node::Result(declaration),
                (Target::Virtual(_), _) => ANY,
            },
            _ => ANY,
        })
    }
}

#[derive(Debug, Default)]
pub(crate) struct Flow {
    targets: FxHashMap<Node, Vec<Node>>,
    classes: FxHashMap<Node, Option<DescriptorId>>,
}

impl Flow {
    pub fn connect(&mut self, from: Node, to: Node) {
        self.targets.entry(from).or_default().push(to);
    }

    /// Connects a virtual's arguments and result to those of one of its bindings.
    pub fn connect_binding(&mut self, program: &Program, declaration: AttributeId, binding: DescriptorId) {
        let forward = program[binding].code.as_ref().and_then(|code| code.forward);
        for (position, formal) in program.data_formals(binding).enumerate() {
            let formal = forward.map_or(Node::Item(formal), |forward| Node::Argument(forward, position));
            self.connect(Node::Argument(declaration, position), formal);
        }
        let result = forward.map(Node::Result).or(program[binding].result.map(Node::Item));
        result.inspect(|&result| self.connect(result, Node::Result(declaration)));
    }

    pub fn solve(&mut self, program: &Program) {
        let sources = self
            .targets
            .keys()
            .filter_map(|&node| if let Node::Instances(class) = node { Some((node, class)) } else { None });
        let mut changed: Vec<_> = sources.collect();
        while let Some((node, class)) = changed.pop() {
            for &target in self.targets.get(&node).into_iter().flatten() {
                let known = self.classes.get(&target).copied();
                let shared = known.map_or(class, |known| {
                    program.chain(class?).find(|&level| known.is_some_and(|it| program.extends(it, level)))
                });
                if known != Some(shared) {
                    self.classes.insert(target, shared);
                    changed.push((target, shared));
                }
            }
        }
    }

    /// A descriptor that all objects which pass a node extend.
    pub fn class(&self, node: Node) -> Option<DescriptorId> {
        if let Node::Instances(class) = node { class } else { *self.classes.get(&node)? }
    }
}

//! What is allowed but likely wrong. The checker logs what each name means, and these passes read the log.

mod access;
mod properties;
mod restrictions;
mod traps;
mod unique;

use rootstock_source::{Diagnostic, Span};
use rustc_hash::FxHashMap;

use super::{Checker, Scope};
use crate::program::{AttributeId, DescriptorId};
use crate::syntax::{self, DeclKind, ExprId, ExprKind, Item, Name, Property, Symbol};

/// The last name of a path, with its meaning.
#[derive(Clone, Copy)]
pub(super) struct Use {
    pub path: ExprId,
    pub name: Name,
    pub attribute: AttributeId,
    /// For a first name, the enclosing object in which it was found.
    pub level: Option<DescriptorId>,
    pub scope: Scope,
    /// Whether the path is evaluated here, and not just read as a type.
    pub is_evaluated: bool,
}

/// A use on the left of `:=`.
#[derive(Clone, Copy)]
struct Assignment {
    target: Use,
    value: ExprId,
}

/// When the text at some place in a block runs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Declarations,
    Statements,
    /// When a pattern is invoked.
    Unknown,
}

impl Checker<'_> {
    /// Adds the warnings for all that has been checked.
    pub fn add_warnings(&mut self) {
        let (mut assignments, mut others) = (Vec::new(), Vec::new());
        let mut values = FxHashMap::default();
        for expr in self.modules.ast.every::<syntax::Expr>() {
            match self.modules.ast[expr].kind {
                ExprKind::Assign { target, value } => drop(values.insert(target, value)),
                ExprKind::Binary { left, operator, right } => self.check_guard(left, operator, right),
                _ => {}
            }
        }
        for used in std::mem::take(&mut self.uses) {
            match values.get(&used.path) {
                Some(&value) => assignments.push(Assignment { target: used, value }),
                None => others.push(used),
            }
        }
        others.retain(|used| !self.notes(used.scope.descriptor).is_library);
        self.check_early_reads(&others, &assignments);
        assignments.retain(|assignment| !self.notes(assignment.target.scope.descriptor).is_library);
        others.extend(assignments.iter().map(|assignment| assignment.target));
        self.check_properties();
        self.check_hidden_names(&others);
        self.check_access(&others);
        self.check_restrictions(&others, &assignments);
    }

    fn is_own_text(&self, span: Span) -> bool {
        !self.modules.is_built_in(span.source)
    }

    /// Warns, and points at a declaration if the user wrote it.
    fn warn_about(&mut self, warning: Diagnostic, declared: Span, label: &str) {
        self.report(if self.is_own_text(declared) { warning.with_related(declared, label) } else { warning });
    }

    /// The property of that name in a descriptor's own block.
    pub(super) fn property(&self, descriptor: DescriptorId, name: Symbol) -> Option<Property> {
        self.modules.ast[self.syntax_of(descriptor).items].iter().find_map(|item| match *item {
            Item::Property(property) if property.name.symbol == name => Some(property),
            _ => None,
        })
    }

    /// Whether any text of the program has a property of that name.
    fn is_property_used(&self, names: &[Symbol]) -> bool {
        let ast = &self.modules.ast;
        ast[ast.every::<Item>()]
            .iter()
            .any(|item| matches!(item, Item::Property(it) if names.contains(&it.name.symbol)))
    }

    /// The phase of `descriptor` in which the text at `span` runs.
    fn phase(&self, descriptor: DescriptorId, span: Span) -> Phase {
        let ast = &self.modules.ast;
        let place = |item: &Item| match *item {
            Item::Decl(decl) => Span { end: ast[ast[decl].desc].span.end, ..ast[decl].name.span },
            Item::Statement(statement) => ast[statement].span,
            Item::Property(property) => property.name.span,
        };
        let items = &ast[self.syntax_of(descriptor).items];
        let item = items.get(items.partition_point(|item| place(item).end <= span.start));
        match item.filter(|item| place(item).source == span.source && place(item).start <= span.start) {
            Some(Item::Statement(_)) => Phase::Statements,
            Some(&Item::Decl(decl)) => match ast[decl].kind {
                DeclKind::Do => Phase::Statements,
                DeclKind::Obj | DeclKind::Var | DeclKind::Val => Phase::Declarations,
                _ => Phase::Unknown,
            },
            _ => Phase::Unknown,
        }
    }
}

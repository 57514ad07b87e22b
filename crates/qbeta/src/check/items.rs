//! Data items: their types, how they are stored, and how they get their first values.

use rootstock_source::Diagnostic;

use super::types::{Reading, Term};
use super::{Checker, Lazy, Scope, Text, Typed, primitive};
use crate::program::{Attribute, AttributeId, DescriptorId, Expr, ExprKind, Form, Nature, Outcome, Repr, Target};
use crate::syntax::{self, DeclKind, Desc, ExprId, Role};

/// How many numbers and references a value object may hold, nested ones included. Each is a register when it is copied.
const MAX_VALUE_FIELDS: usize = 250;

/// What the declaration phase does for a data item.
#[derive(Clone, Default)]
pub(super) enum Start {
    /// Nothing: it is zero, or an argument.
    #[default]
    Blank,
    /// Nothing: each use is this constant, and it is not stored.
    Constant(Expr),
    /// It generates the item's own descriptor.
    Part,
    /// It assigns the value of this text.
    Evaluate(Text),
}

impl Checker<'_> {
    /// The type of a data item.
    pub(super) fn item_term(&mut self, item: AttributeId) -> Option<Term> {
        let name = self.program[item].name;
        match &self.attributes[item.index()].term {
            Lazy::Known(term) => return Some(term.clone()),
            Lazy::Failed => return None,
            Lazy::Pending => {
                let mut error =
                    Diagnostic::error(name.span, format!("`{}` is defined in terms of itself", self.spelling(name)));
                let head = self.attributes[item.index()].text.and_then(|text| self.syntax(text).superpattern);
                let mut path = std::iter::successors(head, |&step| match self.modules.ast[step].kind {
                    syntax::ExprKind::Invoke { receiver, .. } => receiver,
                    _ => None,
                });
                if path.any(|step| {
                    self.last_name(step).is_some_and(|it| it.symbol == name.symbol && it.spelling != name.spelling)
                }) {
                    error = error.with_note("case does not matter in names, so this item hides what has the same name");
                }
                return self.follow(name.span, |this| {
                    this.report(error);
                    None
                });
            }
            Lazy::Unasked => self.attributes[item.index()].term = Lazy::Pending,
        }
        let declared = self.follow(name.span, |this| this.declared_term(item));
        let notes = &mut self.attributes[item.index()];
        let Some((term, start)) = declared else {
            notes.term = Lazy::Failed;
            return None;
        };
        (notes.term, notes.start) = (Lazy::Known(term.clone()), start);
        Some(term)
    }

    fn declared_term(&mut self, item: AttributeId) -> Option<(Term, Start)> {
        let Attribute { owner, kind, name, .. } = self.program[item];
        let (text, scope) = (self.attributes[item.index()].text?, Scope::inside(owner));
        let Desc { superpattern, has_block, .. } = self.syntax(text);
        let Some(head) = superpattern else {
            if kind != DeclKind::Obj {
                return self.fail(name.span, format!("`{}` needs a type or a value", self.spelling(name)));
            }
            return Some((Term::Singular(self.descriptor_of(item)), Start::Part));
        };
        if kind == DeclKind::Ref {
            return Some((self.type_term(head, scope)?, Start::Blank));
        }
        let is_path =
            matches!(self.modules.ast[head].kind, syntax::ExprKind::Invoke { .. } | syntax::ExprKind::Pattern(_));
        let step = if is_path { Some(self.last_step(head, scope, Reading::Invocation)?) } else { None };
        let Some(step) = step.filter(|step| !self.program[step.found.attribute].is_data()) else {
            return self.computed_term(item, text, head);
        };
        let attribute = step.found.attribute;
        let number = self.declared_primitive(attribute);
        if self.is_array_pattern(attribute) || number == Some(primitive::THIS) {
            if has_block {
                // That is refused as a singular object.
                self.text_value(text, scope)?;
            }
            let is_type = kind == DeclKind::Var && (number == Some(primitive::THIS) || step.arguments.is_empty());
            let is_evaluated = !is_type && !self.program[item].is_formal();
            let start = if is_evaluated { Start::Evaluate(text) } else { Start::Blank };
            return Some((self.step_term(&step, head, scope, Reading::Type)?, start));
        }
        if number.is_some_and(|number| !primitive::is_pattern(number)) || self.program[attribute].kind == DeclKind::Do {
            return self.computed_term(item, text, head);
        }
        let instance = Term::attribute(step.holder.clone(), attribute);
        let pattern = self.read_here(&instance, scope)?.descriptor;
        self.resolve(pattern);
        let (nature, has_result) = (self.program[pattern].nature, self.program[pattern].result.is_some());
        let is_virtual = self.program[attribute].is_virtual();
        let is_object = nature == Nature::Object && !has_result;
        if is_object && kind == DeclKind::Obj && (has_block || !is_virtual) && !self.program[item].is_formal() {
            return Some((Term::Singular(self.descriptor_of(item)), Start::Part));
        }
        if is_object && kind != DeclKind::Obj && !is_virtual {
            let (name, title) = (self.spelling(name), self.title(pattern));
            let error = Diagnostic::error(step.name.span, format!("`{title}` is not a value pattern"));
            self.report(error.with_note(format!(
                "write `{name}: obj {title}` for an object, or `{name}: ref {title}` for a reference"
            )));
            return None;
        }
        let term = if has_block {
            self.singular_term(text, scope, Reading::Invocation)
        } else {
            self.step_term(&step, head, scope, Reading::Invocation)?
        };
        let is_generated = has_result || nature == Nature::Value || kind == DeclKind::Obj && nature == Nature::Object;
        let lacks_arguments = step.arguments.is_empty() && !has_block && !self.program[pattern].formals.is_empty();
        // Where nothing can read it before it is assigned, a value needs no arguments.
        let is_blank = self.program[item].is_formal() || lacks_arguments && !has_result && nature == Nature::Value;
        Some((term, if is_generated && !is_blank { Start::Evaluate(text) } else { Start::Blank }))
    }

    /// The type of an item that takes it from an expression.
    fn computed_term(&mut self, item: AttributeId, text: Text, head: ExprId) -> Option<(Term, Start)> {
        let scope = Scope::inside(self.program[item].owner);
        let typed = self.text_value(text, scope)?;
        let (expr, ty) = self.valued(typed)?;
        if self.program[item].is_formal() {
            return Some((Term::Known(ty), Start::Blank));
        }
        if expr.is_constant() && self.program[item].kind != DeclKind::Var && self.program[item].role != Role::Out {
            return Some((Term::Known(ty), Start::Constant(expr)));
        }
        Some((self.term(head, scope, Reading::Invocation)?, Start::Evaluate(text)))
    }

    /// The term of a path that must name a pattern.
    fn type_term(&mut self, path: ExprId, scope: Scope) -> Option<Term> {
        let step = self.last_step(path, scope, Reading::Pattern)?;
        if self.program[step.found.attribute].is_data() {
            return self.fail(
                step.name.span,
                format!("`{}` is a data item, and a type must be a pattern", self.spelling(step.name)),
            );
        }
        self.step_term(&step, path, scope, Reading::Type)
    }

    /// How a data item is stored, or would be if it were not a constant.
    pub(super) fn item_repr(&mut self, item: AttributeId) -> Option<Repr> {
        let Attribute { owner, kind, role, repr, name, .. } = self.program[item];
        if repr != Repr::Void {
            return Some(repr);
        }
        let own = self.own_type(owner);
        let ty = self.attribute_type(&own, item)?;
        let repr = self.repr(&ty);
        if kind == DeclKind::Ref && repr != Repr::Reference {
            let message =
                format!("`{}` is a value pattern, so `{}` must be a `var`", self.describe(&ty), self.spelling(name));
            return self.fail(name.span, message);
        }
        if !matches!(self.attributes[item.index()].start, Start::Constant(_)) && !self.is_length(item) {
            let is_string = self.program[ty.descriptor].nature == Nature::String;
            let item = &mut self.program[item];
            (item.repr, item.declared_type) = (repr, Some(ty.descriptor));
            item.starts_empty = is_string && !item.is_formal() && (kind, role) != (DeclKind::Ref, Role::Out);
        }
        Some(repr)
    }

    /// Whether this is the first parameter of an array, which its header holds.
    pub(super) fn is_length(&self, item: AttributeId) -> bool {
        matches!(self.program[self.program[item].owner].nature, Nature::Array(_)) && self.program[item].is_formal()
    }

    /// Settles how all data items of a descriptor and its superpatterns are stored.
    pub fn shape(&mut self, descriptor: DescriptorId) {
        match self.notes(descriptor).is_shaped {
            Lazy::Unasked => self.notes_mut(descriptor).is_shaped = Lazy::Pending,
            _ => return,
        }
        self.resolve(descriptor);
        let span = self.program[descriptor].span;
        self.follow(span, |this| {
            this.program[descriptor].parent.inspect(|&parent| this.shape(parent));
            this.answer(descriptor);
            this.settle_unit_factor(descriptor);
            for index in 0..this.program[descriptor].attributes.len() {
                let item = this.program[descriptor].attributes[index];
                if this.program[item].is_data() {
                    this.shape_item(item);
                }
            }
            if let Nature::Array(Repr::Value(element)) = this.program[descriptor].nature {
                this.shape(element);
            }
            let fields = if this.program.is_inline(descriptor) { this.field_count(descriptor) } else { 0 };
            this.notes_mut(descriptor).fields = fields.min(MAX_VALUE_FIELDS);
            if fields > MAX_VALUE_FIELDS {
                let items = this.program[descriptor].attributes.clone();
                items.into_iter().for_each(|item| this.program[item].repr = Repr::Void);
                return this
                    .fail(span, format!("a value pattern may hold at most {MAX_VALUE_FIELDS} numbers and references"));
            }
            Some(())
        });
        self.notes_mut(descriptor).is_shaped = Lazy::Known(());
    }

    fn shape_item(&mut self, item: AttributeId) {
        let Some(Repr::Value(value)) = self.item_repr(item) else { return };
        self.shape(value);
        let is_circular = self.program.chain(value).any(|level| matches!(self.notes(level).is_shaped, Lazy::Pending));
        if is_circular && self.program.is_inline(self.program[item].owner) {
            self.program[item].repr = Repr::Void;
            self.contains_itself(item);
        }
    }

    /// It does not recurse, since in a wrong program a value may contain itself.
    fn field_count(&self, value: DescriptorId) -> usize {
        let items = self.program.chain(value).flat_map(|level| &self.program[level].attributes);
        let count = |&item: &AttributeId| match self.program[item].repr {
            Repr::Void => 0,
            Repr::Value(inner) => self.notes(inner).fields.max(1),
            _ => 1,
        };
        items.map(count).sum()
    }

    pub(super) fn contains_itself(&mut self, item: AttributeId) {
        let name = self.program[item].name;
        let error = Diagnostic::error(name.span, format!("`{}` contains itself", self.spelling(name)));
        self.report(error.with_note("an item that refers to another object of its own pattern must be a `ref`"));
    }

    /// What the declaration phase does for a data item.
    pub(super) fn initialiser(&mut self, item: AttributeId) -> Option<Expr> {
        let Attribute { owner, name, descriptor, .. } = self.program[item];
        let repr = self.item_repr(item)?;
        let this = self.this(owner, name.span);
        match self.attributes[item.index()].start {
            Start::Blank | Start::Constant(_) => None,
            Start::Part => {
                let part = descriptor.filter(|&part| matches!(self.program[part].form, Form::Part(_)))?;
                self.resolve(part);
                Some(self.generation(
                    this.expr,
                    Target::Pattern(part),
                    Vec::new(),
                    Outcome::Nothing,
                    Repr::Void,
                    name.span,
                ))
            }
            Start::Evaluate(text) => {
                let Typed { expr, .. } = self.text_value(text, Scope::inside(owner))?;
                let place = Expr::new(ExprKind::Field(Box::new(this.expr), item), repr, name.span);
                Some(Expr::assign(place, expr.held_as(repr)))
            }
        }
    }
}

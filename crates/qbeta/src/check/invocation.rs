//! Paths: selecting data items and invoking patterns.

use rootstock_source::{Diagnostic, Span};

use super::items::Start;
use super::lookup::{Found, Route};
use super::types::{Reading, Term, Type};
use super::warnings::Use;
use super::{Checker, Lazy, Scope, Text, Typed, primitive};
use crate::program::{
    AttributeId, Call, DescriptorId, Expr, ExprKind, Form, Nature, Outcome, Primitive, Repr, Scalar, Target,
};
use crate::syntax::{self, DeclKind, ExprId, List, Name, Symbol};

/// The argument of an invocation.
#[derive(Clone)]
pub(super) enum Actual {
    Written(ExprId),
    Checked(Typed),
}

/// An invocation whose pattern has been found.
pub(super) struct Invocation {
    pub holder: Typed,
    pub attribute: AttributeId,
    pub name: Name,
    pub actuals: Vec<Actual>,
    pub scope: Scope,
    pub span: Span,
}

impl Checker<'_> {
    pub(super) fn path(
        &mut self,
        id: ExprId,
        receiver: Option<ExprId>,
        name: Name,
        arguments: List<syntax::Expr>,
        scope: Scope,
    ) -> Option<Typed> {
        let span = self.modules.ast[id].span;
        let (level, (object, found)) = match receiver {
            Some(receiver) => (None, self.member(receiver, name, scope)?),
            None => {
                let find = if arguments.is_empty() { Self::find } else { Self::find_pattern };
                let Some((level, found)) = find(self, name.symbol, scope) else {
                    return self.undeclared(name, scope);
                };
                if let Some(object) = self.enclosing_object(found.attribute, scope).filter(|_| arguments.is_empty()) {
                    return Some(self.this(object, span));
                }
                (Some(level), (self.this(level, span), found))
            }
        };
        self.uses.push(Use { path: id, name, attribute: found.attribute, level, scope, is_evaluated: true });
        let (holder, attribute) = (self.holder(object, found.route)?, found.attribute);
        if self.program[attribute].kind == DeclKind::Do {
            return self.fail(
                name.span,
                format!("`{}` is a label, and has a meaning only in its own block", self.spelling(name)),
            );
        }
        if self.program[attribute].is_data() {
            if !arguments.is_empty() {
                let name = self.spelling(name);
                let error = Diagnostic::error(span, format!("`{name}` is a data item, and takes no arguments"));
                self.report(error.with_note(format!("an element of an array is read with `{name}.get[i]`")));
                return None;
            }
            return self.select(holder, attribute, span);
        }
        if self.is_array_pattern(attribute) {
            return self.new_array(name, arguments, scope, span);
        }
        let pattern = self.attribute_type(holder.ty.as_ref()?, attribute)?.descriptor;
        if self.takes_patterns(pattern) || self.attributes[attribute.index()].namesake.is_some() {
            let singular = self.singular(Text::Head(id), Form::Block, scope);
            return self.run_singular(singular);
        }
        if let Some(number) = self.declared_primitive(attribute).filter(|&number| primitive::takes_name(number)) {
            return self.structural(number, name, arguments, scope, span);
        }
        let actuals = arguments.into_iter().map(Actual::Written).collect();
        self.invoke(Invocation { holder, attribute, name, actuals, scope, span })
    }

    pub(super) fn binary(
        &mut self,
        id: ExprId,
        left: ExprId,
        operator: Name,
        right: ExprId,
        scope: Scope,
    ) -> Option<Typed> {
        let Some((object, found)) = self.member(left, operator, scope) else {
            self.expression(right, scope);
            return None;
        };
        let (holder, span) = (self.holder(object, found.route)?, self.modules.ast[id].span);
        if self.program[found.attribute].is_data() {
            return self.fail(operator.span, format!("`{}` is a data item, not an operator", self.spelling(operator)));
        }
        // `s = none` asks for identity, whatever `=` is bound to.
        let is_none = self.last_name(right).is_some_and(|name| name.symbol == Symbol::NONE);
        let identity = self.notes(self.prelude.object).names.get(&operator.symbol).copied();
        let attribute = identity.filter(|_| is_none).unwrap_or(found.attribute);
        self.invoke(Invocation {
            holder,
            attribute,
            name: operator,
            actuals: vec![Actual::Written(right)],
            scope,
            span,
        })
    }

    /// Invokes a pattern that the text does not name.
    pub(super) fn invoke_with(
        &mut self,
        holder: Typed,
        attribute: AttributeId,
        argument: Typed,
        span: Span,
    ) -> Option<Typed> {
        let (name, scope) = (Name { span, ..self.program[attribute].name }, Scope::inside(self.root));
        self.invoke(Invocation { holder, attribute, name, actuals: vec![Actual::Checked(argument)], scope, span })
    }

    /// Evaluates a receiver, and looks a name up in it.
    fn member(&mut self, receiver: ExprId, name: Name, scope: Scope) -> Option<(Typed, Found)> {
        let (expr, ty) = self.value(receiver, scope)?;
        let found =
            self.find_in(ty.descriptor, name.symbol).or_else(|| self.find_in_number(ty.descriptor, name.symbol));
        let found = found.or_else(|| self.no_attribute(name, ty.descriptor))?;
        Some((Typed { expr, ty: Some(ty) }, found))
    }

    /// What a number lacks, a wider kind of number may have: `*` for a char, `^` for an integer, all for a unit.
    pub(super) fn find_in_number(&mut self, descriptor: DescriptorId, name: Symbol) -> Option<Found> {
        let wider: &[Scalar] = match self.scalar_of(descriptor)? {
            Scalar::Char => &[Scalar::Integer, Scalar::Float],
            Scalar::Integer | Scalar::Float => &[Scalar::Float],
            Scalar::Boolean => &[],
        };
        let attribute = wider.iter().find_map(|&scalar| self.inherited(self.scalar(scalar), name))?;
        self.declared_primitive(attribute).map(|_| Found { attribute, route: Route::Own })
    }

    /// Inside an `obj` item or a `do`, its name is the enclosing object.
    fn enclosing_object(&self, attribute: AttributeId, scope: Scope) -> Option<DescriptorId> {
        let object = self.program[attribute].descriptor?;
        let is_singular = matches!(self.program[object].form, Form::Part(_) | Form::Block);
        (is_singular && self.program.nest(scope.descriptor).any(|level| level == object)).then_some(object)
    }

    pub(super) fn holder(&mut self, object: Typed, route: Route) -> Option<Typed> {
        let span = object.expr.span;
        match route {
            Route::Own => Some(object),
            Route::Embodied(part) => self.select(object, part, span),
            Route::Opened(module) => Some(self.this(module, span)),
        }
    }

    /// The content of a data item.
    pub(super) fn select(&mut self, holder: Typed, item: AttributeId, span: Span) -> Option<Typed> {
        let (holder, holder_type) = self.valued(holder)?;
        let ty = self.attribute_type(&holder_type, item)?;
        if self.attributes[item.index()].module.is_some() {
            return Some(self.this(ty.descriptor, span));
        }
        let (stored, owner) = (self.item_repr(item)?, self.program[item].owner);
        let expr = if let Start::Constant(constant) = &self.attributes[item.index()].start {
            let constant = Expr { span, ..constant.clone() };
            if holder.acts { Expr::sequence(vec![holder, constant], span) } else { constant }
        } else if self.program[owner].nature == Nature::String {
            return self.fail(span, "a string holds only its bytes, and has no room for a data item");
        } else if self.is_length(item) {
            Expr::new(ExprKind::Primitive(Primitive::Length(owner), vec![holder]), stored, span)
        } else if matches!(holder.repr, Repr::Integer | Repr::Float) {
            holder
        } else {
            Expr::new(ExprKind::Field(Box::new(holder), item), stored, span)
        };
        let repr = self.repr(&ty);
        Some(Typed { expr: self.stored_as(expr, repr)?, ty: Some(ty) })
    }

    fn invoke(&mut self, invocation: Invocation) -> Option<Typed> {
        let holder_type = invocation.holder.ty.clone()?;
        let binding = self.bound(holder_type.descriptor, invocation.attribute);
        let descriptor = self.descriptor_of(binding);
        self.resolve(descriptor);
        match self.notes(descriptor).primitive {
            Some(primitive::INNER_WITH_RESULT) => {
                return self.inner_with_result(descriptor, invocation.scope, invocation.span);
            }
            Some(number) if !primitive::is_pattern(number) => return self.primitive(number, descriptor, invocation),
            _ => {}
        }
        let Invocation { holder, attribute, name, actuals, scope, span } = invocation;
        let instance = self.attribute_type(&holder_type, attribute)?;
        let pattern = instance.descriptor;
        self.resolve(pattern);
        if matches!(self.notes(pattern).parent, Lazy::Failed) {
            return None;
        }
        if self.notes(pattern).is_abstract && !self.program[binding].is_virtual() {
            return self.fail(
                name.span,
                format!("`{}` is abstract: only its subpatterns can be invoked", self.spelling(name)),
            );
        }
        if !matches!(self.program[pattern].nature, Nature::Object | Nature::Value) {
            let ty = self.describe(&instance);
            return self.fail(name.span, format!("`{ty}` is a type, and cannot be invoked"));
        }
        if self.takes_patterns(pattern) {
            return self.fail(
                name.span,
                format!("`{}` takes a pattern, so it must be invoked with parentheses", self.spelling(name)),
            );
        }
        let formals = self.program[pattern].formals.clone();
        if formals.len() != actuals.len() {
            return self.wrong_count(name, &formals, actuals.len());
        }
        self.check_search(name, &instance, &formals);
        let mut given_unit = None;
        let argument = |(&formal, actual)| match actual {
            Actual::Written(actual) if self.is_generic_in_unit(pattern) => {
                let (actual, ty) = (self.expression(actual, scope)?, self.attribute_type(&instance, formal)?);
                given_unit = given_unit.or(self.unit_in(&actual));
                self.convert(actual, &ty)
            }
            Actual::Written(actual) => self.argument(Text::Head(actual), &instance, formal, scope),
            Actual::Checked(actual) => {
                let ty = self.attribute_type(&instance, formal)?;
                let (value, repr) = (self.convert(actual, &ty)?, self.item_repr(formal)?);
                self.stored_as(value, repr)
            }
        };
        let arguments: Vec<_> = formals.iter().zip(actuals).map(argument).collect();
        let arguments = arguments.into_iter().collect::<Option<_>>()?;

        // A value's own virtuals may be bound further than its methods can see. Those of a variable are not, and a
        // new value must have the size that its holder expects.
        let is_fixed = self.program[holder_type.descriptor].nature == Nature::String
            || self.program.is_inline(pattern)
            || self.program[binding].owner == self.prelude.value;
        let target = if self.program[binding].is_virtual() && !is_fixed {
            Target::Virtual(self.declaration(binding))
        } else {
            Target::Pattern(descriptor)
        };
        self.note_invocation(&holder.expr, descriptor, name, scope);
        let origin = holder.expr.held_as(self.program.instance_repr(holder_type.descriptor));
        let result = self.yielding(origin, target, arguments, instance, span)?;
        self.with_result_unit(result, pattern, given_unit)
    }

    /// Generates a singular object where it stands.
    pub(super) fn run_singular(&mut self, descriptor: DescriptorId) -> Option<Typed> {
        self.resolve(descriptor);
        if matches!(self.notes(descriptor).parent, Lazy::Failed) {
            return None;
        }
        let span = self
            .syntax_of(descriptor)
            .superpattern
            .map_or(self.program[descriptor].span, |head| self.modules.ast[head].span);
        let origin = self.this(self.program[descriptor].enclosing?, span).expr;
        let instance = self.own_type(descriptor);
        self.yielding(origin, Target::Pattern(descriptor), Vec::new(), instance, span)
    }

    /// A generation whose value is the result of the new object, or else that object.
    fn yielding(
        &mut self,
        origin: Expr,
        target: Target,
        arguments: Vec<Expr>,
        instance: Type,
        span: Span,
    ) -> Option<Typed> {
        let (outcome, stored, ty) = match self.program[instance.descriptor].result {
            Some(result) => (Outcome::Result, self.item_repr(result)?, self.attribute_type(&instance, result)?),
            None => (Outcome::Object, self.repr(&instance), instance),
        };
        let (call, repr) = (self.generation(origin, target, arguments, outcome, stored, span), self.repr(&ty));
        Some(Typed { expr: self.stored_as(call, repr)?, ty: Some(ty) })
    }

    pub(super) fn generation(
        &self,
        origin: Expr,
        target: Target,
        arguments: Vec<Expr>,
        outcome: Outcome,
        repr: Repr,
        span: Span,
    ) -> Expr {
        Expr::new(ExprKind::Call(Box::new(Call { origin, target, arguments, outcome })), repr, span)
    }

    /// The argument for a data item of an object of the type `instance`.
    pub(super) fn argument(&mut self, text: Text, instance: &Type, formal: AttributeId, scope: Scope) -> Option<Expr> {
        let ty = self.attribute_type(instance, formal)?;
        let (value, repr) = (self.value_as(text, &ty, scope)?, self.item_repr(formal)?);
        self.stored_as(value, repr)
    }

    /// The descriptor around `scope` that the argument of `this` or `inner` names.
    pub(super) fn enclosing_named(
        &mut self,
        name: Name,
        arguments: List<syntax::Expr>,
        scope: Scope,
    ) -> Option<DescriptorId> {
        let label = self.label_argument(name, arguments)?;
        self.labelled(label.symbol, scope).or_else(|| self.not_enclosing(name, label, scope))
    }

    fn label_argument(&mut self, name: Name, arguments: List<syntax::Expr>) -> Option<Name> {
        let label = arguments.get(0).filter(|_| arguments.len() == 1).and_then(|argument| self.last_name(argument));
        label.or_else(|| {
            self.fail(
                name.span,
                format!("`{}` takes the name of an enclosing pattern, `obj` or `do`", self.spelling(name)),
            )
        })
    }

    fn not_enclosing<T>(&mut self, name: Name, label: Name, scope: Scope) -> Option<T> {
        let (name, spelling) = (self.spelling(name), self.spelling(label));
        let mut error =
            Diagnostic::error(label.span, format!("`{name}({spelling})` does not stand inside `{spelling}`"));
        let labels = self.program.nest(scope.descriptor).take_while(|&level| self.program[level].form != Form::Module);
        let labels: Vec<_> = labels
            .filter(|&level| self.notes(level).attribute.is_some())
            .filter_map(|level| self.program[level].name)
            .collect();
        if !labels.is_empty() {
            let labels: Vec<_> = labels.into_iter().take(8).map(|label| self.spelling(label)).collect();
            error = error.with_note(format!("it stands inside: {}", labels.join(", ")));
        }
        self.report(error);
        None
    }

    /// `this`, `inner`, `leave` or `restart`, whose argument is a name.
    fn structural(
        &mut self,
        number: u32,
        name: Name,
        arguments: List<syntax::Expr>,
        scope: Scope,
        span: Span,
    ) -> Option<Typed> {
        let kind = match number {
            primitive::THIS => {
                let level = self.enclosing_named(name, arguments, scope)?;
                return Some(self.this(level, span));
            }
            primitive::INNER => {
                let level = self.enclosing_named(name, arguments, scope)?;
                self.notes_mut(level).has_inner = true;
                ExprKind::Inner(level)
            }
            primitive::LEAVE => ExprKind::Leave(self.exit_target(name, arguments, scope)?),
            _ => ExprKind::Restart(self.exit_target(name, arguments, scope)?),
        };
        Some(Typed { expr: Expr::new(kind, Repr::Void, span), ty: None })
    }

    fn exit_target(&mut self, name: Name, arguments: List<syntax::Expr>, scope: Scope) -> Option<DescriptorId> {
        let label = self.label_argument(name, arguments)?;
        if let Some(level) = self.labelled(label.symbol, scope) {
            return Some(level);
        }
        // The authors' compiler takes whatever encloses the statement beside the declaration of the name.
        let declarer = self.find(label.symbol, scope).map(|(level, _)| level);
        let Some(target) = self
            .program
            .nest(scope.descriptor)
            .find(|&level| declarer.is_some() && self.program[level].enclosing == declarer)
        else {
            // Where the name is not even visible, it can only mean the block that is given to that pattern.
            let is_given =
                |&level: &DescriptorId| self.program[level].name.is_some_and(|own| own.symbol == label.symbol);
            let block = self.program.nest(scope.descriptor).find(is_given);
            return block.or_else(|| self.not_enclosing(name, label, scope));
        };
        let (name, spelling, title) = (self.spelling(name), self.spelling(label), self.title(target));
        self.warn(label.span, format!("this does not stand inside `{spelling}`, so it is taken as `{name}({title})`"));
        Some(target)
    }

    fn new_array(&mut self, name: Name, arguments: List<syntax::Expr>, scope: Scope, span: Span) -> Option<Typed> {
        let (Some(length), Some(element), 2) = (arguments.get(0), arguments.get(1), arguments.len()) else {
            let name = self.spelling(name);
            return self.fail(span, format!("`{name}` takes a length and a type, as in `{name}(10, #integer)`"));
        };
        let integer = self.scalar_type(Scalar::Integer);
        let length = self.value_as(Text::Head(length), &integer, scope);
        let element = self.term(element, scope, Reading::Pattern)?;
        let (held, length) = (self.read_here(&element, scope)?, length?);
        let ty = self.array_type(held);
        let kind = match element {
            Term::Attribute(holder, element)
                if self.program[element].is_virtual()
                    && let Term::This(level) = *holder
                    && !self.program.is_inline(level) =>
            {
                let primitive = Primitive::NewArrayOf(ty.descriptor, self.declaration(element));
                ExprKind::Primitive(primitive, vec![length, self.this(level, span).expr])
            }
            _ => ExprKind::Primitive(Primitive::NewArray(ty.descriptor), vec![length]),
        };
        Some(Typed { expr: Expr::new(kind, Repr::Reference, span), ty: Some(ty) })
    }
}

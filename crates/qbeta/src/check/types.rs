//! Types, and how they depend on the path by which they are reached.
//!
//! With `cats: obj Set(#Cat)`, the item `current: ref elm` of `scan` is a `Cat` in `cats.scan`. So a declaration keeps
//! its type as a [`Term`], a path that starts at an enclosing object, and each use reads that path anew from the
//! [`Type`] of the holder, which knows the types of its origins.

use std::rc::Rc;

use super::lookup::Found;
use super::warnings::Use;
use super::{Checker, Scope, Text, primitive};
use crate::program::{AttributeId, DescriptorId, Form, Nature, Repr, Scalar};
use crate::syntax::{self, DeclKind, ExprId, ExprKind, List, Name, Role};

pub(super) type Type = Rc<TypeNode>;

#[derive(Debug)]
pub(super) struct TypeNode {
    pub descriptor: DescriptorId,
    /// The type of the origin, where the path tells more of it than the text does.
    pub origin: Option<Type>,
    /// The type of an array's elements.
    pub element: Option<Type>,
    /// The unit of a float that a formula yields.
    pub unit: Option<crate::units::Unit>,
}

/// A type as a declaration gives it.
#[derive(Clone, Debug)]
pub(super) enum Term {
    Known(Type),
    This(DescriptorId),
    /// The type of a data item, or an instance of a pattern, of some holder.
    Attribute(Rc<Term>, AttributeId),
    /// An instance of a singular descriptor.
    Singular(DescriptorId),
    /// What invoking a pattern yields: its result if it has one.
    Outcome(Rc<Term>),
    Array(Rc<Term>),
}

impl Term {
    pub fn attribute(holder: Term, attribute: AttributeId) -> Term {
        Term::Attribute(Rc::new(holder), attribute)
    }
}

/// What a pattern in a path stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    /// Any of its instances. Its arguments are not evaluated.
    Type,
    /// The same, and the path must end in a pattern.
    Pattern,
    /// What invoking it yields.
    Invocation,
}

/// The last step of a path.
pub(super) struct Step {
    pub receiver: Option<ExprId>,
    /// The level at which a first name was found.
    pub level: Option<DescriptorId>,
    pub holder: Term,
    pub found: Found,
    pub name: Name,
    pub arguments: List<syntax::Expr>,
}

impl Checker<'_> {
    /// The type of `this` in a descriptor.
    pub(super) fn own_type(&mut self, descriptor: DescriptorId) -> Type {
        if let Some(known) = &self.notes(descriptor).own_type {
            return known.clone();
        }
        let element = match self.program[descriptor].nature {
            Nature::Array(Repr::Integer) => Some(self.scalar(Scalar::Integer)),
            Nature::Array(Repr::Float) => Some(self.scalar(Scalar::Float)),
            Nature::Array(Repr::Value(value)) => Some(value),
            Nature::Array(_) => Some(self.prelude.object),
            _ => None,
        };
        let element = element.map(|element| self.own_type(element));
        self.notes_mut(descriptor)
            .own_type
            .insert(Rc::new(TypeNode { descriptor, origin: None, element, unit: None }))
            .clone()
    }

    pub(super) fn scalar_type(&mut self, scalar: Scalar) -> Type {
        self.own_type(self.scalar(scalar))
    }

    /// The type of an instance of `descriptor` whose origin has the type `origin`.
    pub(super) fn instance_type(&mut self, descriptor: DescriptorId, origin: &Type) -> Type {
        let tells_more =
            |enclosing| origin.descriptor != enclosing || origin.origin.is_some() || origin.element.is_some();
        if self.program[descriptor].enclosing.is_some_and(tells_more) {
            Rc::new(TypeNode { descriptor, origin: Some(origin.clone()), element: None, unit: None })
        } else {
            self.own_type(descriptor)
        }
    }

    pub(super) fn array_type(&mut self, element: Type) -> Type {
        let repr = self.repr(&element);
        Rc::new(TypeNode { descriptor: self.array(repr), origin: None, element: Some(element), unit: None })
    }

    pub(super) fn repr(&mut self, ty: &Type) -> Repr {
        self.resolve(ty.descriptor);
        match self.program[ty.descriptor].nature {
            Nature::Scalar(Scalar::Float) => Repr::Float,
            Nature::Scalar(_) => Repr::Integer,
            Nature::Value => Repr::Value(ty.descriptor),
            Nature::Object | Nature::String | Nature::Array(_) => Repr::Reference,
        }
    }

    /// Reads a term that stands in `scope`, as that text sees it.
    pub(super) fn read_here(&mut self, term: &Term, scope: Scope) -> Option<Type> {
        let view = self.own_type(scope.descriptor);
        self.read(term, &view, scope.descriptor)
    }

    /// Reads a term that stands in the descriptor `level`, for an object of the type `view`.
    pub(super) fn read(&mut self, term: &Term, view: &Type, level: DescriptorId) -> Option<Type> {
        match term {
            Term::Known(ty) => Some(ty.clone()),
            &Term::This(wanted) => self.enclosing_type(wanted, view, level),
            Term::Attribute(holder, attribute) => {
                let holder = self.read(holder, view, level)?;
                self.attribute_type(&holder, *attribute)
            }
            &Term::Singular(descriptor) => {
                let origin = self.enclosing_type(self.program[descriptor].enclosing?, view, level)?;
                Some(self.instance_type(descriptor, &origin))
            }
            Term::Outcome(instance) => {
                let instance = self.read(instance, view, level)?;
                self.resolve(instance.descriptor);
                match self.program[instance.descriptor].result {
                    Some(result) => self.attribute_type(&instance, result),
                    None => Some(instance),
                }
            }
            Term::Array(element) => {
                let element = self.read(element, view, level)?;
                Some(self.array_type(element))
            }
        }
    }

    fn enclosing_type(&mut self, wanted: DescriptorId, view: &Type, mut level: DescriptorId) -> Option<Type> {
        let mut object = view.clone();
        while level != wanted {
            let tells_nothing = object.descriptor == level && object.origin.is_none();
            let outer = self.program[level].enclosing.filter(|_| !tells_nothing && !self.program[wanted].is_static);
            let Some(outer) = outer else { return Some(self.own_type(wanted)) };
            object = self.origin_type(&object, level)?;
            level = outer;
        }
        Some(object)
    }

    /// The type of the origin that one level of an object has.
    fn origin_type(&mut self, object: &Type, level: DescriptorId) -> Option<Type> {
        let enclosing = self.program[level].enclosing?;
        self.resolve(object.descriptor);
        let origin = if object.descriptor == level {
            object.origin.clone()
        } else {
            let below = self.program.chain(object.descriptor).find(|&below| self.program[below].parent == Some(level));
            match below.and_then(|below| Some((below, self.notes(below).parent_origin.clone()?))) {
                Some((below, term)) => {
                    Some(self.follow(self.program[below].span, |this| this.read(&term, object, below))?)
                }
                None => None,
            }
        };
        let origin = origin.filter(|origin| self.program.extends(origin.descriptor, enclosing));
        Some(origin.unwrap_or_else(|| self.own_type(enclosing)))
    }

    /// The type of a data item of `holder`, or of an instance of its pattern.
    pub(super) fn attribute_type(&mut self, holder: &Type, attribute: AttributeId) -> Option<Type> {
        let (owner, span) = (self.program[attribute].owner, self.program[attribute].name.span);
        if self.attributes[attribute.index()].module.is_some() {
            let module = self.descriptor_of(attribute);
            return Some(self.own_type(module));
        }
        if self.program[attribute].is_data() {
            let term = self.item_term(attribute)?;
            return self.follow(span, |this| this.read(&term, holder, owner));
        }
        if let (Nature::Array(_), Role::In) = (self.program[owner].nature, self.program[attribute].role) {
            return holder.element.clone();
        }
        let binding = self.bound(holder.descriptor, attribute);
        let descriptor = self.descriptor_of(binding);
        if let Some(scalar) = self.notes(descriptor).primitive.and_then(primitive::scalar) {
            return Some(self.scalar_type(scalar));
        }
        if self.is_array_pattern(attribute) {
            let integer = self.scalar_type(Scalar::Integer);
            return Some(self.array_type(integer));
        }
        let instance = self.instance_type(descriptor, holder);
        if self.program[descriptor].form != Form::Binding {
            return Some(instance);
        }
        self.resolve(descriptor);
        match self.notes(descriptor).alias.clone() {
            Some(alias) => self.follow(span, |this| this.read(&alias, &instance, descriptor)),
            None => Some(instance),
        }
    }

    pub(super) fn is_array_pattern(&self, attribute: AttributeId) -> bool {
        self.program[attribute].kind == DeclKind::Pattern
            && matches!(self.declared_primitive(attribute), Some(primitive::ARRAY | primitive::REFERENCE_ARRAY))
    }

    /// The first declaration of the virtual that an attribute declares or binds.
    pub(super) fn declaration(&mut self, attribute: AttributeId) -> AttributeId {
        self.resolve(self.program[attribute].owner);
        self.attributes[attribute.index()].declaration.unwrap_or(attribute)
    }

    /// The most specific binding that a descriptor has for a virtual. Any other pattern is its own binding.
    pub(super) fn bound(&mut self, descriptor: DescriptorId, attribute: AttributeId) -> AttributeId {
        if !self.program[attribute].is_virtual() {
            return attribute;
        }
        let (declaration, name) = (self.declaration(attribute), self.program[attribute].name.symbol);
        self.resolve(descriptor);
        let mut namesakes =
            self.program.chain(descriptor).filter_map(|level| self.notes(level).names.get(&name).copied());
        namesakes.find(|it| self.attributes[it.index()].declaration == Some(declaration)).unwrap_or(attribute)
    }

    /// The descriptor that the instances of `class` bind a virtual to.
    pub fn binding(&mut self, class: DescriptorId, declaration: AttributeId) -> DescriptorId {
        let binding = self.bound(class, declaration);
        self.descriptor_of(binding)
    }

    /// The array whose elements are what the instances of `class` bind a virtual to.
    pub fn array_of(&mut self, class: DescriptorId, declaration: AttributeId) -> Option<DescriptorId> {
        let holder = self.own_type(class);
        let element = self.attribute_type(&holder, declaration)?;
        Some(self.array_type(element).descriptor)
    }

    /// Looks up the last name of a path, without checking any arguments.
    pub(super) fn last_step(&mut self, path: ExprId, scope: Scope, reading: Reading) -> Option<Step> {
        let syntax::Expr { kind, span } = self.modules.ast[path];
        let (receiver, name, arguments) = match kind {
            ExprKind::Pattern(path) => return self.last_step(path, scope, Reading::Pattern),
            ExprKind::Invoke { receiver, name, arguments } => (receiver, name, arguments),
            ExprKind::Error => return None,
            _ => return self.fail(span, "the name of a pattern is expected here"),
        };
        let (level, object, found) = if let Some(receiver) = receiver {
            let term = self.term(receiver, scope, if reading == Reading::Pattern { Reading::Type } else { reading })?;
            let descriptor = self.read_here(&term, scope)?.descriptor;
            let found = self.find_in(descriptor, name.symbol).or_else(|| self.find_in_number(descriptor, name.symbol));
            (None, term, found.or_else(|| self.no_attribute(name, descriptor))?)
        } else {
            let find =
                if reading == Reading::Pattern || !arguments.is_empty() { Self::find_pattern } else { Self::find };
            let (level, found) = find(self, name.symbol, scope).or_else(|| self.undeclared(name, scope))?;
            (Some(level), Term::This(level), found)
        };
        self.uses.push(Use { path, name, attribute: found.attribute, level, scope, is_evaluated: false });
        Some(Step { receiver, level, holder: found.route.term(object), found, name, arguments })
    }

    /// The type of a path or of any other expression, as a term.
    pub(super) fn term(&mut self, expr: ExprId, scope: Scope, reading: Reading) -> Option<Term> {
        match self.modules.ast[expr].kind {
            ExprKind::Pattern(path) => self.term(path, scope, Reading::Pattern),
            ExprKind::Invoke { .. } => self.deeper(self.modules.ast[expr].span, |this| {
                let step = this.last_step(expr, scope, reading)?;
                this.step_term(&step, expr, scope, reading)
            }),
            ExprKind::Object(desc) => Some(self.singular_term(Text::Desc(desc), scope, reading)),
            _ => Some(Term::Known(self.value(expr, scope)?.1)),
        }
    }

    pub(super) fn singular_term(&mut self, text: Text, scope: Scope, reading: Reading) -> Term {
        match reading {
            Reading::Type | Reading::Pattern => Term::Singular(self.singular(text, Form::Type, scope)),
            Reading::Invocation => Term::Outcome(Rc::new(Term::Singular(self.singular(text, Form::Block, scope)))),
        }
    }

    /// The type of the path `expr`, whose last step has been looked up.
    pub(super) fn step_term(&mut self, step: &Step, expr: ExprId, scope: Scope, reading: Reading) -> Option<Term> {
        let attribute = step.found.attribute;
        let instance = Term::attribute(step.holder.clone(), attribute);
        if self.program[attribute].is_data() {
            return Some(instance);
        }
        if self.program[attribute].kind == DeclKind::Do {
            return Some(Term::This(self.descriptor_of(attribute)));
        }
        if self.is_array_pattern(attribute) {
            let Some(element) = step.arguments.get(1) else { return Some(instance) };
            return Some(Term::Array(Rc::new(self.term(element, scope, Reading::Pattern)?)));
        }
        match self.declared_primitive(attribute) {
            Some(primitive::THIS) => {
                let level = self.enclosing_named(step.name, step.arguments, scope)?;
                let receiver = self.notes(scope.descriptor).receiver;
                return Some(receiver.map_or(Term::This(level), |receiver| Term::Known(self.own_type(receiver))));
            }
            Some(number) if !primitive::is_pattern(number) && number != primitive::ELEMENT => {
                return Some(Term::Known(self.value(expr, scope)?.1));
            }
            _ => {}
        }
        if !step.arguments.is_empty() {
            let pattern = self.read_here(&instance, scope)?.descriptor;
            if self.takes_patterns(pattern) {
                return Some(self.singular_term(Text::Head(expr), scope, reading));
            }
        }
        Some(if reading == Reading::Invocation { Term::Outcome(Rc::new(instance)) } else { instance })
    }

    /// Whether an invocation of a pattern binds virtuals or names, and so is a singular subpattern of it.
    pub(super) fn takes_patterns(&mut self, pattern: DescriptorId) -> bool {
        self.resolve(pattern);
        let binds =
            |&formal: &AttributeId| !self.program[formal].is_data() || self.program[formal].role == Role::Designator;
        self.program[pattern].formals.iter().any(binds)
    }

    /// The descriptor by which a type is compared: `Set(#Item)` is a `Set` wherever it is written.
    pub(super) fn nominal(&mut self, descriptor: DescriptorId) -> DescriptorId {
        self.resolve(descriptor);
        let is_named =
            |&level: &DescriptorId| self.program[level].has_block || self.program[level].form == Form::Pattern;
        self.program.chain(descriptor).find(is_named).unwrap_or(self.prelude.object)
    }

    /// A type as messages show it.
    pub(super) fn describe(&mut self, ty: &Type) -> String {
        let descriptor = self.nominal(ty.descriptor);
        let title = self.title(descriptor).to_owned();
        match &ty.element {
            Some(element) => format!("{title} of {}", self.describe(element)),
            None => title,
        }
    }
}

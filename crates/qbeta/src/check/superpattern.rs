//! A descriptor's header: its superpattern, what the arguments bind, and which parameters remain.

use rootstock_source::{Diagnostic, Span};

use super::lookup::Found;
use super::types::{Reading, Step, Term, Type};
use super::{Checker, Lazy, Scope, Text, primitive};
use crate::program::{AttributeId, DescriptorId, Form, Nature};
use crate::syntax::{self, DeclKind, ExprId, ExprKind, Item, List, MAX_NESTING, Role, Symbol};

/// Where the origin of a superpattern's level comes from.
#[derive(Clone, Copy)]
pub(super) struct ParentPath {
    pub receiver: Option<ExprId>,
    pub level: Option<DescriptorId>,
    pub found: Found,
    /// The virtual that the descriptor is another name for.
    pub forward: Option<AttributeId>,
}

impl Checker<'_> {
    /// Settles a descriptor's superpattern, bindings, formals and result. While that is under way it has none.
    #[inline]
    pub(super) fn resolve(&mut self, descriptor: DescriptorId) {
        if matches!(self.notes(descriptor).parent, Lazy::Unasked) {
            self.resolve_now(descriptor);
        }
    }

    fn resolve_now(&mut self, descriptor: DescriptorId) {
        self.notes_mut(descriptor).parent = Lazy::Pending;
        let span = self.program[descriptor].span;
        let done = self.follow(span, |this| {
            let arguments = this.choose_parent(descriptor);
            let is_bound = arguments.and_then(|arguments| this.bind(descriptor, arguments));
            this.finish_header(descriptor);
            is_bound
        });
        self.notes_mut(descriptor).parent = done.map_or(Lazy::Failed, Lazy::Known);
    }

    /// Sets the superpattern, and gives the arguments that it is written with.
    fn choose_parent(&mut self, descriptor: DescriptorId) -> Option<List<syntax::Expr>> {
        let Some(head) = self.syntax_of(descriptor).superpattern else {
            self.extend_previous_binding(descriptor)?;
            return Some(List::EMPTY);
        };
        let (form, scope) = (self.program[descriptor].form, self.header_scope(descriptor));
        let reading = if form == Form::Type { Reading::Type } else { Reading::Invocation };
        let mut step = self.last_step(head, scope, reading)?;
        step.found.attribute = self.choose_namesake(descriptor, &step);
        let (attribute, name) = (step.found.attribute, step.name);
        if self.program[attribute].is_data() || self.program[attribute].kind == DeclKind::Do {
            return self.fail(name.span, format!("`{}` is not a pattern", self.spelling(name)));
        }
        if self.declared_primitive(attribute) == Some(primitive::INNER) {
            self.notes_mut(descriptor).primitive = Some(primitive::INNER_WITH_RESULT);
            return Some(List::EMPTY);
        }
        if self.declared_primitive(attribute).is_some_and(|number| !primitive::is_pattern(number)) {
            let error =
                Diagnostic::error(name.span, format!("the primitive `{}` can only be invoked", self.spelling(name)));
            self.report(error.with_note("to extend it, or bind a virtual to it, declare a pattern that invokes it"));
            return None;
        }
        let is_marked = matches!(self.modules.ast[head].kind, ExprKind::Pattern(_));
        let is_array = self.is_array_pattern(attribute);
        let is_alias = form == Form::Binding
            && !self.program[descriptor].has_block
            && self.notes(descriptor).signature_length == 0
            && (step.arguments.is_empty() || is_marked || is_array);
        if is_alias {
            let alias = self.step_term(&step, head, scope, Reading::Type)?;
            self.notes_mut(descriptor).alias = Some(alias);
            if is_array || self.declared_primitive(attribute).is_some_and(|number| number != primitive::VALUE) {
                return Some(List::EMPTY);
            }
        } else if is_array {
            return self.fail(name.span, "an array cannot be extended: declare it as an item of another pattern");
        }
        let holder = self.read_here(&step.holder, scope)?;
        let binding = self.bound(holder.descriptor, attribute);
        let parent = self.descriptor_of(binding);

        let is_open = self.is_open(&holder, binding, parent);
        if is_open && !is_alias && form != Form::Type {
            let message = format!(
                "the virtual `{}` cannot be a superpattern, since it may be bound further",
                self.spelling(name)
            );
            self.report(
                Diagnostic::error(name.span, message)
                    .with_note("bind it for good with `::`, or extend its bound instead"),
            );
            return None;
        }
        let forward = is_open.then(|| self.declaration(attribute));
        self.adopt(descriptor, parent, name.span)?;
        let notes = self.notes_mut(descriptor);
        notes.parent_origin = Some(step.holder);
        notes.parent_path = Some(ParentPath { receiver: step.receiver, level: step.level, found: step.found, forward });
        Some(if is_alias { List::EMPTY } else { step.arguments })
    }

    /// Whether objects of the type `holder` may differ in what this binding stands for.
    fn is_open(&mut self, holder: &Type, binding: AttributeId, descriptor: DescriptorId) -> bool {
        self.resolve(descriptor);
        let is_singular = matches!(self.program[holder.descriptor].form, Form::Module | Form::Part(_) | Form::Block);
        matches!(self.program[binding].kind, DeclKind::Virtual | DeclKind::Further) && !is_singular
            || self.notes(descriptor).parent_path.is_some_and(|path| path.forward.is_some())
    }

    fn adopt(&mut self, descriptor: DescriptorId, parent: DescriptorId, span: Span) -> Option<()> {
        let parent =
            self.notes(parent).primitive.and_then(primitive::scalar).map_or(parent, |scalar| self.scalar(scalar));
        self.resolve(parent);
        if matches!(self.notes(parent).parent, Lazy::Pending) {
            return self.fail(span, format!("`{}` would be its own superpattern", self.title(descriptor)));
        }
        if self.program[parent].depth as usize + 1 >= MAX_NESTING {
            return self.fail(span, format!("a pattern may have at most {MAX_NESTING} levels"));
        }
        let is_object = parent == self.prelude.object
            || self.notes(parent).alias.is_some() && self.program[parent].parent.is_none();
        if is_object {
            return Some(());
        }
        let nature = match self.program[parent].nature {
            Nature::String if self.notes(descriptor).alias.is_none() => {
                return self.fail(span, "`String` cannot be extended");
            }
            Nature::Value | Nature::Scalar(_) if self.program[descriptor].form == Form::Module => {
                return self.fail(span, "a module cannot be a value");
            }
            Nature::Scalar(_) => Nature::Value,
            inherited => inherited,
        };
        let (formals, result) = (self.program[parent].formals.clone(), self.program[parent].result);
        let own = &mut self.program[descriptor];
        (own.nature, own.formals, own.result) = (nature, formals, result);
        self.program.set_parent(descriptor, parent);
        Some(())
    }

    /// A binding that names no superpattern extends the one before it, unless it is a lambda.
    fn extend_previous_binding(&mut self, descriptor: DescriptorId) -> Option<()> {
        let Some(attribute) = self.notes(descriptor).attribute else { return Some(()) };
        let (owner, span) = (self.program[attribute].owner, self.program[descriptor].span);
        if !matches!(self.program[attribute].kind, DeclKind::Further | DeclKind::Final) {
            return Some(());
        }
        let declaration = self.declaration(attribute);
        let previous = self.bound(self.program[owner].parent.filter(|_| declaration != attribute)?, declaration);
        let mut parent = self.descriptor_of(previous);
        self.resolve(parent);
        if self.is_lambda(descriptor, parent) {
            return Some(());
        }
        if self.notes(parent).parent_path.is_some_and(|path| path.forward.is_some()) {
            return self
                .fail(span, format!("`{}` cannot be extended: its bound is another virtual", self.title(parent)));
        }
        if self.notes(parent).primitive.is_some() {
            // `=` of `Value` takes an operand of the receiver's type, so each binding has its own copy to extend.
            let (text, name, around) = (self.notes(parent).text, self.program[parent].name, self.around(parent));
            parent = self.add_descriptor(text, Form::Pattern, name, around);
            let copy = self.notes_mut(parent);
            (copy.primitive, copy.receiver) = (None, Some(owner));
            return self.adopt(descriptor, parent, span);
        }
        self.adopt(descriptor, parent, span)?;
        let found = Found { attribute: previous, route: super::lookup::Route::Own };
        let notes = self.notes_mut(descriptor);
        notes.parent_origin = Some(Term::This(owner));
        notes.parent_path = Some(ParentPath { receiver: None, level: Some(owner), found, forward: None });
        Some(())
    }

    /// Whether a block repeats the parameters and the result of a bound that does nothing, and so takes its place.
    fn is_lambda(&self, block: DescriptorId, bound: DescriptorId) -> bool {
        let own = || self.program[block].attributes.iter().map(|&attribute| &self.program[attribute]);
        let shape = (own().filter(|it| it.is_formal()).count(), own().any(|it| it.role == Role::Out));
        let ast = &self.modules.ast;
        let is_idle = |level| {
            ast[self.syntax_of(level).items].iter().all(|&item| match item {
                Item::Statement(statement) => {
                    self.last_name(statement).is_some_and(|name| name.symbol == Symbol::INNER)
                }
                _ => true,
            })
        };
        shape != (0, false)
            && shape == (self.program[bound].formals.len(), self.program[bound].result.is_some())
            && self.program.chain(bound).all(is_idle)
    }

    /// Among patterns with a prolonged name, the one whose virtuals are those that the descriptor supplies.
    fn choose_namesake(&mut self, descriptor: DescriptorId, step: &Step) -> AttributeId {
        let mut next = Some(step.found.attribute).filter(|first| self.attributes[first.index()].namesake.is_some());
        while let Some(candidate) = next {
            let pattern = self.descriptor_of(candidate);
            let names = |holder: DescriptorId, is_wanted: fn(&crate::program::Attribute) -> bool| -> Vec<Symbol> {
                let attributes = self.program[holder].attributes.iter().map(|&attribute| &self.program[attribute]);
                attributes.filter(|it| is_wanted(it)).map(|it| it.name.symbol).collect()
            };
            let (open, bound) =
                (names(pattern, |it| it.is_formal() || it.is_virtual()), names(descriptor, |it| it.is_virtual()));
            if open.len() == step.arguments.len() + bound.len() && bound.iter().all(|name| open.contains(name)) {
                return candidate;
            }
            next = self.attributes[candidate.index()].namesake;
        }
        step.found.attribute
    }

    /// Gives the superpattern's formals their arguments, by position and by name, and ties bindings to their virtuals.
    fn bind(&mut self, descriptor: DescriptorId, arguments: List<syntax::Expr>) -> Option<()> {
        let inherited = std::mem::take(&mut self.program[descriptor].formals);
        let mut unbound: Vec<AttributeId> = inherited.iter().copied().skip(arguments.len()).collect();
        for index in 0..self.program[descriptor].attributes.len() {
            let attribute = self.program[descriptor].attributes[index];
            if matches!(self.program[attribute].kind, DeclKind::Further | DeclKind::Final) {
                self.bind_by_name(descriptor, attribute, &mut unbound);
            }
        }
        let by_name = std::mem::take(&mut self.notes_mut(descriptor).supplied);
        for (&formal, argument) in inherited.iter().zip(arguments) {
            self.bind_by_position(descriptor, formal, argument);
        }
        self.notes_mut(descriptor).supplied.extend(by_name);

        let form = self.program[descriptor].form;
        let must_bind_all = !arguments.is_empty() || matches!(form, Form::Module | Form::Part(_) | Form::Block);
        if form != Form::Type && (arguments.len() > inherited.len() || must_bind_all && !unbound.is_empty()) {
            let head = self.syntax_of(descriptor).superpattern?;
            let given = arguments.len().max(inherited.len() - unbound.len());
            self.wrong_count::<()>(self.last_name(head)?, &inherited, given);
        } else {
            self.program[descriptor].formals = unbound;
        }
        Some(())
    }

    fn bind_by_name(&mut self, descriptor: DescriptorId, binding: AttributeId, unbound: &mut Vec<AttributeId>) {
        let (name, parent) = (self.program[binding].name, self.program[descriptor].parent);
        let Some(previous) = parent.and_then(|parent| self.inherited(parent, name.symbol)) else {
            let message = format!("no superpattern declares a virtual `{}` to bind", self.spelling(name));
            return self.report_with_hint(Diagnostic::error(name.span, message), name, parent.as_slice());
        };
        let declaration = self.declaration(previous);
        let position =
            unbound.iter().position(|&formal| formal == declaration).map(|position| unbound.remove(position));
        if self.program[previous].is_virtual() {
            self.attributes[binding.index()].declaration = Some(declaration);
            if self.program[previous].kind == DeclKind::Final {
                self.warn(name.span, format!("`{}` is already bound for good", self.spelling(name)));
            }
            return;
        }
        // What is no binding is no attribute either.
        self.notes_mut(descriptor).names.remove(&name.symbol);
        self.program[binding].kind = DeclKind::Pattern;
        let text = self.attributes[binding.index()].text.take();
        match (position, text) {
            (Some(formal), Some(text)) => self.notes_mut(descriptor).supplied.push((formal, text)),
            _ => {
                let why = if self.program[previous].is_formal() {
                    "has an argument already"
                } else {
                    "is not virtual, and cannot be bound"
                };
                let error = Diagnostic::error(name.span, format!("`{}` {why}", self.spelling(name)));
                self.report(error.with_related(self.program[previous].name.span, "declared here"));
            }
        }
    }

    fn bind_by_position(&mut self, descriptor: DescriptorId, formal: AttributeId, argument: ExprId) {
        let syntax::Expr { kind, span } = self.modules.ast[argument];
        if self.program[formal].role == Role::Designator {
            match kind {
                ExprKind::Invoke { receiver: None, name, arguments } if arguments.is_empty() => {
                    self.notes_mut(descriptor).names.insert(name.symbol, formal);
                }
                _ => {
                    self.report(Diagnostic::error(span, "this argument must be a new name for the pattern's variable"))
                }
            }
            return;
        }
        if self.program[formal].is_data() {
            return self.notes_mut(descriptor).supplied.push((formal, Text::Head(argument)));
        }
        let (text, is_header) = match kind {
            ExprKind::Block(desc) => (Text::Desc(desc), false),
            ExprKind::Pattern(_) => (Text::Head(argument), true),
            _ if self.lacks_its_mark(descriptor, formal, argument) => (Text::Head(argument), true),
            _ => (Text::Statement(argument), false),
        };
        let name = syntax::Name { span, ..self.program[formal].name };
        let binding = self.add_attribute(descriptor, name, DeclKind::Final, Role::Plain, Some(text));
        self.attributes[binding.index()].declaration = Some(self.declaration(formal));
        self.program[descriptor].attributes.push(binding);
        self.notes_mut(descriptor).names.insert(name.symbol, binding);
        let bound = self.add_descriptor(text, Form::Binding, Some(name), Some(Scope { descriptor, is_header }));
        self.notes_mut(bound).attribute = Some(binding);
        self.program[binding].descriptor = Some(bound);
        // In a backtrace, a block goes by the name of the pattern that it is given to.
        self.program[bound].name = None;
    }

    /// Whether an argument for a virtual that `Object` bounds is just the name of a pattern, as in `Set(Item)`.
    /// Running that pattern and running a block that invokes it come to the same.
    fn lacks_its_mark(&mut self, descriptor: DescriptorId, formal: AttributeId, argument: ExprId) -> bool {
        let ExprKind::Invoke { name, arguments, receiver } = self.modules.ast[argument].kind else { return false };
        let bound = self.descriptor_of(formal);
        self.resolve(bound);
        let is_callees = receiver.is_none()
            && self.program[descriptor].parent.is_some_and(|it| self.inherited(it, name.symbol).is_some());
        if !arguments.is_empty() || is_callees || self.program[bound].has_block || self.program[bound].parent.is_some()
        {
            return false;
        }
        let scope = self.header_scope(descriptor);
        self.quietly(|this| this.last_step(argument, scope, Reading::Type)).is_some_and(|step| {
            let attribute = step.found.attribute;
            let is_pattern = self.program[attribute].kind == DeclKind::Pattern || self.program[attribute].is_virtual();
            is_pattern && self.declared_primitive(attribute).is_none_or(primitive::is_pattern)
        })
    }

    fn finish_header(&mut self, descriptor: DescriptorId) {
        if self.notes(descriptor).primitive == Some(primitive::STRING) {
            self.program[descriptor].nature = Nature::String;
        }
        for index in 0..self.program[descriptor].attributes.len() {
            let attribute = self.program[descriptor].attributes[index];
            if self.program[attribute].is_formal() {
                self.program[descriptor].formals.push(attribute);
            } else if self.program[attribute].role == Role::Out {
                self.program[descriptor].result.get_or_insert(attribute);
            }
        }
    }

    pub(super) fn wrong_count<T>(&mut self, name: syntax::Name, formals: &[AttributeId], given: usize) -> Option<T> {
        let takes = match formals.len() {
            0 => "no arguments".to_owned(),
            1 => "1 argument".to_owned(),
            count => format!("{count} arguments"),
        };
        let mut error =
            Diagnostic::error(name.span, format!("`{}` takes {takes}, but is given {given}", self.spelling(name)));
        if !formals.is_empty() {
            let names: Vec<_> = formals.iter().map(|&formal| self.spelling(self.program[formal].name)).collect();
            error = error.with_note(format!("its parameters are: {}", names.join(", ")));
        }
        self.report(error);
        None
    }
}

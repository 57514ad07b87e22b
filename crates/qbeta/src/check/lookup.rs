//! Finding what a name means.

use rootstock_source::Diagnostic;

use super::types::{Reading, Term};
use super::{Checker, Scope};
use crate::program::{AttributeId, DescriptorId, Form};
use crate::syntax::{Name, Symbol};

/// An attribute, and how its holder is reached from the object in which it was looked up.
#[derive(Clone, Copy)]
pub(super) struct Found {
    pub attribute: AttributeId,
    pub route: Route,
}

#[derive(Clone, Copy)]
pub(super) enum Route {
    /// The object itself holds it.
    Own,
    /// This `%embody` part of the object does.
    Embodied(AttributeId),
    /// This opened module does.
    Opened(DescriptorId),
}

impl Route {
    /// The type of the holder, given that of the object.
    pub fn term(self, object: Term) -> Term {
        match self {
            Route::Own => object,
            Route::Embodied(part) => Term::attribute(object, part),
            Route::Opened(module) => Term::This(module),
        }
    }
}

impl Checker<'_> {
    /// The scope in which a descriptor's text stands.
    pub(super) fn around(&self, descriptor: DescriptorId) -> Option<Scope> {
        let is_header = self.notes(descriptor).in_header;
        self.program[descriptor].enclosing.map(|descriptor| Scope { descriptor, is_header })
    }

    /// The scope of a descriptor's superpattern and its arguments.
    pub(super) fn header_scope(&self, descriptor: DescriptorId) -> Scope {
        let outside = self.around(descriptor).filter(|_| self.notes(descriptor).signature_length == 0);
        outside.unwrap_or(Scope { descriptor, is_header: true })
    }

    /// Looks up the first name of a path. Also gives the level at which it was found.
    pub(super) fn find(&mut self, name: Symbol, scope: Scope) -> Option<(DescriptorId, Found)> {
        let mut next = Some(scope);
        while let Some(Scope { descriptor, is_header }) = next {
            let found = if is_header {
                let signature = &self.program[descriptor].attributes[..self.notes(descriptor).signature_length];
                let parameter = signature.iter().rfind(|&&parameter| self.program[parameter].name.symbol == name);
                parameter.map(|&attribute| Found { attribute, route: Route::Own })
            } else {
                self.find_in(descriptor, name)
            };
            if let Some(found) = found {
                return Some((descriptor, found));
            }
            next = self.around(descriptor);
        }
        None
    }

    /// The same, where only a pattern makes sense. Since case does not matter, `cell: ref Cell` would hide its own type.
    pub(super) fn find_pattern(&mut self, name: Symbol, scope: Scope) -> Option<(DescriptorId, Found)> {
        let nearest = self.find(name, scope)?;
        let mut next = Some(nearest);
        while let Some((level, _)) = next.filter(|(_, found)| self.program[found.attribute].is_data()) {
            next = self.around(level).and_then(|outer| self.find(name, outer));
        }
        next.or(Some(nearest))
    }

    /// Looks up a name after a dot.
    pub(super) fn find_in(&mut self, descriptor: DescriptorId, name: Symbol) -> Option<Found> {
        if let Some(attribute) = self.inherited(descriptor, name) {
            return Some(Found { attribute, route: Route::Own });
        }
        if let Some(&attribute) = self.notes(self.prelude.object).names.get(&name) {
            return Some(Found { attribute, route: Route::Own });
        }
        let mut level = Some(descriptor);
        while let Some(holder) = level {
            for index in 0..self.notes(holder).embodied.len() {
                let Some((part, ty)) = self.embodied(holder, index) else { continue };
                if let Some(attribute) = self.inherited(ty, name) {
                    return Some(Found { attribute, route: Route::Embodied(part) });
                }
            }
            level = self.program[holder].parent;
        }
        for index in 0..self.notes(descriptor).includes.len() {
            let Some(module) = self.opened(descriptor, index) else { continue };
            let module = self.descriptor_of(module);
            if let Some(attribute) = self.inherited(module, name) {
                return Some(Found { attribute, route: Route::Opened(module) });
            }
        }
        None
    }

    /// An attribute of a descriptor or its superpatterns, or a child module.
    pub(super) fn inherited(&mut self, descriptor: DescriptorId, name: Symbol) -> Option<AttributeId> {
        self.resolve(descriptor);
        if let Some(&attribute) = self.notes(descriptor).names.get(&name) {
            return Some(attribute);
        }
        if let Some(child) = self.notes(descriptor).module.and_then(|module| self.modules.child(module, name)) {
            let attribute = self.module_attribute(descriptor, child);
            self.admit(attribute);
            return Some(attribute);
        }
        self.program.chain(descriptor).skip(1).find_map(|level| self.notes(level).names.get(&name).copied())
    }

    /// The module that a descriptor's `%include` and `%visible` name at `index`. Earlier ones have been asked for.
    pub(super) fn opened(&mut self, descriptor: DescriptorId, index: usize) -> Option<AttributeId> {
        if let Some(&known) = self.notes(descriptor).opened.get(index) {
            return known;
        }
        // While its own path is looked up, it and those after it are not open.
        let later = self.notes_mut(descriptor).includes.split_off(index);
        let span = self.modules.ast[later[0]].span;
        let module = self.follow(span, |this| this.named_module(later[0], descriptor));
        let notes = self.notes_mut(descriptor);
        notes.includes.extend(later);
        notes.opened.push(module);
        module
    }

    /// The module, or the other object with one instance, that the argument of a property names.
    pub(super) fn named_module(
        &mut self,
        path: crate::syntax::ExprId,
        descriptor: DescriptorId,
    ) -> Option<AttributeId> {
        let step = self.last_step(path, Scope::inside(descriptor), Reading::Type)?;
        let attribute = step.found.attribute;
        if self.attributes[attribute.index()].module.is_none() {
            if self.program[attribute].is_data() {
                self.item_term(attribute)?;
            }
            if !self.program[attribute].descriptor.is_some_and(|object| self.program[object].is_static) {
                return self.fail(step.name.span, format!("`{}` is not a module", self.spelling(step.name)));
            }
        }
        Some(attribute)
    }

    /// A part that a descriptor embodies, and the descriptor of its type.
    pub(super) fn embodied(&mut self, holder: DescriptorId, index: usize) -> Option<(AttributeId, DescriptorId)> {
        let path = self.notes(holder).embodied[index];
        let part = self.last_name(path).and_then(|name| self.inherited(holder, name.symbol));
        let Some(part) = part.filter(|&part| self.program[part].is_data()) else {
            return self
                .fail(self.modules.ast[path].span, "`%embody` takes the names of the descriptor's own data items");
        };
        if matches!(self.attributes[part.index()].term, super::Lazy::Pending) {
            return None;
        }
        let own = self.own_type(holder);
        Some((part, self.attribute_type(&own, part)?.descriptor))
    }

    /// The nearest descriptor around `scope` that has this name.
    pub(super) fn labelled(&self, name: Symbol, scope: Scope) -> Option<DescriptorId> {
        self.program.nest(scope.descriptor).find(|&level| self.notes(level).label == Some(name))
    }

    /// Reports a first name of a path that is not declared.
    pub(super) fn undeclared<T>(&mut self, name: Name, scope: Scope) -> Option<T> {
        if self.quiet == 0 {
            let levels: Vec<_> = self.program.nest(scope.descriptor).collect();
            // What a broken superpattern or module would have declared is not known.
            if !levels.iter().any(|&level| self.is_broken(level)) {
                let error = Diagnostic::error(name.span, format!("`{}` is not declared", self.spelling(name)));
                self.report_with_hint(error, name, &levels);
            }
        }
        None
    }

    /// Reports a name after a dot that is not an attribute.
    pub(super) fn no_attribute<T>(&mut self, name: Name, descriptor: DescriptorId) -> Option<T> {
        if self.quiet == 0 && !self.is_broken(descriptor) {
            // An object that is just an instance of a pattern goes by that.
            let shown = self
                .program
                .chain(descriptor)
                .find(|&level| self.program[level].has_block || self.program[level].form == Form::Pattern);
            let (title, spelling) = (self.title(shown.unwrap_or(descriptor)), self.spelling(name));
            let is_operator = !spelling.starts_with(|first: char| first.is_alphabetic() || first == '_');
            let what = if is_operator { "operator" } else { "attribute" };
            let mut error = Diagnostic::error(name.span, format!("`{title}` has no {what} `{spelling}`"));
            if matches!(name.symbol, Symbol::AND | Symbol::OR) {
                error = error.with_note("`&&` and `||` bind tighter than comparisons, which need parentheses");
            }
            self.report_with_hint(error, name, if is_operator { &[] } else { std::slice::from_ref(&descriptor) });
        }
        None
    }

    fn is_broken(&self, descriptor: DescriptorId) -> bool {
        let is_failed = |level| matches!(self.notes(level).parent, super::Lazy::Failed);
        self.program.chain(descriptor).any(is_failed) || self.notes(descriptor).opened.contains(&None)
    }

    /// Reports an error, with the name among those of `levels` that was most likely meant.
    pub(super) fn report_with_hint(&mut self, error: Diagnostic, name: Name, levels: &[DescriptorId]) {
        /// Each hint compares all names in scope, and nobody reads this far.
        const MOST_HINTS: usize = 100;
        if self.reported.len() >= MOST_HINTS {
            return self.report(error);
        }
        let mut holders: Vec<DescriptorId> = Vec::new();
        for &level in levels {
            let opened =
                self.notes(level).opened.iter().flatten().filter_map(|&module| self.program[module].descriptor);
            holders.extend([level].into_iter().chain(opened).flat_map(|holder| self.program.chain(holder)));
        }
        let mut candidates = Vec::new();
        for holder in holders {
            let attributes = self.program[holder].attributes.iter();
            candidates.extend(attributes.map(|&attribute| self.spelling(self.program[attribute].name).to_owned()));
            if let (Some(module), Form::Module) = (self.notes(holder).module, self.program[holder].form) {
                candidates.extend(self.modules.child_names(module));
            }
        }
        let wanted = self.modules.ast.names.text(name.symbol);
        let distance = |candidate: &String| {
            let candidate = candidate.to_ascii_lowercase();
            let has_same_start = candidate.split(':').next() == wanted.split(':').next();
            let edits = strsim::osa_distance(&candidate, wanted);
            if candidate.strip_prefix(wanted).is_some_and(|rest| rest.starts_with(':')) {
                return Some(1);
            }
            (edits > 0 && (has_same_start || edits <= wanted.len() / 3)).then_some(edits)
        };
        let public = candidates.iter().filter(|candidate| !candidate.starts_with('_'));
        let nearest = public.filter_map(|candidate| Some((distance(candidate)?, candidate))).min_by_key(|pair| pair.0);
        self.report(match nearest {
            Some((_, nearest)) => error.with_label(format!("did you mean `{nearest}`?")),
            None => error,
        });
    }
}

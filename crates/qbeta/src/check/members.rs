//! Which modules are part of the program, in what order they are generated, and the check of all that is in them.

use rootstock_source::Diagnostic;
use rustc_hash::FxHashMap;

use super::{Checker, Text};
use crate::program::{AttributeId, DescriptorId, Form};
use crate::syntax::{self, DeclKind, ExprId, ExprKind, Item, Symbol};

impl Checker<'_> {
    pub(super) fn admit(&mut self, module: AttributeId) {
        if self.is_member.insert(module) {
            self.members.push(module);
        }
    }

    /// Checks every descriptor outside the library. Each module that one of them mentions joins in.
    pub(super) fn check_members(&mut self) {
        let (mut descriptors, mut members) = (0, 0);
        let mut checked = Vec::new();
        loop {
            if descriptors < self.descriptors.len() {
                let descriptor = DescriptorId(descriptors as u32);
                descriptors += 1;
                if !self.notes(descriptor).is_library {
                    self.check_whole(descriptor);
                    checked.push(descriptor);
                }
            } else if let Some(&member) = self.members.get(members) {
                members += 1;
                self.load(member);
            } else {
                break;
            }
        }
        self.check_inners(&checked);
        let mut visits = FxHashMap::default();
        for &descriptor in &checked {
            self.check_parts(descriptor, &mut visits);
        }
        self.check_constants();
    }

    /// Reads a member, unless it is built in: those do nothing until they are used.
    fn load(&mut self, member: AttributeId) -> Option<DescriptorId> {
        let module = self.attributes[member.index()].module?;
        if self.modules.has_file(module) { Some(self.descriptor_of(member)) } else { self.program[member].descriptor }
    }

    /// The members from the `first` on that have been read.
    pub fn members_from(&mut self, first: usize) -> (Vec<DescriptorId>, usize) {
        let members = self.members[first..].to_vec();
        let count = first + members.len();
        (members.into_iter().filter_map(|member| self.load(member)).collect(), count)
    }

    fn check_whole(&mut self, descriptor: DescriptorId) {
        self.resolve(descriptor);
        for index in 0..self.notes(descriptor).embodied.len() {
            self.embodied(descriptor, index);
        }
        for index in 0..self.program[descriptor].attributes.len() {
            let attribute = self.program[descriptor].attributes[index];
            if !self.program[attribute].is_data() && self.attributes[attribute.index()].text.is_some() {
                self.descriptor_of(attribute);
            }
        }
        if self.program[descriptor].form != Form::Type {
            self.code(descriptor);
        }
        self.check_binding(descriptor);
    }

    /// Warns of a binding to a pattern that neither extends the one before it nor has the same parameters.
    fn check_binding(&mut self, binding: DescriptorId) -> Option<()> {
        let attribute = self.notes(binding).attribute?;
        let (declaration, head) =
            (self.attributes[attribute.index()].declaration?, self.syntax_of(binding).superpattern?);
        let owner = self.program[attribute].owner;
        let (previous, holder) = (self.bound(self.program[owner].parent?, declaration), self.own_type(owner));
        let bound = self.descriptor_of(previous);
        let bound = self.nominal(bound);
        let own = self.attribute_type(&holder, attribute)?.descriptor;
        let signature = |it: DescriptorId| (self.program[it].formals.len(), self.program[it].result.is_some());
        let is_like = signature(bound) != (0, false) && signature(bound) == signature(own);
        if bound != self.prelude.object && !is_like && !self.program.extends(own, bound) {
            let message = format!(
                "`{}` is bound to a pattern that does not extend `{}`",
                self.spelling(self.program[attribute].name),
                self.title(bound)
            );
            self.warn(self.modules.ast[head].span, message);
        }
        Some(())
    }

    /// The modules that a descriptor's properties name, in their order. Naming one makes it a member.
    pub(super) fn listed_modules(&mut self, descriptor: DescriptorId) -> Vec<AttributeId> {
        let Text::Desc(desc) = self.notes(descriptor).text else { return Vec::new() };
        if self.program[descriptor].is_built_in {
            return Vec::new();
        }
        for index in 0..self.notes(descriptor).includes.len() {
            self.opened(descriptor, index);
        }
        let properties = self.modules.ast.properties(desc).filter(|property| orders_children(property.name.symbol));
        let paths: Vec<ExprId> = properties.flat_map(|property| property.arguments).collect();
        let named = |path| {
            let module = self.quietly(|this| this.named_module(path, descriptor));
            if module.is_none() && !self.notes(descriptor).includes.contains(&path) {
                self.warn(self.modules.ast[path].span, "there is no such module");
            }
            module
        };
        paths.into_iter().filter_map(named).collect()
    }

    /// Puts child modules in the order in which their parent generates them.
    pub fn order_children(&mut self, parent: DescriptorId, children: &mut [DescriptorId]) {
        let listed = self.listed_modules(parent);
        children.sort_by_cached_key(|&child| {
            let position = listed.iter().position(|&module| self.program[module].descriptor == Some(child));
            (position.unwrap_or(usize::MAX), self.title(child).to_ascii_lowercase())
        });
    }

    /// Statements are an error where the superpattern would never run them.
    fn check_inners(&mut self, checked: &[DescriptorId]) {
        let mut written = None;
        for &descriptor in checked {
            let Some(first) = self.first_statement(descriptor) else { continue };
            let has_block = |&level: &DescriptorId| self.program[level].has_block;
            let Some(parent) = self.program.chain(descriptor).skip(1).find(has_block) else { continue };
            let notes = self.notes(parent);
            if notes.has_inner || notes.primitive.is_some() || matches!(notes.parent, super::Lazy::Failed) {
                continue;
            }
            // The library's bodies have not been checked, so their text must tell.
            let span = self.syntax_of(parent).span;
            let is_inside = |&(name, at): &(Symbol, rootstock_source::Span)| {
                Some(name) == notes.label && at.source == span.source && span.range().contains(&at.range().start)
            };
            let is_written =
                notes.is_library && written.get_or_insert_with(|| self.written_inners()).iter().any(is_inside);
            if !is_written && self.answer(parent).is_none() {
                let title = self.title(parent);
                let error =
                    Diagnostic::error(first, format!("this statement would never run: `{title}` has no `inner`"));
                let error =
                    error.with_note(format!("a subpattern's statements run where `{title}` says `inner({title})`"));
                self.report(error);
            }
        }
    }

    fn first_statement(&self, descriptor: DescriptorId) -> Option<rootstock_source::Span> {
        let ast = &self.modules.ast;
        ast[self.syntax_of(descriptor).items].iter().find_map(|&item| match item {
            Item::Statement(statement) => Some(ast[statement].span),
            Item::Decl(decl) if ast[decl].kind == DeclKind::Do => Some(ast[decl].name.span),
            _ => None,
        })
    }

    /// Each `inner(P)` that has been parsed, with the name and the place.
    fn written_inners(&self) -> Vec<(Symbol, rootstock_source::Span)> {
        let inner = |expr: &syntax::Expr| match expr.kind {
            ExprKind::Invoke { name, arguments, .. } if name.symbol == Symbol::INNER => {
                Some((self.last_name(arguments.get(0)?)?.symbol, expr.span))
            }
            _ => None,
        };
        self.modules.ast[self.modules.ast.every::<syntax::Expr>()].iter().filter_map(inner).collect()
    }

    /// Reports an `obj` item whose generation generates it again. `visits` tells whether a descriptor is done.
    fn check_parts(&mut self, descriptor: DescriptorId, visits: &mut FxHashMap<DescriptorId, bool>) -> bool {
        if let Some(&is_done) = visits.get(&descriptor) {
            return is_done;
        }
        visits.insert(descriptor, false);
        let span = self.program[descriptor].span;
        let is_sound = self.follow(span, |this| {
            for item in this.program[descriptor].attributes.clone() {
                let part = this.program[item].descriptor.filter(|&part| this.program[part].form == Form::Part(item));
                if part.is_some_and(|part| !this.check_parts(part, visits)) {
                    this.contains_itself(item);
                }
            }
            Some(this.program[descriptor].parent.is_none_or(|parent| this.check_parts(parent, visits)))
        });
        visits.insert(descriptor, true);
        is_sound.unwrap_or(true)
    }
}

/// Whether a property fixes when, and in what order, a module's children are generated.
pub(super) fn orders_children(property: Symbol) -> bool {
    matches!(property, Symbol::REQUIRES | Symbol::MODULE | Symbol::MODULES | Symbol::VISIBLE)
}

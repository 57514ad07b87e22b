//! Subpattern restrictions, with which a library promises that its processes share no mutable state.

use rootstock_source::{Diagnostic, Span};
use rustc_hash::FxHashMap;

use super::{Assignment, Phase, Use};
use crate::check::types::Reading;
use crate::check::{Checker, Scope};
use crate::program::{Attribute, AttributeId, DescriptorId, Nature};
use crate::syntax::{DeclKind, ExprId, Symbol};

/// The `%basic` number of `inSub`.
const IN_SUB: u32 = 7;

/// What a property lists.
pub(super) struct Listing {
    span: Span,
    attributes: Vec<AttributeId>,
}

impl Checker<'_> {
    pub(super) fn check_restrictions(&mut self, uses: &[Use], assignments: &[Assignment]) {
        if self.is_property_used(&[Symbol::GLOBALS]) {
            self.check_globals(uses);
        }
        let is_marker = |used: &Use| used.name.symbol == Symbol::UNIQUE;
        if self.is_property_used(&[Symbol::UNIQUE]) || uses.iter().any(is_marker) {
            self.check_unique();
        }
        let has_locals = self.is_property_used(&[Symbol::LOCALS]);
        let mut immutable = FxHashMap::default();
        for &Assignment { target, value } in assignments {
            let owner = self.program[target.attribute].owner;
            if *immutable.entry(owner).or_insert_with(|| self.is_immutable(owner)) {
                self.check_change(target, owner);
            }
            if has_locals {
                self.check_locals(target, value);
            }
        }
        if self.is_property_used(&[Symbol::ARGUMENTS, Symbol::IMMUTABLE]) {
            for descriptor in (0..self.descriptors.len() as u32).map(DescriptorId) {
                if !self.notes(descriptor).is_library {
                    self.check_arguments(descriptor);
                    self.check_immutable_superpattern(descriptor);
                }
            }
        }
    }

    /// What a descriptor's own property of that name lists, if it has one.
    pub(super) fn listing(&mut self, descriptor: DescriptorId, property: Symbol) -> Option<Listing> {
        let property = self.property(descriptor, property)?;
        let meaning = |path| {
            let step = self.quietly(|this| this.last_step(path, Scope::inside(descriptor), Reading::Type));
            if step.is_none() {
                self.warn(self.modules.ast[path].span, "this is not declared, so the restriction leaves it out");
            }
            Some(step?.found.attribute)
        };
        Some(Listing {
            span: property.name.span,
            attributes: property.arguments.into_iter().filter_map(meaning).collect(),
        })
    }

    /// The descriptor of a pattern, or of a data item's type.
    fn class_of(&mut self, attribute: AttributeId) -> Option<DescriptorId> {
        let holder = self.own_type(self.program[attribute].owner);
        let class = self.quietly(|this| this.attribute_type(&holder, attribute))?.descriptor;
        self.resolve(class);
        Some(class)
    }

    /// Whether a pattern, or the type of a data item, is a subpattern of one that is listed.
    pub(super) fn is_below_listed(&mut self, attribute: AttributeId, listing: &Listing) -> bool {
        self.class_of(attribute).is_some_and(|class| self.extends_listed(class, listing))
    }

    fn extends_listed(&mut self, class: DescriptorId, listing: &Listing) -> bool {
        listing.attributes.iter().any(|&listed| match self.program[listed].name.symbol {
            _ if self.program[listed].is_data() => false,
            marker @ (Symbol::IMMUTABLE | Symbol::UNIQUE) => self.has_marker(class, marker),
            _ => self.class_of(listed).is_some_and(|listed| self.program.extends(class, listed)),
        })
    }

    /// The `%globals` that bind a descriptor: its own, and those of its superpatterns that lack `inSub`.
    fn globals(&mut self, descriptor: DescriptorId) -> Vec<Listing> {
        let mut listings = Vec::new();
        for level in self.program.chain(descriptor).collect::<Vec<_>>() {
            listings.extend(self.listing(level, Symbol::GLOBALS).filter(|listing| {
                level == descriptor || !listing.attributes.iter().any(|&it| self.declared_primitive(it) == Some(IN_SUB))
            }));
        }
        listings
    }

    fn check_globals(&mut self, uses: &[Use]) {
        let mut known: FxHashMap<DescriptorId, Vec<Listing>> = FxHashMap::default();
        for &Use { attribute, name, level, scope, .. } in uses.iter().filter(|used| used.is_evaluated) {
            let Some(level) = level else { continue };
            let crossed: Vec<_> = self.program.nest(scope.descriptor).take_while(|&inner| inner != level).collect();
            let broken = crossed.into_iter().find_map(|inner| {
                let listings = known.entry(inner).or_insert_with(|| self.globals(inner));
                let is_own_name = self.notes(inner).attribute == Some(attribute);
                Some((inner, listings.iter().find(|listing| !is_own_name && !self.allows(listing, attribute))?.span))
            });
            if let Some((inner, property)) = broken {
                let message = format!(
                    "`{}` is outside `{}`, and not among its `%globals`",
                    self.spelling(name),
                    self.title(inner)
                );
                self.warn_about(Diagnostic::warning(name.span, message), property, "restricted here");
            }
        }
    }

    fn allows(&mut self, listing: &Listing, attribute: AttributeId) -> bool {
        if listing.attributes.contains(&attribute) || self.is_below_listed(attribute, listing) {
            return true;
        }
        let Some(class) = self.class_of(attribute) else { return true };
        let is_built_in = self.program[class].is_built_in;
        match self.program[attribute].kind {
            DeclKind::Val => self.program[class].nature != Nature::Object,
            DeclKind::Obj => is_built_in && self.program[attribute].name.span.is_none(),
            DeclKind::Var | DeclKind::Ref => false,
            _ => {
                let is_within = |own: &Listing| own.attributes.iter().all(|listed| listing.attributes.contains(listed));
                is_built_in || self.globals(class).iter().any(is_within)
            }
        }
    }

    pub(super) fn has_marker(&self, class: DescriptorId, marker: Symbol) -> bool {
        self.program.chain(class).any(|level| {
            let is_marker = self.program[level].is_built_in && self.notes(level).label == Some(marker);
            is_marker || self.property(level, marker).is_some()
        })
    }

    fn is_immutable(&self, class: DescriptorId) -> bool {
        self.has_marker(class, Symbol::IMMUTABLE)
    }

    fn check_change(&mut self, Use { name, level, attribute, .. }: Use, owner: DescriptorId) {
        if !level.is_some_and(|level| self.phase(level, name.span) == Phase::Statements) {
            let message = format!(
                "`{}` is immutable, so only its own statements may assign `{}`",
                self.title(owner),
                self.spelling(name)
            );
            self.warn_about(
                Diagnostic::warning(name.span, message),
                self.program[attribute].name.span,
                "declared here",
            );
        }
    }

    fn check_immutable_superpattern(&mut self, descriptor: DescriptorId) {
        let Some((property, parent)) =
            self.property(descriptor, Symbol::IMMUTABLE).zip(self.program[descriptor].parent)
        else {
            return;
        };
        if parent != self.prelude.value && !self.is_immutable(parent) {
            let message = format!("the superpattern `{}` must be immutable too", self.title(parent));
            self.report(Diagnostic::error(property.name.span, message));
        }
    }

    fn check_arguments(&mut self, descriptor: DescriptorId) {
        for level in self.program.chain(descriptor).skip(1).collect::<Vec<_>>() {
            let Some(listing) = self.listing(level, Symbol::ARGUMENTS) else { continue };
            let takes_values = listing.attributes.iter().any(|&it| self.program[it].name.symbol == Symbol::IMMUTABLE);
            for formal in self.program.data_formals(descriptor).collect::<Vec<_>>() {
                let Attribute { owner, name, .. } = self.program[formal];
                let Some(class) = self.class_of(formal).filter(|_| owner == descriptor) else { continue };
                let is_value = !matches!(self.program[class].nature, Nature::Object | Nature::Array(_));
                let is_allowed = takes_values && is_value || self.extends_listed(class, &listing);
                if !is_allowed {
                    let (name, title) = (self.spelling(name), self.title(level));
                    let message = format!("the type of `{name}` is not among the `%arguments` of `{title}`");
                    self.warn_about(
                        Diagnostic::warning(self.program[formal].name.span, message),
                        listing.span,
                        "restricted here",
                    );
                }
            }
        }
    }

    fn check_locals(&mut self, target: Use, value: ExprId) -> Option<()> {
        let scope = target.scope;
        let [to, from] =
            [target.path, value].map(|side| Some(self.quietly(|this| this.value(side, scope))?.1.descriptor));
        let (to, from) = (to?, from.filter(|&from| from != self.prelude.none)?);
        let levels: Vec<_> = self.program.nest(scope.descriptor).flat_map(|level| self.program.chain(level)).collect();
        for level in levels {
            let Some(listing) = self.listing(level, Symbol::LOCALS) else { continue };
            if self.extends_listed(from, &listing) != self.extends_listed(to, &listing) {
                let (from, to) = (self.title(from), self.title(to));
                let message =
                    format!("a `{from}` is assigned to a reference to `{to}`, and only one of them is `%locals`");
                self.warn_about(Diagnostic::warning(target.name.span, message), listing.span, "restricted here");
            }
        }
        Some(())
    }
}

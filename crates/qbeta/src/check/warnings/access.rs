//! Access levels: `%private`, `%domain`, `%publicInSub`, and the privacy that `%interface` brings.

use rootstock_source::Diagnostic;
use rustc_hash::FxHashMap;

use super::Use;
use crate::check::Checker;
use crate::program::{Attribute, AttributeId, DescriptorId};
use crate::syntax::{DeclKind, Item, Symbol};

const LIMITS: [Symbol; 3] = [Symbol::PRIVATE, Symbol::DOMAIN, Symbol::PUBLIC_IN_SUB];

impl Checker<'_> {
    pub(super) fn check_access(&mut self, uses: &[Use]) {
        if !self.is_property_used(&LIMITS) && !self.is_property_used(&[Symbol::INTERFACE]) {
            return;
        }
        let mut limits: FxHashMap<DescriptorId, FxHashMap<AttributeId, Symbol>> = FxHashMap::default();
        for &Use { attribute, name, scope, .. } in uses {
            let Attribute { owner, name: declared, .. } = self.program[attribute];
            let Some(&limit) = limits.entry(owner).or_insert_with(|| self.limits(owner)).get(&attribute) else {
                continue;
            };
            let around = || self.program.nest(scope.descriptor);
            let (domain, title) = (self.domain(owner), self.title(owner));
            let problem = match limit {
                Symbol::PRIVATE | Symbol::INTERFACE if around().any(|level| level == owner) => continue,
                Symbol::PRIVATE => format!("is private to `{title}`"),
                Symbol::INTERFACE => format!("is private to `{title}`, since it is not part of its `%interface`"),
                _ if self.domain(scope.descriptor) == domain => continue,
                Symbol::DOMAIN => format!("is only for the domain `{}`", self.title(domain)),
                _ if around().any(|level| self.program.extends(level, owner)) => continue,
                _ => format!("is only for the domain `{}` and for subpatterns of `{title}`", self.title(domain)),
            };
            let warning = Diagnostic::warning(name.span, format!("`{}` {problem}", self.spelling(name)));
            self.warn_about(warning, declared.span, "declared here");
        }
    }

    /// The attributes of a descriptor that are not public, each with the property that says so.
    fn limits(&mut self, descriptor: DescriptorId) -> FxHashMap<AttributeId, Symbol> {
        let mut limits = FxHashMap::default();
        let above: Vec<_> = self.program.chain(descriptor).skip(1).collect();
        let interfaces: Vec<_> = above.into_iter().filter_map(|level| self.listing(level, Symbol::INTERFACE)).collect();
        let mut attributes =
            self.program[descriptor].attributes.clone().into_iter().skip(self.notes(descriptor).signature_length);
        let mut limit = Symbol::PUBLIC;
        for item in self.syntax_of(descriptor).items {
            match self.modules.ast[item] {
                Item::Property(property)
                    if property.name.symbol == Symbol::PUBLIC || LIMITS.contains(&property.name.symbol) =>
                {
                    limit = property.name.symbol;
                }
                Item::Decl(decl) => {
                    let Some(attribute) = attributes.next() else { break };
                    let is_pattern = matches!(self.modules.ast[decl].kind, DeclKind::Pattern | DeclKind::Virtual);
                    if is_pattern && !interfaces.iter().all(|listing| self.is_below_listed(attribute, listing)) {
                        limits.insert(attribute, Symbol::INTERFACE);
                    } else if limit != Symbol::PUBLIC {
                        limits.insert(attribute, limit);
                    }
                }
                _ => {}
            }
        }
        limits
    }

    /// The nearest module with `%domain_boundary`, or else the root.
    fn domain(&self, descriptor: DescriptorId) -> DescriptorId {
        let mut modules = self.program.nest(descriptor).filter(|&level| self.notes(level).module.is_some());
        modules.find(|&module| self.property(module, Symbol::DOMAIN_BOUNDARY).is_some()).unwrap_or(self.root)
    }
}

//! Properties that are misspelt, and parts of `%embody` that clash.

use rootstock_source::Diagnostic;
use rustc_hash::FxHashMap;

use crate::check::Checker;
use crate::program::DescriptorId;
use crate::syntax::{Item, Name};

const KNOWN: &str = "abstract arguments association basic BetaModule bittwit core dimension doc domain domain_boundary \
    embody exclude external globals id immutable include inner interface kind locals module modules OSDvisibility \
    private public publicInSub requires unique unit visible";

impl Checker<'_> {
    pub(super) fn check_properties(&mut self) {
        for descriptor in (0..self.descriptors.len() as u32).map(DescriptorId) {
            if self.notes(descriptor).is_library {
                continue;
            }
            for item in self.syntax_of(descriptor).items {
                if let Item::Property(property) = self.modules.ast[item] {
                    self.check_property_name(property.name);
                }
            }
            self.check_embodied(descriptor);
        }
    }

    fn check_property_name(&mut self, name: Name) {
        let written = self.modules.ast.names.text(name.symbol);
        if KNOWN.split(' ').any(|known| known.eq_ignore_ascii_case(written)) {
            return;
        }
        let nearest =
            KNOWN.split(' ').map(|known| (strsim::osa_distance(&known.to_ascii_lowercase(), written), known)).min();
        let hint = nearest.filter(|&(edits, _)| edits <= 2).map(|(_, known)| format!("did you mean `%{known}`?"));
        let warning = Diagnostic::warning(name.span, format!("there is no property `%{}`", self.spelling(name)));
        self.report(warning.with_label(hint.unwrap_or_default()));
    }

    fn check_embodied(&mut self, holder: DescriptorId) {
        let mut lenders = FxHashMap::default();
        for index in 0..self.notes(holder).embodied.len() {
            let Some((part, class)) = self.embodied(holder, index) else { continue };
            let lent: Vec<_> =
                self.program.chain(class).flat_map(|level| self.program[level].attributes.clone()).collect();
            for name in lent.into_iter().map(|attribute| self.program[attribute].name).collect::<Vec<_>>() {
                let first = *lenders.entry(name.symbol).or_insert(part);
                let is_own = self.program.chain(holder).any(|level| self.notes(level).names.contains_key(&name.symbol));
                if first != part && !is_own {
                    let (name, first) = (self.spelling(name), self.spelling(self.program[first].name));
                    let message = format!("`{name}` is also an attribute of `{first}`, which comes first");
                    self.warn(self.modules.ast[self.notes(holder).embodied[index]].span, message);
                }
            }
        }
    }
}

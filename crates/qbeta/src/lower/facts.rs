//! What is known on every path to the present instruction, so that a check or a load need not be repeated.

use rootstock_machine::{Kind, Operand, Register};

use super::places::{Base, Object};
use super::writer::Writer;
use crate::program::DescriptorId;

/// Only the latest facts are remembered. Each load that is remembered takes up a register.
const MOST_FACTS: usize = 24;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fact {
    /// The register holds an object, of this class if there is one.
    Checked { register: Register, class: Option<DescriptorId>, is_exact: bool },
    /// A field that is never assigned has been loaded into `content`.
    Loaded { base: Operand, offset: u32, content: Operand },
}

impl Fact {
    /// The register that the fact is about. It no longer holds once that is assigned.
    fn subject(self) -> Option<Register> {
        match self {
            Fact::Checked { register, .. } => Some(register),
            Fact::Loaded { base, .. } => base.register(),
        }
    }
}

/// The register that holds a whole object.
fn register_of(object: Object) -> Option<Register> {
    match object {
        Object { base: Base::Memory(base), offset: 0, index: None, .. } => base.register(),
        _ => None,
    }
}

impl Writer<'_, '_> {
    pub fn note(&mut self, fact: Fact) {
        self.facts.drain(..(self.facts.len() + 1).saturating_sub(MOST_FACTS));
        self.facts.push(fact);
    }

    pub fn note_checked(&mut self, object: Object) {
        if let Some(register) = register_of(object) {
            self.note(Fact::Checked { register, class: object.class, is_exact: object.is_exact });
        }
    }

    pub fn forget(&mut self, register: Register) {
        self.facts.retain(|fact| fact.subject() != Some(register));
    }

    /// The facts that no assignment can end, and that therefore hold wherever the code from here on jumps to.
    pub fn lasting_facts(&self) -> Vec<Fact> {
        let lasts = |fact: &&Fact| fact.subject().is_none_or(|register| !self.is_variable[register.index()]);
        self.facts.iter().filter(lasts).copied().collect()
    }

    fn checked(&self, wanted: Register) -> Option<(Option<DescriptorId>, bool)> {
        self.facts.iter().rev().find_map(|fact| match *fact {
            Fact::Checked { register, class, is_exact } if register == wanted => Some((class, is_exact)),
            _ => None,
        })
    }

    pub fn with_facts(&self, object: Object) -> Object {
        match register_of(object).and_then(|register| self.checked(register)) {
            Some((Some(class), is_exact))
                if !object.is_exact && object.class.is_none_or(|known| self.program.extends(class, known)) =>
            {
                Object { class: Some(class), is_exact, is_present: true, ..object }
            }
            Some(_) => Object { is_present: true, ..object },
            None => object,
        }
    }

    /// Reads a field that is never assigned. Unless it `is_early`, set before any code can read it, an earlier load
    /// counts only if that has found an object.
    pub fn read_fixed(&mut self, place: Object, kind: Kind, is_early: bool) -> Operand {
        if self.is_in_registers(place) || place.index.is_some() {
            return self.read(place, kind);
        }
        let wanted = (self.base(place), place.offset);
        let earlier = self.facts.iter().rev().find_map(|fact| match *fact {
            Fact::Loaded { base, offset, content } if (base, offset) == wanted => Some(content),
            _ => None,
        });
        let holds = |content: &Operand| is_early || content.register().is_some_and(|it| self.checked(it).is_some());
        earlier.filter(holds).unwrap_or_else(|| {
            let content = self.read(place, kind);
            if is_early || kind == Kind::Ref {
                self.note(Fact::Loaded { base: wanted.0, offset: wanted.1, content });
            }
            content
        })
    }
}

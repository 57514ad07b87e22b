//! Values on their way from one stack to another.

use std::fmt;

use rootstock_machine::Kind;

const ALL_KINDS: [Kind; 4] = [Kind::I32, Kind::I64, Kind::F64, Kind::Ref];

/// The kinds of a few values, two bits each. Which sender meets which receiver shows only at run
/// time, and then one comparison tells whether they agree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Kinds(u16);

impl Kinds {
    const BITS: u32 = 12;

    /// Stands for a receiver that drops whatever it is sent.
    pub(crate) const IGNORED: Kinds = Kinds(u16::MAX);

    /// Counts in bijective base 4, so that lists of different lengths differ.
    pub(crate) fn of(kinds: impl DoubleEndedIterator<Item = Kind>) -> Kinds {
        Kinds(kinds.rev().fold(0, |rest, kind| 4 * rest + kind as u16 + 1))
    }

    pub(crate) fn iter(mut self) -> impl Iterator<Item = Kind> {
        std::iter::from_fn(move || {
            let digits = self.0.checked_sub(1)?;
            self.0 = digits / 4;
            Some(ALL_KINDS[usize::from(digits % 4)])
        })
    }

    pub(crate) fn len(self) -> usize {
        self.iter().count()
    }

    /// The detail of a request that sends some values and wants others.
    pub(crate) fn pack(sent: Kinds, wanted: Kinds) -> u32 {
        u32::from(sent.0) | u32::from(wanted.0) << Kinds::BITS
    }

    #[inline]
    pub(crate) fn unpack(detail: usize) -> (Kinds, Kinds) {
        (Kinds((detail % (1 << Kinds::BITS)) as u16), Kinds((detail >> Kinds::BITS) as u16))
    }
}

impl fmt::Display for Kinds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({})", self.iter().map(|kind| kind.to_string()).collect::<Vec<_>>().join(", "))
    }
}

/// Values that the runtime keeps for a while. Their references are roots.
#[derive(Clone, Debug, Default)]
pub(crate) struct Values(Box<[(Kind, u64)]>);

impl Values {
    pub(crate) fn new(kinds: impl Iterator<Item = Kind>, words: &[u64]) -> Values {
        Values(kinds.zip(words.iter().copied()).collect())
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn kinds(&self) -> Kinds {
        Kinds::of(self.0.iter().map(|&(kind, _)| kind))
    }

    pub(crate) fn store(&self, words: &mut [u64]) {
        self.0.iter().zip(words).for_each(|(&(_, value), word)| *word = value);
    }

    pub(crate) fn roots(&mut self, visit: &mut dyn FnMut(u32) -> u32) {
        for (_, word) in self.0.iter_mut().filter(|(kind, _)| *kind == Kind::Ref) {
            *word = visit(*word as u32).into();
        }
    }
}

//! The names of temps and labels, each stored once.

use super::Type;

/// Indexes [`Names`]. A temp and a label that are spelt alike have the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Name(u32);

impl Name {
    pub const FP: Name = Name(0);
    pub const SP: Name = Name(1);
    pub const RV: Name = Name(2);
    pub const FV: Name = Name(3);
    pub const MAIN: Name = Name(4);
    pub const END: Name = Name(5);

    /// The names that every file has, with their spellings.
    pub(super) const RESERVED: [&str; 6] = ["fp", "sp", "rv", "fv", "main", "end"];

    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// Whether this is `fp` or `sp`, which all routines share.
    pub fn is_global(self) -> bool {
        self == Name::FP || self == Name::SP
    }
}

/// The spellings of a file's names, end to end.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    text: String,
    ends: Vec<u32>,
}

impl Names {
    /// Adds a name that is not there yet.
    pub fn add(&mut self, spelling: impl Iterator<Item = char>) -> Name {
        self.text.extend(spelling);
        self.ends.push(self.text.len() as u32);
        Name(self.ends.len() as u32 - 1)
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn spellings(&self) -> impl Iterator<Item = &str> {
        (0..self.ends.len() as u32).map(|index| self.spelling(Name(index)))
    }

    pub fn spelling(&self, name: Name) -> &str {
        let start = name.index().checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start as usize..self.ends[name.index()] as usize]
    }

    /// The argument that a temp receives, if it is one of `i0 i1 …` or `fi0 fi1 …`.
    pub fn argument(&self, name: Name) -> Option<(Type, u32)> {
        let spelling = self.spelling(name);
        let (rest, type_) = spelling.strip_prefix('f').map_or((spelling, Type::Int), |rest| (rest, Type::Float));
        let digits = rest.strip_prefix('i')?;
        let plain = digits == "0" || digits.starts_with(|first| matches!(first, '1'..='9'));
        Some((type_, digits.parse().ok().filter(|_| plain)?))
    }
}

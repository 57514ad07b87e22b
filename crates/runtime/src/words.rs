//! Rust's numbers as the words that guest code takes and gives.

use rootstock_machine::Kind;

/// A Rust type that fits one register.
pub trait Word: Copy {
    /// The kind of that register.
    const KIND: Kind;

    /// The register's bits.
    fn to_word(self) -> u64;

    /// The number that a register's bits stand for.
    fn from_word(word: u64) -> Self;
}

macro_rules! integers {
    ($($type:ty: $kind:ident),*) => {$(
        impl Word for $type {
            const KIND: Kind = Kind::$kind;

            #[inline]
            fn to_word(self) -> u64 {
                self as u64
            }

            #[inline]
            fn from_word(word: u64) -> Self {
                word as Self
            }
        }
    )*};
}

integers!(i32: I32, u32: I32, i64: I64, u64: I64);

impl Word for f64 {
    const KIND: Kind = Kind::F64;

    #[inline]
    fn to_word(self) -> u64 {
        self.to_bits()
    }

    #[inline]
    fn from_word(word: u64) -> Self {
        f64::from_bits(word)
    }
}

/// The parameters or the results of a function: `()`, one [`Word`], or a tuple of up to eight.
pub trait Words: Sized {
    /// The kind of each.
    const KINDS: &'static [Kind];

    /// Writes them to the start of `words`.
    fn store(self, words: &mut [u64]);

    /// Reads them from the start of `words`.
    fn load(words: &[u64]) -> Self;
}

impl<T: Word> Words for T {
    const KINDS: &'static [Kind] = &[T::KIND];

    #[inline]
    fn store(self, words: &mut [u64]) {
        words[0] = self.to_word();
    }

    #[inline]
    fn load(words: &[u64]) -> Self {
        T::from_word(words[0])
    }
}

macro_rules! tuples {
    ($(($($name:ident $index:tt),*))*) => {$(
        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($name: Word),*> Words for ($($name,)*) {
            const KINDS: &'static [Kind] = &[$($name::KIND),*];

            #[inline]
            fn store(self, words: &mut [u64]) {
                $(words[$index] = self.$index.to_word();)*
            }

            #[inline]
            fn load(words: &[u64]) -> Self {
                ($($name::from_word(words[$index]),)*)
            }
        }
    )*};
}

tuples! {
    ()
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}

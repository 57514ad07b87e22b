//! Interned names. qBeta ignores case, but messages repeat a name as it was typed.

use std::borrow::Cow;

use rootstock_source::Span;
use rustc_hash::FxHashMap;

/// An interned text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol(u32);

/// A name where it is written. A keyword name has its parts joined, as in `put:at`.
#[derive(Clone, Copy, Debug)]
pub struct Name {
    /// The name in lower case. Two names are the same if these are.
    pub symbol: Symbol,
    /// The name as typed.
    pub spelling: Symbol,
    /// Its first part.
    pub span: Span,
}

/// The texts of all symbols.
#[derive(Debug)]
pub struct Names {
    symbols: FxHashMap<Cow<'static, str>, Symbol>,
    /// For each symbol, its text and its lower-case twin.
    texts: Vec<(Cow<'static, str>, Symbol)>,
}

macro_rules! known_symbols {
    ($($constant:ident $text:literal)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Known { $($constant),* }

        impl Symbol {
            $(
                #[doc = concat!("`", $text, "`")]
                pub const $constant: Symbol = Symbol(Known::$constant as u32);
            )*
        }

        const KNOWN_TEXTS: &[&str] = &[$($text),*];
    };
}

known_symbols! {
    DO "do" IN "in"
    INNER "inner" NONE "none" NOT "not"
    PLUS "+" MINUS "-" OR "||" TIMES "*" DIVIDE "/" AND "&&" POWER "^"
    EQUAL "=" UNEQUAL "<>" SAME "==" NOT_SAME "=/="
    BASIC "basic" EXTERNAL "external" VISIBLE "visible" INCLUDE "include" REQUIRES "requires"
    MODULE "module" MODULES "modules" UNIT "unit" DIMENSION "dimension" EMBODY "embody" ABSTRACT "abstract"
    PUBLIC "public" PRIVATE "private" DOMAIN "domain" PUBLIC_IN_SUB "publicinsub" DOMAIN_BOUNDARY "domain_boundary"
    GLOBALS "globals" INTERFACE "interface" ARGUMENTS "arguments" IMMUTABLE "immutable" UNIQUE "unique" LOCALS "locals"
    BETA "beta" LIB "lib" STRING_LIB "stringlib" WORKSPACE "workspace"
    WHEN_SUSPENDED "_whensuspended" WHEN_ENDED "_whenended"
}

impl Default for Names {
    fn default() -> Names {
        const ROOM: usize = 448;
        let mut names = Names {
            symbols: FxHashMap::with_capacity_and_hasher(ROOM, Default::default()),
            texts: Vec::with_capacity(ROOM),
        };
        for &text in KNOWN_TEXTS {
            names.insert(text.into(), None);
        }
        names
    }
}

impl Names {
    /// The name that `text` spells at `span`.
    pub fn name(&mut self, text: &str, span: Span) -> Name {
        let spelling = self.symbols.get(text).copied().unwrap_or_else(|| {
            let has_capitals = text.bytes().any(|byte| byte.is_ascii_uppercase());
            let folded = has_capitals.then(|| self.symbol(&text.to_ascii_lowercase()));
            self.insert(text.to_owned().into(), folded)
        });
        Name { symbol: self.texts[spelling.0 as usize].1, spelling, span }
    }

    /// The symbol of `text`, whatever its case.
    pub fn symbol(&mut self, text: &str) -> Symbol {
        self.name(text, Span::NONE).symbol
    }

    /// The text of a symbol.
    pub fn text(&self, symbol: Symbol) -> &str {
        &self.texts[symbol.0 as usize].0
    }

    fn insert(&mut self, text: Cow<'static, str>, folded: Option<Symbol>) -> Symbol {
        let symbol = Symbol(self.texts.len() as u32);
        self.symbols.insert(text.clone(), symbol);
        self.texts.push((text, folded.unwrap_or(symbol)));
        symbol
    }
}

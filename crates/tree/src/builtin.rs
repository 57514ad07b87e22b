//! The routines that every program can call.

use crate::syntax::Type;

/// What a builtin takes or gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sort {
    Int,
    Float,
    /// The address of a string.
    Text,
    /// The address of a new block.
    Block,
    /// An integer or an address.
    Word,
}

impl Sort {
    pub fn type_(self) -> Type {
        if self == Sort::Float { Type::Float } else { Type::Int }
    }
}

macro_rules! builtins {
    ($($variant:ident $name:literal $($alias:literal)? ($($parameter:ident),*) $(-> $result:ident)?;)*) => {
        /// A routine of the run-time library.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Builtin {
            $($variant,)*
        }

        impl Builtin {
            pub const ALL: &[Builtin] = &[$(Builtin::$variant),*];

            pub fn named(name: &str) -> Option<Builtin> {
                match name {
                    $($name $(| $alias)? => Some(Builtin::$variant),)*
                    _ => None,
                }
            }

            pub fn name(self) -> &'static str {
                match self {
                    $(Builtin::$variant => $name,)*
                }
            }

            pub fn parameters(self) -> &'static [Sort] {
                match self {
                    $(Builtin::$variant => &[$(Sort::$parameter),*],)*
                }
            }

            pub fn result(self) -> Option<Sort> {
                match self {
                    $(Builtin::$variant => [$(Sort::$result)?].first().copied(),)*
                }
            }
        }
    };
}

builtins! {
    Print "print" (Text);
    PrintErr "print_err" (Text);
    PrintInt "print_int" "printint" (Int);
    Flush "flush" ();
    Getchar "getchar" () -> Text;
    Ord "ord" (Text) -> Int;
    Chr "chr" (Int) -> Text;
    Size "size" (Text) -> Int;
    Concat "concat" (Text, Text) -> Text;
    Substring "substring" (Text, Int, Int) -> Text;
    Strcmp "strcmp" (Text, Text) -> Int;
    Streq "streq" "stringEqual" (Text, Text) -> Int;
    Not "not" "_not" (Int) -> Int;
    Exit "exit" (Int);
    Malloc "malloc" (Int) -> Block;
    InitArray "init_array" (Int, Word) -> Block;
    StringOfInt "string_of_int" (Int) -> Text;
    StringOfFloat "string_of_float" (Float) -> Text;
    FloatOfInt "float_of_int" (Int) -> Float;
}

impl Builtin {
    /// Whether it takes memory from the heap, and so must know where the stack is.
    pub fn allocates(self) -> bool {
        matches!(self.result(), Some(Sort::Text | Sort::Block))
    }
}

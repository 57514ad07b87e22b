//! What an operand can name: a register or a value.

use std::fmt;

/// What a register holds, throughout its function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    /// A 32-bit integer. Addresses and code values are of this kind too.
    I32,
    /// A 64-bit integer.
    I64,
    /// An IEEE 754 double.
    F64,
    /// A reference, which the collector may update.
    Ref,
}

impl Kind {
    /// Whether this is one of the two integer kinds.
    #[inline]
    pub fn is_integer(self) -> bool {
        matches!(self, Kind::I32 | Kind::I64)
    }

    /// The bytes that it takes in memory.
    #[inline(always)]
    pub fn bytes(self) -> u32 {
        match self {
            Kind::I32 | Kind::Ref => 4,
            Kind::I64 | Kind::F64 => 8,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Kind::I32 => "i32",
            Kind::I64 => "i64",
            Kind::F64 => "f64",
            Kind::Ref => "ref",
        })
    }
}

macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            /// The position in the list that this indexes.
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

indices! {
    /// A register of one function. Its parameters come first.
    Register,
    /// A place in one function's code.
    Label,
    /// Indexes [`Module::functions`](crate::Module::functions).
    FunctionId,
    /// Indexes [`Module::data`](crate::Module::data).
    DataId,
    /// Indexes [`Module::texts`](crate::Module::texts).
    TextId,
    /// Indexes [`Module::variables`](crate::Module::variables).
    VariableId,
    /// Indexes [`Module::dynamics`](crate::Module::dynamics).
    DynamicId,
    /// Indexes [`Module::blocks`](crate::Module::blocks).
    BlockId,
}

/// An entry of a VALUES block: a 64-bit word, and what that word means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// A 32-bit integer.
    I32(i32),
    /// A 64-bit integer.
    I64(i64),
    /// A float, by its bits.
    F64(u64),
    /// The reference to nothing.
    Nil,
    /// A place in this function: RASM's `rel_addr`.
    Label(Label),
    /// A function. In a register it is an `i32` that is checked when it is called.
    Code(FunctionId),
    /// The address of static data.
    Data(DataId),
    /// The message of a `TRAP`.
    Text(TextId),
    /// A thread variable, for `GET` and `PUT`.
    Variable(VariableId),
    /// Whatever an overridable symbol is bound to when the instruction runs.
    Dynamic(DynamicId),
    /// The [template value](crate::Function::template) of this function with that index.
    Template(u32),
    /// A block of template values.
    Block(BlockId),
    /// The block that this function was itself called with.
    OwnBlock,
}

impl Value {
    /// The number of kind `kind` whose bits are the low ones of `word`.
    pub fn from_word(kind: Kind, word: u64) -> Value {
        match kind {
            Kind::I32 | Kind::Ref => Value::I32(word as i32),
            Kind::I64 => Value::I64(word as i64),
            Kind::F64 => Value::F64(word),
        }
    }

    /// A whole number as a value of kind `kind`, if that holds it exactly, signed or unsigned.
    pub fn from_integer(kind: Kind, number: i128) -> Option<Value> {
        match kind {
            Kind::I32 => (i32::MIN.into()..=u32::MAX.into()).contains(&number).then_some(Value::I32(number as i32)),
            Kind::I64 => (i64::MIN.into()..=u64::MAX.into()).contains(&number).then_some(Value::I64(number as i64)),
            Kind::F64 => (number as f64 as i128 == number).then_some(Value::F64((number as f64).to_bits())),
            Kind::Ref => None,
        }
    }

    /// The bits that a register would hold, if they are known before loading.
    #[inline]
    pub fn word(self) -> Option<u64> {
        match self {
            Value::I32(number) => Some(number as u64),
            Value::I64(number) => Some(number as u64),
            Value::F64(bits) => Some(bits),
            Value::Nil => Some(0),
            _ => None,
        }
    }

    /// The kind of register that can hold this value, if the value alone tells.
    #[inline]
    pub fn kind(self) -> Option<Kind> {
        match self {
            Value::I32(_) | Value::Code(_) | Value::Data(_) => Some(Kind::I32),
            Value::I64(_) => Some(Kind::I64),
            Value::F64(_) => Some(Kind::F64),
            Value::Nil => Some(Kind::Ref),
            _ => None,
        }
    }
}

/// A register or a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// A register of the activation.
    Register(Register),
    /// An entry of the VALUES block.
    Value(Value),
}

impl Operand {
    /// The register, if this is one.
    #[inline]
    pub fn register(self) -> Option<Register> {
        match self {
            Operand::Register(register) => Some(register),
            Operand::Value(_) => None,
        }
    }

    /// The value, if this is one.
    #[inline]
    pub fn value(self) -> Option<Value> {
        match self {
            Operand::Register(_) => None,
            Operand::Value(value) => Some(value),
        }
    }

    /// The bits, if this is a constant.
    #[inline]
    pub fn word(self) -> Option<u64> {
        self.value()?.word()
    }

    /// The label, if this is one.
    #[inline]
    pub fn label(self) -> Option<Label> {
        match self {
            Operand::Value(Value::Label(label)) => Some(label),
            _ => None,
        }
    }

    /// The function, if this names one.
    #[inline]
    pub fn function(self) -> Option<FunctionId> {
        match self {
            Operand::Value(Value::Code(function)) => Some(function),
            _ => None,
        }
    }
}

impl From<Register> for Operand {
    #[inline]
    fn from(register: Register) -> Operand {
        Operand::Register(register)
    }
}

impl From<Value> for Operand {
    #[inline]
    fn from(value: Value) -> Operand {
        Operand::Value(value)
    }
}

impl From<f64> for Operand {
    fn from(number: f64) -> Operand {
        Value::F64(number.to_bits()).into()
    }
}

macro_rules! operands_from {
    ($($type:ty => $variant:ident,)*) => {$(
        impl From<$type> for Operand {
            #[inline]
            fn from(value: $type) -> Operand {
                Operand::Value(Value::$variant(value))
            }
        }
    )*};
}

operands_from! {
    i32 => I32,
    i64 => I64,
    Label => Label,
    FunctionId => Code,
    DataId => Data,
    TextId => Text,
    VariableId => Variable,
    DynamicId => Dynamic,
    BlockId => Block,
}

/// An array of [`Operand`]s from registers, numbers, labels and ids: `operands![sum, 1]`.
#[macro_export]
macro_rules! operands {
    () => { [] as [$crate::Operand; 0] };
    ($($operand:expr),* $(,)?) => { [$($crate::Operand::from($operand)),*] };
}

//! The fields of each record and the tags of each choice, in the order in which they are stored.
//! Writing and reading both expand from these lists.

use super::Unreadable;
use super::wire::{Reader, Stored, Writer};
use crate::{
    Block, BlockId, Code, Data, DataId, Definition, Dynamic, DynamicId, Field, Function, FunctionId, Instance, Kind,
    Label, Layout, Linkage, Register, Shape, Sharing, Signature, Symbol, TemplateValue, TextId, Value, ValueType,
    VariableId,
};

macro_rules! records {
    ($($record:ident { $($field:tt),* })*) => {$(
        impl Stored for $record {
            fn write(&self, out: &mut Writer) {
                $(self.$field.write(out);)*
            }

            fn read(input: &mut Reader) -> Result<$record, Unreadable> {
                Ok($record { $($field: Stored::read(input)?),* })
            }
        }
    )*};
}

macro_rules! choices {
    ($($choice:ident $what:literal {
        $($tag:literal => $variant:ident $(($item:ident))? $({ $($field:ident),* })?,)*
    })*) => {$(
        impl Stored for $choice {
            fn write(&self, out: &mut Writer) {
                match self {$(
                    $choice::$variant $(($item))? $({ $($field),* })? => {
                        u32::write(&$tag, out);
                        $($item.write(out);)?
                        $($($field.write(out);)*)?
                    }
                )*}
            }

            fn read(input: &mut Reader) -> Result<$choice, Unreadable> {
                match u32::read(input)? {
                    $($tag => {
                        $(let $item = Stored::read(input)?;)?
                        $($(let $field = Stored::read(input)?;)*)?
                        Ok($choice::$variant $(($item))? $({ $($field),* })?)
                    })*
                    tag => Err(Unreadable::Unknown { what: $what, tag }),
                }
            }
        }
    )*};
}

records! {
    Function { symbol, signature, template, definition }
    Symbol { name, linkage, span }
    Signature { parameters, results }
    TemplateValue { name, requires, span }
    Code { registers, register_names, values, bytes, spans }
    Instance { template, block, sharing }
    Data { symbol, size, alignment, bytes, relocations, references, layout }
    Layout { fixed, element, parent, fields }
    Field { name, offset, kind }
    Shape { size, references }
    Dynamic { symbol, holds, default }
    Block { symbol, values }

    Register { 0 }
    Label { 0 }
    FunctionId { 0 }
    DataId { 0 }
    TextId { 0 }
    VariableId { 0 }
    DynamicId { 0 }
    BlockId { 0 }
}

choices! {
    Kind "kind" {
        0 => I32,
        1 => I64,
        2 => F64,
        3 => Ref,
    }
    Linkage "linkage" {
        0 => Private,
        1 => Export,
        2 => Import,
    }
    Sharing "sharing" {
        0 => Instantiated,
        1 => Shared,
    }
    ValueType "value type" {
        0 => Number(kind),
        1 => Code(signature),
        2 => Block,
    }
    Definition "definition" {
        0 => None,
        1 => Code(code),
        2 => Instance(instance),
        3 => Shared { template, values },
    }
    Value "value" {
        0 => I32(number),
        1 => I64(number),
        2 => F64(bits),
        3 => Nil,
        4 => Label(offset),
        5 => Code(function),
        6 => Data(data),
        7 => Text(text),
        8 => Variable(variable),
        9 => Dynamic(dynamic),
        10 => Template(index),
        11 => Block(block),
        12 => OwnBlock,
    }
}

//! How numbers, strings, lists and spans are stored.
//!
//! Every item takes at least one byte, and a list grows only as its items are read, so a count in
//! the file cannot make the reader take more memory than the file warrants.

use rootstock_source::{SourceId, Sources, Span};

use super::Unreadable::{self, Malformed};

/// What can be in an object file.
pub(super) trait Stored: Sized {
    fn write(&self, out: &mut Writer);
    fn read(input: &mut Reader) -> Result<Self, Unreadable>;
}

pub(super) struct Writer<'a> {
    pub(super) bytes: Vec<u8>,
    pub(super) sources: &'a Sources,
}

impl Writer<'_> {
    /// Writes a section, unless it is empty. So a new kind of section changes no file that lacks it.
    pub(super) fn section<T: Stored + Default + PartialEq>(&mut self, tag: u32, contents: &T) {
        if *contents != T::default() {
            let mut inner = Writer { bytes: Vec::new(), sources: self.sources };
            contents.write(&mut inner);
            tag.write(self);
            self.counted_bytes(&inner.bytes);
        }
    }

    fn counted_bytes(&mut self, bytes: &[u8]) {
        (bytes.len() as u64).write(self);
        self.bytes.extend_from_slice(bytes);
    }

    fn list<T: Stored>(&mut self, items: &[T]) {
        (items.len() as u64).write(self);
        items.iter().for_each(|item| item.write(self));
    }
}

/// The bytes that are yet to be read.
pub(super) struct Reader<'a>(pub(super) &'a [u8]);

const OVERRUN: Unreadable = Malformed("an item runs past the end of its section");
const TOO_LARGE: Unreadable = Malformed("a number is too large");

impl<'a> Reader<'a> {
    pub(super) fn counted_bytes(&mut self) -> Result<&'a [u8], Unreadable> {
        let length = usize::try_from(u64::read(self)?).map_err(|_| OVERRUN)?;
        self.0.split_off(..length).ok_or(OVERRUN)
    }

    /// Reads one item, which must take all the bytes.
    pub(super) fn whole<T: Stored>(mut self) -> Result<T, Unreadable> {
        let item = T::read(&mut self)?;
        if self.0.is_empty() { Ok(item) } else { Err(Malformed("a section is longer than its contents")) }
    }
}

impl Stored for u8 {
    fn write(&self, out: &mut Writer) {
        out.bytes.push(*self);
    }

    fn read(input: &mut Reader) -> Result<u8, Unreadable> {
        input.0.split_off_first().copied().ok_or(OVERRUN)
    }
}

/// LEB128.
impl Stored for u64 {
    fn write(&self, out: &mut Writer) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.bytes.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.bytes.push(rest as u8);
    }

    fn read(input: &mut Reader) -> Result<u64, Unreadable> {
        let mut number = 0_u128;
        for shift in (0..64).step_by(7) {
            let byte = u8::read(input)?;
            number |= u128::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return number.try_into().map_err(|_| TOO_LARGE);
            }
        }
        Err(TOO_LARGE)
    }
}

/// Zigzag, so that small negative numbers are short.
impl Stored for i64 {
    fn write(&self, out: &mut Writer) {
        ((self << 1 ^ self >> 63) as u64).write(out);
    }

    fn read(input: &mut Reader) -> Result<i64, Unreadable> {
        u64::read(input).map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }
}

macro_rules! narrow {
    ($($narrow:ty as $wide:ty),*) => {$(
        impl Stored for $narrow {
            fn write(&self, out: &mut Writer) {
                <$wide>::from(*self).write(out);
            }

            fn read(input: &mut Reader) -> Result<$narrow, Unreadable> {
                <$wide>::read(input)?.try_into().map_err(|_| TOO_LARGE)
            }
        }
    )*};
}

narrow!(u32 as u64, i32 as i64);

macro_rules! strings {
    ($($string:ty),*) => {$(
        impl Stored for $string {
            fn write(&self, out: &mut Writer) {
                out.counted_bytes(self.as_bytes());
            }

            fn read(input: &mut Reader) -> Result<$string, Unreadable> {
                str::from_utf8(input.counted_bytes()?).map(Into::into).map_err(|_| Malformed("a name is not UTF-8"))
            }
        }
    )*};
}

strings!(String, Box<str>);

macro_rules! lists {
    ($($list:ty),*) => {$(
        impl<T: Stored> Stored for $list {
            fn write(&self, out: &mut Writer) {
                out.list(self);
            }

            fn read(input: &mut Reader) -> Result<$list, Unreadable> {
                (0..u64::read(input)?).map(|_| T::read(input)).collect()
            }
        }
    )*};
}

lists!(Vec<T>, Box<[T]>);

/// A list of none or one.
impl<T: Stored> Stored for Option<T> {
    fn write(&self, out: &mut Writer) {
        out.list(self.as_slice());
    }

    fn read(input: &mut Reader) -> Result<Option<T>, Unreadable> {
        match u64::read(input)? {
            0 => Ok(None),
            1 => T::read(input).map(Some),
            _ => Err(TOO_LARGE),
        }
    }
}

impl<T: Stored> Stored for Box<T> {
    fn write(&self, out: &mut Writer) {
        T::write(self, out);
    }

    fn read(input: &mut Reader) -> Result<Box<T>, Unreadable> {
        T::read(input).map(Box::new)
    }
}

macro_rules! tuples {
    ($(($($type:ident $index:tt),*))*) => {$(
        impl<$($type: Stored),*> Stored for ($($type,)*) {
            fn write(&self, out: &mut Writer) {
                $(self.$index.write(out);)*
            }

            fn read(input: &mut Reader) -> Result<Self, Unreadable> {
                Ok(($($type::read(input)?,)*))
            }
        }
    )*};
}

tuples!((A 0, B 1)(A 0, B 1, C 2));

/// 0 for no place; else the file counted from 1, the line and the column.
impl Stored for Span {
    fn write(&self, out: &mut Writer) {
        match out.sources.get(self.source).map(|file| file.position(*self)) {
            Some(position) => (self.source.0 + 1, position.line, position.column).write(out),
            None => 0_u32.write(out),
        }
    }

    fn read(input: &mut Reader) -> Result<Span, Unreadable> {
        let Some(file) = u32::read(input)?.checked_sub(1) else { return Ok(Span::NONE) };
        Ok(Span { source: SourceId(file), start: u32::read(input)?, end: u32::read(input)? })
    }
}

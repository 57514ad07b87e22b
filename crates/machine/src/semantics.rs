//! What the instructions that only compute mean.
//!
//! The interpreter runs these definitions, and native code is tested against them. A word holds a
//! register's bits; the high half of a 32-bit one is ignored.

use crate::{Kind, Op};

/// Why a checked instruction has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undefined {
    /// The divisor is zero.
    DivisionByZero,
    /// The result does not fit.
    Overflow,
}

/// The result of an arithmetic, bit, comparison or conversion instruction that works in `kind`.
/// One with a single input ignores `b`.
///
/// # Errors
/// If the instruction traps.
///
/// # Panics
/// If `op` is of another group.
#[inline(always)]
pub fn evaluate(op: Op, kind: Kind, a: u64, b: u64) -> Result<u64, Undefined> {
    let x = f64::from_bits(a);
    Ok(match op {
        Op::Sqrt => x.sqrt().to_bits(),
        Op::Floor => x.floor().to_bits(),
        Op::Ceil => x.ceil().to_bits(),
        Op::Trunc => x.trunc().to_bits(),
        Op::Round => x.round_ties_even().to_bits(),
        Op::Extend => a as i32 as u64,
        Op::UExtend | Op::Wrap => a as u32 as u64,
        Op::FloatBits | Op::BitsFloat => a,
        Op::SingleBits => (x as f32).to_bits().into(),
        Op::BitsSingle => f64::from(f32::from_bits(a as u32)).to_bits(),
        _ => match kind {
            Kind::I32 | Kind::Ref => return narrow(op, a, b),
            Kind::I64 => return wide(op, a, b),
            Kind::F64 => float(op, x, f64::from_bits(b)),
        },
    })
}

#[inline(always)]
fn float(op: Op, a: f64, b: f64) -> u64 {
    match op {
        Op::Add => (a + b).to_bits(),
        Op::Sub => (a - b).to_bits(),
        Op::Mul => (a * b).to_bits(),
        Op::Div => (a / b).to_bits(),
        Op::Neg => (-a).to_bits(),
        Op::Abs => a.abs().to_bits(),
        _ => compare(op, a, b).into(),
    }
}

#[inline(always)]
fn compare<T: PartialOrd>(op: Op, a: T, b: T) -> bool {
    match op {
        Op::Eq => a == b,
        Op::Ne => a != b,
        Op::Lt | Op::ULt => a < b,
        Op::Le | Op::ULe => a <= b,
        Op::Gt | Op::UGt => a > b,
        Op::Ge | Op::UGe => a >= b,
        _ => unreachable!("{op:?} computes nothing in this kind"),
    }
}

macro_rules! integer {
    ($name:ident, $signed:ty, $unsigned:ty) => {
        #[inline(always)]
        fn $name(op: Op, first: u64, second: u64) -> Result<u64, Undefined> {
            let (a, b) = (first as $signed, second as $signed);
            let (ua, ub) = (first as $unsigned, second as $unsigned);
            let result: $signed = match op {
                Op::Div | Op::Rem | Op::UDiv | Op::URem if b == 0 => return Err(Undefined::DivisionByZero),
                Op::Add => a.wrapping_add(b),
                Op::Sub => a.wrapping_sub(b),
                Op::Mul => a.wrapping_mul(b),
                Op::Div => a.wrapping_div(b),
                Op::Rem => a.wrapping_rem(b),
                Op::UDiv => (ua / ub) as _,
                Op::URem => (ua % ub) as _,
                Op::Neg => a.wrapping_neg(),
                Op::Abs => a.wrapping_abs(),
                Op::AddChecked => a.checked_add(b).ok_or(Undefined::Overflow)?,
                Op::SubChecked => a.checked_sub(b).ok_or(Undefined::Overflow)?,
                Op::MulChecked => a.checked_mul(b).ok_or(Undefined::Overflow)?,
                Op::AddOverflows => a.overflowing_add(b).1.into(),
                Op::SubOverflows => a.overflowing_sub(b).1.into(),
                Op::MulOverflows => a.overflowing_mul(b).1.into(),
                Op::MulHigh => ((i128::from(a) * i128::from(b)) >> <$signed>::BITS) as _,
                Op::UMulHigh => ((u128::from(ua) * u128::from(ub)) >> <$signed>::BITS) as _,
                Op::And => a & b,
                Op::Or => a | b,
                Op::Xor => a ^ b,
                Op::Not => !a,
                Op::Shl => a.wrapping_shl(second as u32),
                Op::Shr => ua.wrapping_shr(second as u32) as _,
                Op::Sar => a.wrapping_shr(second as u32),
                Op::Rotl => a.rotate_left(second as u32),
                Op::Rotr => a.rotate_right(second as u32),
                Op::Clz => a.leading_zeros() as _,
                Op::Ctz => a.trailing_zeros() as _,
                Op::Popcount => a.count_ones() as _,
                Op::Extend8 => (a as i8).into(),
                Op::Extend16 => (a as i16).into(),
                Op::ToFloat => return Ok((a as f64).to_bits()),
                Op::UToFloat => return Ok((ua as f64).to_bits()),
                Op::ToInt => f64::from_bits(first) as _,
                Op::ToUInt => f64::from_bits(first) as $unsigned as _,
                Op::ULt | Op::ULe | Op::UGt | Op::UGe => compare(op, ua, ub).into(),
                _ => compare(op, a, b).into(),
            };
            Ok(result as $unsigned as u64)
        }
    };
}

integer!(narrow, i32, u32);
integer!(wide, i64, u64);

/// How a load or a store touches memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// How many bytes: 1, 2, 4 or 8.
    pub bytes: u32,
    /// Whether a load keeps the sign of what it reads.
    pub signed: bool,
    /// Whether the address is first rounded down to a multiple of `bytes`.
    pub rounds: bool,
}

impl Access {
    /// The access of `op` when it works in `kind`, if it touches memory.
    #[inline(always)]
    pub fn of(op: Op, kind: Kind) -> Option<Access> {
        let bytes = match op {
            Op::Load | Op::LoadAligned | Op::Store | Op::StoreAligned => kind.bytes(),
            Op::AtomicLoad | Op::AtomicStore | Op::AtomicSwap | Op::AtomicAdd | Op::AtomicCas => kind.bytes(),
            Op::Load8 | Op::Load8S | Op::Store8 => 1,
            Op::Load16 | Op::Load16S | Op::Store16 => 2,
            Op::Load32 | Op::Load32S | Op::Store32 => 4,
            _ => return None,
        };
        let signed = matches!(op, Op::Load8S | Op::Load16S | Op::Load32S);
        Some(Access { bytes, signed, rounds: matches!(op, Op::LoadAligned | Op::StoreAligned) })
    }

    /// The first byte that it touches. The sum wraps at 32 bits.
    #[inline(always)]
    pub fn address(self, base: u64, offset: u64) -> u32 {
        let sum = (base as u32).wrapping_add(offset as u32);
        if self.rounds { sum & !(self.bytes - 1) } else { sum }
    }

    /// The word that a load gives when it has read `bits`.
    #[inline(always)]
    pub fn extend(self, bits: u64) -> u64 {
        let unused = 64 - 8 * self.bytes;
        if self.signed { ((bits << unused) as i64 >> unused) as u64 } else { bits }
    }
}

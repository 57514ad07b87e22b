//! The interpreter's own instructions.
//!
//! ```text
//! | handler | op | kind |   a   |   b   |   c   |        16 bytes
//! ```
//!
//! `a` is the slot that is set, or how far a jump goes; `b` and `c` are the slots that are read.
//! A name that ends in `K` has a constant in `c`. Common instructions have a code for each kind;
//! the others share a code, and go by `op` and `kind`.

use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::Relaxed;

use rootstock_machine::{Kind, Op};

/// Calls a macro with all codes: first those for one instruction and kind, and then the others.
macro_rules! with_codes {
    ($callback:ident) => {
        $callback! {
            compute {
                Add32 Add32K: Add I32, Sub32 Sub32K: Sub I32, Mul32 Mul32K: Mul I32, Div32 Div32K: Div I32,
                Rem32 Rem32K: Rem I32, And32 And32K: And I32, Or32 Or32K: Or I32, Xor32 Xor32K: Xor I32,
                Shl32 Shl32K: Shl I32, Shr32 Shr32K: Shr I32, Sar32 Sar32K: Sar I32,
                Add64 Add64K: Add I64, Sub64 Sub64K: Sub I64, Mul64 Mul64K: Mul I64, Div64 Div64K: Div I64,
                Rem64 Rem64K: Rem I64, And64 And64K: And I64, Or64 Or64K: Or I64, Xor64 Xor64K: Xor I64,
                Shl64 Shl64K: Shl I64, Shr64 Shr64K: Shr I64, Sar64 Sar64K: Sar I64,
                AddF AddFK: Add F64, SubF SubFK: Sub F64, MulF MulFK: Mul F64, DivF DivFK: Div F64,
                Extend ExtendK: Extend I32, UExtend UExtendK: UExtend I32, Wrap WrapK: Wrap I32,
                IsEq32 IsEq32K: Eq I32,
            }
            branch {
                Eq32 Eq32K: Eq I32, Ne32 Ne32K: Ne I32, Lt32 Lt32K: Lt I32, Le32 Le32K: Le I32,
                Gt32 Gt32K: Gt I32, Ge32 Ge32K: Ge I32, ULt32 ULt32K: ULt I32, ULe32 ULe32K: ULe I32,
                UGt32 UGt32K: UGt I32, UGe32 UGe32K: UGe I32,
                Eq64 Eq64K: Eq I64, Ne64 Ne64K: Ne I64, Lt64 Lt64K: Lt I64, Le64 Le64K: Le I64,
                Gt64 Gt64K: Gt I64, Ge64 Ge64K: Ge I64, ULe64 ULe64K: ULe I64, UGe64 UGe64K: UGe I64,
                LtF LtFK: Lt F64, LeF LeFK: Le F64, GtF GtFK: Gt F64, GeF GeFK: Ge F64,
            }
            load {
                Load8 Load8K: Load8 I32, Load32 Load32K: Load I32, Load64 Load64K: Load I64,
                LoadAligned32 LoadAligned32K: LoadAligned I32,
            }
            store {
                Store8 Store8K: Store8 I32, Store32 Store32K: Store I32, Store64 Store64K: Store I64,
                StoreAligned32 StoreAligned32K: StoreAligned I32,
            };
            Compute,
            Branch,
            Load,
            /// The value to store is in slot `a`.
            Store,
            Move,
            /// Sets `a` to the word whose halves are `b` and `c`.
            Constant,
            /// Sets `a` to `c` if `b`, of kind `kind`, is not zero.
            MoveIf,
            Jump,
            /// Takes the `Jump` that `b` numbers among the `c` that follow, or the one after them.
            JumpTable,
            /// Calls function `a` with the `b` operands that follow. `c` is the size of this frame.
            Call,
            /// `Call`, with so many operands.
            Call1,
            Call2,
            Call3,
            Call4,
            /// `Call`, of the function whose row is in slot `a`.
            CallRow,
            TailCall,
            TailCallRow,
            /// Returns the `b` operands that follow.
            Return,
            Return0,
            Return1,
            /// Makes request `a` with the `b` operands that follow.
            Request,
            /// Never run: an operand in slot `a`. `c` is the size of this frame.
            Operand,
            /// Sets `a` to word `b` of the transfer area. A `Return` does the work of these itself.
            Receive,
            ContextGet,
            ContextPut,
            HostGet,
            HostPut,
            /// Sets `a` by an atomic instruction at the address in `b`, with operands from slot `c` on.
            Atomic,
            Release,
            MarkCard,
            Tick,
            /// Makes request `a` if an observer wants to be told of this line.
            Line,
            /// Jumps if an observer may want to be told of a line of the stretch `b`.
            Skim,
            /// Counts a run of block `a`, whose counter is at the address whose halves are `b` and `c`.
            Count,
            /// `Count`, where the function's row has a say in whether the block is hot.
            CountOwn,
            /// Where the function at the bottom of a stack returns to.
            Finish,
        }
    };
}
pub(crate) use with_codes;

macro_rules! define_codes {
    ($($family:ident { $($slots:ident $constant:ident: $op:ident $kind:ident,)* })*; $($(#[$doc:meta])* $other:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Code {
            $($($slots, $constant,)*)*
            $($(#[$doc])* $other,)*
        }

        impl Code {
            $(
                /// The codes, without and with a constant, if this instruction has its own.
                pub(crate) fn $family(op: Op, kind: Kind) -> Option<[Code; 2]> {
                    match (op, kind) {
                        $((Op::$op, Kind::$kind) => Some([Code::$slots, Code::$constant]),)*
                        _ => None,
                    }
                }
            )*
        }
    };
}
with_codes!(define_codes);

#[derive(Debug)]
#[repr(C)]
pub(crate) struct Step {
    /// Its code, until that is replaced by a handler that also does the steps which follow.
    pub(crate) handler: AtomicU16,
    pub(crate) op: Op,
    pub(crate) kind: Kind,
    pub(crate) a: u32,
    pub(crate) b: u32,
    pub(crate) c: u32,
}

impl Step {
    pub(crate) const fn new(code: Code, a: u32, b: u32, c: u32) -> Step {
        Step { handler: AtomicU16::new(code as u16), op: Op::Set, kind: Kind::I64, a, b, c }
    }

    pub(crate) fn is(&self, code: Code) -> bool {
        self.handler.load(Relaxed) == code as u16
    }
}

/// The word that a constant in a step stands for.
#[inline(always)]
pub(crate) fn widen(constant: u32) -> u64 {
    constant as i32 as u64
}

//! The instruction table: every instruction, declared once.
//!
//! A row reads `Name "MNEMONIC" (results) <- (inputs) effect flow "summary"`, where `..Slot` stands
//! for any number of operands. An opcode is the row's position, and object files store it: add
//! rows only at the end, before the internal ones.

use crate::op::{Effect, Flow, Group, Info, Slot};

macro_rules! more {
    () => {
        None
    };
    ($slot:ident) => {
        Some(Slot::$slot)
    };
}

macro_rules! instructions {
    ($($group:ident {$(
        $name:ident $mnemonic:literal ($($result:ident)* $(..$more_results:ident)?)
        <- ($($input:ident)* $(..$more_inputs:ident)?) $effect:ident $flow:ident $summary:literal
    )*})*) => {
        /// An opcode.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Op {
            $($(#[doc = $summary] $name,)*)*
        }

        impl Op {
            /// Every opcode, in the order of their bytes.
            pub const ALL: &[Op] = &[$($(Op::$name,)*)*];

            /// This opcode's row of the table.
            #[inline]
            pub fn info(self) -> &'static Info {
                static TABLE: [Info; Op::ALL.len()] = [$($(Info {
                    mnemonic: $mnemonic,
                    group: Group::$group,
                    results: &[$(Slot::$result),*],
                    more_results: more!($($more_results)?),
                    inputs: &[$(Slot::$input),*],
                    more_inputs: more!($($more_inputs)?),
                    effect: Effect::$effect,
                    flow: Flow::$flow,
                    summary: $summary,
                },)*)*];
                &TABLE[self as usize]
            }
        }
    };
}

instructions! {
    Move {
        Set    "SET"    (Any) <- (Any)                   Pure Next "Copies `a`."
        Select "SELECT" (Any) <- (EitherInteger Any Any) Pure Next "`b` if `a` is not zero, else `c`."
    }
    Arithmetic {
        Add          "ADD"           (Number)  <- (Number Number)   Pure    Next "`a + b`. Integers wrap."
        Sub          "SUB"           (Number)  <- (Number Number)   Pure    Next "`a - b`. Integers wrap."
        Mul          "MUL"           (Number)  <- (Number Number)   Pure    Next "`a * b`. Integers wrap."
        Div          "DIV"           (Number)  <- (Number Number)   Checked Next "`a / b`. Integers round toward zero, wrap, and trap if `b` is zero."
        Rem          "REM"           (Integer) <- (Integer Integer) Checked Next "The remainder of `a / b`, with the sign of `a`. Traps if `b` is zero."
        UDiv         "UDIV"          (Integer) <- (Integer Integer) Checked Next "`a / b`, unsigned. Traps if `b` is zero."
        URem         "UREM"          (Integer) <- (Integer Integer) Checked Next "The remainder of `a / b`, unsigned. Traps if `b` is zero."
        Neg          "NEG"           (Number)  <- (Number)          Pure    Next "`-a`. Integers wrap."
        Abs          "ABS"           (Number)  <- (Number)          Pure    Next "The magnitude of `a`. Integers wrap."
        AddChecked   "ADD_CHECKED"   (Integer) <- (Integer Integer) Checked Next "`a + b`. Traps on signed overflow."
        SubChecked   "SUB_CHECKED"   (Integer) <- (Integer Integer) Checked Next "`a - b`. Traps on signed overflow."
        MulChecked   "MUL_CHECKED"   (Integer) <- (Integer Integer) Checked Next "`a * b`. Traps on signed overflow."
        AddOverflows "ADD_OVERFLOWS" (EitherInteger) <- (Integer Integer) Pure Next "1 if the signed `a + b` overflows, else 0."
        SubOverflows "SUB_OVERFLOWS" (EitherInteger) <- (Integer Integer) Pure Next "1 if the signed `a - b` overflows, else 0."
        MulOverflows "MUL_OVERFLOWS" (EitherInteger) <- (Integer Integer) Pure Next "1 if the signed `a * b` overflows, else 0."
        MulHigh      "MUL_HIGH"      (Integer) <- (Integer Integer) Pure    Next "The high half of the double-width `a * b`."
        UMulHigh     "UMUL_HIGH"     (Integer) <- (Integer Integer) Pure    Next "The high half of the double-width `a * b`, unsigned."
        Sqrt         "SQRT"          (F64)     <- (F64)             Pure    Next "The square root of `a`."
        Floor        "FLOOR"         (F64)     <- (F64)             Pure    Next "`a` rounded down."
        Ceil         "CEIL"          (F64)     <- (F64)             Pure    Next "`a` rounded up."
        Trunc        "TRUNC"         (F64)     <- (F64)             Pure    Next "`a` rounded toward zero."
        Round        "ROUND"         (F64)     <- (F64)             Pure    Next "`a` rounded to the nearest whole number, ties to even."
    }
    Bits {
        And      "AND"    (Integer) <- (Integer Integer) Pure Next "Bitwise and."
        Or       "OR"     (Integer) <- (Integer Integer) Pure Next "Bitwise or."
        Xor      "XOR"    (Integer) <- (Integer Integer) Pure Next "Bitwise exclusive or."
        Not      "NOT"    (Integer) <- (Integer)         Pure Next "`a` with every bit flipped."
        Shl      "SHL"    (Integer) <- (Integer Integer) Pure Next "`a` shifted left by `b` modulo the width."
        Shr      "SHR"    (Integer) <- (Integer Integer) Pure Next "`a` shifted right by `b` modulo the width, filling with zeros."
        Sar      "SAR"    (Integer) <- (Integer Integer) Pure Next "`a` shifted right by `b` modulo the width, keeping its sign."
        Rotl     "ROTL"   (Integer) <- (Integer Integer) Pure Next "`a` rotated left by `b`."
        Rotr     "ROTR"   (Integer) <- (Integer Integer) Pure Next "`a` rotated right by `b`."
        Clz      "CLZ"    (Integer) <- (Integer)         Pure Next "The number of leading zero bits of `a`."
        Ctz      "CTZ"    (Integer) <- (Integer)         Pure Next "The number of trailing zero bits of `a`."
        Popcount "POPCNT" (Integer) <- (Integer)         Pure Next "The number of one bits of `a`."
    }
    Comparison {
        Eq  "EQ"  (EitherInteger) <- (Any Any)         Pure Next "1 if `a = b`, else 0."
        Ne  "NE"  (EitherInteger) <- (Any Any)         Pure Next "1 if `a ≠ b`, else 0. The only comparison that holds of a NaN."
        Lt  "LT"  (EitherInteger) <- (Number Number)   Pure Next "1 if `a < b`, else 0."
        Le  "LE"  (EitherInteger) <- (Number Number)   Pure Next "1 if `a ≤ b`, else 0."
        Gt  "GT"  (EitherInteger) <- (Number Number)   Pure Next "1 if `a > b`, else 0."
        Ge  "GE"  (EitherInteger) <- (Number Number)   Pure Next "1 if `a ≥ b`, else 0."
        ULt "ULT" (EitherInteger) <- (Integer Integer) Pure Next "1 if `a < b` unsigned, else 0."
        ULe "ULE" (EitherInteger) <- (Integer Integer) Pure Next "1 if `a ≤ b` unsigned, else 0."
        UGt "UGT" (EitherInteger) <- (Integer Integer) Pure Next "1 if `a > b` unsigned, else 0."
        UGe "UGE" (EitherInteger) <- (Integer Integer) Pure Next "1 if `a ≥ b` unsigned, else 0."
    }
    Conversion {
        Extend     "EXTEND"      (I64)     <- (I32)     Pure Next "`a` widened, keeping its sign."
        UExtend    "UEXTEND"     (I64)     <- (I32)     Pure Next "`a` widened with zeros."
        Wrap       "WRAP"        (I32)     <- (I64)     Pure Next "The low half of `a`."
        Extend8    "EXTEND8"     (Integer) <- (Integer) Pure Next "The low 8 bits of `a`, as a signed number."
        Extend16   "EXTEND16"    (Integer) <- (Integer) Pure Next "The low 16 bits of `a`, as a signed number."
        ToFloat    "TO_FLOAT"    (F64)     <- (Integer) Pure Next "The float nearest to `a`."
        UToFloat   "UTO_FLOAT"   (F64)     <- (Integer) Pure Next "The float nearest to the unsigned `a`."
        ToInt      "TO_INT"      (Integer) <- (F64)     Pure Next "`a` rounded toward zero. It saturates, and NaN gives 0."
        ToUInt     "TO_UINT"     (Integer) <- (F64)     Pure Next "`a` rounded toward zero, unsigned. It saturates, and NaN gives 0."
        FloatBits  "FLOAT_BITS"  (I64)     <- (F64)     Pure Next "The bits of `a`."
        BitsFloat  "BITS_FLOAT"  (F64)     <- (I64)     Pure Next "The float whose bits are `a`."
        SingleBits "SINGLE_BITS" (I32)     <- (F64)     Pure Next "The bits of `a` rounded to single precision."
        BitsSingle "BITS_SINGLE" (F64)     <- (I32)     Pure Next "The single-precision float whose bits are `a`."
    }
    Memory {
        Load         "LOAD"          (Number)  <- (Base I32)         Stateful Next "Reads the result's width at address `a + b`."
        Load8        "LOAD8"         (Integer) <- (Base I32)         Stateful Next "Reads 8 bits at `a + b`, unsigned."
        Load8S       "LOAD8S"        (Integer) <- (Base I32)         Stateful Next "Reads 8 bits at `a + b`, signed."
        Load16       "LOAD16"        (Integer) <- (Base I32)         Stateful Next "Reads 16 bits at `a + b`, unsigned."
        Load16S      "LOAD16S"       (Integer) <- (Base I32)         Stateful Next "Reads 16 bits at `a + b`, signed."
        Load32       "LOAD32"        (Integer) <- (Base I32)         Stateful Next "Reads 32 bits at `a + b`, unsigned."
        Load32S      "LOAD32S"       (Integer) <- (Base I32)         Stateful Next "Reads 32 bits at `a + b`, signed."
        LoadAligned  "LOAD_ALIGNED"  (Number)  <- (Base I32)         Stateful Next "`LOAD`, with the address rounded down to a multiple of the width."
        Store        "STORE"         ()        <- (Base I32 Number)  Stateful Next "Writes `c` at address `a + b`."
        Store8       "STORE8"        ()        <- (Base I32 Integer) Stateful Next "Writes the low 8 bits of `c` at `a + b`."
        Store16      "STORE16"       ()        <- (Base I32 Integer) Stateful Next "Writes the low 16 bits of `c` at `a + b`."
        Store32      "STORE32"       ()        <- (Base I32 Integer) Stateful Next "Writes the low 32 bits of `c` at `a + b`."
        StoreAligned "STORE_ALIGNED" ()        <- (Base I32 Number)  Stateful Next "`STORE`, with the address rounded down to a multiple of the width."
        Copy         "COPY"          ()        <- (I32 I32 I32)      Stateful Next "Copies `c` bytes from address `b` to address `a`. They may overlap."
        Fill         "FILL"          ()        <- (I32 I32 I32)      Stateful Next "Writes the low byte of `b` to the `c` bytes at address `a`."
        Frame        "FRAME"         (I32)     <- (Constant)         Stateful Next "The address of `a` bytes of the data stack, aligned to 16 and not cleared. They last as long as the activation, and each `FRAME` of a function has its own."
        Get          "GET"           (Number)  <- (Variable)         Stateful Next "Reads the thread variable `a`."
        Put          "PUT"           ()        <- (Variable Number)  Stateful Next "Sets the thread variable `a` to `b`."
    }
    Control {
        Jump      "JUMP"       () <- (Target)                        Pure     Jump   "Goes to `a`."
        JumpEq    "JEQ"        () <- (Any Any Target)                Pure     Branch "Goes to `c` if `a = b`."
        JumpNe    "JNE"        () <- (Any Any Target)                Pure     Branch "Goes to `c` if `a ≠ b`."
        JumpLt    "JLT"        () <- (Number Number Target)          Pure     Branch "Goes to `c` if `a < b`."
        JumpLe    "JLE"        () <- (Number Number Target)          Pure     Branch "Goes to `c` if `a ≤ b`."
        JumpGt    "JGT"        () <- (Number Number Target)          Pure     Branch "Goes to `c` if `a > b`."
        JumpGe    "JGE"        () <- (Number Number Target)          Pure     Branch "Goes to `c` if `a ≥ b`."
        JumpULt   "JULT"       () <- (Integer Integer Target)        Pure     Branch "Goes to `c` if `a < b` unsigned."
        JumpULe   "JULE"       () <- (Integer Integer Target)        Pure     Branch "Goes to `c` if `a ≤ b` unsigned."
        JumpUGt   "JUGT"       () <- (Integer Integer Target)        Pure     Branch "Goes to `c` if `a > b` unsigned."
        JumpUGe   "JUGE"       () <- (Integer Integer Target)        Pure     Branch "Goes to `c` if `a ≥ b` unsigned."
        JumpTable "JUMP_TABLE" () <- (Integer Target ..Target)       Pure     Jump   "Goes to the target that `a` numbers, from 0, among those after `b`; to `b` if there is none."
        Trap      "TRAP"       () <- (Text ..Word)                   Stateful Leave  "Stops with the error `a`. The other operands fill each `{}` in turn. Lines after the first are notes."
    }
    Call {
        Call       "CALL"        (..Word) <- (Callee ..Word)       Stateful Next  "Calls `a` with the other operands. A code value is checked against the kinds of the operands."
        TailCall   "TAIL_CALL"   ()       <- (Callee ..Word)       Stateful Leave "Ends this activation, and calls `a` in its place."
        CallShared "CALL_SHARED" (..Word) <- (Callee Block ..Word) Stateful Next  "Calls the shared code of the template `a`, with the block `b` as its template values."
        Bind       "BIND"        ()       <- (Dynamic Word)        Stateful Next  "Overrides `a` with `b` for all that the call runs which follows. Only other `BIND`s may stand between."
        Return     "RET"         ()       <- (..Word)              Stateful Leave "Returns its operands."
    }
    Object {
        New      "NEW"       (Ref) <- (I32)          Stateful Next "A new object on the heap, with the descriptor `a` and otherwise zero."
        NewArray "NEW_ARRAY" (Ref) <- (I32 I32)      Stateful Next "A new array on the heap, with the descriptor `a` and `b` elements that are zero."
        NewLocal "NEW_LOCAL" (Ref) <- (Data)         Stateful Next "`NEW`, on the data stack. The object lasts as long as the activation, and each run of the instruction clears the same one."
        LoadRef  "LOAD_REF"  (Ref) <- (Base I32)     Stateful Next "Reads the reference at `a + b`."
        StoreRef "STORE_REF" ()    <- (Base I32 Ref) Stateful Next "Writes the reference `c` at `a + b`, and tells the collector."
        IsA      "IS_A"      (I32) <- (Ref Data)     Stateful Next "1 if `a` is an object whose descriptor is `b` or extends it, else 0."
        AsRef    "AS_REF"    (Ref) <- (Data)         Stateful Next "The static data `a`, as a reference."
        Address  "ADDRESS"   (I32) <- (Ref)          Stateful Next "Where `a` is, until the next allocation, backward jump, wait or call of guest code."
    }
    Exit {
        CallMarked "CALL_MARKED" (I32 ..Word) <- (Callee ..Word)        Stateful Next  "Calls `a` with a new mark, an i64, before the other operands. The first result is 0 if it returns, and 1 if an `EXIT` to the mark gives the results."
        CallTry    "CALL_TRY"    (I32 ..Word) <- (Callee ..Word)        Stateful Next  "`CALL_MARKED`, which also catches a trap: then the first result is 2, and the others are zero."
        CallEnsure "CALL_ENSURE" (..Word)     <- (Callee Callee ..Word) Stateful Next  "Calls `a` with the other operands, and then `b` with the same, even if an exit or a trap ends `a`."
        Exit       "EXIT"        ()           <- (I64 ..Word)           Stateful Leave "Ends the call that has the mark `a`, with the other operands as its results."
    }
    Coroutine {
        Coroutine         "COROUTINE"          (Ref)        <- (Callee ..Word)  Stateful Next "A new coroutine that will call `a` with the other operands, and after them those of its first `RESUME`."
        Resume            "RESUME"             (I32 ..Word) <- (Ref ..Word)     Stateful Next "Runs the coroutine `a`, passing it the other operands. The first result is 0 if it returns and 1 if it suspends; the others are what it gives."
        ResumeFor         "RESUME_FOR"         (I32 ..Word) <- (Ref I64 ..Word) Stateful Next "`RESUME`, for at most `b` steps. If they run out, the first result is 2, the others are zero, and the next resumption's operands are dropped. That always takes the step at which it stopped."
        Suspend           "SUSPEND"            (..Word)     <- (Ref ..Word)     Stateful Next "Suspends the running coroutine `a`, or the innermost if it is nil, with all that it has resumed. Gives it the other operands to pass on. The results are those of the next `RESUME`."
        Current           "CURRENT"            (Ref)        <- ()               Stateful Next "The innermost running coroutine, or nil."
        Status            "STATUS"             (I32)        <- (Ref)            Stateful Next "0 if the coroutine `a` has finished, 1 if it can be resumed, and 2 if it is running."
        DisablePreemption "DISABLE_PREEMPTION" ()           <- ()               Stateful Next "Starts a region in which no budget of steps runs down. Regions nest, and stay with their coroutine."
        EnablePreemption  "ENABLE_PREEMPTION"  ()           <- ()               Stateful Next "Ends such a region."
    }
    Thread {
        Spawn       "SPAWN"        (I32)     <- (Callee ..Word)            Stateful Next "Calls `a` with the other operands on a new thread, and gives its number."
        Join        "JOIN"         (..Word)  <- (I32)                      Stateful Next "Waits for thread `a` to end, and gives its results. A thread is joined at most once."
        AtomicLoad  "ATOMIC_LOAD"  (Integer) <- (Base I32)                 Stateful Next "`LOAD`, in one order with all atomic instructions. Each traps unless its address is a multiple of its width."
        AtomicStore "ATOMIC_STORE" ()        <- (Base I32 Integer)         Stateful Next "`STORE`, atomically."
        AtomicSwap  "ATOMIC_SWAP"  (Integer) <- (Base I32 Integer)         Stateful Next "Writes `c` at `a + b`, and gives what was there."
        AtomicAdd   "ATOMIC_ADD"   (Integer) <- (Base I32 Integer)         Stateful Next "Adds `c` to the number at `a + b`, and gives what was there."
        AtomicCas   "ATOMIC_CAS"   (Integer) <- (Base I32 Integer Integer) Stateful Next "Writes `d` at `a + b` if `c` is there, and gives what was there."
        Wait        "WAIT"         ()        <- (Base I32 I32)             Stateful Next "If the i32 at `a + b` is `c`, waits for a `NOTIFY` of that place."
        Notify      "NOTIFY"       (I32)     <- (Base I32 I32)             Stateful Next "Wakes the `c` threads that have waited longest at `a + b`, all if it is negative, and gives their number."
        Release        "RELEASE"          ()        <- ()                  Stateful Next "Lets no store after it be seen before an access that precedes it."
        LoadAcquire    "LOAD_ACQUIRE"     (Integer) <- (Base I32)          Stateful Next "`LOAD`, which no later access overtakes. It traps unless its address is a multiple of its width."
        LoadRefAcquire "LOAD_REF_ACQUIRE" (Ref)     <- (Base I32)          Stateful Next "`LOAD_REF`, in the same way."
    }
    Internal {
        Label      "LABEL"       ()       <- (Target)            Pure     Next "Marks the place `a`. It takes no byte of CODE."
        Tick       "TICK"        ()       <- ()                  Stateful Next "Counts a step."
        ContextGet "CONTEXT_GET" (Any)    <- (Constant)          Stateful Next "Reads the word at byte `a` of the thread's context."
        ContextPut "CONTEXT_PUT" ()       <- (Constant Any)      Stateful Next "Writes `b` to the word at byte `a` of the thread's context."
        HostGet    "HOST_GET"    (Any)    <- (I64 Constant)      Stateful Next "Reads word `b` of the host's array at `a`, or of the area of the native frame that the constant `a` numbers."
        HostPut    "HOST_PUT"    ()       <- (I64 Constant Any)  Stateful Next "Writes `c` to word `b` of the host's array at `a`."
        Service    "SERVICE"     (..Word) <- (Constant ..Word)   Stateful Next "Asks the runtime for service `a`."
        MarkCard   "MARK_CARD"   ()       <- (Base I32)          Stateful Next "Notes that the reference at `a + b` has been written."
        Unlikely   "UNLIKELY"    ()       <- ()                  Stateful Next "Marks its block as seldom run."
        Skim       "SKIM"        ()       <- (Constant Target)   Stateful Branch "Counts the lines of the stretch `a`, and goes to `b` if an observer may want to be told of one."
    }
    Listing {
        Compare        "CMP"            ()     <- (Number Number)   Stateful Next   "Notes how `a` and `b` are ordered, for `SWITCH`."
        UCompare       "UCMP"           ()     <- (Integer Integer) Stateful Next   "`CMP`, unsigned."
        Switch         "SWITCH"         ()     <- (Target Target)   Stateful Branch "Goes to `a` if the last `CMP` found less, and to `b` if it found greater. Equal operands and NaN go on."
        TestEq         "EQ?"            ()     <- (Any Any)         Stateful Next   "Tests whether `a = b`."
        TestNe         "NE?"            ()     <- (Any Any)         Stateful Next   "Tests whether `a ≠ b`."
        TestLt         "LT?"            ()     <- (Number Number)   Stateful Next   "Tests whether `a < b`."
        TestLe         "LE?"            ()     <- (Number Number)   Stateful Next   "Tests whether `a ≤ b`."
        TestGt         "GT?"            ()     <- (Number Number)   Stateful Next   "Tests whether `a > b`."
        TestGe         "GE?"            ()     <- (Number Number)   Stateful Next   "Tests whether `a ≥ b`."
        TestULt        "ULT?"           ()     <- (Integer Integer) Stateful Next   "Tests whether `a < b` unsigned."
        TestULe        "ULE?"           ()     <- (Integer Integer) Stateful Next   "Tests whether `a ≤ b` unsigned."
        TestUGt        "UGT?"           ()     <- (Integer Integer) Stateful Next   "Tests whether `a > b` unsigned."
        TestUGe        "UGE?"           ()     <- (Integer Integer) Stateful Next   "Tests whether `a ≥ b` unsigned."
        Then           "THEN"           ()     <- (Target)          Stateful Branch "Goes to `a` if the last test held."
        Else           "ELSE"           ()     <- (Target)          Stateful Branch "Goes to `a` if the last test failed."
        Push           "PUSH"           ()     <- (Word)            Stateful Next   "Puts `a` on the stack. Paths that meet must have pushed alike, and `RET` needs an empty stack."
        Pop            "POP"            (Word) <- ()                Stateful Next   "Takes what was pushed last."
        BareCall       "CALL"           ()     <- (Callee)          Stateful Next   "Calls `a` with the registers that its signature names, and pops its `stack` parameters. The results arrive in the registers that it names."
        BareTailCall   "TAIL_CALL"      ()     <- (Callee)          Stateful Leave  "`TAIL_CALL`, with the arguments of a bare `CALL`."
        BareCallShared "CALL_SHARED"    ()     <- (Callee Block)    Stateful Next   "`CALL_SHARED`, with the arguments and results of a bare `CALL`."
        CallWithArgs   "CALL_WITH_ARGS" ()     <- (Callee I32)      Stateful Next   "A bare `CALL` that pops nothing: the `stack` parameters are the 8-byte words at address `b`. A callee of no declared signature gets `$r0` and `b`."
        BareReturn     "RET"            ()     <- ()                Stateful Leave  "Returns the registers that the function's signature names."
    }
}

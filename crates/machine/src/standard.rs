//! The standard module: the functions that every machine offers to be imported.
//!
//! This is their declaration, for front ends. The runtime defines them.

use crate::Kind::{self, F64, I32, I64};
use crate::{FunctionId, Linkage, Module, Signature, Symbol};

/// The stream number of standard output.
pub const STDOUT: i32 = 1;

/// The stream number of standard error.
pub const STDERR: i32 = 2;

/// A row of the standard module.
#[derive(Debug)]
pub struct Declaration {
    /// The name to import.
    pub name: &'static str,
    /// The name and kind of each parameter.
    pub parameters: &'static [(&'static str, Kind)],
    /// The kind of each result.
    pub results: &'static [Kind],
    /// What it does, for the reference.
    pub summary: &'static str,
}

macro_rules! standard {
    ($($variant:ident $name:literal ($($parameter:ident: $kind:ident),*) -> ($($result:ident),*) $summary:literal)*) => {
        /// A function of the standard module.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Standard {
            $(#[doc = $summary] $variant,)*
        }

        impl Standard {
            /// All of them.
            pub const ALL: &[Standard] = &[$(Standard::$variant),*];

            /// Its name, its signature and what it does.
            pub fn declaration(self) -> Declaration {
                match self {$(
                    Standard::$variant => Declaration {
                        name: $name,
                        parameters: &[$((stringify!($parameter), $kind)),*],
                        results: &[$($result),*],
                        summary: $summary,
                    },
                )*}
            }
        }
    };
}

standard! {
    Write "write" (stream: I32, address: I32, length: I32) -> ()
        "Writes `length` bytes to a stream: 1 is standard output, and 2 standard error."
    WriteString "write_string" (stream: I32, address: I32, stride: I32) -> ()
        "Writes the low byte of each character up to one that is zero. A character takes `stride` bytes: 1 or 4."
    WriteByte "write_byte" (stream: I32, byte: I32) -> ()
        "Writes one byte."
    WriteInt "write_int" (stream: I32, number: I64) -> ()
        "Writes an integer in decimal."
    WriteFloat "write_float" (stream: I32, number: F64) -> ()
        "Writes a float in the fewest digits that read back as the same."
    FormatFloat "format_float" (address: I32, number: F64, digits: I32) -> (I32)
        "Puts at `address` what C's `%.*g` prints, for 1 to 17 `digits`, and gives its length: at most 24."
    Flush "flush" () -> ()
        "Delivers all output now. That also happens before waiting for input, and however the run ends."
    Read "read" (address: I32, length: I32) -> (I32)
        "Reads up to `length` bytes of standard input, and gives their number: 0 at its end."
    ReadByte "read_byte" () -> (I32)
        "The next byte of standard input, or -1 at its end."
    ReadFile "read_file" (path: I32, length: I32) -> (I32, I32)
        "Reads the file that `length` bytes name into a block from `alloc`, and gives its address and size; 0 and 0 if it cannot. Traps unless the host has granted access to files."
    Alloc "alloc" (size: I32, alignment: I32) -> (I32)
        "The address of a new block, not cleared, or 0 if memory is full. `alignment` is a power of two up to 4096."
    Free "free" (address: I32) -> ()
        "Gives back a block from `alloc`. It does nothing for 0, and traps on any other address."
    ClaimMemory "claim_memory" () -> (I32, I32)
        "Takes all the memory that is still unused, for a language that lays it out itself. Gives its start and its size."
    ArgumentCount "argument_count" () -> (I32)
        "The number of the program's arguments."
    Argument "argument" (index: I32, address: I32, capacity: I32) -> (I32)
        "Puts up to `capacity` bytes of an argument, counted from 0, at `address`, and gives its whole length."
    Exit "exit" (status: I32) -> ()
        "Ends the run."
    TrapMessage "trap_message" (address: I32, capacity: I32) -> (I32)
        "Puts up to `capacity` bytes of the message of the trap that this thread caught last at `address`, and gives its whole length."
    Collect "collect" () -> ()
        "Collects all garbage now."
    Sleep "sleep" (microseconds: I64) -> ()
        "Lets other threads run, and waits at least that long."
    Clock "clock" () -> (I64)
        "Microseconds since some moment in the run. With a seed, time is virtual."
    ThreadNumber "thread_number" () -> (I32)
        "This thread's number. The first is 1."
    Processors "processors" () -> (I32)
        "How many threads can run at once: 4 with a seed, so that a run is the same everywhere."
    Lock "lock" (mutex: I32) -> ()
        "Waits for a mutex and takes it. A mutex is the address of an aligned i32 that starts as 0, outside the heap."
    Unlock "unlock" (mutex: I32) -> ()
        "Gives back a mutex that this thread holds."
    Channel "channel" (capacity: I32) -> (I32)
        "A new channel: a queue of up to `capacity` numbers, at least 1."
    Send "send" (channel: I32, number: I64) -> ()
        "Waits for room in a channel, and adds a number. Traps if it is closed."
    Receive "receive" (channel: I32) -> (I64, I32)
        "Waits for a channel's oldest number, and gives it and 1; or 0 and 0 once it is closed and empty."
    Close "close" (channel: I32) -> ()
        "Closes a channel. It is freed when it is empty."
    FormatFixed "format_fixed" (address: I32, number: F64, decimals: I32) -> (I32)
        "Puts at `address` what C's `%.*f` prints, for 0 to 17 `decimals`, and gives its length: at most 328."
    Log "log" (number: F64) -> (F64)
        "The natural logarithm."
    CubeRoot "cbrt" (number: F64) -> (F64)
        "The cube root."
    Fail "fail" (address: I32, length: I32) -> ()
        "Traps with the message that `length` bytes spell. Only the first 4096 count."
}

impl Standard {
    /// The function with this name.
    pub fn named(name: &str) -> Option<Standard> {
        Standard::ALL.iter().copied().find(|function| function.declaration().name == name)
    }

    /// What it takes and gives.
    pub fn signature(self) -> Signature {
        let Declaration { parameters, results, .. } = self.declaration();
        Signature::new(parameters.iter().map(|&(_, kind)| kind).collect::<Vec<_>>(), results)
    }
}

impl Module {
    /// Imports a function of the standard module, unless that is done already.
    pub fn import_standard(&mut self, function: Standard) -> FunctionId {
        let name = function.declaration().name;
        let imports = |symbol: &Symbol| symbol.linkage == Linkage::Import && symbol.name == name;
        match self.functions.iter().position(|declared| imports(&declared.symbol)) {
            Some(index) => FunctionId(index as u32),
            None => self.declare(Symbol::import(name), function.signature()),
        }
    }
}

//! What running code can ask of the runtime.

use rootstock_machine::semantics::Undefined;

macro_rules! services {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// A thing that code cannot do by itself. Its arguments are in [`Context::transfer`], and
        /// its results go there.
        ///
        /// [`Context::transfer`]: crate::Context::transfer
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        pub enum Service {
            $($(#[$doc])* $name,)*
        }

        impl Service {
            #[inline]
            fn from_byte(byte: u8) -> Service {
                $(if byte == Service::$name as u8 { return Service::$name; })*
                unreachable!("engines make requests only from a `Service`")
            }
        }
    };
}

services! {
    /// The function at the bottom of the stack has returned.
    Returned,
    /// Call the host function that the detail numbers.
    Host,
    /// Call the function of the standard module that the detail numbers.
    Standard,
    /// [`Context::ticks`](crate::Context::ticks) has gone below zero.
    Ticks,
    /// `COPY`.
    Copy,
    /// `FILL`.
    Fill,
    /// Move to a chunk of the data stack with room for a frame of the given size.
    GrowData,
    /// Override the symbol that the detail numbers.
    Bind,
    /// End as many bindings as the detail says.
    Unbind,
    /// The given code value is not known to have the signature that the detail numbers.
    CheckCode,
    /// Give the thread a buffer on the heap of at least the given size.
    Refill,
    /// The size of an object with the given descriptor and length. The detail is 1 for an array.
    SizeOf,
    /// `CALL_MARKED`. Here and below, the detail tells the kinds of the values sent and wanted.
    CallMarked,
    /// `CALL_TRY`.
    CallTry,
    /// The first call of a `CALL_ENSURE`. The first result is 0 if it has returned.
    CallEnsured,
    /// Go on with the exit or the trap whose clean-up has run.
    ContinueUnwinding,
    /// `EXIT`.
    Exit,
    /// `RESUME`.
    Resume,
    /// `RESUME_FOR`, with the budget last.
    ResumeFor,
    /// `SUSPEND`, with a first result that means nothing.
    Suspend,
    /// `JOIN`.
    Join,
    /// Make the given object a coroutine. The detail counts the arguments.
    Coroutine,
    /// `CURRENT`.
    Current,
    /// `STATUS`.
    Status,
    /// Add the given number to the regions without preemption.
    Regions,
    /// `SPAWN`.
    Spawn,
    /// `WAIT`. The detail is 1 if the base is a reference.
    Wait,
    /// `NOTIFY`.
    Notify,
    /// [`Context::turn`](crate::Context::turn) has gone below zero.
    Turn,
    /// A probe of an access. The detail tells what is done, to how many bytes.
    Access,
    /// A probe at the start of a line, if [`Lines::pass`](crate::Lines::pass) says so of the detail.
    Line,
    /// An array was to have the given length.
    NegativeLength,
    /// An atomic instruction was given this address.
    Misaligned,
    /// `TRAP`, with the text that the detail numbers. Takes a count, then pairs of kind and word.
    Trap,
    /// A divisor was zero.
    DivisionByZero,
    /// A checked operation overflowed.
    Overflow,
    /// An access from the given address on left guest memory.
    OutOfBounds,
    /// The engine's own business, which never reaches the runtime.
    Engine,
}

impl From<Undefined> for Service {
    fn from(undefined: Undefined) -> Service {
        match undefined {
            Undefined::DivisionByZero => Service::DivisionByZero,
            Undefined::Overflow => Service::Overflow,
        }
    }
}

/// A service in the low byte, and a detail that is fixed in the code above it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request(pub u32);

impl Request {
    /// A request. The detail has 24 bits.
    #[inline]
    pub const fn new(service: Service, detail: u32) -> Request {
        Request(service as u32 | detail << 8)
    }

    /// What is asked.
    #[inline]
    pub fn service(self) -> Service {
        Service::from_byte(self.0 as u8)
    }

    /// Whether this is what is asked.
    #[inline]
    pub fn is_for(self, service: Service) -> bool {
        self.0 as u8 == service as u8
    }

    /// The detail.
    #[inline]
    pub fn detail(self) -> usize {
        (self.0 >> 8) as usize
    }
}

impl From<Service> for Request {
    #[inline]
    fn from(service: Service) -> Request {
        Request::new(service, 0)
    }
}

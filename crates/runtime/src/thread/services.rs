//! Answering the requests of running code.

use rootstock_machine::Kind;
use rootstock_machine::standard::Standard;
use smallvec::SmallVec;

use super::Thread;
use crate::{Cause, Engine, Request, Service, Stop, Words};

impl<E: Engine> Thread<E> {
    #[inline]
    pub(super) fn arguments<T: Words>(&self) -> T {
        T::load(&self.context.transfer)
    }

    #[inline]
    pub(super) fn answer(&mut self, results: impl Words) {
        results.store(&mut self.context.transfer);
    }

    pub(super) fn serve(&mut self, request: Request) -> Result<(), Stop> {
        let runtime = &self.shared.runtime;
        match request.service() {
            Service::Returned | Service::Engine => {}
            Service::Host => self.call_host(request.detail())?,
            Service::Standard => self.call_standard(Standard::ALL[request.detail()])?,
            Service::Ticks => self.steps.renew(runtime, &mut self.context)?,
            Service::Copy => {
                let (to, from, length) = self.arguments();
                runtime.memory().copy(to, from, length)?;
                self.steps.note_bulk(length)?;
            }
            Service::Fill => {
                let (address, byte, length): (u32, u32, u32) = self.arguments();
                runtime.memory().fill(address, byte as u8, length)?;
                self.steps.note_bulk(length)?;
            }
            Service::GrowData => {
                let size = self.arguments();
                let start = self.current.data.grow(size, &mut self.context, &runtime.allocator)?;
                self.answer(start);
            }
            Service::Bind => self.current.bindings.bind(request.detail(), self.context.transfer[0]),
            Service::Unbind => self.current.bindings.unbind(request.detail()),
            Service::CheckCode => {
                runtime.program().check_code(self.arguments(), request.detail())?;
                self.catch_up();
            }
            Service::Trap => return Err(Stop::error(self.fill_in(runtime.program().text(request.detail())))),
            Service::DivisionByZero => return Err(Cause::DivisionByZero.into()),
            Service::Overflow => return Err(Cause::Overflow.into()),
            Service::OutOfBounds => return Err(runtime.memory().out_of_bounds(self.arguments()).into()),
        }
        Ok(())
    }

    fn call_host(&mut self, function: usize) -> Result<(), Stop> {
        let shared = self.shared.clone();
        let Some(host) = shared.runtime.program().host_function(function) else { return Ok(()) };
        // A copy, because a call back into the guest would overwrite the context's words.
        let count = host.signature.parameters.len().max(host.signature.results.len());
        let mut words = SmallVec::<[u64; 8]>::from_slice(&self.context.transfer[..count]);
        (host.implementation)(self, &mut words)?;
        self.context.transfer[..count].copy_from_slice(&words);
        Ok(())
    }

    /// The text of a `TRAP`, with its operands in the places of `{}`.
    fn fill_in(&self, text: &str) -> String {
        let count = self.arguments::<u32>() as usize;
        let mut operands = self.context.transfer[1..].chunks(2).take(count).map(|pair| match pair[0] as u8 {
            kind if kind == Kind::F64 as u8 => format!("{:?}", f64::from_bits(pair[1])),
            kind if kind == Kind::I64 as u8 => (pair[1] as i64).to_string(),
            _ => (pair[1] as i32).to_string(),
        });
        text.splitn(count + 1, "{}")
            .map(String::from)
            .reduce(|done, rest| done + &operands.next().unwrap_or_default() + &rest)
            .unwrap_or_default()
    }
}

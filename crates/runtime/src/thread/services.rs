//! Answering the requests of running code.

use rootstock_machine::standard::Standard;
use rootstock_machine::{FunctionId, Kind};
use smallvec::SmallVec;

use super::Thread;
use crate::runtime::read;
use crate::segment::Role;
use crate::values::Kinds;
use crate::{Cause, Engine, Program, Request, Service, Stop, Words};

impl<E: Engine> Thread<E> {
    #[inline]
    pub(super) fn arguments<T: Words>(&self) -> T {
        T::load(&self.context.transfer)
    }

    #[inline]
    pub(super) fn answer(&mut self, results: impl Words) {
        results.store(&mut self.context.transfer);
    }

    /// The function whose code value is the first argument.
    pub(super) fn callee(&self) -> FunctionId {
        Program::function_of(self.arguments())
    }

    #[inline(never)]
    pub(super) fn serve(&mut self, request: Request) -> Result<(), Stop> {
        let (runtime, detail) = (&self.shared.runtime, request.detail());
        match request.service() {
            Service::Engine => {}
            Service::Returned => self.return_from_segment()?,
            Service::Host => self.call_host(detail)?,
            Service::Standard => self.call_standard(Standard::ALL[detail])?,
            Service::Ticks => self.renew_steps()?,
            Service::Copy => {
                let (to, from, length) = self.arguments();
                runtime.memory().copy(to, from, length)?;
                self.note_bulk(length)?;
            }
            Service::Fill => {
                let (address, byte, length): (u32, u32, u32) = self.arguments();
                runtime.memory().fill(address, byte as u8, length)?;
                self.note_bulk(length)?;
            }
            Service::GrowData => {
                let size = self.arguments();
                let start = self.current.data.grow(size, &mut self.context, &runtime.allocator)?;
                self.answer(start);
            }
            Service::Bind => self.current.bindings.bind(detail, self.context.transfer[0]),
            Service::Unbind => self.current.bindings.unbind(detail),
            Service::CheckCode => {
                runtime.program().check_code(self.arguments(), detail)?;
                self.catch_up();
            }
            Service::Refill => self.refill(self.arguments())?,
            Service::SizeOf => {
                let (descriptor, length) = self.arguments();
                let size = read(&runtime.program().descriptors).for_new(descriptor, detail == 1)?.size(length);
                self.answer(size);
            }
            Service::CallMarked => self.call_apart(detail, |mark| Role::Marked { mark, catches: false })?,
            Service::CallTry => self.call_apart(detail, |mark| Role::Marked { mark, catches: true })?,
            Service::CallEnsured => self.call_apart(detail, |_| Role::Ensured)?,
            Service::ContinueUnwinding => self.continue_unwinding()?,
            Service::Exit => self.exit(Kinds::unpack(detail).0)?,
            Service::Resume => self.resume(detail, None)?,
            Service::ResumeFor => {
                let budget = self.context.transfer[1 + Kinds::unpack(detail).0.len()] as i64;
                self.resume(detail, Some(budget.max(0) as u64))?;
            }
            Service::Suspend => self.suspend(detail)?,
            Service::Coroutine => self.new_coroutine(detail),
            Service::Current => self.answer(self.current_coroutine()),
            Service::Status => self.answer(self.coroutine_status(self.arguments())?),
            Service::Regions => self.change_regions(self.arguments()),
            Service::Spawn => self.spawn()?,
            Service::Join => self.join(Kinds::unpack(detail).1)?,
            Service::Wait => self.wait_for_notice(detail == 1)?,
            Service::Notify => self.notify(),
            Service::Turn => self.give_way()?,
            Service::Access => self.probe_access(detail)?,
            Service::Line => self.probe_line(request.into())?,
            Service::NegativeLength => {
                return Err(Stop::error(format!(
                    "an array cannot have the negative length {}",
                    self.arguments::<i32>()
                )));
            }
            Service::Misaligned => return Err(Cause::Misaligned(self.arguments()).into()),
            Service::Trap => return Err(Stop::error(self.fill_in(runtime.program().text(detail)))),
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
        let mut words = SmallVec::<u64, 8>::from(&self.context.transfer[..count]);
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

//! The loop in which coroutines take turns, for as long as nothing else is asked.
//!
//! A coroutine that has suspended is most often the next that its resumer resumes. So it keeps its place in the chain,
//! and a switch only moves an index:
//!
//! ```text
//! waiting … waiting | running | suspended … suspended
//! ```
//!
//! Whatever is unusual or wrong about a switch is left to [`coroutines`](super::coroutines).

use rootstock_machine::limits::MAX_NESTED_STACKS;

use super::coroutines::SUSPENDED;
use super::{Shared, Thread};
use crate::segment::Chain;
use crate::values::Kinds;
use crate::{Cause, Context, Engine, Request, Service};

impl<E: Engine> Thread<E> {
    /// Serves plain switches, and gives the first request that is not one. No budget may be running down.
    #[inline(never)]
    pub(super) fn serve_switches(&mut self, request: Request) -> Result<Request, Cause> {
        let stand_in = self.spare.pop().unwrap_or_default();
        let mut running = self.waiting.len();
        self.waiting.push(std::mem::replace(&mut self.current, stand_in));
        let other = self.shared.take_turns(&mut self.waiting, &mut running, &mut self.context, request);
        self.shared.shelve_after(&mut self.waiting, running);
        self.spare.extend(self.waiting.pop().map(|last| std::mem::replace(&mut self.current, last)));
        other
    }
}

impl<E: Engine> Shared<E> {
    #[inline(always)]
    fn take_turns(
        &self,
        chain: &mut Chain<E::Stack>,
        running: &mut usize,
        context: &mut Context,
        mut request: Request,
    ) -> Result<Request, Cause> {
        let is_alone = !self.runtime.has_spawned();
        loop {
            let (at, object) = (*running, context.transfer[0] as u32);
            let (from, to, next) = if request.is_for(Service::Resume) {
                match &mut chain[at..] {
                    [from, to, ..] if to.role.coroutine() == Some(object) => (&mut **from, &mut **to, at + 1),
                    _ => match self.fetch_after(chain, at, object) {
                        true => continue,
                        false => return Ok(request),
                    },
                }
            } else if request.is_for(Service::Suspend)
                && let [.., to, from] = &mut chain[..at + 1]
                && from.role.is_suspended_by(object)
            {
                (&mut **from, &mut **to, at - 1)
            } else {
                return Ok(request);
            };
            let (sent, wanted) = Kinds::unpack(request.detail());
            if to.expects != sent {
                return Ok(request);
            }
            from.expects = wanted;
            from.give_way_to(to, context);
            context.transfer[0] = SUSPENDED;
            *running = next;
            let stack = if is_alone {
                &mut to.stack
            } else {
                // Another thread may look for it.
                self.shelve_after(chain, next);
                &mut chain[next].stack
            };
            request = self.go_on(stack, context)?;
        }
    }

    /// Puts a coroutine after the running one, if it can simply go on.
    #[inline(never)]
    fn fetch_after(&self, chain: &mut Chain<E::Stack>, running: usize, object: u32) -> bool {
        self.shelve_after(chain, running);
        let Ok(mut coroutine) = self.unshelve(object) else { return false };
        let is_plain = coroutine.extras.is_none() && coroutine.unstarted.is_none() && running < MAX_NESTED_STACKS;
        // A guest that scribbles on the object can hide it from a collection, which then moves it unannounced.
        let knows_object = coroutine.role.coroutine() == Some(object);
        coroutine.bindings.catch_up(self.runtime.program());
        chain.push(coroutine);
        is_plain && knows_object
    }

    #[inline(always)]
    fn shelve_after(&self, chain: &mut Chain<E::Stack>, running: usize) {
        while chain.len() > running + 1
            && let Some(coroutine) = chain.pop()
        {
            self.shelve(coroutine);
        }
    }
}

//! What threads wait on: `WAIT` and `NOTIFY`, mutexes, channels, time and input.

use std::collections::VecDeque;

use rootstock_machine::Op;

use super::{Shared, Thread};
use crate::runtime::lock;
use crate::scheduler::{Channel, State, Wait};
use crate::{Cause, Engine, try_to};

const NO_ROOM: Cause = Cause::OutOfMemory("channels");

/// A mutex holds twice the number of the thread that has it, plus this if others may be waiting.
const CONTENDED: u32 = 1;

/// A mutex is mostly held briefly, so it is tried this often before the thread parks.
const SPINS: usize = 100;

impl<E: Engine> Shared<E> {
    fn atomic(&self, op: Op, address: u32, operands: [u32; 2]) -> Result<u32, Cause> {
        let memory = self.runtime.memory();
        let found = memory.view().atomic(op, address, 4, operands.map(u64::from));
        let fault =
            || if address.is_multiple_of(4) { memory.out_of_bounds(address) } else { Cause::Misaligned(address) };
        found.map(|word| word as u32).ok_or_else(fault)
    }

    pub(super) fn holder(&self, mutex: u32) -> u32 {
        self.atomic(Op::AtomicLoad, mutex, [0; 2]).unwrap_or(0) / 2
    }
}

/// The channel with a number, or nothing if it has been closed and emptied.
fn channel<S>(state: &mut State<S>, number: u32) -> Result<Option<&mut Channel>, Cause> {
    match (1..=state.last_channel).contains(&number) {
        true => Ok(state.channels.get_mut(&number)),
        false => Err(Cause::Error(format!("there is no channel {}", number as i32))),
    }
}

impl<E: Engine> Thread<E> {
    pub(super) fn wait_for_notice(&mut self, is_reference: bool) -> Result<(), Cause> {
        let ((base, offset, expected), shared): ((u32, u32, u32), _) = (self.arguments(), self.shared.clone());
        let state = lock(&shared.scheduler.state);
        if shared.atomic(Op::AtomicLoad, base.wrapping_add(offset), [0; 2])? == expected {
            drop(self.wait(&shared, state, Wait::Notice { base, offset, is_reference })?);
        }
        Ok(())
    }

    pub(super) fn notify(&mut self) {
        let (base, offset, most): (u32, u32, i32) = self.arguments();
        let place = base.wrapping_add(offset);
        let is_there = |wait| matches!(wait, Wait::Notice { base, offset, .. } if base.wrapping_add(offset) == place);
        let woken = lock(&self.shared.scheduler.state).wake(usize::try_from(most).unwrap_or(usize::MAX), is_there);
        self.answer(woken as u32);
    }

    pub(super) fn lock_mutex(&mut self, mutex: u32) -> Result<(), Cause> {
        let own = 2 * self.number;
        for _ in 0..SPINS {
            if self.shared.atomic(Op::AtomicCas, mutex, [0, own])? == 0 {
                return Ok(());
            }
            std::hint::spin_loop();
        }
        self.queue_for_mutex(mutex)
    }

    pub(super) fn queue_for_mutex(&mut self, mutex: u32) -> Result<(), Cause> {
        let (own, shared) = (2 * self.number, self.shared.clone());
        let mut state = lock(&shared.scheduler.state);
        loop {
            match shared.atomic(Op::AtomicCas, mutex, [0, own | CONTENDED])? {
                0 => return Ok(()),
                held if shared.atomic(Op::AtomicCas, mutex, [held, held | CONTENDED])? == held => {
                    state = self.wait(&shared, state, Wait::Mutex(mutex))?;
                }
                _ => {}
            }
        }
    }

    pub(super) fn unlock_mutex(&mut self, mutex: u32) -> Result<(), Cause> {
        if self.shared.atomic(Op::AtomicLoad, mutex, [0; 2])? / 2 != self.number {
            return Err(Cause::Error(format!("unlock: thread {} does not hold the mutex at {mutex}", self.number)));
        }
        if self.shared.atomic(Op::AtomicSwap, mutex, [0; 2])? & CONTENDED != 0 {
            lock(&self.shared.scheduler.state).wake(1, |wait| wait == Wait::Mutex(mutex));
        }
        Ok(())
    }

    pub(super) fn new_channel(&mut self, capacity: i32) -> Result<u32, Cause> {
        let capacity = usize::try_from(capacity).ok().filter(|&capacity| capacity > 0);
        let capacity = capacity.ok_or_else(|| Cause::Error("channel: the capacity must be at least 1".into()))?;
        let mut state = lock(&self.shared.scheduler.state);
        let number =
            state.last_channel.checked_add(1).filter(|_| try_to(|| state.channels.try_reserve(1))).ok_or(NO_ROOM)?;
        state.channels.insert(number, Channel { queue: VecDeque::new(), capacity, is_closed: false });
        state.last_channel = number;
        Ok(number)
    }

    pub(super) fn send(&mut self, number: u32, word: u64) -> Result<(), Cause> {
        let shared = self.shared.clone();
        let mut state = lock(&shared.scheduler.state);
        loop {
            let open = channel(&mut state, number)?.filter(|channel| !channel.is_closed);
            let open = open.ok_or_else(|| Cause::Error(format!("send: channel {number} is closed")))?;
            if open.queue.len() < open.capacity {
                try_to(|| open.queue.try_reserve(1)).ok_or(NO_ROOM)?;
                open.queue.push_back(word);
                state.wake(1, |wait| wait == Wait::Message(number));
                return Ok(());
            }
            state = self.wait(&shared, state, Wait::Room(number))?;
        }
    }

    pub(super) fn receive(&mut self, number: u32) -> Result<Option<u64>, Cause> {
        let shared = self.shared.clone();
        let mut state = lock(&shared.scheduler.state);
        while let Some(open) = channel(&mut state, number)? {
            if let Some(word) = open.queue.pop_front() {
                if open.is_closed && open.queue.is_empty() {
                    state.channels.remove(&number);
                }
                state.wake(1, |wait| wait == Wait::Room(number));
                return Ok(Some(word));
            }
            state = self.wait(&shared, state, Wait::Message(number))?;
        }
        Ok(None)
    }

    pub(super) fn close(&mut self, number: u32) -> Result<(), Cause> {
        let mut state = lock(&self.shared.scheduler.state);
        if let Some(open) = channel(&mut state, number)? {
            open.is_closed = true;
            if open.queue.is_empty() {
                state.channels.remove(&number);
            }
        }
        state.wake(usize::MAX, |wait| wait == Wait::Room(number) || wait == Wait::Message(number));
        Ok(())
    }

    pub(super) fn clock(&self) -> u64 {
        lock(&self.shared.scheduler.state).turns.as_ref().map_or_else(|| self.shared.runtime.clock(), |turns| turns.now)
    }

    pub(super) fn sleep(&mut self, microseconds: i64) -> Result<(), Cause> {
        self.flush()?;
        let (due, shared) = (self.clock().saturating_add(microseconds.max(0) as u64), self.shared.clone());
        self.wait(&shared, lock(&shared.scheduler.state), Wait::Time(due)).map(drop)
    }

    /// Waits for input without holding up a collection or the end of the run: another thread, of the
    /// host's, does the reading. Its outcome stays in the input, for the next read to find.
    pub(super) fn await_input(&mut self) -> Result<(), Cause> {
        let shared = self.shared.clone();
        let state = lock(&shared.scheduler.state);
        let reader = self.shared.clone();
        let started = std::thread::Builder::new().spawn(move || {
            lock(&reader.runtime.input).fill();
            lock(&reader.scheduler.state).wake(usize::MAX, |wait| wait == Wait::Input);
        });
        started.map_err(Cause::Input)?;
        self.wait(&shared, state, Wait::Input).map(drop)
    }
}

//! The table of a machine's coroutines.
//!
//! The guest holds a coroutine as an object of two words: a descriptor, and the number of a slot
//! here. The slot knows where its object is, so a forged or stale number is found out.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

use crate::handover::Handover;
use crate::runtime::lock;
use crate::segment::Segment;
use crate::{Cause, Memory};

pub(crate) const OBJECT_BYTES: u32 = 8;
const SLOT_OFFSET: u32 = 4;
const FINISHED: u64 = u32::MAX as u64;

pub(crate) struct Slot<S> {
    /// Its object, or 0 if the slot is free.
    pub(crate) object: AtomicU32,
    /// Whether it is among those that the next minor collection looks at.
    pub(crate) is_listed: AtomicBool,
    /// The coroutine, unless it is running.
    pub(crate) suspended: Handover<Segment<S>>,
}

pub(crate) struct Coroutines<S> {
    pub(crate) slots: boxcar::Vec<Slot<S>>,
    pub(crate) free: Mutex<Vec<u32>>,
    /// The slots that are new, have run since the last collection, or have local objects.
    pub(crate) listed: Mutex<Vec<u32>>,
}

impl<S> Default for Coroutines<S> {
    fn default() -> Self {
        Coroutines { slots: boxcar::Vec::new(), free: Mutex::default(), listed: Mutex::default() }
    }
}

#[cold]
fn forged(object: u32) -> Cause {
    Cause::Error(format!("{} is not a coroutine", if object == 0 { "nil" } else { "this reference" }))
}

impl<S> Coroutines<S> {
    /// Gives a new object its slot.
    pub(crate) fn add(&self, memory: &Memory, object: u32) -> u32 {
        let number = lock(&self.free).pop().unwrap_or_else(|| {
            self.slots.push(Slot { object: 0.into(), is_listed: false.into(), suspended: Handover::default() }) as u32
        });
        self.slots[number as usize].object.store(object, Release);
        memory.view().store(object + SLOT_OFFSET, 4, number.into());
        number
    }

    /// The slot of a coroutine, or nothing if it has finished.
    #[inline(always)]
    pub(crate) fn find(&self, memory: &Memory, object: u32) -> Result<Option<(u32, &Slot<S>)>, Cause> {
        let number = memory.view().load(object.wrapping_add(SLOT_OFFSET), 4).filter(|_| object != 0);
        match number.and_then(|number| Some((number as u32, self.slots.get(number as usize)?))) {
            Some((number, slot)) if slot.object.load(Acquire) == object => Ok(Some((number, slot))),
            _ if number == Some(FINISHED) => Ok(None),
            _ => Err(forged(object)),
        }
    }

    /// Keeps a coroutine until it is resumed.
    #[inline(always)]
    pub(crate) fn suspend(&self, number: u32, segment: Box<Segment<S>>) {
        let slot = &self.slots[number as usize];
        if !slot.is_listed.load(Relaxed) {
            self.list(number);
        }
        slot.suspended.put(segment);
    }

    #[cold]
    fn list(&self, number: u32) {
        self.slots[number as usize].is_listed.store(true, Relaxed);
        lock(&self.listed).push(number);
    }

    /// Frees the slot of a coroutine that will never run again.
    pub(crate) fn finish(&self, memory: &Memory, number: u32) {
        let object = self.slots[number as usize].object.swap(0, Relaxed);
        if object != 0 {
            memory.view().store(object + SLOT_OFFSET, 4, FINISHED);
            lock(&self.free).push(number);
        }
    }

    /// How many slots are in use.
    pub(crate) fn count(&self) -> usize {
        self.slots.count() - lock(&self.free).len()
    }
}

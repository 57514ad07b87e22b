//! A place through which a box passes from one thread to whichever takes it first.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::Runtime;

/// An atomic exchange costs as much as all the rest of a coroutine switch, so this makes one only
/// to take, and only while there are other threads.
pub(crate) struct Handover<T> {
    held: AtomicPtr<T>,
    /// It is as safe to share as a mutex is.
    owns: PhantomData<Mutex<T>>,
}

impl<T> Default for Handover<T> {
    fn default() -> Self {
        Handover { held: AtomicPtr::default(), owns: PhantomData }
    }
}

impl<T> Handover<T> {
    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        !self.held.load(Relaxed).is_null()
    }

    /// Fills it. Whatever it held is leaked.
    #[inline]
    pub(crate) fn put(&self, item: Box<T>) {
        self.held.store(Box::into_raw(item), Release);
    }

    /// Empties it. Only threads of `runtime` may call this.
    #[inline]
    pub(crate) fn take(&self, runtime: &Runtime) -> Option<Box<T>> {
        let held = if runtime.has_spawned() {
            self.held.swap(null_mut(), Acquire)
        } else {
            let held = self.held.load(Acquire);
            self.held.store(null_mut(), Relaxed);
            held
        };
        // SAFETY: it came from a box, and no other thread has taken it: either the exchange was
        // atomic, or this is the machine's only thread.
        (!held.is_null()).then(|| unsafe { Box::from_raw(held) })
    }
}

impl<T> Drop for Handover<T> {
    fn drop(&mut self) {
        if self.is_full() {
            // SAFETY: it came from a box, and nothing else can reach it now.
            drop(unsafe { Box::from_raw(*self.held.get_mut()) });
        }
    }
}

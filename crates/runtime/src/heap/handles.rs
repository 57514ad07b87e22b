//! References as the host sees them.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use rootstock_machine::Kind;

use crate::Word;

/// A reference: the address of an object. It holds only until the guest next runs, because the
/// collector moves objects. To keep one, [`hold`](crate::Caller::hold) it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference(pub u32);

impl Word for Reference {
    const KIND: Kind = Kind::Ref;

    #[inline]
    fn to_word(self) -> u64 {
        self.0.into()
    }

    #[inline]
    fn from_word(word: u64) -> Reference {
        Reference(word as u32)
    }
}

/// Keeps an object alive until it and its clones are dropped, and follows it when it moves.
#[derive(Clone, Debug)]
pub struct Handle(Arc<AtomicU32>);

impl Handle {
    pub(crate) fn new(reference: Reference) -> Handle {
        Handle(Arc::new(reference.0.into()))
    }

    /// Where the object is now.
    pub fn get(&self) -> Reference {
        Reference(self.0.load(Relaxed))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Handles(Vec<Weak<AtomicU32>>);

impl Handles {
    pub(crate) fn add(&mut self, handle: &Handle) {
        if self.0.len() == self.0.capacity() {
            self.roots(&mut |reference| reference);
            self.0.reserve(self.0.len());
        }
        self.0.push(Arc::downgrade(&handle.0));
    }

    pub(crate) fn roots(&mut self, visit: &mut dyn FnMut(u32) -> u32) {
        self.0.retain(|weak| weak.upgrade().map(|held| held.store(visit(held.load(Relaxed)), Relaxed)).is_some());
    }
}

//! Ending cleanly when the system has no more memory for the host, as under `ulimit -v`.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::atomic::AtomicBool;

/// Whether any machine of this process has loaded a module.
pub(crate) static HAS_LOADED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static MAY_FAIL: Cell<bool> = const { Cell::new(false) };
}

/// Runs a `try_reserve` whose failure becomes a trap, and tells whether it has succeeded.
pub fn try_to<E>(reserve: impl FnOnce() -> Result<(), E>) -> bool {
    MAY_FAIL.set(true);
    let has_succeeded = reserve().is_ok();
    MAY_FAIL.set(false);
    has_succeeded
}

#[cfg(unix)]
pub use allocator::EndWhenExhausted;

#[cfg(unix)]
mod allocator {
    use std::alloc::{GlobalAlloc, Layout, System};
    use std::sync::atomic::Ordering::Relaxed;

    use super::{HAS_LOADED, MAY_FAIL};
    use crate::interruption::end_process;
    use crate::memory::prefer_huge_pages;

    /// A global allocator for a command. It is the system's, but where Rust would abort, it delivers the program's
    /// output, says what has happened and exits: with status 120 once guest code has been loaded, and else with 1.
    /// It also asks for huge pages for large blocks.
    pub struct EndWhenExhausted;

    #[inline]
    fn required(block: *mut u8) -> *mut u8 {
        if block.is_null() && !MAY_FAIL.get() {
            end();
        }
        block
    }

    /// Up to this size glibc has a cache for each thread, which only `malloc` takes from: not `calloc` or `realloc`.
    const SMALL_BYTES: usize = 1024;

    /// A block of this size is given huge pages. Filling it through small ones would take several times as long.
    const LARGE_BYTES: usize = 4 << 20;

    #[inline]
    fn advised(block: *mut u8, size: usize) -> *mut u8 {
        if size >= LARGE_BYTES && !block.is_null() {
            prefer_huge_pages(block, size);
        }
        block
    }

    #[cold]
    fn end() -> ! {
        let status = if HAS_LOADED.load(Relaxed) { 120 } else { 1 };
        end_process("error: out of memory: the system gives this process no more (see `ulimit -v`)\n", status)
    }

    // SAFETY: each method passes its caller's promises on to `System`, and gives what that gives.
    unsafe impl GlobalAlloc for EndWhenExhausted {
        #[inline]
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            // SAFETY: as above.
            advised(required(unsafe { System.alloc(layout) }), layout.size())
        }

        #[inline]
        unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
            if layout.size() > SMALL_BYTES {
                // SAFETY: as above.
                return required(unsafe { System.alloc_zeroed(layout) });
            }
            // SAFETY: as above, and the block is ours. Hiding it keeps the compiler from calling `calloc` after all.
            unsafe {
                let block = std::hint::black_box(self.alloc(layout));
                if !block.is_null() {
                    block.write_bytes(0, layout.size());
                }
                block
            }
        }

        #[inline]
        unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
            if size > SMALL_BYTES {
                // SAFETY: as above.
                return advised(required(unsafe { System.realloc(block, layout, size) }), size);
            }
            // SAFETY: as above. The caller promises that the new layout is valid, and both blocks hold what is copied.
            unsafe {
                let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(block, layout.size().min(size));
                    self.dealloc(block, layout);
                }
                moved
            }
        }

        #[inline]
        unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
            // SAFETY: as above.
            unsafe { System.dealloc(block, layout) }
        }
    }
}

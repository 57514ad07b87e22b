//! Address space from the operating system.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr::NonNull;

/// What may be done with a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    /// Reading and writing.
    Writable,
    /// Reading and running.
    Executable,
}

/// Pages that fault until they are [protected](Mapping::protect), start as zeros, and take no
/// memory until they are touched.
#[derive(Debug)]
pub struct Mapping {
    start: NonNull<u8>,
    size: usize,
}

// SAFETY: a mapping is only an address range, and gives out nothing but a raw pointer.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Its first byte.
    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }
}

#[cfg(unix)]
impl Mapping {
    /// Whether an access to a page that is not protected faults.
    pub(super) const GUARDS: bool = true;

    /// The size of a page.
    pub fn page_size() -> usize {
        // SAFETY: `sysconf` only reads a setting.
        unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
    }

    /// Reserves `size` bytes, if that much address space is to be had.
    pub fn reserve(size: usize) -> Option<Mapping> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping at an address of the system's choice disturbs nothing.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), size, libc::PROT_NONE, flags, -1, 0) };
        if start == libc::MAP_FAILED { None } else { Some(Mapping { start: NonNull::new(start.cast())?, size }) }
    }

    /// The address of `range`, which must lie inside.
    fn pages(&self, range: &Range<usize>) -> *mut libc::c_void {
        assert!(range.start <= range.end && range.end <= self.size);
        self.start().wrapping_add(range.start).cast()
    }

    /// Sets the protection of the pages in `range`, which starts at a page. Tells whether it could.
    pub fn protect(&self, range: Range<usize>, protection: Protection) -> bool {
        let access = match protection {
            Protection::Writable => libc::PROT_READ | libc::PROT_WRITE,
            Protection::Executable => libc::PROT_READ | libc::PROT_EXEC,
        };
        // SAFETY: the pages are this mapping's own.
        unsafe { libc::mprotect(self.pages(&range), range.len(), access) == 0 }
    }

    /// Gives the pages in `range` back to the system. They then hold zeros, or what they held.
    pub(super) fn discard(&self, range: Range<usize>) {
        // SAFETY: the pages are this mapping's own, and stay mapped.
        unsafe { libc::madvise(self.pages(&range), range.len(), libc::MADV_DONTNEED) };
    }

    /// Asks for huge pages in `range`, which starts at a page: they save most page faults.
    pub(super) fn prefer_huge_pages(&self, range: Range<usize>) {
        prefer_huge_pages(self.pages(&range).cast(), range.len());
    }
}

/// Asks for huge pages in place of all the pages that hold a block.
#[cfg(unix)]
pub(crate) fn prefer_huge_pages(_block: *mut u8, _size: usize) {
    #[cfg(target_os = "linux")]
    // SAFETY: the advice leaves the contents of any page alone.
    unsafe {
        let before = _block as usize % Mapping::page_size();
        libc::madvise(_block.wrapping_sub(before).cast(), before + _size, libc::MADV_HUGEPAGE);
    }
}

#[cfg(unix)]
impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the pages are this mapping's own, and its users do not outlive it.
        unsafe { libc::munmap(self.start().cast(), self.size) };
    }
}

/// Without virtual memory, as on WebAssembly, a mapping is an ordinary allocation.
#[cfg(not(unix))]
impl Mapping {
    pub(super) const GUARDS: bool = false;

    /// The size of a page.
    pub fn page_size() -> usize {
        4096
    }

    fn layout(size: usize) -> Option<std::alloc::Layout> {
        std::alloc::Layout::from_size_align(size.max(1), Mapping::page_size()).ok()
    }

    /// Allocates `size` bytes, if they are to be had.
    pub fn reserve(size: usize) -> Option<Mapping> {
        // SAFETY: the layout is not empty.
        Some(Mapping { start: NonNull::new(unsafe { std::alloc::alloc_zeroed(Mapping::layout(size)?) })?, size })
    }

    /// Tells whether the pages have this protection, which cannot be changed.
    pub fn protect(&self, _: Range<usize>, protection: Protection) -> bool {
        protection == Protection::Writable
    }

    pub(super) fn discard(&self, _: Range<usize>) {}

    pub(super) fn prefer_huge_pages(&self, _: Range<usize>) {}
}

#[cfg(not(unix))]
impl Drop for Mapping {
    fn drop(&mut self) {
        if let Some(layout) = Mapping::layout(self.size) {
            // SAFETY: it was allocated with this layout.
            unsafe { std::alloc::dealloc(self.start(), layout) };
        }
    }
}

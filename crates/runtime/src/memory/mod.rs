//! Guest memory, and the records of which parts of it are in use.

mod allocator;
mod guest;
mod image;
mod mapping;
mod ranges;

pub(crate) use allocator::Allocator;
pub use guest::{Memory, View};
pub(crate) use image::Image;
#[cfg(unix)]
pub(crate) use mapping::prefer_huge_pages;
pub use mapping::{Mapping, Protection};

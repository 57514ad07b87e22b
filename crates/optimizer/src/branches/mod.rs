//! The passes that reshape branches.

mod select;
mod split;
mod table;
mod thread;

pub(crate) use self::select::select;
pub(crate) use self::split::split_conditions;
pub(crate) use self::table::make_tables;
pub(crate) use self::thread::thread;

//! The rootstock command.

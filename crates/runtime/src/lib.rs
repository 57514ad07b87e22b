//! Guest memory, host functions and traps for the RVM.

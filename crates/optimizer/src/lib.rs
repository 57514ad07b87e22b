//! Passes from RVM code to faster RVM code.

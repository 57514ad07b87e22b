//! The RVM's interpreter.

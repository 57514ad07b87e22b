//! The RVM's native engine, on Cranelift.

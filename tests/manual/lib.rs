//! Compiles the Rust in the manual.

//! Write a Stackglot plugin in Rust.

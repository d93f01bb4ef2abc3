//! The `stackglot` command.
fn main() {}

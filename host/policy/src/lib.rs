//! Policy files: parsing, validation and watching.
#![forbid(unsafe_code)]

mod patterns;
mod rules;

pub use patterns::Patterns;
pub use rules::*;

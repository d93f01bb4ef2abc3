//! Language plugins as the host sees them.
#![forbid(unsafe_code)]

mod manifest;
mod plugin;

pub use manifest::{
    DeciderNeeds, Globs, GuestExceptions, MAX_MANIFEST_SIZE, Manifest, OncePer, Owns, Paths,
    Repeats, check_word, is_of_the_jdk,
};
pub use plugin::{
    Action, Decider, Edit, Failed, GuestException, GuestVariable, Location, NoVerdict, Plugin,
    Question, Renamed, Role, Show, Verdict,
};

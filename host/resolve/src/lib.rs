//! Turns a capture into the frames that a view shows: see [`resolve`].
//!
//! Plugins appear as a trait. Each is asked once what a method means, and a [`RoleTable`] remembers it.
#![forbid(unsafe_code)]

mod application;
mod attached;
mod class_files;
mod decider;
mod guest;
mod ignore;
mod labels;
mod lint;
mod locals;
mod manifest;
mod needs;
mod pairing;
mod plugin;
#[cfg(feature = "files")]
mod recording;
mod repeats;
mod resolution;
mod resolver;
mod role;
mod scan;
mod site;
mod view;

pub use application::{Application, Sources, package_root};
pub use class_files::hold_class_files;
pub use decider::{Action, Decider, NoVerdict, Question, Verdict};
pub use guest::Guest;
pub use ignore::{Handled, Ignore, MAX_MAKERS, Seen};
pub use labels::labels_plan;
pub use manifest::{
    DeciderNeeds, Globs, GuestExceptions, GuestObjects, MAX_MANIFEST_SIZE, Manifest, Owns, Paths,
    Report, check_word,
};
pub use needs::StateNeeds;
pub use plugin::{Edit, Failed, GuestException, GuestVariable, Plugin, Show};
#[cfg(feature = "files")]
pub use recording::Recording;
pub use repeats::RepeatedStack;
pub use resolution::{Resolution, resolve};
pub use resolver::{LocalsSettings, Resolver};
pub use role::{Location, Renamed, Role, RoleTable};
pub use scan::{Scan, hash};
pub use site::Site;
pub use view::Resolved;

//! Policy files: parsing, validation and watching. Also the agent's start-up options.
#![forbid(unsafe_code)]

mod error;
mod file;
mod files;
mod options;
mod paths;
mod placeholders;
mod remote;
mod rules;
mod syntax;
mod validate;
mod watch;

pub use error::{Error, Place, did_you_mean};
pub use file::{MAX_FILE_SIZE, PolicyFile};
pub use files::{open_regular, plugin_files};
pub use options::Options;
pub use paths::path_below;
pub use remote::{Endpoint, Host, Remote, Signal};
pub use rules::*;
pub use syntax::schema;
pub use watch::{Change, Stopper, Watcher};

//! The harness for the end-to-end tests in `tests/`, which run the built `stackglot` on real JVMs.
//!
//! `scripts/test` builds the command and fetches what the tests need. Anything that is missing, or
//! that does not happen in time, is a panic that says so.
//!
//! ```no_run
//! use stackglot_tests::{Jdk, Launch, Scene, capture_policy, program};
//!
//! let scene = Scene::with_policy(&capture_policy("class = 'java.io.IOException'"));
//! let mut command = scene.run(Jdk::get(17).java());
//! command.args(["-cp", &program("Console"), "Console"]);
//! let mut jvm = command.start();
//! jvm.ask("throw java.io.IOException closed");
//! jvm.finish().success();
//! assert_eq!(scene.records()[0]["exception"]["message"], "closed");
//! ```

mod emulator;
pub mod orders;
pub mod otlp;
mod process;
mod programs;
pub mod receiver;
mod scene;
pub mod shop;
pub mod split;
pub mod stepping;
mod toolchain;
pub mod toy;
pub mod walks;

pub use emulator::Emulator;
pub use process::{Finished, Launch, Live, PATIENCE, eventually};
pub use programs::{engines, portable_program, program, program_with, programs};
pub use rustix::process::Signal;
pub use scene::{CAPTURES, POLICY, Scene, capture_policy, frames, messages};
pub use serde_json::{Value, json};
pub use toolchain::{
    Jdk, NATIVE_ACCESS, agent, installed, probe, repository, runtime, stackglot, target,
};

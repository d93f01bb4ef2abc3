//! Write a Stackglot plugin in Rust: implement [`Plugin`], and name the type in [`plugin!`].
//!
//! ```
//! use stackglot_sdk::{Function, Method, Plugin, Role, Stack, Value};
//!
//! #[derive(Default)]
//! struct Toy;
//!
//! impl Plugin for Toy {
//!     fn classify(&mut self, method: &Method) -> Role {
//!         if method.name() == "call" { Role::NeedsMore } else { Role::Hide }
//!     }
//!
//!     fn transform(&mut self, stack: &Stack, state: Value) {
//!         for (frame, call) in stack.needs_more().zip(state.get("calls").items()) {
//!             if let Some(name) = call.get("name").text() {
//!                 frame.show(Function::named(name), call.get("line").line());
//!             }
//!         }
//!     }
//! }
//!
//! stackglot_sdk::plugin!(Toy);
//! ```
//!
//! Build it as a `cdylib` for `wasm32-unknown-unknown`. It also compiles natively, where the
//! `testing` module stands in for the host.

mod bytes;
mod cache;
mod config;
mod event;
mod exception;
mod function;
mod instance;
mod method;
mod role;
pub mod source_map;
mod stack;
mod value;
mod verdict;

#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod wasm;

#[cfg(not(target_arch = "wasm32"))]
use testing::host;
#[cfg(target_arch = "wasm32")]
use wasm::host;

pub use config::Config;
pub use event::{Counter, Event, PeekedFrame, Trigger};
pub use exception::GuestException;
pub use function::{Function, FunctionId};
pub use method::{ClassId, Method};
pub use role::{Location, Rename, Role};
pub use stack::{Frame, Stack, Variable};
#[doc(inline)]
pub use stackglot_classfile as classfile;
pub use value::{Fields, Items, Value};
pub use verdict::{Action, Verdict};

/// A plugin. Implement only the methods that it needs.
///
/// The host may run several instances, and may replace one at any time. So keep only settings and
/// caches in `self`; a decider keeps its state in [`Counter`]s.
#[allow(unused_variables, reason = "the names document the defaults")]
pub trait Plugin: Default + 'static {
    /// Reads the plugin's `config` table, or rejects it with a reason. A key that it does not ask
    /// for is rejected too.
    fn configure(&mut self, config: &mut Config) -> Result<(), String> {
        Ok(())
    }

    /// Says what a method that the manifest owns means. The answer is remembered.
    fn classify(&mut self, method: &Method) -> Role {
        Role::Keep
    }

    /// Replaces the frames that were classified as [`Role::NeedsMore`]; any that it leaves alone
    /// is shown as unresolved. `state` is what the manifest's `read` and `owners` plans copied.
    fn transform(&mut self, stack: &Stack, state: Value) {}

    /// Gives the variables of its guest frames, for a policy with `locals = true`. `state` has the
    /// fields of the manifest's `variables` plan, and of `read` if a frame needs more.
    fn variables(&mut self, stack: &Stack, state: Value) -> Vec<Variable> {
        Vec::new()
    }

    /// Names a guest exception from what the `read` plan of its `exceptions` table copied. With
    /// no answer, it keeps its JVM name.
    fn name_exception(&mut self, state: Value) -> Option<GuestException> {
        None
    }

    /// Names the guest class of an allocated or locked object, from what the `read` plan of its `objects` table
    /// copied: its name, and then any others that a policy can match. With none, it keeps its JVM class.
    fn name_class(&mut self, state: Value) -> Vec<String> {
        Vec::new()
    }

    /// Chooses whether to capture an event, and how deep. This runs on the application's thread.
    fn decide(&mut self, event: &Event) -> Verdict {
        Verdict::capture()
    }
}

/// Exports a [`Plugin`], with the `plugin.toml` that is beside the crate's `Cargo.toml`.
#[macro_export]
macro_rules! plugin {
    ($plugin:ty) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            const MANIFEST: &[u8] =
                include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/plugin.toml"));

            #[unsafe(link_section = "stackglot-manifest")]
            static MANIFEST_SECTION: [u8; MANIFEST.len()] = *MANIFEST.first_chunk().unwrap();

            #[unsafe(link_section = "stackglot-interface")]
            static INTERFACE_SECTION: [u8; 3] = *b"1.1";

            type StackglotExports = $crate::wasm::Exports<$plugin>;
    $crate::wasm::bindings::export!(StackglotExports with_types_in $crate::wasm::bindings);
        };

        // Keeps the plugin from looking unused in a native build.
        #[cfg(not(target_arch = "wasm32"))]
        const _: fn() -> $crate::testing::Harness<$plugin> =
            $crate::testing::Harness::<$plugin>::new;
    };
}

/// Writes a line to the JVM's standard error, with the arguments of `format!`. The host drops
/// lines past its limit, except under `stackglot plugin record` and `test`.
#[macro_export]
macro_rules! log {
    ($($arguments:tt)*) => {
        $crate::log(&::std::format!($($arguments)*))
    };
}

/// What [`log!`] calls.
pub fn log(message: &str) {
    host::log(message);
}

/// Something that the user is told only once, such as that a runtime's version is unknown.
#[derive(Debug, Default)]
pub struct Notice {
    said: bool,
}

impl Notice {
    /// Writes the message as [`log!`] does, the first time that it is called.
    pub fn say(&mut self, message: &str) {
        if !std::mem::replace(&mut self.said, true) {
            log(message);
        }
    }
}

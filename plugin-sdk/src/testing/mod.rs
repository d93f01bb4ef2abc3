//! Stands in for the host, so that `cargo test` can call a plugin with made-up input.
//!
//! ```
//! # use stackglot_sdk::*;
//! # #[derive(Default)]
//! # struct Toy;
//! # impl Plugin for Toy {
//! #     fn classify(&mut self, _: &Method) -> Role { Role::NeedsMore }
//! #     fn transform(&mut self, stack: &Stack, state: Value) {
//! #         for (frame, call) in stack.needs_more().zip(state.get("calls").items()) {
//! #             frame.show(Function::named(call.get("name").text().unwrap()), None);
//! #         }
//! #     }
//! # }
//! use stackglot_sdk::testing::{Harness, HostFrame, State};
//!
//! let stack = [HostFrame::new("toy.Function", "call"), HostFrame::new("Main", "main").foreign()];
//! let call = State::record([("name", "greet".into())]);
//! let state = State::record([("calls", State::list([call]))]);
//! assert_eq!(Harness::<Toy>::new().show(&stack, &state), ["greet", "Main.main [host]"]);
//! ```

mod adapter;
mod events;
mod frames;
pub(crate) mod host;
mod state;

pub use events::{Captured, TestEvent};
pub use frames::HostFrame;
pub use state::State;

use crate::instance::Instance;
use crate::{GuestException, Plugin};
use stackglot_resolve::Resolver;

/// One instance of a plugin, with the counters and leases of one policy.
pub struct Harness<P> {
    /// Away only while the resolver calls it.
    instance: Option<Instance<P>>,
    resolver: Resolver,
    policy: events::Policy,
}

impl<P: Plugin> Harness<P> {
    /// Starts the plugin with no settings, and panics if it rejects that.
    pub fn new() -> Self {
        Self::with_config("{}").expect("the plugin rejects an empty config")
    }

    /// Starts the plugin with a `config` table, written as JSON.
    pub fn with_config(json: &str) -> Result<Self, String> {
        Ok(Self {
            instance: Some(Instance::start(json)?),
            resolver: adapter::resolver::<P>(),
            policy: events::Policy::default(),
        })
    }

    /// The plugin itself.
    pub fn plugin(&mut self) -> &mut P {
        &mut self.instance().plugin
    }

    fn instance(&mut self) -> &mut Instance<P> {
        self.instance.as_mut().expect("the plugin has panicked")
    }

    /// What the plugin calls the exception that this state was read from.
    pub fn name_exception(&mut self, state: &State) -> Option<GuestException> {
        self.plugin().name_exception(state.value())
    }
}

impl<P: Plugin> Default for Harness<P> {
    fn default() -> Self {
        Self::new()
    }
}

/// Takes the lines that plugins have logged on this thread.
pub fn take_log() -> Vec<String> {
    host::with(|host| std::mem::take(&mut host.log))
}

/// How many times plugins have called the host on this thread.
pub fn host_calls() -> u64 {
    host::with(|host| host.calls)
}

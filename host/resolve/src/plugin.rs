//! Plugins, as the host sees them.

use crate::decider::Decider;
use crate::manifest::Manifest;
use crate::role::Role;
use stackglot_model::{
    Exception, Frame, Grants, HostFrame, MessageState, MethodId, Methods, Snapshot,
};
use stackglot_plan::Plan;
use std::sync::Arc;

/// A plugin call gave no answer. The plugin has already told the user why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failed;

/// One version of one plugin, with one configuration. Any change makes a new value, and what the
/// host remembered of the old one goes with it.
///
/// The methods that run Wasm may block to compile it, so an application thread calls them only once
/// it [has woken](Self::has_woken), and with room on its stack. The defaults suit a plugin that is
/// always ready, and has no variables, exceptions or decider.
pub trait Plugin: Send + Sync {
    /// What it declares.
    fn manifest(&self) -> &Manifest;

    /// What the operator lets it see.
    fn grants(&self) -> Grants;

    /// Of two plugins that own a frame, the higher is asked first.
    fn priority(&self) -> i32 {
        0
    }

    /// Its manifest's `labels`, with its `config` filled in.
    fn labels(&self) -> Plan {
        Plan::default()
    }

    /// Its runtime has appeared: compile and start it, and name any grant that it lacks.
    fn wake(&self) {}

    /// Whether it has been compiled and started, or has failed to.
    fn has_woken(&self) -> bool {
        true
    }

    /// Whether it has failed so often that it is no longer called.
    fn is_set_aside(&self) -> bool {
        false
    }

    /// How many times Wasm has been entered.
    fn calls(&self) -> u64 {
        0
    }

    /// What an owned method means.
    fn classify(&self, methods: &Arc<dyn Methods>, method: MethodId) -> Result<Role, Failed>;

    /// Replaces frames. The edits are in order of index, and touch only frames that it owns.
    fn transform(
        &self,
        methods: &Arc<dyn Methods>,
        frames: &[HostFrame],
        state: &Snapshot,
    ) -> Result<Vec<Edit>, Failed>;

    /// The variables of its guest frames. Each is of a frame of the stack that it owns.
    fn variables(
        &self,
        _: &Arc<dyn Methods>,
        _: &[HostFrame],
        _: &Snapshot,
    ) -> Result<Vec<GuestVariable>, Failed> {
        Ok(Vec::new())
    }

    /// Names a guest exception.
    fn name_exception(&self, _state: &Snapshot) -> Result<Option<GuestException>, Failed> {
        Ok(None)
    }

    /// A guest class's name and then its other names, or none.
    fn name_class(&self, _state: &Snapshot) -> Result<Vec<String>, Failed> {
        Ok(Vec::new())
    }

    /// Starts a decider with its own counters. `config` is laid over the plugin's own table.
    /// The error is the reason for which the plugin rejects that configuration. A plugin that is
    /// merely broken gives a decider that always fails.
    fn decider(
        &self,
        _config: &serde_json::Map<String, serde_json::Value>,
    ) -> Result<Arc<dyn Decider>, String> {
        Err("it has no decider".to_owned())
    }
}

/// Part of what replaces one host frame. Edits with one index are listed innermost first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    /// The host frame's place in the stack.
    pub index: usize,
    /// What to show there.
    pub show: Show,
}

/// What an [`Edit`] shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Show {
    /// No frame.
    Nothing,
    /// The host frame.
    Host,
    /// The host frame, marked as unresolved.
    Unresolved,
    /// A guest frame.
    Guest(Frame),
}

/// A variable of a guest frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GuestVariable {
    /// The host frame's place in the stack.
    pub index: usize,
    /// Which of the frames shown for that one, innermost first.
    pub nth: usize,
    /// Its name.
    pub name: String,
    /// Its value, if that is available.
    pub value: Option<String>,
}

/// A guest exception, as its plugin names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GuestException {
    /// Its class.
    pub class: String,
    /// The other names that a policy can match.
    pub ancestors: Vec<String>,
    /// Its message.
    pub message: Option<String>,
    /// The class and message of each cause, nearest first.
    pub causes: Vec<(String, Option<String>)>,
}

impl GuestException {
    /// The exception that the JVM knows as `host`, under this name.
    /// With `has_message`, its language gives each one a message, so one that is missing is unavailable.
    pub fn in_place_of(self, host: Exception, has_message: bool) -> Exception {
        let state = |message: &Option<String>| {
            (has_message && message.is_none()).then_some(MessageState::Unavailable)
        };
        let link = |cause, (class, message): (String, _)| {
            Some(Box::new(Exception {
                message_state: state(&message),
                message,
                cause,
                ..Exception::of(class.into())
            }))
        };
        Exception {
            host_class: Some(host.class).filter(|host| **host != self.class),
            class: self.class.into(),
            message_state: state(&self.message),
            message: self.message,
            cause: self.causes.into_iter().rev().fold(None, link).or(host.cause),
            ..host
        }
    }
}

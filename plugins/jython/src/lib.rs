//! Python frames and exceptions, on Jython.
//!
//! The JVM's line for compiled Python is wrong, so every Python frame comes from the thread's state.

mod calls;
mod classes;
mod exception;
mod frames;
mod message;
mod objects;
mod owners;
mod pairing;
#[cfg(test)]
mod properties;
mod variables;

use calls::Activity;
use frames::Chain;
use owners::Owners;
use stackglot_sdk::{GuestException, Method, Notice, Plugin, Role, Stack, Value, Variable};

#[derive(Default)]
struct Jython {
    owners: Owners,
    unknown_version: Notice,
    unpaired: Notice,
}

impl Plugin for Jython {
    fn classify(&mut self, method: &Method) -> Role {
        if let Some(role) = calls::role(method) {
            if calls::is_in_module(method) {
                self.owners.learn(method);
            }
            return role;
        }
        if calls::is_in_module(method) && calls::compiled_name(method.name()).is_some() {
            self.say_version_is_unknown();
            return Role::Keep;
        }
        let is_library = ["com.kenai.", "jnr."].iter().any(|name| method.class().starts_with(name));
        if is_library { Role::Keep } else { Role::Hide }
    }

    fn transform(&mut self, stack: &Stack, state: Value) {
        let mut calls = calls::find(stack);
        let is_shown = |call: &calls::Call| !matches!(call.activity, Activity::Refused);
        let mut wanted = calls.iter().filter(|call| is_shown(call)).count();
        if wanted == 0 {
            return;
        }
        let chains: Option<Vec<_>> = state.get("runtimes").items().map(Chain::read).collect();
        let Some(mut chains) = chains.filter(|chains| !chains.is_empty()) else {
            return self.say_version_is_unknown();
        };
        if let ([chain], true) = (&mut chains[..], state.is_sample()) {
            let unsettled = pairing::settle_top(&calls, chain);
            calls.drain(..unsettled).for_each(|call| call.frame.hide());
            wanted = calls.iter().filter(|call| is_shown(call)).count();
        }

        let mut shown = 0;
        for (call, frame) in calls.iter().zip(pairing::pair(&calls, &chains)) {
            if let Some(frame) = frame.filter(|_| is_shown(call)) {
                let owner = match &call.activity {
                    Activity::Compiled(method) => self.owners.of(method),
                    _ => None,
                };
                let qualified = owner.map(|owner| format!("{owner}.{}", frame.name));
                let function = frame.function().owner(owner).qualified(qualified.as_deref());
                call.frame.show(function, frame.line());
                shown += 1;
            }
        }
        if shown < wanted && !state.is_sample() {
            self.unpaired.say(
                "some calls cannot be matched with Python's own stack, so they are unresolved; a \
                 stack overflow, a very deep stack or two Jythons on one thread can cause this",
            );
        }
    }

    fn variables(&mut self, stack: &Stack, state: Value) -> Vec<Variable> {
        variables::of(stack, state)
    }

    fn name_class(&mut self, state: Value) -> Vec<String> {
        let Some(classes) = classes::lineage(state) else { return Vec::new() };
        let name = classes[0].shown_name();
        let others = classes::other_names(&classes, &name);
        [name].into_iter().chain(others).collect()
    }

    fn name_exception(&mut self, state: Value) -> Option<GuestException> {
        exception::name(state)
    }
}

impl Jython {
    fn say_version_is_unknown(&mut self) {
        self.unknown_version.say(
            "cannot read this Jython's stack, so Python functions show as Java frames; the plugin \
             knows Jython 2.7",
        );
    }
}

stackglot_sdk::plugin!(Jython);

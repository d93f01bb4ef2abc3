//! GraalJS, GraalPy and Espresso, on Truffle's fallback runtime.
//!
//! They are interpreters, so no JVM method stands for one function: every stack with a
//! call in it needs `transform`.

mod calls;
mod espresso;
mod exception;
#[cfg(test)]
mod properties;
mod prototype;
mod python;
mod root;
mod site;
mod string;
#[cfg(test)]
mod tests;
mod variables;

use calls::Calls;
use stackglot_sdk::{GuestException, Method, Notice, Plugin, Role, Stack, Value, Variable};

#[derive(Default)]
struct Truffle {
    calls: Calls,
    unknown_exception: Notice,
}

impl Plugin for Truffle {
    fn classify(&mut self, method: &Method) -> Role {
        let is_jdk = method.class().starts_with("java.util.");
        calls::role(method).unwrap_or(if is_jdk { Role::Keep } else { Role::Hide })
    }

    fn transform(&mut self, stack: &Stack, state: Value) {
        self.calls.resolve(stack, state);
    }

    fn variables(&mut self, stack: &Stack, state: Value) -> Vec<Variable> {
        let calls = calls::paired(stack, state).zip(state.get("frames").items());
        calls.flat_map(|((marker, call), frame)| variables::of(marker, call, frame)).collect()
    }

    fn name_exception(&mut self, state: Value) -> Option<GuestException> {
        let named = python::exception(state)
            .or_else(|| espresso::exception(state))
            .or_else(|| exception::name(state));
        if named.is_none() {
            self.unknown_exception.say(
                "cannot read the class of a guest's exception, so it keeps its Java name; if \
                 this is not version 25 of its language, look for another plugin",
            );
        }
        named
    }
}

stackglot_sdk::plugin!(Truffle);

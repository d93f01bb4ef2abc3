//! JavaScript frames and exceptions, for GraalJS on Truffle's fallback runtime.
//!
//! GraalJS interprets syntax trees, so no JVM method stands for one function: every stack with a
//! call in it needs `transform`.

mod calls;
mod exception;
#[cfg(test)]
mod properties;
mod prototype;
mod root;
mod site;
mod string;
#[cfg(test)]
mod tests;

use calls::Calls;
use stackglot_sdk::{GuestException, Method, Notice, Plugin, Role, Stack, Value};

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

    fn name_exception(&mut self, state: Value) -> Option<GuestException> {
        let named = exception::name(state);
        if named.is_none() {
            self.unknown_exception.say(
                "cannot read the class of a JavaScript exception, so it keeps its Java name; if \
                 this is not GraalJS 25, look for another plugin",
            );
        }
        named
    }
}

stackglot_sdk::plugin!(Truffle);

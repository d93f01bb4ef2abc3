//! JavaScript frames and exceptions, on Rhino.
//!
//! Compiled code is named from the JVM method alone, so only a stack with interpreted frames needs
//! `transform`.

mod bytecode;
mod compiled;
mod exception;
mod interpreted;
#[cfg(test)]
mod properties;
mod runs;

use interpreted::Interpreter;
use stackglot_sdk::{GuestException, Method, Notice, Plugin, Role, Stack, Value};

/// Packages in which whatever is not a script's frame is plumbing.
const RUNTIME_PACKAGES: [&str; 3] =
    ["org.mozilla.javascript.", "org.mozilla.classfile.", "jdk.dynalink."];

#[derive(Default)]
struct Rhino {
    interpreter: Interpreter,
    unknown_method: Notice,
    unknown_exception: Notice,
}

impl Plugin for Rhino {
    fn classify(&mut self, method: &Method) -> Role {
        if let Some(role) = compiled::role(method).or_else(|| interpreted::role(method)) {
            return role;
        }
        if compiled::is_unknown_body(method) {
            self.unknown_method.say(
                "this Rhino names compiled functions in an unknown way, so they show as Java \
                 frames; look for a newer plugin",
            );
            return Role::Keep;
        }
        let is_runtime = RUNTIME_PACKAGES.iter().any(|name| method.class().starts_with(name));
        if is_runtime || compiled::is_glue(method) { Role::Hide } else { Role::Keep }
    }

    fn transform(&mut self, stack: &Stack, state: Value) {
        self.interpreter.resolve(stack, state);
    }

    fn name_exception(&mut self, state: Value) -> Option<GuestException> {
        let named = exception::name(state);
        if named.is_none() {
            self.unknown_exception.say(
                "cannot read the name of a JavaScript exception, so it keeps its Java name; if \
                 this Rhino is new, look for a newer plugin",
            );
        }
        named
    }
}

stackglot_sdk::plugin!(Rhino);

/// Rhino spells a missing name in three ways, which depend on the mode.
fn function_name(name: Option<&str>) -> &str {
    match name {
        None | Some("" | "anonymous") => "<anonymous>",
        Some(name) => name,
    }
}

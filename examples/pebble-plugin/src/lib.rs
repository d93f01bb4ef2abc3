//! Shows Pebble's frames in place of its interpreter's.

use stackglot_sdk::{Function, Method, Plugin, Role, Stack, Value};

#[derive(Default)]
struct Pebble;

impl Plugin for Pebble {
    fn classify(&mut self, method: &Method) -> Role {
        match (method.class(), method.name()) {
            ("pebble.Call", "run") => Role::NeedsMore,
            _ => Role::Hide,
        }
    }

    fn transform(&mut self, stack: &Stack, state: Value) {
        // Both lists are innermost first, with one `Call` for each `Call.run`.
        for (frame, call) in stack.needs_more().zip(state.get("calls").items()) {
            if let Some(name) = call.get("name").text() {
                let function = Function::named(name).file(call.get("file").text());
                frame.show(function, call.get("line").line());
            }
        }
    }
}

stackglot_sdk::plugin!(Pebble);

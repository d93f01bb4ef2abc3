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

    fn variables(&mut self, stack: &Stack, state: Value) -> Vec<stackglot_sdk::Variable> {
        let mut variables = Vec::new();
        for (frame, scope) in stack.needs_more().zip(state.get("scopes").items()) {
            let buckets = scope.get("buckets").items();
            for entry in buckets.flat_map(|bucket| bucket.get("entries").items()) {
                let Some(name) = entry.get("name").text() else { continue };
                let number = entry.get("number").int().map(|number| number.to_string());
                let text = entry.get("text").text().map(|text| format!("{text:?}"));
                variables.push(frame.variable(0, name, number.or(text).as_deref()));
            }
        }
        variables
    }
}

stackglot_sdk::plugin!(Pebble);

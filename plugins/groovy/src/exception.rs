//! The messages of a missing method and a missing property, which Groovy computes when asked.

use stackglot_sdk::{GuestException, Value};

/// The message says what is missing, without Groovy's argument values and suggestions.
pub(crate) fn name(state: Value) -> Option<GuestException> {
    let text = |field| state.get(field).text();
    let rebuilt = || {
        let receiver = text("receiver")?;
        match text("method") {
            Some(method) => Some(format!("No signature of method: {method} for class: {receiver}")),
            None => Some(format!("No such property: {} for class: {receiver}", text("property")?)),
        }
    };
    let message = text("text").map(str::to_owned).or_else(rebuilt);
    Some(GuestException::new(text("class")?).message(message.as_deref()))
}

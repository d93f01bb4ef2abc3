//! The name of a prototype's own `constructor`. An object's shape is the last of a chain of changes,
//! and the latest change to a property says which slot holds it.

use crate::string;
use stackglot_sdk::Value;
use std::borrow::Cow;

const FIELDS: [&str; 4] = ["o0", "o1", "o2", "o3"];

/// Empty if it has no such property, or that is not a function with a name. `None` if that cannot be
/// told.
pub(crate) fn constructor_name(prototype: Value<'_>) -> Option<Cow<'_, str>> {
    let changes = prototype.get("changes");
    let is_constructor =
        |change: &Value| string::text(change.get("key")).is_some_and(|key| key == "constructor");
    let Some(change) = changes.items().find(is_constructor) else {
        return (!changes.is_missing() && !changes.is_cut()).then_some("".into());
    };
    if change.get("kind").text()?.ends_with("$RemovePropertyTransition") {
        return Some("".into());
    }
    let slot = change.get("slot");
    // Numbers have slots of their own, with the same indexes.
    if !slot.get("class").text()?.rsplit('$').next()?.contains("Object") {
        return Some("".into());
    }
    let index = usize::try_from(slot.get("index").int()?).ok()?;
    let name = match slot.get("field").object_class() {
        Some(_) => prototype.get(FIELDS.get(index)?),
        None => prototype.get("more").items().nth(index)?.get("name"),
    };
    if name.is_missing() || name.is_null() { Some("".into()) } else { string::text(name) }
}

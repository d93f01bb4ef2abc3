//! The name of a prototype's own `constructor`. An object's shape is the last of a chain of changes,
//! and the latest change to a property says which slot holds it.

use crate::string;
use stackglot_sdk::Value;
use std::borrow::Cow;

const CONSTRUCTOR: &str = "constructor";
const FIELDS: [&str; 4] = ["o0", "o1", "o2", "o3"];

/// Empty if it has no such property, or that is not a function with a name. `None` if that cannot be
/// told.
pub(crate) fn constructor_name(prototype: Value<'_>) -> Option<Cow<'_, str>> {
    let changes = prototype.get("changes");
    let Some(change) = changes.items().find(|change| is_to_constructor(*change) != Some(false))
    else {
        return (!changes.is_missing() && !changes.is_cut()).then_some("".into());
    };
    is_to_constructor(change)?;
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

fn is_to_constructor(change: Value) -> Option<bool> {
    let (kind, key) = (change.get("kind"), change.get("key"));
    if kind.is_null() || !kind.text()?.ends_with("PropertyTransition") {
        return Some(false);
    }
    let is_name = !matches!(key.get("class").text()?.rsplit('.').next()?, "HiddenKey" | "Symbol");
    let has_length = is_name && key.get("length").int()? == CONSTRUCTOR.len() as i64;
    Some(has_length && string::text(key)? == CONSTRUCTOR)
}

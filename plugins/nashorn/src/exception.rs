//! JavaScript exceptions: their name, ancestors and message.

use crate::object::Object;
use stackglot_sdk::{GuestException, Value};

/// What has been captured already, under its own name. The manifest lists it as internal.
const RETHROWN: &str = "<rethrown>";
const RUNTIME: &str = "org.openjdk.nashorn.internal.";

/// Names an exception from what the manifest's plan has read.
pub(crate) fn name(state: Value) -> Option<GuestException> {
    if state.get("class").is_null() {
        return Some(GuestException::new("null"));
    }
    let class = state.get("class").text()?;
    if !state.get("java_message").is_missing() {
        // It is a Java exception.
        return Some(GuestException::new(RETHROWN));
    }
    let printed = |class| GuestException::new(class).message(state.get("printed").text());
    Some(match (class, class.strip_prefix(RUNTIME)) {
        (_, Some("runtime.Undefined")) => GuestException::new("undefined"),
        (_, Some("runtime.Symbol")) => printed("Symbol"),
        ("java.lang.String", _) | (_, Some("runtime.ConsString")) => printed("String"),
        ("java.lang.Double" | "java.lang.Integer" | "java.lang.Long", _) => printed("Number"),
        ("java.lang.Boolean", _) => printed("Boolean"),
        (_, Some(_)) => object(&state.get("prototypes").items().map(Object).collect::<Vec<_>>())?,
        (_, None) => printed(class),
    })
}

/// `chain` is the object itself, and then each of its prototypes.
fn object(chain: &[Object]) -> Option<GuestException> {
    chain.first().filter(|object| object.is_readable())?;
    let names = chain.iter().filter_map(|object| object.text("name"));
    let constructors = chain.iter().filter_map(|object| object.constructor());
    let mut names = names.chain(constructors).filter(|name| !name.is_empty() && name != "Object");

    let mut exception = GuestException::new(names.next().unwrap_or_else(|| "Object".to_owned()));
    for name in names {
        if name != exception.class && !exception.ancestors.contains(&name) {
            exception.ancestors.push(name);
        }
    }
    let holder = chain.iter().find(|object| object.may_have("message"));
    exception.message = holder.and_then(|object| object.text("message")).filter(|m| !m.is_empty());
    Some(exception)
}

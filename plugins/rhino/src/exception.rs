//! JavaScript exceptions: their name, ancestors and message.

use stackglot_sdk::{GuestException, Value};

/// What has been captured already, under its own name. The manifest lists it as internal.
const RETHROWN: &str = "<rethrown>";
const STOP_ITERATION: &str = "org.mozilla.javascript.NativeIterator$StopIteration";
/// A `catch` makes an error object of one of these, which has been captured already.
const CAUGHT: [&str; 2] =
    ["org.mozilla.javascript.EcmaError", "org.mozilla.javascript.WrappedException"];

/// Names an exception from what one of the manifest's plans has read.
pub(crate) fn name(state: Value) -> Option<GuestException> {
    let message = state.get("message").text();
    if let Some(name) = state.get("error_name").text() {
        let ancestors = ["Error"].into_iter().filter(|ancestor| *ancestor != name);
        return Some(GuestException::new(name).ancestors(ancestors).message(message));
    }
    if let Some(class) = state.get("java_class").text() {
        // Its Java name says more than the `InternalError` that a script would catch.
        let ancestors = ["InternalError", "Error"];
        return Some(GuestException::new(class).ancestors(ancestors).message(message));
    }

    let (thrown, origin) = (state.get("thrown"), state.get("origin"));
    if thrown.get("value").is_null() {
        return Some(GuestException::new("null"));
    }
    let prototypes: Vec<Value> =
        state.get("prototypes").items().map(|object| object.get("properties")).collect();
    let was_captured = !origin.get("java_message").is_missing()
        || origin.get("first_thrown_as").text().is_some_and(|class| CAUGHT.contains(&class))
        || prototypes.first().is_some_and(|&own| property(own, "rhinoException").is_some());
    let printed = thrown.get("value").text().or(thrown.get("details").text());
    let primitive = |class| GuestException::new(class).message(printed);
    Some(match thrown.get("class").text()? {
        _ if was_captured => GuestException::new(RETHROWN),
        STOP_ITERATION => GuestException::new("StopIteration"),
        "org.mozilla.javascript.Undefined" => GuestException::new("undefined"),
        "java.lang.String" | "org.mozilla.javascript.ConsString" => primitive("String"),
        "java.lang.Double" | "java.lang.Integer" | "java.lang.Long" => primitive("Number"),
        "java.lang.Boolean" => primitive("Boolean"),
        "java.math.BigInteger" => primitive("BigInt"),
        _ => match origin.get("java_class").text() {
            Some(class) => primitive(class),
            None => object(&prototypes)?,
        },
    })
}

/// `prototypes` has the properties of the object itself, and then of each of its prototypes.
fn object(prototypes: &[Value]) -> Option<GuestException> {
    // From 1.9 an empty object has no list, but one with a prototype inherits something.
    if prototypes.len() > 1 && prototypes.iter().all(|properties| properties.is_missing()) {
        return None;
    }
    let name = |&properties: &Value| text(property(properties, "name")?);
    let constructor = |&properties: &Value| {
        Some(property(properties, "constructor")?.get("function").text()?.to_owned())
    };
    let is_telling = |name: &String| !name.is_empty() && name != "Object";
    let mut names: Vec<String> = prototypes.iter().filter_map(name).filter(is_telling).collect();
    names.extend(prototypes.iter().filter_map(constructor).filter(is_telling));

    let mut exception = GuestException::new(names.first().map_or("Object", String::as_str));
    for name in names {
        if name != exception.class && !exception.ancestors.contains(&name) {
            exception.ancestors.push(name);
        }
    }
    // What lies past the end of a cut list would hide what a prototype has.
    let mut holders = prototypes.iter().map(|&all| (property(all, "message"), all.is_cut()));
    let message = holders.find(|(message, is_cut)| message.is_some() || *is_cut);
    exception.message = message.and_then(|(message, _)| text(message?)).filter(|m| !m.is_empty());
    Some(exception)
}

fn property<'a>(properties: Value<'a>, key: &str) -> Option<Value<'a>> {
    properties.items().find(|property| property.get("key").text() == Some(key))
}

/// A property's value, if it is a string. Its pieces come last first.
fn text(property: Value) -> Option<String> {
    let pieces = property.get("pieces");
    let texts = pieces.items().map(|piece| piece.get("whole").text().or(piece.get("right").text()));
    let mut texts: Vec<&str> = texts.collect::<Option<_>>()?;
    texts.reverse();
    (!texts.is_empty() && !pieces.is_cut()).then(|| texts.concat())
}

#[cfg(test)]
mod tests {
    use crate::Rhino;
    use stackglot_sdk::testing::{Harness, State, take_log};

    #[test]
    fn unknown_fields_leave_the_java_name() {
        let unknown = State::record([("properties", State::missing())]);
        let state = State::record([
            ("thrown", State::record([("class", "org.mozilla.javascript.NativeError".into())])),
            ("prototypes", State::list([unknown.clone(), unknown])),
        ]);
        assert_eq!(Harness::<Rhino>::new().name_exception(&state), None);
        assert_eq!(take_log().len(), 1);
    }
}

//! JavaScript exceptions: their class, ancestors and message.

use crate::prototype::constructor_name;
use stackglot_sdk::{GuestException, Value};

/// The class of `null` and `undefined`.
const NULLISH: &str = ".Nullish";
/// Where every chain of prototypes ends: `Object.prototype`, or `null`.
const CHAIN_ENDS: [&str; 2] = [".JSObjectPrototypeObject", NULLISH];

/// Names an exception from what the manifest's plans have read.
pub(crate) fn name(state: Value) -> Option<GuestException> {
    let value = state.get("value");
    if value.is_null() {
        let exception = GuestException::new(state.get("error_type").text()?);
        let ancestor = (exception.class != "Error").then_some("Error");
        return Some(exception.ancestors(ancestor).message(state.get("message").text()));
    }
    let description = state.get("description").text();
    if value.text()?.ends_with(NULLISH) {
        return Some(GuestException::new(description?));
    }
    if let Some(class) = primitive_class(value.text()?) {
        return Some(GuestException::new(class).message(description));
    }
    let mut names = class_names(state.get("prototypes"))?.into_iter();
    let class = names.next().unwrap_or_else(|| "Object".into());
    // GraalJS describes a thrown object by its name and then its message, if it has one.
    let thrown_message = description.and_then(|text| Some(text.split_once(": ")?.1));
    Some(
        GuestException::new(class)
            .ancestors(names)
            .message(state.get("message").text().or(thrown_message)),
    )
}

/// The constructor that JavaScript has for values of this Java class, unless they are objects.
fn primitive_class(class: &str) -> Option<&'static str> {
    Some(match class.rsplit('.').next()? {
        "TruffleString" => "String",
        "Integer" | "Long" | "Double" | "SafeInteger" => "Number",
        "Boolean" => "Boolean",
        "BigInt" => "BigInt",
        "Symbol" => "Symbol",
        _ if class.starts_with("com.oracle.truffle.js.") => return None,
        _ => "Object",
    })
}

/// Nearest first, without `Object`.
fn class_names(prototypes: Value) -> Option<Vec<String>> {
    let mut names = Vec::new();
    for prototype in prototypes.items() {
        let class = prototype.get("class").text()?;
        if CHAIN_ENDS.iter().any(|end| class.ends_with(end)) {
            return Some(names);
        }
        let name = constructor_name(prototype)?.into_owned();
        if !name.is_empty() && !names.contains(&name) {
            names.push(name);
        }
    }
    (prototypes.is_cut() && !names.is_empty()).then_some(names)
}

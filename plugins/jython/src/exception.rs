//! Python exceptions: their class, ancestors and message.

use crate::classes::{lineage, other_names};
use crate::message::{self, Source};
use stackglot_sdk::{GuestException, Value};

/// Marks what only carries a Java exception, which was captured when it was made. The manifest
/// lists it as internal.
const JAVA: &str = "<java>";

/// Names an exception from what the manifest's plan has read.
pub(crate) fn name(state: Value) -> Option<GuestException> {
    let raised = lineage(state.get("raised"))?;
    if raised[0].is_java {
        return Some(GuestException::new(JAVA));
    }

    // `raise Class, value` raises the value if that is an instance of the class.
    let given = lineage(state.get("given"));
    let (value, parser) = (state.get("value"), state.get("parser"));
    let (classes, source) = match given.filter(|given| given.iter().any(|c| c.is(&raised[0]))) {
        Some(given) => (given, Source::Instance(value)),
        None if parser.is_missing() => (raised, Source::Arguments(value)),
        None => (raised, Source::Parser(parser)),
    };

    let name = classes[0].shown_name();
    let message = message::of(&classes, source);
    let ancestors = other_names(&classes, &name);
    let java = classes.iter().any(|class| class.is_java).then_some(JAVA);
    Some(GuestException::new(name).ancestors(ancestors).ancestors(java).message(message.as_deref()))
}

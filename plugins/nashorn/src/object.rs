//! The properties of a script object.

use stackglot_sdk::Value;

const SPILLED: &str = "org.openjdk.nashorn.internal.runtime.SpillProperty";
const IN_A_FIELD: &str = "org.openjdk.nashorn.internal.runtime.AccessorProperty";

/// One object of a prototype chain, as the manifest's plan reads it.
#[derive(Clone, Copy)]
pub(crate) struct Object<'a>(pub(crate) Value<'a>);

impl<'a> Object<'a> {
    /// Whether its fields are those that the plugin knows.
    pub(crate) fn is_readable(self) -> bool {
        !self.0.get("properties").is_missing()
    }

    /// Whether it has, or may have, a property of its own with this key.
    pub(crate) fn may_have(self, key: &str) -> bool {
        self.property(key).is_some() || self.0.get("properties").is_cut()
    }

    /// The value of a property, if it is a string. Its pieces come last first.
    pub(crate) fn text(self, key: &str) -> Option<String> {
        let pieces = self.value(key)?;
        let text = |piece: Value<'a>| piece.get("whole").text().or(piece.get("right").text());
        let mut texts: Vec<&str> = pieces.items().map(text).collect::<Option<_>>()?;
        texts.reverse();
        (!texts.is_empty() && !pieces.is_cut()).then(|| texts.concat())
    }

    /// The name of the function that is its `constructor`.
    pub(crate) fn constructor(self) -> Option<String> {
        Some(self.value("constructor")?.items().next()?.get("function").text()?.to_owned())
    }

    fn property(self, key: &str) -> Option<Value<'a>> {
        self.0.get("properties").items().find(|property| property.get("key").text() == Some(key))
    }

    /// `None` also for a property with a getter.
    fn value(self, key: &str) -> Option<Value<'a>> {
        let property = self.property(key)?;
        let slot = usize::try_from(property.get("slot").int()?).ok();
        match (property.get("kind").text()?, slot) {
            (SPILLED, Some(slot)) => Some(self.0.get("spill").items().nth(slot)?.get("value")),
            (IN_A_FIELD, Some(slot)) => Some(self.0.get(&format!("L{slot}"))),
            (IN_A_FIELD, None) => Some(self.0.get(key)),
            _ => None,
        }
    }
}

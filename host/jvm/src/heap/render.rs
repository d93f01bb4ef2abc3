//! An object as text, from its fields alone.

use crate::classes::{Classified, ENUM_NAME};
use stackglot_eval::{Contents, contents, scalar};
use stackglot_model::locals::primitive;
use stackglot_plan::{Shape, Value};

const MAX_CHARACTERS: u32 = 256;
/// The most elements or fields of one object.
const MAX_PARTS: usize = 8;
/// How many levels of objects show their parts.
const LEVELS: u32 = 2;
const BOXES: [&str; 8] =
    ["Boolean", "Byte", "Character", "Double", "Float", "Integer", "Long", "Short"];

pub(crate) struct Renderer<'r, H> {
    pub(crate) heap: &'r H,
    /// Whether a field's name marks it as secret.
    pub(crate) is_secret: &'r dyn Fn(&str) -> bool,
}

impl<H: Classified> Renderer<'_, H> {
    pub(crate) fn object(&self, object: &H::Object) -> String {
        self.try_object(object).unwrap_or_else(|| "?".to_owned())
    }

    /// `None` if its class is not known.
    pub(crate) fn try_object(&self, object: &H::Object) -> Option<String> {
        self.nested(object, LEVELS)
    }

    fn nested(&self, object: &H::Object, levels: u32) -> Option<String> {
        let (heap, class) = (self.heap, self.heap.class_of(object)?);
        let field = |name: &str, levels| {
            Some(self.value(heap.field(object, name), class.fields.get(name)?.kind, levels))
        };
        if class.name().strip_prefix("java.lang.").is_some_and(|name| BOXES.contains(&name)) {
            return field("value", 0);
        }
        if class.extends("java.lang.Enum") {
            return Some(self.text(&heap.field(object, ENUM_NAME).into_object()?));
        }
        match heap.shape(object) {
            Shape::Text => Some(format!("\"{}\"", self.text(object))),
            Shape::Array(length) | Shape::Bytes(length) => {
                let kind = class.element_kind()?;
                let element = |index| self.value(heap.element(object, index), kind, levels - 1);
                let shown = if levels == 0 { 0 } else { length.min(MAX_PARTS as u32) };
                let more = (shown < length).then(|| "…".to_owned());
                Some(format!(
                    "[{}]",
                    (0..shown).map(element).chain(more).collect::<Vec<_>>().join(", ")
                ))
            }
            Shape::Plain if let Some(text) = self.known(object, class.name(), levels) => Some(text),
            Shape::Plain if levels == 0 || class.field_order.is_empty() => {
                Some(class.name().to_owned())
            }
            Shape::Plain => {
                let part = |name: &String| match (self.is_secret)(name) {
                    true => format!("{name}=<redacted>"),
                    false => format!("{name}={}", field(name, levels - 1).unwrap_or_default()),
                };
                let more = (class.field_order.len() > MAX_PARTS).then(|| "…".to_owned());
                let parts: Vec<_> =
                    class.field_order.iter().take(MAX_PARTS).map(part).chain(more).collect();
                Some(match class.extends("java.lang.Record") {
                    true => {
                        format!("{}[{}]", class.name().rsplit(['.', '$']).next()?, parts.join(", "))
                    }
                    false => format!("{}{{{}}}", class.name(), parts.join(", ")),
                })
            }
        }
    }

    /// One of the JDK's values or collections, much as its `toString` gives it.
    fn known(&self, object: &H::Object, class: &str, levels: u32) -> Option<String> {
        let (heap, part) = (self.heap, |value| self.value(value, b'L', levels.saturating_sub(1)));
        let entry = |[key, value]: [_; 2]| match part(key) {
            key if (self.is_secret)(key.trim_matches('"')) => format!("{key}=<redacted>"),
            key => format!("{key}={}", part(value)),
        };
        let wrapped =
            |kind| self.value(heap.field(object, "value"), kind, levels.saturating_sub(1));
        match class.strip_prefix("java.util.") {
            Some(name @ ("Optional" | "OptionalInt" | "OptionalLong" | "OptionalDouble")) => {
                let is_empty = heap.integer(object, "isPresent") == Some(0)
                    || matches!(heap.field(object, "value"), Value::Null);
                let kind = heap.class_of(object)?.fields.get("value")?.kind;
                let is_nested =
                    heap.reference(object, "value").is_some_and(|it| heap.is_instance(&it, class));
                return Some(match is_empty {
                    true => format!("{name}.empty"),
                    false if is_nested && levels == 0 => format!("{name}[…]"),
                    false if is_nested => format!("{name}[{}]", wrapped(kind)),
                    false => {
                        format!("{name}[{}]", self.value(heap.field(object, "value"), kind, levels))
                    }
                });
            }
            Some(
                "KeyValueHolder"
                | "AbstractMap$SimpleEntry"
                | "AbstractMap$SimpleImmutableEntry"
                | "HashMap$Node"
                | "LinkedHashMap$Entry"
                | "TreeMap$Entry",
            ) if levels > 0 => {
                return Some(entry(["key", "value"].map(|name| heap.field(object, name))));
            }
            _ if let Some(text) = scalar(heap, object) => return Some(text),
            _ if heap.is_instance(object, "java.lang.AbstractStringBuilder") => {
                return self.builder(object);
            }
            _ => {}
        }
        let list = |parts: Vec<String>, has_more: bool| {
            [parts, Vec::from_iter(has_more.then(|| "…".to_owned()))].concat().join(", ")
        };
        Some(match contents(heap, object, if levels == 0 { 0 } else { MAX_PARTS })? {
            Contents::Elements(all, has_more) => {
                format!("[{}]", list(all.into_iter().map(part).collect(), has_more))
            }
            Contents::Entries(all, has_more) => {
                format!("{{{}}}", list(all.into_iter().map(entry).collect(), has_more))
            }
        })
    }

    /// The text of a `StringBuilder` or a `StringBuffer`.
    fn builder(&self, builder: &H::Object) -> Option<String> {
        let (heap, mut bytes) = (self.heap, Vec::new());
        let (array, count) = (heap.reference(builder, "value")?, heap.integer(builder, "count")?);
        let (Shape::Bytes(length), width) =
            (heap.shape(&array), 1 + u32::from(heap.integer(builder, "coder")? != 0))
        else {
            return None;
        };
        let shown = count.clamp(0, MAX_CHARACTERS.into()) as u32;
        heap.append_bytes(&array, 0..length.min(shown * width), &mut bytes);
        let units = bytes
            .chunks_exact(width as usize)
            .map(|it| u16::from_le_bytes([it[0], *it.get(1).unwrap_or(&0)]));
        let more = if count > shown.into() { "…" } else { "" };
        Some(format!("\"{}{more}\"", String::from_utf16_lossy(&units.collect::<Vec<_>>())))
    }

    fn value(&self, value: Value<H::Object>, kind: u8, levels: u32) -> String {
        match value {
            Value::Missing => "?".to_owned(),
            Value::Null => "null".to_owned(),
            Value::Int(bits) => primitive(kind, bits),
            Value::Float(number) if kind == b'F' => {
                primitive(kind, (number as f32).to_bits().into())
            }
            Value::Float(number) => primitive(kind, number.to_bits().cast_signed()),
            Value::Object(object) => self.nested(&object, levels).unwrap_or_else(|| "?".to_owned()),
        }
    }

    fn text(&self, string: &H::Object) -> String {
        let mut bytes = Vec::new();
        let is_cut = self.heap.append_text(string, MAX_CHARACTERS, &mut bytes);
        String::from_utf8_lossy(&bytes).into_owned() + if is_cut { "…" } else { "" }
    }
}

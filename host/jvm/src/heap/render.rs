//! An object as text, from its fields alone.

use crate::classes::{Classified, ENUM_NAME};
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
                Some(format!("{}{{{}}}", class.name(), parts.join(", ")))
            }
        }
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

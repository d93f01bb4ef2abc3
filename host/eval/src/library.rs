//! The JDK's methods that are native, or that work on a representation which the interpreter does not share.

use crate::calls::{Call, returned};
use crate::machine::Machine;
use crate::numbers::cast;
use crate::values::{BOXES, Made, Val};
use crate::{Classes, scalar};
use stackglot_model::locals::primitive;

/// As `Class.getSimpleName` gives it for what `javac` has compiled.
pub(crate) fn simple_name(class: &str) -> &str {
    let name = class.rsplit('.').next().unwrap_or(class);
    let inner = name.rsplit_once('$').map(|(_, inner)| inner).filter(|inner| !inner.is_empty());
    inner.map_or(name, |inner| inner.trim_start_matches(|c: char| c.is_ascii_digit()))
}

impl<H: Classes> Machine<'_, H> {
    /// `None` if it is not one of those, so that its bytecode is to be run.
    pub(crate) fn library(
        &mut self,
        class: &str,
        call: &Call<'_, H::Object>,
    ) -> Option<Option<Val<H::Object>>> {
        let values = &call.values[..];
        if let Some(&(_, kind)) = BOXES.iter().find(|(name, _)| *name == class) {
            return self.box_method(kind, call).map(Some);
        }
        Some(match (class.strip_prefix("java.").unwrap_or(class), call.name, values) {
            ("lang.Object", "<init>", _) => Some(Val::Null),
            ("lang.Object", "getClass", [this]) => self.mirror_of(this).map(Val::Real),
            ("lang.Object", "equals", [this, other]) => {
                Some(Val::Int(self.is_same(this, other).into()))
            }
            ("lang.String", ..) => return self.string_method(call),
            ("lang.StringBuilder" | "lang.StringBuffer", _, [Val::Made(at), ..]) => {
                self.builder_method(*at, call)
            }
            ("lang.Class", name, [Val::Real(class)]) => self.class_method(class, name),
            ("lang.NullPointerException", "getExtendedNPEMessage", [Val::Real(this)]) => {
                self.adopt(self.heap.null_pointer_message(this), b'L')
            }
            ("[", "clone", [array]) => {
                self.elements(array).and_then(|all| self.make(Made::Array(all)))
            }
            ("util.Arrays", "copyOf", [array, length, ..]) => {
                self.copy_of(array, length, call.descriptor)
            }
            ("lang.System", "arraycopy", [from, start, to, at, count]) => {
                self.copy_array([from, to], [start, at, count])
            }
            (_, "toString", [Val::Real(this)]) => {
                let mut own = Vec::new();
                self.heap.append_class_name(this, &mut own);
                Some(Val::text(&scalar(self.heap, this).filter(|_| own == class.as_bytes())?))
            }
            _ => return None,
        })
    }

    /// Appends a value of the kind with this descriptor, as `String.valueOf` gives it.
    pub(crate) fn append(
        &mut self,
        out: &mut Vec<u16>,
        value: &Val<H::Object>,
        kind: u8,
    ) -> Option<()> {
        let kind = if let Val::Boxed(own, _) = value { *own } else { kind };
        match (value, value.bits()) {
            (_, Some(bits)) if kind == b'C' => out.push(bits as u16),
            (_, Some(bits)) => out.extend(primitive(kind, bits).encode_utf16()),
            (Val::Null, _) => out.extend("null".encode_utf16()),
            (Val::Text(text), _) => out.extend(text.iter()),
            _ => {
                let text = self.nested(|it| {
                    it.call_virtual("toString", "()Ljava/lang/String;", vec![value.clone()])
                })?;
                matches!(text, Val::Text(_) | Val::Null)
                    .then(|| self.append(out, &text, b'L'))??
            }
        }
        (out.len() <= crate::values::MAX_LENGTH).then_some(())
    }

    pub(crate) fn text_of(&mut self, value: &Val<H::Object>, kind: u8) -> Option<Vec<u16>> {
        let mut text = Vec::new();
        self.append(&mut text, value, kind).map(|()| text)
    }

    fn box_method(&mut self, kind: u8, call: &Call<'_, H::Object>) -> Option<Val<H::Object>> {
        let bits = call.values.first()?.bits()?;
        let unsigned = if kind == b'J' { bits.cast_unsigned() } else { (bits as u32).into() };
        match (call.name, &call.values[1..]) {
            ("valueOf", []) => Some(Val::Boxed(kind, bits)),
            ("toString", []) => {
                self.text_of(&Val::Boxed(kind, bits), kind).and_then(|it| self.new_text(it))
            }
            ("toHexString", []) if matches!(kind, b'I' | b'J') => {
                Some(Val::text(&format!("{unsigned:x}")))
            }
            ("hashCode", []) if kind != b'Z' => {
                Some(Val::Int((unsigned ^ unsigned >> 32) as i32)).filter(|_| kind != b'D')
            }
            ("equals", [other]) => Some(Val::Int(self.is_same(&call.values[0], other).into())),
            (name, []) if name.ends_with("Value") => {
                cast(&Val::from_bits(kind, bits), returned(call.descriptor))
            }
            _ => None,
        }
    }

    fn class_method(&self, class: &H::Object, method: &str) -> Option<Val<H::Object>> {
        let name = self.heap.name_of(class)?;
        let is_plain = !name.starts_with('[');
        Some(match method {
            "getName" => Val::text(&name),
            "isArray" => Val::Int((!is_plain).into()),
            "getTypeName" if is_plain => Val::text(&name),
            "getCanonicalName" if is_plain && !name.contains(['$', '/']) => Val::text(&name),
            "getSimpleName" if is_plain => Val::text(simple_name(&name)),
            "toString" if is_plain => {
                let file = self.heap.class_file(class)?;
                let kind = if stackglot_classfile::ClassFile::parse(&file)?.is_interface {
                    "interface"
                } else {
                    "class"
                };
                Val::text(&format!("{kind} {name}"))
            }
            _ => return None,
        })
    }

    fn copy_of(
        &mut self,
        array: &Val<H::Object>,
        length: &Val<H::Object>,
        descriptor: &str,
    ) -> Option<Val<H::Object>> {
        let (mut all, length) = (self.elements(array)?, length.index()?);
        self.allocate(length)?;
        all.resize(length, Val::from_bits(*descriptor.as_bytes().get(2)?, 0));
        self.make(Made::Array(all))
    }

    fn copy_array(
        &mut self,
        [from, to]: [&Val<H::Object>; 2],
        numbers: [&Val<H::Object>; 3],
    ) -> Option<Val<H::Object>> {
        let [start, at, count] = numbers.map(Val::index);
        let (start, at, count) = (start?, at?, count?);
        let copied: Vec<_> =
            (start..start + count).map(|index| self.element(from, index)).collect::<Option<_>>()?;
        self.own_array(to)?.get_mut(at..at + count)?.clone_from_slice(&copied);
        Some(Val::Null)
    }
}

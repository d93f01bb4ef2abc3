//! The usual methods of `String` and `StringBuilder`.

use crate::Classes;
use crate::calls::Call;
use crate::machine::Machine;
use crate::values::{MAX_LENGTH, Made, Val};
use stackglot_classfile::parameters;

fn find(text: &[u16], part: &[u16], from: usize) -> Option<usize> {
    (from..=text.len()).find(|at| text[*at..].starts_with(part))
}

/// The first letter of a call's first parameter. `None` for an array, whose elements would be meant.
fn first_kind(descriptor: &str) -> Option<u8> {
    parameters(descriptor).next().map(|it| it.as_bytes()[0]).filter(|kind| *kind != b'[')
}

impl<H: Classes> Machine<'_, H> {
    /// `None` for a static method whose bytecode is to be run.
    pub(crate) fn string_method(
        &mut self,
        call: &Call<'_, H::Object>,
    ) -> Option<Option<Val<H::Object>>> {
        let is_static = parameters(call.descriptor).count() == call.values.len();
        let text = match (call.name, &call.values[..]) {
            ("valueOf", [value]) => {
                first_kind(call.descriptor).and_then(|kind| self.text_of(value, kind))
            }
            ("format" | "formatted", [Val::Text(format), values]) => {
                self.format(format, values, None)
            }
            ("format", [locale, Val::Text(format), values]) => {
                self.format(format, values, Some(locale))
            }
            ("join", [start, end, separator, parts, count]) => {
                self.join([start, end, separator], parts, count)
            }
            (_, [Val::Text(this), ..]) if !is_static => return Some(self.text_method(this, call)),
            _ => return None,
        };
        Some(text.and_then(|text| self.new_text(text)))
    }

    fn join(
        &mut self,
        [start, end, separator]: [&Val<H::Object>; 3],
        parts: &Val<H::Object>,
        count: &Val<H::Object>,
    ) -> Option<Vec<u16>> {
        let mut text = self.text_of(start, b'L')?;
        for (index, part) in self.elements(parts)?.get(..count.index()?)?.iter().enumerate() {
            [separator, part]
                .into_iter()
                .skip(usize::from(index == 0))
                .try_for_each(|it| self.append(&mut text, it, b'L'))?;
        }
        self.append(&mut text, end, b'L').map(|()| text)
    }

    fn text_method(&mut self, this: &[u16], call: &Call<'_, H::Object>) -> Option<Val<H::Object>> {
        let arguments = &call.values[1..];
        // A character that is searched for comes as an `int`.
        let mut part = |index: usize| {
            self.text_of(arguments.get(index).filter(|it| !matches!(it, Val::Null))?, b'C')
        };
        let (number, place) = (
            |value: bool| Val::Int(value.into()),
            |at: Option<usize>| Val::Int(at.map_or(-1, |at| at as i32)),
        );
        let ascii = || String::from_utf16(this).ok().filter(|text| text.is_ascii());
        let text: Vec<u16> = match (call.name, arguments) {
            ("length", []) => return Some(place(Some(this.len()))),
            ("isEmpty", []) => return Some(number(this.is_empty())),
            ("isBlank", []) => {
                return Some(number(String::from_utf16_lossy(this).trim().is_empty()));
            }
            ("charAt", [at]) => return Some(Val::Int((*this.get(at.index()?)?).into())),
            ("hashCode", []) => {
                return Some(Val::Int(
                    this.iter()
                        .fold(0_i32, |hash, it| hash.wrapping_mul(31).wrapping_add((*it).into())),
                ));
            }
            ("equals", [other]) => {
                return Some(number(matches!(other, Val::Text(other) if **other == *this)));
            }
            ("startsWith", [_]) => return Some(number(this.starts_with(&part(0)?))),
            ("endsWith", [_]) => return Some(number(this.ends_with(&part(0)?))),
            ("contains", [_]) => return Some(number(find(this, &part(0)?, 0).is_some())),
            ("indexOf", [_]) => return Some(place(find(this, &part(0)?, 0))),
            ("indexOf", [_, from]) => return Some(place(find(this, &part(0)?, from.index()?))),
            ("lastIndexOf", [_]) => {
                let part = part(0)?;
                return Some(place((0..=this.len()).rfind(|at| this[*at..].starts_with(&part))));
            }
            ("toString" | "intern", []) => this.into(),
            ("concat", [_]) => [this, &part(0)?].concat(),
            ("substring", [start]) => this.get(start.index()?..)?.into(),
            ("substring" | "subSequence", [start, end]) => {
                this.get(start.index()?..end.index()?)?.into()
            }
            ("repeat", [count]) => {
                this.repeat(count.index().filter(|count| count * this.len() <= MAX_LENGTH)?)
            }
            ("trim", []) => {
                String::from_utf16(this).ok()?.trim_matches(|c| c <= ' ').encode_utf16().collect()
            }
            ("strip", []) => ascii()?.trim().encode_utf16().collect(),
            ("toLowerCase", _) => ascii()?.to_ascii_lowercase().encode_utf16().collect(),
            ("toUpperCase", _) => ascii()?.to_ascii_uppercase().encode_utf16().collect(),
            ("replace", [_, _]) => {
                let [this, old, new] = [this, &part(0)?, &part(1)?].map(String::from_utf16);
                let (this, new) = (this.ok()?, new.ok()?);
                (this.len() * new.len() <= 16 * MAX_LENGTH).then_some(())?;
                this.replace(&old.ok()?, &new).encode_utf16().collect()
            }
            _ => return None,
        };
        self.new_text(text)
    }

    pub(crate) fn builder_method(
        &mut self,
        at: usize,
        call: &Call<'_, H::Object>,
    ) -> Option<Val<H::Object>> {
        let added = match (call.name, &call.values[1..]) {
            ("<init>", [] | [Val::Int(_)]) => Vec::new(),
            ("<init>" | "append", [value]) => self.text_of(value, first_kind(call.descriptor)?)?,
            ("append", [text @ Val::Text(_), start, end]) => {
                self.text_of(text, b'L')?.get(start.index()?..end.index()?)?.into()
            }
            ("insert", [_, value]) => self.text_of(
                value,
                parameters(call.descriptor).nth(1)?.bytes().next().filter(|it| *it != b'[')?,
            )?,
            _ => Vec::new(),
        };
        self.allocate(added.len())?;
        let Made::Builder(text) = &mut self.made[at] else { return None };
        let length = text.len();
        let replaced = match (call.name, &call.values[1..]) {
            ("<init>", _) | ("append", [_] | [Val::Text(_), _, _]) => length..length,
            ("insert", [at, _]) => at.index()?..at.index()?,
            ("setLength", [kept]) => kept.index()?..length,
            ("deleteCharAt", [at]) => at.index()?..at.index()? + 1,
            ("delete", [start, end]) => start.index()?..end.index()?.min(length),
            (
                "toString" | "length" | "isEmpty" | "charAt" | "indexOf" | "lastIndexOf"
                | "substring",
                _,
            ) => {
                let text = text.clone();
                return self.text_method(&text, call);
            }
            _ => return None,
        };
        text.get(replaced.clone())?;
        text.splice(replaced, added);
        Some(Val::Made(at))
    }
}

//! Any map's entries as text, by interpreting its own iterator.

use crate::Classes;
use crate::machine::Machine;
use crate::values::Val;

const MAX_ENTRIES: usize = 32;
/// Of a collection inside it.
const MAX_PARTS: usize = 8;
const LEVELS: u32 = 2;
const MAX_CHARACTERS: usize = 256;
const OBJECT: &str = "()Ljava/lang/Object;";

/// How the values of a map are shown.
pub struct Showing<'s, O> {
    /// Whether a key marks its value as secret.
    pub is_secret: &'s dyn Fn(&str) -> bool,
    /// For an object whose `toString` cannot be worked out.
    pub fields: &'s dyn Fn(&O) -> String,
}

/// The first entries of a `java.util.Map`. `None` if they cannot be worked out.
pub fn entries<H: Classes>(
    heap: &H,
    map: &H::Object,
    showing: &Showing<'_, H::Object>,
) -> Option<Vec<(String, String)>> {
    let files = boxcar::Vec::new();
    let mut machine = Machine::new(heap, &files, map.clone());
    let (entries, _) = machine.first_parts(Val::Real(map.clone()), MAX_ENTRIES)?;
    entries.iter().map(|entry| machine.entry(entry, showing, LEVELS)).collect()
}

impl<H: Classes> Machine<'_, H> {
    /// Of an `Iterable` or a map, and whether it has more.
    fn first_parts(
        &mut self,
        mut all: Val<H::Object>,
        max: usize,
    ) -> Option<(Vec<Val<H::Object>>, bool)> {
        if !self.is(&all, "java.lang.Iterable") {
            all = self.call_virtual("entrySet", "()Ljava/util/Set;", vec![all])?;
        }
        let (iterator, mut parts) =
            (self.call_virtual("iterator", "()Ljava/util/Iterator;", vec![all])?, Vec::new());
        while self.call_virtual("hasNext", "()Z", vec![iterator.clone()])?.int()? != 0 {
            if parts.len() == max {
                return Some((parts, true));
            }
            parts.push(self.call_virtual("next", OBJECT, vec![iterator.clone()])?);
        }
        Some((parts, false))
    }

    fn is(&self, value: &Val<H::Object>, class: &str) -> bool {
        self.heap.class_of(&self.subject).and_then(|beside| self.is_instance(value, class, &beside))
            == Some(true)
    }

    fn entry(
        &mut self,
        entry: &Val<H::Object>,
        showing: &Showing<'_, H::Object>,
        levels: u32,
    ) -> Option<(String, String)> {
        let key = self.call_virtual("getKey", OBJECT, vec![entry.clone()])?;
        let key = self.show(&key, showing, 0);
        let value = match (showing.is_secret)(&key) {
            true => "<redacted>".to_owned(),
            false => self
                .call_virtual("getValue", OBJECT, vec![entry.clone()])
                .map(|it| self.show(&it, showing, levels))?,
        };
        Some((key, value))
    }

    fn show(
        &mut self,
        value: &Val<H::Object>,
        showing: &Showing<'_, H::Object>,
        levels: u32,
    ) -> String {
        let is_map = self.is(value, "java.util.Map");
        let text = if is_map || self.is(value, "java.util.Collection") {
            let max = if levels == 0 { 0 } else { MAX_PARTS };
            self.first_parts(value.clone(), max).and_then(|(parts, has_more)| {
                let part = |part| match is_map {
                    true => self
                        .entry(part, showing, levels - 1)
                        .map(|(key, value)| format!("{key}={value}")),
                    false => Some(self.show(part, showing, levels - 1)),
                };
                let more = has_more.then(|| Some("…".to_owned()));
                let parts =
                    parts.iter().map(part).chain(more).collect::<Option<Vec<_>>>()?.join(", ");
                Some(if is_map { format!("{{{parts}}}") } else { format!("[{parts}]") })
            })
        } else {
            self.text_of(value, b'L').map(|text| {
                let (start, more) = text.split_at(text.len().min(MAX_CHARACTERS));
                let text =
                    String::from_utf16_lossy(start) + if more.is_empty() { "" } else { "…" };
                if matches!(value, Val::Text(_)) { format!("\"{text}\"") } else { text }
            })
        };
        text.unwrap_or_else(|| {
            if let Val::Real(object) = value { (showing.fields)(object) } else { "?".to_owned() }
        })
    }
}

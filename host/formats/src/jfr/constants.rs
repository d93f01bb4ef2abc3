//! The threads, classes, methods and stacks that a chunk's events refer to by key.

use super::bytes::Bytes;
use super::metadata::Type;
use crate::profile::{self, Kind, SymbolId, Symbols, root_note};
use foldhash::HashMap;
use stackglot_model::{Escaped, Record, Thread, ThreadState};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The key of nothing.
pub(super) const NONE: u64 = 0;
/// An `int` of -1, for a line or a bytecode index that is not known.
const UNKNOWN: u64 = u32::MAX as u64;
/// About how many bytes a constant takes beside its own.
const OVERHEAD: usize = 64;
/// More than a full chunk has of one type.
const KEYS_PER_CHUNK: u64 = 1 << 22;

/// The keys of frame types. async-profiler's converter takes them for its own numbers, in which only these
/// few have a class. Chunks take turns with those of a guest.
const OTHER_KIND: u64 = 0;
const JAVA_KIND: u64 = 1;
const GUEST_KINDS: [u64; 2] = [2, 6];
/// Its number for C++.
const JVM_KIND: u64 = 4;

#[derive(Default)]
pub(super) struct Constants {
    /// For each type, the key of each encoded value.
    pools: BTreeMap<Type, HashMap<Box<[u8]>, u64>>,
    last_key_before: u64,
    /// The frame type of the chunk's first guest language.
    guest_kind: u64,
    guest: Option<Arc<str>>,
    bytes: usize,
    symbols: Symbols,
    /// The keys of each symbol's method and frame type.
    methods: HashMap<SymbolId, (u64, u64)>,
}

impl Constants {
    /// For the chunk with this place in its file. The JDK takes a key that the chunk before had too
    /// for the same constant.
    pub(super) fn new(place: u64) -> Self {
        Self {
            last_key_before: place * KEYS_PER_CHUNK,
            guest_kind: GUEST_KINDS[place as usize % 2],
            ..Self::default()
        }
    }

    /// About how much memory they take.
    pub(super) fn bytes(&self) -> usize {
        self.bytes + self.symbols.bytes()
    }

    pub(super) fn thread(&mut self, thread: &Thread) -> u64 {
        let (name, mut fields) = (Escaped(&thread.name).to_string(), Bytes::default());
        // JMC tells threads apart by their OS id, which records lack.
        let id = thread.id.cast_unsigned();
        fields.string(Some(&name)).numbers(&[id]).string(Some(&name));
        self.key(Type::Thread, fields.numbers(&[id, NONE, thread.is_virtual.into()]))
    }

    /// Readers know a CPU sample by having no state of its own.
    pub(super) fn state(&mut self, state: Option<ThreadState>) -> u64 {
        let name = match state {
            None => "STATE_DEFAULT",
            Some(ThreadState::Runnable) => "STATE_RUNNABLE",
            Some(ThreadState::Blocked) => "STATE_BLOCKED_ON_MONITOR_ENTER",
            Some(ThreadState::Waiting) => "STATE_WAITING",
            Some(ThreadState::TimedWaiting) => "STATE_TIMED_WAITING",
        };
        self.fixed(Type::ThreadState, state.map_or(1, |state| state as u64 + 2), name)
    }

    pub(super) fn class(&mut self, name: &str) -> u64 {
        let name = self.text(Type::Symbol, &jvm_name(name));
        self.key(Type::Class, &Bytes::of(&[NONE, name, NONE, 0, 0]))
    }

    pub(super) fn stack(&mut self, record: &Record) -> u64 {
        let depth = record.frames.len().max(1) as u64;
        let mut fields = Bytes::of(&[record.truncated.into(), depth]);
        for frame in &record.frames {
            let symbol = self.symbols.of_frame(frame);
            let (method, kind) = self.method(symbol);
            let line = frame.line.filter(|&line| line <= i32::MAX as u32);
            fields.numbers(&[method, line.map_or(UNKNOWN, u64::from), UNKNOWN, kind]);
        }
        if let Some(note) = root_note(record).filter(|_| record.frames.is_empty()) {
            let symbol = self.symbols.of_text(Kind::Note, note);
            let (method, kind) = self.method(symbol);
            fields.numbers(&[method, UNKNOWN, UNKNOWN, kind]);
        }
        self.key(Type::StackTrace, &fields)
    }

    fn method(&mut self, id: SymbolId) -> (u64, u64) {
        if let Some(&keys) = self.methods.get(&id) {
            return keys;
        }
        let symbol = self.symbols.get(id).clone();
        let (class, name) = class_and_name(&symbol);
        let class = self.class(class);
        let name = self.text(Type::Symbol, &format!("{name}{}", symbol.suffix()));
        // Records have no descriptors, and readers cannot do without.
        let descriptor = self.text(Type::Symbol, "()V");
        let method = self.key(Type::Method, &Bytes::of(&[class, name, descriptor, 0, 0]));
        let kind = match symbol.lang.as_ref().map(|lang| (&**lang, lang)) {
            Some(("java", _)) => self.fixed(Type::FrameKind, JAVA_KIND, "java"),
            Some(("jvm", _)) => self.fixed(Type::FrameKind, JVM_KIND, "jvm"),
            Some((name, lang))
                if self.guest.get_or_insert_with(|| lang.clone()) == lang
                    && !["", "other"].contains(&name) =>
            {
                self.fixed(Type::FrameKind, self.guest_kind, name)
            }
            _ => self.fixed(Type::FrameKind, OTHER_KIND, "other"),
        };
        self.methods.insert(id, (method, kind));
        (method, kind)
    }

    /// Viewers print names as they are, so they are made harmless here.
    fn text(&mut self, of: Type, text: &str) -> u64 {
        self.key(of, Bytes::default().string(Some(&Escaped(text).to_string())))
    }

    fn fixed(&mut self, of: Type, key: u64, text: &str) -> u64 {
        let fields =
            std::mem::take(&mut Bytes::default().string(Some(&Escaped(text).to_string())).0);
        *self.pools.entry(of).or_default().entry(fields.into()).or_insert(key)
    }

    fn key(&mut self, of: Type, fields: &Bytes) -> u64 {
        let pool = self.pools.entry(of).or_default();
        if let Some(&key) = pool.get(&fields.0[..]) {
            return key;
        }
        self.bytes += fields.0.len() + OVERHEAD;
        let key = self.last_key_before + pool.len() as u64 + 1;
        pool.insert(fields.0[..].into(), key);
        key
    }

    /// The one checkpoint event that holds them all.
    pub(super) fn event(&self, time: u64) -> Vec<u8> {
        let mut event = Bytes::of(&[1, time, 0, 0, 1, self.pools.len() as u64]);
        for (&of, pool) in &self.pools {
            event.numbers(&[of as u64, pool.len() as u64]);
            let mut constants: Vec<_> = pool.iter().collect();
            constants.sort_unstable_by_key(|(_, key)| **key);
            for (fields, &key) in constants {
                event.numbers(&[key]).0.extend(fields);
            }
        }
        event.sized()
    }
}

/// Viewers join the two with a dot. A function whose name has no such parts gets its file for a
/// class. Viewers also turn a class's slashes into dots, so Clojure's `a.b/c` is split before one.
fn class_and_name(symbol: &profile::Symbol) -> (&str, &str) {
    let name = &*symbol.name;
    let is_java = symbol.lang.as_deref() == Some("java");
    let end = name.find(|c| c == ' ' || c == '/' && !is_java).unwrap_or(name.len());
    match name[..end].rfind('.').filter(|&dot| dot > 0 && dot + 1 < name.len()) {
        Some(dot) => (&name[..dot], &name[dot + 1..]),
        None => {
            let mut others = [&symbol.file, &symbol.lang].into_iter().flatten();
            (others.find(|text| !text.is_empty()).map_or("stackglot", |text| text), name)
        }
    }
}

/// As the JVM spells it: `java/lang/String`, or `[B` for `byte[]`.
fn jvm_name(class: &str) -> String {
    const PRIMITIVES: [&str; 8] =
        ["boolean", "byte", "char", "short", "int", "long", "float", "double"];
    const LETTERS: &str = "ZBCSIJFD";
    let (class, element) = (class.replace('.', "/"), class.trim_end_matches("[]"));
    let dimensions = "[".repeat((class.len() - element.len()) / 2);
    if !dimensions.is_empty() && !element.is_empty() && !element.contains([';', '[']) {
        return match PRIMITIVES.iter().position(|name| *name == element) {
            Some(index) => dimensions + &LETTERS[index..=index],
            None => format!("{dimensions}L{};", &class[..element.len()]),
        };
    }
    let element = class.trim_start_matches('[');
    let is_descriptor = match element.strip_prefix('L').and_then(|rest| rest.split_once(';')) {
        Some((name, rest)) => !name.is_empty() && rest.is_empty(),
        None => element.len() == 1 && LETTERS.contains(element),
    };
    // Viewers fail on any other name that starts with a bracket.
    if class.starts_with('[') && !is_descriptor { format!("\\{class}") } else { class }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_are_spelled_as_by_the_jvm() {
        let names = ["a.B", "byte[]", "a.B[][]", "[La.B;", "[[I", "[eval]"].map(jvm_name);
        assert_eq!(names, ["a/B", "[B", "[[La/B;", "[La/B;", "[[I", r"\[eval]"]);
    }
}

//! Go's profile format: the messages of pprof's `profile.proto`, in gzip.

use crate::profile::{Kind, Node, Shape, Tree, signed};
use flate2::Compression;
use flate2::write::GzEncoder;
use foldhash::HashMap;
use stackglot_model::{Escaped, Trigger};
use std::io::{self, BufWriter, Write};

pub(crate) const SHAPE: Shape = Shape { lines: true, subjects: true };

// The fields of `Profile`.
const SAMPLE_TYPE: u64 = 1;
const SAMPLE: u64 = 2;
const MAPPING: u64 = 3;
const LOCATION: u64 = 4;
const FUNCTION: u64 = 5;
const STRING_TABLE: u64 = 6;
const TIME_NANOS: u64 = 9;
const DURATION_NANOS: u64 = 10;
const DEFAULT_SAMPLE_TYPE: u64 = 14;

/// The names of a trigger's count and value, which are Go's own where it has them.
fn sample_types(trigger: Trigger) -> &'static [&'static str] {
    match trigger {
        Trigger::Cpu => &["samples", "cpu"],
        Trigger::Wall => &["wall_samples", "wall"],
        Trigger::Alloc => &["alloc_objects", "alloc_space"],
        Trigger::Lock => &["contentions", "delay"],
        Trigger::Exception => &["exceptions"],
        Trigger::JniError => &["jni_errors"],
        Trigger::Mark => &["marks"],
        Trigger::Dump => &["threads"],
    }
}

/// The label that holds a trigger's subject, unless that is shown as a frame.
fn label_key(trigger: Trigger) -> Option<&'static str> {
    match trigger {
        Trigger::Cpu | Trigger::Alloc | Trigger::Lock => None,
        Trigger::Wall | Trigger::Dump => Some("state"),
        Trigger::Exception => Some("class"),
        Trigger::JniError => Some("message"),
        Trigger::Mark => Some("tag"),
    }
}

pub(crate) fn write(tree: &Tree, out: &mut dyn Write) -> io::Result<()> {
    let out = BufWriter::new(GzEncoder::new(out, Compression::fast()));
    let mut profile =
        Profile { tree, out, strings: 0, functions: Vec::new(), locations: HashMap::default() };
    profile.functions.resize(tree.symbols.all().len(), None);
    profile.header()?;
    for node in tree.nodes.iter().filter(|node| !node.own.is_zero()) {
        profile.sample(node)?;
    }
    profile.out.into_inner()?.finish().map(drop)
}

/// Repeated fields may come in any order, so each string, function and location is written when it
/// is first needed.
struct Profile<'a, W> {
    tree: &'a Tree,
    out: W,
    strings: u64,
    /// For each symbol, once it is written: its function's id, which is its name's place too.
    functions: Vec<Option<u64>>,
    locations: HashMap<(u32, u32), u64>,
}

impl<W: Write> Profile<'_, W> {
    fn header(&mut self) -> io::Result<()> {
        self.string("")?;
        let mut default = None;
        for &(root, total) in &self.tree.roots {
            let trigger = self.tree.nodes[root].trigger;
            let units = ["count", trigger.unit().unwrap_or_default()];
            for (index, (name, unit)) in sample_types(trigger).iter().zip(units).enumerate() {
                let (name, unit) = (self.string(name)?, self.string(unit)?);
                self.message(SAMPLE_TYPE, Message::default().number(1, name).number(2, unit))?;
                if index == usize::from(total.value > 0) {
                    default.get_or_insert(name);
                }
            }
        }
        // Its id, its name, and that it has functions, files and lines, so that no binary is sought.
        let mapping = Message::default().number(1, 1).number(5, self.string("jvm")?);
        self.message(MAPPING, mapping.number(7, 1).number(8, 1).number(9, 1))?;
        let (first, last) = self.tree.span.0.unwrap_or_default();
        let fields = Message::default()
            .number(TIME_NANOS, signed(first.as_nanos()))
            .number(DURATION_NANOS, signed((last - first).as_nanos()))
            .number(DEFAULT_SAMPLE_TYPE, default.unwrap_or(0));
        self.out.write_all(&fields.0)
    }

    fn sample(&mut self, leaf: &Node) -> io::Result<()> {
        let tree = self.tree;
        let (mut sample, mut locations) = (Message::default(), Message::default());
        let mut stack = tree.stack(leaf);
        let symbol = tree.symbols.get(leaf.symbol);
        if let Some(key) = label_key(leaf.trigger).filter(|_| symbol.kind == Kind::Subject) {
            let (key, text) = (self.string(key)?, self.string(&symbol.name)?);
            sample = sample.bytes(3, &Message::default().number(1, key).number(2, text).0);
            stack.next();
        }
        for node in stack {
            locations.varint(self.location(node)?);
        }
        let mut values = Message::default();
        for trigger in tree.roots.iter().map(|&(root, _)| tree.nodes[root].trigger) {
            for &value in &[leaf.own.count, leaf.own.value][..sample_types(trigger).len()] {
                values.varint(if trigger == leaf.trigger { signed(value) } else { 0 });
            }
        }
        self.message(SAMPLE, sample.bytes(1, &locations.0).bytes(2, &values.0))
    }

    fn location(&mut self, node: &Node) -> io::Result<u64> {
        if let Some(&id) = self.locations.get(&(node.symbol, node.line)) {
            return Ok(id);
        }
        let id = self.locations.len() as u64 + 1;
        self.locations.insert((node.symbol, node.line), id);
        let line = Message::default().number(1, self.function(node)?).number(2, node.line.into());
        self.message(LOCATION, Message::default().number(1, id).number(2, 1).bytes(4, &line.0))?;
        Ok(id)
    }

    /// It has no system name, or pprof would take `<module>` for a C++ template and cut it out.
    fn function(&mut self, node: &Node) -> io::Result<u64> {
        if let Some(id) = self.functions[node.symbol as usize] {
            return Ok(id);
        }
        let symbol = self.tree.symbols.get(node.symbol);
        let name = self.string(&format!("{}{}", symbol.name, symbol.suffix()))?;
        let file = symbol.file.as_ref().map_or(Ok(0), |file| self.string(file))?;
        self.message(FUNCTION, Message::default().number(1, name).number(2, name).number(4, file))?;
        self.functions[node.symbol as usize] = Some(name);
        Ok(name)
    }

    /// Viewers print names as they are, so they are made harmless here.
    fn string(&mut self, text: &str) -> io::Result<u64> {
        self.message(STRING_TABLE, Message(Escaped(text).to_string().into_bytes()))?;
        self.strings += 1;
        Ok(self.strings - 1)
    }

    fn message(&mut self, field: u64, message: Message) -> io::Result<()> {
        self.out.write_all(&Message::default().bytes(field, &message.0).0)
    }
}

/// Protocol buffer fields.
#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn number(mut self, field: u64, value: u64) -> Self {
        self.varint(field << 3);
        self.varint(value);
        self
    }

    fn bytes(mut self, field: u64, bytes: &[u8]) -> Self {
        self.varint(field << 3 | 2);
        self.varint(bytes.len() as u64);
        self.0.extend(bytes);
        self
    }

    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }
}

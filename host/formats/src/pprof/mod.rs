//! Go's profile format: a `Profile` message, in gzip.

mod proto;

use crate::profile::{Kind, Node, Shape, Tree, signed, triggers};
use flate2::Compression;
use flate2::write::GzEncoder;
use foldhash::HashMap;
use prost::Message;
use proto::{Function, Label, Line, Location, Mapping, Profile, Sample, ValueType};
use stackglot_model::{Escaped, Trigger};
use std::io::{self, BufWriter, Write};

pub(crate) const SHAPE: Shape = Shape { lines: true, subjects: true };

/// The names of a trigger's count and value, which are Go's own where it has them.
fn sample_types(trigger: Trigger) -> &'static [&'static str] {
    match trigger {
        Trigger::Cpu => &["samples", "cpu"],
        Trigger::Wall => &["wall_samples", "wall"],
        Trigger::Alloc => &["alloc_objects", "alloc_space"],
        Trigger::Lock => &["contentions", "delay"],
        Trigger::Exception => &["exceptions"],
        Trigger::Error => &["errors"],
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
        Trigger::Exception | Trigger::Error => Some("class"),
        Trigger::JniError => Some("message"),
        Trigger::Mark => Some("tag"),
    }
}

pub(crate) fn write(tree: &Tree, out: &mut dyn Write) -> io::Result<()> {
    let mut out = BufWriter::new(GzEncoder::new(out, Compression::fast()));
    let functions = vec![None; tree.symbols.all().len()];
    let mut builder = Builder {
        tree,
        part: Profile::default(),
        strings: 0,
        functions,
        last_function: 0,
        locations: HashMap::default(),
    };
    builder.header();
    out.write_all(&builder.take_part())?;
    for node in tree.nodes.iter().filter(|node| !node.own.is_zero()) {
        builder.sample(node);
        out.write_all(&builder.take_part())?;
    }
    out.into_inner()?.finish().map(drop)
}

/// Messages that follow each other are read as one, so each sample is written at once, with the
/// strings, functions and locations that it is the first to need.
struct Builder<'a> {
    tree: &'a Tree,
    part: Profile,
    strings: u64,
    /// For each symbol, once it is written: its function's id. Parca needs those in sequence.
    functions: Vec<Option<u64>>,
    last_function: u64,
    locations: HashMap<(u32, u32), u64>,
}

impl Builder<'_> {
    fn take_part(&mut self) -> Vec<u8> {
        let bytes = self.part.encode_to_vec();
        self.part.clear();
        bytes
    }

    fn header(&mut self) {
        self.string("");
        // Readers merge only the sample types that every file declares, and only files of one period type.
        let first =
            self.tree.roots.first().map(|&(root, total)| {
                (self.tree.nodes[root].trigger, usize::from(total.value > 0))
            });
        for trigger in triggers() {
            let units = ["count", trigger.unit().unwrap_or_default()];
            for (index, (name, unit)) in sample_types(trigger).iter().zip(units).enumerate() {
                let (name, unit) = (self.string(name), self.string(unit));
                self.part.sample_type.push(ValueType { name, unit });
                if first == Some((trigger, index)) {
                    self.part.default_sample_type = name;
                }
                if (trigger, index) == (Trigger::Cpu, 1) {
                    self.part.period_type = Some(ValueType { name, unit });
                }
            }
        }
        let cpu = self.tree.total(Trigger::Cpu);
        self.part.period = signed(cpu.value.checked_div(cpu.count).unwrap_or(0).max(1));
        // It says that it has functions, files and lines, so that no binary is sought.
        let filename = self.string("jvm");
        self.part.mapping.push(Mapping {
            id: 1,
            filename,
            has_functions: true,
            has_filenames: true,
            has_line_numbers: true,
        });
        let (first, last) = self.tree.span.0.unwrap_or_default();
        self.part.time_nanos = signed(first.as_nanos());
        self.part.duration_nanos = signed((last - first).as_nanos());
    }

    fn sample(&mut self, leaf: &Node) {
        let (tree, mut sample) = (self.tree, Sample::default());
        let mut stack = tree.stack(leaf);
        let symbol = tree.symbols.get(leaf.symbol);
        if let Some(key) = label_key(leaf.trigger).filter(|_| symbol.kind == Kind::Subject) {
            sample.label.push(Label { key: self.string(key), text: self.string(&symbol.name) });
            stack.next();
        }
        sample.location_id.extend(stack.map(|node| self.location(node)));
        for trigger in triggers() {
            for &value in &[leaf.own.count, leaf.own.value][..sample_types(trigger).len()] {
                sample.value.push(if trigger == leaf.trigger { signed(value) } else { 0 });
            }
        }
        self.part.sample.push(sample);
    }

    fn location(&mut self, node: &Node) -> u64 {
        let new = self.locations.len() as u64 + 1;
        let id = *self.locations.entry((node.symbol, node.line)).or_insert(new);
        if id == new {
            let line = Some(Line { function_id: self.function(node), line: node.line.into() });
            self.part.location.push(Location { id, mapping_id: 1, line });
        }
        id
    }

    /// It has no system name, or pprof would take `<module>` for a C++ template and cut it out.
    fn function(&mut self, node: &Node) -> u64 {
        if let Some(id) = self.functions[node.symbol as usize] {
            return id;
        }
        let symbol = self.tree.symbols.get(node.symbol);
        let name = self.string(&format!("{}{}", symbol.name, symbol.suffix()));
        let filename = symbol.file.as_ref().map_or(0, |file| self.string(file));
        self.last_function += 1;
        self.part.function.push(Function { id: self.last_function, name, filename });
        *self.functions[node.symbol as usize].insert(self.last_function)
    }

    /// Viewers print names as they are, so they are escaped here.
    fn string(&mut self, text: &str) -> u64 {
        self.part.string_table.push(Escaped(text).to_string());
        self.strings += 1;
        self.strings - 1
    }
}

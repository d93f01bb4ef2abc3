//! Go's profile format: a `Profile` message, in gzip.

mod proto;
mod read;

pub(crate) use read::read;

use crate::profile::{Jvms, Kind, Node, Shape, Tree, sample_types, signed, triggers};
use flate2::Compression;
use flate2::write::GzEncoder;
use foldhash::HashMap;
use prost::Message;
use proto::{Function, Label, Line, Location, Mapping, Profile, Sample, ValueType};
use stackglot_model::{Escaped, Trigger};
use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};

pub(crate) const SHAPE: Shape = Shape { lines: true, subjects: true, labels: true };
/// The first mapping's name. Each of the others is named for its functions, such as `ruby/function/app`.
const MAIN_MAPPING: &str = "jvm";
/// Starts the comment that has a JVM as JSON. Viewers hide a comment that starts with `#`.
const JVM_COMMENT: &str = "#jvm ";
/// Marks a sample whose count may be too low.
const AT_LEAST: &str = "at_least";
/// Goes before the name of a user's label that would be taken for one of ours.
const USERS: &str = "label.";

/// The label that holds a trigger's subject, unless that is shown as a frame.
fn label_key(trigger: Trigger) -> Option<&'static str> {
    match trigger {
        Trigger::Cpu | Trigger::Alloc | Trigger::Live | Trigger::Lock => None,
        Trigger::Wall | Trigger::Dump => Some("state"),
        Trigger::Exception | Trigger::Error => Some("class"),
        Trigger::JniError => Some("message"),
        Trigger::Mark => Some("tag"),
    }
}

fn is_our_label(key: &str) -> bool {
    key == AT_LEAST
        || key.starts_with(USERS)
        || triggers().into_iter().any(|it| label_key(it) == Some(key))
}

pub(crate) fn write(tree: &Tree, jvms: &Jvms, out: &mut dyn Write) -> io::Result<()> {
    let mut out = BufWriter::new(GzEncoder::new(out, Compression::fast()));
    let functions = vec![None; tree.symbols.all().len()];
    let mut builder = Builder {
        tree,
        part: Profile::default(),
        strings: 0,
        functions,
        last_function: 0,
        locations: HashMap::default(),
        mappings: HashMap::default(),
        labels: HashMap::default(),
    };
    builder.header(jvms);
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
    /// By name.
    mappings: HashMap<String, u64>,
    /// By their symbol.
    labels: HashMap<u32, Vec<Label>>,
}

impl Builder<'_> {
    fn take_part(&mut self) -> Vec<u8> {
        let bytes = self.part.encode_to_vec();
        self.part.clear();
        bytes
    }

    fn header(&mut self, jvms: &Jvms) {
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
        self.mapping(MAIN_MAPPING.to_owned());
        let hidden = jvms.0.iter().map(|jvm| format!("{JVM_COMMENT}{}", serde_json::json!(jvm)));
        for comment in jvms.names().into_iter().chain(hidden) {
            let comment = self.string(&comment);
            self.part.comment.push(comment);
        }
        let (first, last) = self.tree.span.0.unwrap_or_default();
        self.part.time_nanos = signed(first.as_nanos());
        self.part.duration_nanos = signed((last - first).as_nanos());
    }

    /// It says that it has functions, files and lines, so that no binary is sought.
    fn mapping(&mut self, name: String) -> u64 {
        if let Some(&id) = self.mappings.get(&name) {
            return id;
        }
        let id = self.mappings.len() as u64 + 1;
        let filename = self.string(&name);
        let [has_functions, has_filenames, has_line_numbers] = [true; 3];
        self.part.mapping.push(Mapping {
            id,
            filename,
            has_functions,
            has_filenames,
            has_line_numbers,
        });
        self.mappings.insert(name, id);
        id
    }

    fn label(&mut self, key: &str, text: &str) -> Label {
        Label { key: self.string(key), text: self.string(text) }
    }

    fn users_labels(&mut self, symbol: u32) -> &[Label] {
        if !self.labels.contains_key(&symbol) {
            let all: BTreeMap<String, String> =
                serde_json::from_str(&self.tree.symbols.get(symbol).name).unwrap_or_default();
            let label = |(key, text): (&String, &String)| match is_our_label(key) {
                true => self.label(&format!("{USERS}{key}"), text),
                false => self.label(key, text),
            };
            let labels = all.iter().map(label).collect();
            self.labels.insert(symbol, labels);
        }
        &self.labels[&symbol]
    }

    fn sample(&mut self, leaf: &Node) {
        let (tree, mut sample) = (self.tree, Sample::default());
        for node in tree.stack(leaf) {
            let symbol = tree.symbols.get(node.symbol);
            match (symbol.kind, label_key(leaf.trigger)) {
                (Kind::Subject, Some(key)) => sample.label.push(self.label(key, &symbol.name)),
                (Kind::Labels, _) => sample.label.extend(self.users_labels(node.symbol)),
                _ => sample.location_id.push(self.location(node)),
            }
        }
        if leaf.at_least {
            sample.label.push(self.label(AT_LEAST, "true"));
        }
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
            let (symbols, symbol) = (&self.tree.symbols, self.tree.symbols.get(node.symbol));
            let (lang, kind) =
                (symbol.lang.as_deref().unwrap_or_default(), <&str>::from(symbol.kind));
            let app = if symbols.is_app(node.symbol) { "/app" } else { "" };
            let mapping_id = self.mapping(format!("{lang}/{kind}{app}"));
            self.part.location.push(Location { id, mapping_id, line });
        }
        id
    }

    /// Its system name is never the same as its name, or pprof would take `<module>` for a C++ template and
    /// cut it out.
    fn function(&mut self, node: &Node) -> u64 {
        if let Some(id) = self.functions[node.symbol as usize] {
            return id;
        }
        let symbol = self.tree.symbols.get(node.symbol);
        let name = self.string(&format!("{}{}", symbol.name, symbol.suffix()));
        let filename = symbol.file.as_ref().map_or(0, |file| self.string(file));
        let system_name = symbol.plain.as_ref().map_or(0, |plain| self.string(plain));
        self.last_function += 1;
        self.part.function.push(Function { id: self.last_function, name, system_name, filename });
        *self.functions[node.symbol as usize].insert(self.last_function)
    }

    /// Viewers print names as they are, so they are escaped here.
    fn string(&mut self, text: &str) -> u64 {
        self.part.string_table.push(Escaped(text).to_string());
        self.strings += 1;
        self.strings - 1
    }
}

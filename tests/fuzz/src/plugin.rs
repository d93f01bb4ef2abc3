//! Properties of any language plugin. The application chooses its names, class files and heap, and
//! a plugin that panics on them is soon set aside.

use crate::{Random, cases, corpus};
use stackglot_plan::{Plan, Read};
use stackglot_sdk::Plugin;
use stackglot_sdk::classfile::{ClassFile, MethodInfo};
use stackglot_sdk::testing::{Harness, HostFrame, State};
use std::path::Path;

const JOINTS: [&str; 8] = ["$", "$$", ".", "_", "-", "1", "a", "Cart"];

/// No names and no heap make the plugin in `folder` panic. Names are made of the strings in its
/// source, and the heap has the shape of its read plans.
pub fn survives_any_names_and_heap<P: Plugin>(folder: &str) {
    let maker = Maker::for_plugin(Path::new(folder));
    let changed = cases(1500, |random| {
        let kinds: Vec<_> = (0..=random.below(4)).map(|_| maker.frame(random)).collect();
        let stack: Vec<_> = (0..=random.below(6)).map(|_| random.pick(&kinds).clone()).collect();
        let state = maker.record(&maker.read, random);
        let exceptions = maker.exceptions.iter().map(|plan| maker.record(plan, random));
        changes::<P>(&stack, &state, &exceptions.collect::<Vec<_>>())
    });
    assert!(changed > 0.0, "no case got past the plugin's first checks");
}

/// Neither `classes` nor damaged copies of them make the plugin panic.
pub fn survives_damaged_classes<P: Plugin>(classes: &[Vec<u8>]) {
    let changed = cases(600, |random| {
        let whole = random.pick(classes);
        let class = ClassFile::parse(whole).expect("a compiler wrote it");
        if class.methods.is_empty() {
            return false;
        }
        let bytes = if random.one_in(8) { whole.clone() } else { random.damage_bytes(whole) };
        let frame = |_| frame_in(&class, random.pick(&class.methods), random).class_file(&bytes);
        changes::<P>(&(0..4).map(frame).collect::<Vec<_>>(), &State::missing(), &[])
    });
    assert!(changed > 0.05, "the plugin changed only {changed} of the stacks");
}

/// Whether the plugin changes a frame. It runs on a new thread, which has a made-up host of its own.
fn changes<P: Plugin>(stack: &[HostFrame], state: &State, exceptions: &[State]) -> bool {
    let run = || {
        let mut harness = Harness::<P>::new();
        exceptions.iter().for_each(|state| drop(harness.name_exception(state)));
        let shown = harness.show(stack, state);
        shown.len() != stack.len() || shown.iter().any(|frame| !frame.ends_with("[host]"))
    };
    std::thread::scope(|scope| scope.spawn(run).join().expect("the plugin panicked"))
}

fn frame_in(class: &ClassFile, method: &MethodInfo, random: &mut Random) -> HostFrame {
    let dotted = |name: stackglot_sdk::classfile::Text| name.decode().replace('/', ".");
    let mut frame = HostFrame::new(&dotted(class.name), &method.name.decode())
        .descriptor(&method.descriptor.decode())
        .access(method.access)
        .superclass(&class.superclass.map(dotted).unwrap_or_default());
    if let Some(file) = class.source_file() {
        frame = frame.file(&file.decode());
    }
    match class.code(method).filter(|code| !code.lines.is_empty()) {
        Some(code) => {
            let &(start, line) = random.pick(&code.lines);
            frame.bci(i32::from(start) + random.below(8) as i32).line(line.into())
        }
        None => frame,
    }
}

/// Makes input that one plugin may take for its runtime's.
struct Maker {
    words: Vec<String>,
    read: Plan,
    exceptions: Vec<Plan>,
}

impl Maker {
    fn for_plugin(folder: &Path) -> Self {
        let manifest = std::fs::read_to_string(folder.join("plugin.toml")).unwrap();
        let sources = corpus::texts(&folder.join("src"), ".rs");
        let lines = sources.iter().chain([&manifest]).flat_map(|text| text.lines());
        let quoted = lines.flat_map(|line| line.split('"').skip(1).step_by(2));
        let words = quoted.filter(|word| !word.contains(' ')).map(|word| word.replace('*', ""));

        let manifest: toml::Table = manifest.parse().unwrap();
        let plan = |table: Option<&toml::Value>| -> Plan {
            table.map(|table| table.clone().try_into().unwrap()).unwrap_or_default()
        };
        let families = manifest.get("exceptions").and_then(toml::Value::as_array);
        let all_plans = |family: &toml::Value| {
            ["read", "read_once", "read_later"]
                .into_iter()
                .flat_map(|key| plan(family.get(key)))
                .collect()
        };
        Self {
            words: words.collect(),
            read: plan(manifest.get("read")),
            exceptions: families.into_iter().flatten().map(all_plans).collect(),
        }
    }

    fn name(&self, random: &mut Random) -> String {
        let mut name = random.pick(&self.words).clone();
        while random.one_in(2) {
            let part = if random.one_in(2) {
                random.text(&JOINTS, 2)
            } else {
                random.text(&self.words, 1)
            };
            let at = [0, name.len(), random.below(name.len() + 1)];
            name.insert_str(name.floor_char_boundary(*random.pick(&at)), &part);
        }
        name
    }

    fn frame(&self, random: &mut Random) -> HostFrame {
        let frame = HostFrame::new(&self.name(random), &self.name(random))
            .superclass(&self.name(random))
            .descriptor(&self.name(random))
            .access(*random.pick(&[0, 0x8, 0x100, 0x1008, 0x1040]))
            .bci(*random.pick(&[-1, 0, 7, 0xFFFF]));
        match random.below(8) {
            0 => frame.foreign(),
            1 => frame,
            _ => frame.file(&self.name(random)).line(random.number() as u16 as u32),
        }
    }

    fn record(&self, plan: &Plan, random: &mut Random) -> State {
        State::record(plan.iter().map(|(name, read)| (&**name, self.value(read, random))))
    }

    fn value(&self, read: &Read, random: &mut Random) -> State {
        let is_bytes = read.slice.is_some() && read.fields.is_empty() && random.one_in(2);
        let lists = [read.all, read.frame.is_some(), read.chain.is_some() || read.slice.is_some()];
        if is_bytes {
            let bytes = [self.name(random).into_bytes(), random.bytes(40)];
            return State::bytes(random.pick(&bytes));
        }
        self.nested(read, lists.into_iter().filter(|&is_list| is_list).count(), random)
    }

    fn nested(&self, read: &Read, lists: usize, random: &mut Random) -> State {
        let is_leaf = lists == 0 && read.fields.is_empty() || random.one_in(20);
        let value = match random.below(12) {
            _ if !is_leaf && lists == 0 => self.record(&read.fields, random),
            count if !is_leaf => {
                State::list((0..count % 4).map(|_| self.nested(read, lists - 1, random)))
            }
            0 => State::missing(),
            1 => State::null(),
            2 => State::object(&self.name(random)),
            3..=6 => random.number().into(),
            _ => self.name(random).as_str().into(),
        };
        if random.one_in(30) { value.cut() } else { value }
    }
}

//! Properties of any language plugin. The application chooses its names, class files and heap, and
//! a plugin that panics on them is soon set aside.

use crate::strategy::{damage, number, one_of, text};
use crate::{cases, corpus};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use stackglot_plan::{Plan, Read};
use stackglot_resolve::{GuestExceptions, Manifest};
use stackglot_sdk::Plugin;
use stackglot_sdk::classfile::{ClassFile, MethodInfo};
use stackglot_sdk::testing::{Harness, HostFrame, State};
use std::collections::BTreeSet;
use std::path::Path;

const JOINTS: [&str; 8] = ["$", "$$", ".", "_", "-", "1", "a", "Cart"];

/// No names and no heap make the plugin in `folder` panic. Names are made of the strings in its
/// source, and the heap has the shape of its read plans.
pub fn survives_any_names_and_heap<P: Plugin>(folder: &str) {
    let inputs = Inputs::for_plugin(Path::new(folder));
    let stack =
        (vec(inputs.frame(), 1..=4), vec(any::<Index>(), 1..=6)).prop_map(|(kinds, picks)| {
            picks.iter().map(|pick| pick.get(&kinds).clone()).collect::<Vec<_>>()
        });
    let exceptions: Vec<_> = inputs.exceptions.iter().map(|plan| inputs.record(plan)).collect();
    let changed = cases(
        1500,
        (stack, inputs.record(&inputs.read), exceptions),
        |(stack, state, exceptions)| changes::<P>(&stack, &state, &exceptions),
    );
    assert!(changed > 0.0, "no case got past the plugin's first checks");
}

/// Neither `classes` nor damaged copies of them make the plugin panic.
pub fn survives_damaged_classes<P: Plugin>(classes: &[Vec<u8>]) {
    let places = vec((any::<Index>(), any::<Index>(), 0..8), 4);
    let input = (any::<Index>(), prop::option::weighted(0.875, damage(16)), places);
    let changed = cases(600, input, |(class, damage, places)| {
        let whole = class.get(classes);
        let class = ClassFile::parse(whole).expect("a compiler wrote it");
        if class.methods.is_empty() {
            return false;
        }
        let bytes = damage.map_or_else(|| whole.clone(), |damage| damage.to(whole));
        let frames = places.iter().map(|(method, line, offset)| {
            frame_in(&class, method.get(&class.methods), line, *offset).class_file(&bytes)
        });
        changes::<P>(&frames.collect::<Vec<_>>(), &State::missing(), &[])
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

/// A frame that is `offset` bytes past the start of one of the method's lines.
fn frame_in(class: &ClassFile, method: &MethodInfo, line: &Index, offset: i32) -> HostFrame {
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
            let &(start, line) = line.get(&code.lines);
            frame.bci(i32::from(start) + offset).line(line.into())
        }
        None => frame,
    }
}

/// Strategies for input that one plugin may take for its runtime's.
struct Inputs {
    name: BoxedStrategy<String>,
    read: Plan,
    exceptions: Vec<Plan>,
}

impl Inputs {
    fn for_plugin(folder: &Path) -> Self {
        let manifest = std::fs::read_to_string(folder.join("plugin.toml")).unwrap();
        let sources = corpus::texts(&folder.join("src"), ".rs");
        let lines = sources.iter().chain([&manifest]).flat_map(|text| text.lines());
        let quoted = lines.flat_map(|line| line.split('"').skip(1).step_by(2));
        let words = quoted.filter(|word| !word.contains(' ')).map(|word| word.replace('*', ""));

        let manifest = Manifest::parse(&manifest).unwrap();
        assert_eq!(manifest.mistakes(), [""; 0]);
        let all_plans = |family: &GuestExceptions| {
            let reads = [&family.read, &family.read_once, &family.read_later]
                .into_iter()
                .flat_map(Plan::iter);
            reads
                .map(|(name, read)| (name.to_owned(), read.clone()))
                .collect::<std::collections::BTreeMap<_, _>>()
                .into()
        };
        Self {
            name: names(words.collect()),
            read: manifest.read.clone(),
            exceptions: manifest.exceptions.iter().map(all_plans).collect(),
        }
    }

    fn frame(&self) -> impl Strategy<Value = HostFrame> + use<> {
        let access = one_of(&[0, 0x8, 0x100, 0x1008, 0x1040]);
        let names = prop::array::uniform5(self.name.clone());
        (names, access, one_of(&[-1, 0, 7, 0xFFFF]), 0..8, number()).prop_map(
            |([class, method, superclass, descriptor, file], access, bci, form, line)| {
                let frame = HostFrame::new(&class, &method)
                    .superclass(&superclass)
                    .descriptor(&descriptor)
                    .access(access)
                    .bci(bci);
                match form {
                    0 => frame.foreign(),
                    1 => frame,
                    _ => frame.file(&file).line((line as u16).into()),
                }
            },
        )
    }

    fn record(&self, plan: &Plan) -> BoxedStrategy<State> {
        let (names, values): (Vec<_>, Vec<_>) =
            plan.iter().map(|(name, read)| (name.to_string(), self.value(read))).unzip();
        let attached: Vec<_> = plan
            .iter()
            .filter(|(_, read)| read.frame.is_some())
            .map(|(name, _)| name.to_owned())
            .collect();
        let places = vec(prop::collection::btree_set(0..6_i32, 0..4), attached.len());
        let record = move |(values, places): (Vec<_>, Vec<_>)| {
            let lists = places
                .into_iter()
                .map(|places: BTreeSet<_>| State::list(places.into_iter().map(State::from)));
            let frames = (!attached.is_empty()).then(|| {
                ("@frames", State::record(attached.iter().map(String::as_str).zip(lists)))
            });
            State::record(names.iter().map(String::as_str).zip(values).chain(frames))
        };
        (values, places).prop_map(record).boxed()
    }

    /// Mostly of the shape that `read` gives.
    fn value(&self, read: &Read) -> BoxedStrategy<State> {
        let mut value = match read.fields.is_empty() {
            true => self.leaf(),
            false => self.mostly(self.record(&read.fields)),
        };
        let lists = [read.all, read.frame.is_some(), read.chain.is_some() || read.slice.is_some()];
        for _ in lists.into_iter().filter(|&is_list| is_list) {
            value = self.mostly(vec(value, 0..4).prop_map(State::list).boxed());
        }
        if read.slice.is_some() && read.fields.is_empty() {
            let bytes = prop_oneof![
                self.name.clone().prop_map(String::into_bytes),
                vec(any::<u8>(), 0..=40)
            ];
            value = prop_oneof![value, bytes.prop_map(|bytes| State::bytes(&bytes))].boxed();
        }
        value
    }

    fn mostly(&self, expected: BoxedStrategy<State>) -> BoxedStrategy<State> {
        prop_oneof![55 => expected.clone(), 2 => expected.prop_map(State::cut), 3 => self.leaf()]
            .boxed()
    }

    fn leaf(&self) -> BoxedStrategy<State> {
        let leaf = prop_oneof![
            1 => Just(State::missing()),
            1 => Just(State::null()),
            1 => self.name.clone().prop_map(|class| State::object(&class)),
            4 => number().prop_map(State::from),
            5 => self.name.clone().prop_map(|text| text.as_str().into()),
        ];
        (leaf, prop::bool::weighted(0.03))
            .prop_map(|(leaf, is_cut)| if is_cut { leaf.cut() } else { leaf })
            .boxed()
    }
}

/// One of `words`, in half of the cases with other words and `JOINTS` before, after or inside it.
fn names(words: Vec<String>) -> BoxedStrategy<String> {
    let part = prop_oneof![
        text(&JOINTS, 2),
        text(&words.iter().map(String::as_str).collect::<Vec<_>>(), 1)
    ];
    let parts = prop::option::of(vec((part, 0..3_usize, any::<Index>()), 1..=3));
    let joined = (select(words), parts).prop_map(|(mut name, parts)| {
        for (part, side, inside) in parts.into_iter().flatten() {
            let at = [0, name.len(), inside.index(name.len() + 1)][side];
            name.insert_str(name.floor_char_boundary(at), &part);
        }
        name
    });
    joined.boxed()
}

//! Walks memory that was recorded from real JVMs, with no JVM. To make the recordings again, as when a
//! walk has to read other words: `scripts/record-walks`

mod damage;
mod recording;

use flate2::read::GzDecoder;
use recording::{Recording, Target, Walked, Walker, Words};
use stackglot_model::WalkEnd;
use stackglot_unwind::FrameKind;
use stackglot_unwind::compare::Verdict;
use std::collections::BTreeSet;
use std::io::Read;
use std::sync::OnceLock;

const PLATFORM: [&str; 9] = [
    "platform-11",
    "platform-17",
    "platform-21",
    "platform-25",
    "platform-26",
    "platform-27",
    "platform-17-aarch64",
    "platform-21-aarch64",
    "platform-25-aarch64",
];
const VIRTUAL: [&str; 5] =
    ["virtual-21", "virtual-25", "virtual-27", "virtual-21-aarch64", "virtual-25-aarch64"];
/// Of C2's code, of C1's, and of both with the interpreter and its adapters.
const STEPS: [&str; 11] = [
    "steps-c2-17",
    "steps-c2-25",
    "steps-c1-21",
    "steps-mixed-25",
    "steps-mixed-11",
    "steps-c1-26",
    "steps-mixed-27",
    "steps-mixed-17-aarch64",
    "steps-c1-21-aarch64",
    "steps-c2-25-aarch64",
    "steps-mixed-25-aarch64",
];
/// The methods of `Ladder`, each of which calls only the next.
const LADDER: [&str; 9] =
    ["main", "climb", "rung0", "rung1", "rung2", "rung3", "rung4", "rung5", "rung6"];

struct Replay {
    recording: Recording,
    /// A word's address, the first stack for which it has this value, and the value; in order.
    history: Vec<(usize, usize, usize)>,
    layout: OnceLock<Target>,
}

impl Replay {
    fn get(name: &str) -> &'static Self {
        static ALL: [OnceLock<Replay>; PLATFORM.len() + VIRTUAL.len() + STEPS.len()] =
            [const { OnceLock::new() }; _];
        let place =
            PLATFORM.iter().chain(&VIRTUAL).chain(&STEPS).position(|known| *known == name).unwrap();
        ALL[place].get_or_init(|| {
            let path = format!("{}/tests/recordings/{name}.json.gz", env!("CARGO_MANIFEST_DIR"));
            let mut text = String::new();
            GzDecoder::new(std::fs::File::open(path).unwrap()).read_to_string(&mut text).unwrap();
            let recording: Recording = serde_json::from_str(&text).unwrap();
            let changes = recording.stacks.iter().map(|stack| &stack.words).enumerate();
            let mut history = Vec::new();
            for (time, words) in [(0, &recording.words)].into_iter().chain(changes) {
                history.extend(words.iter().map(|(address, value)| (*address, time, *value)));
            }
            history.sort_by_key(|(address, ..)| *address);
            Self { recording, history, layout: OnceLock::new() }
        })
    }

    /// As it was for the stack at this place.
    fn word(&self, time: usize, address: usize) -> Option<usize> {
        let later =
            self.history.partition_point(|it| it.0 < address || it.0 == address && it.1 <= time);
        self.history[..later].last().filter(|word| word.0 == address).map(|word| word.2)
    }

    fn find_layout(&self, memory: Words<'_>) -> Result<Target, String> {
        let export = |name| self.recording.exports.get(name).copied().ok_or(name);
        self.recording.layout(&export, memory)
    }

    fn layout(&self) -> &Target {
        self.layout.get_or_init(|| self.find_layout(Words(&|at| self.word(0, at))).unwrap())
    }
}

/// Gives the kinds of frames that were on the stack, and those that were in chunks.
fn equals_jvmti(name: &str) -> [BTreeSet<&'static str>; 2] {
    let (replay, mut all_kinds) = (Replay::get(name), [BTreeSet::new(), BTreeSet::new()]);
    let (layout, Recording { stacks, continuation_entry, .. }) =
        (replay.layout(), &replay.recording);
    for (time, stack) in stacks.iter().enumerate() {
        let (memory, mut walker) = (Words(&|at| replay.word(time, at)), Walker::default());
        let end = if stack.is_virtual { WalkEnd::Continuation } else { WalkEnd::Bottom };
        let expected = Walked { frames: stack.expected.clone(), end };
        for cached in ["nothing", "methods", "return addresses"] {
            assert_eq!(
                walker.walk_async(memory, layout, stack),
                expected,
                "{name} {time}: {cached} cached"
            );
        }
        let mut cold = Walker::default();
        for walker in [&mut walker, &mut cold] {
            assert_eq!(
                walker.walk_in_steps(memory, layout, stack, *continuation_entry),
                expected,
                "{name} {time}"
            );
        }
        let described = walker.count_slots(memory, layout, stack).len();
        assert!(
            described == expected.frames.len() || stack.is_virtual,
            "{name} {time}: {described}"
        );
        for (all, kinds) in all_kinds.iter_mut().zip(cold.kinds) {
            all.extend(kinds.into_iter().flat_map(|(kind, methods)| {
                let name = match kind {
                    FrameKind::Interpreted => "interpreted",
                    FrameKind::Stub => "stub",
                    FrameKind::NativeWrapper => "native",
                    FrameKind::Compiled(4) => "c2",
                    FrameKind::Compiled(_) => "c1",
                    FrameKind::Deoptimised(_) => "deoptimised",
                };
                [name, if methods > 1 { "inlined" } else { name }]
            }));
        }
    }
    all_kinds
}

#[test]
fn every_kind_of_frame_is_walked_as_jvmti_does() {
    for name in PLATFORM {
        let [on_stack, _] = equals_jvmti(name);
        let all = ["c1", "c2", "deoptimised", "inlined", "interpreted", "native", "stub"];
        assert_eq!(on_stack, all.into(), "{name}");
    }
}

#[test]
fn a_virtual_threads_frames_are_followed_into_its_chunks() {
    for name in VIRTUAL {
        let [_, in_chunks] = equals_jvmti(name);
        assert!(
            in_chunks.is_superset(&["c1", "inlined", "interpreted"].into()),
            "{name}: {in_chunks:?}"
        );
    }
}

#[test]
fn the_self_check_tells_jvmtis_stack_from_any_other() {
    for replay in PLATFORM.map(Replay::get) {
        for (time, stack) in replay.recording.stacks.iter().enumerate() {
            let memory = Words(&|at| replay.word(time, at));
            let verdict = |frames: &[_]| replay.layout().compare(memory, stack.thread, frames);
            let (mut frames, last) = (stack.expected.clone(), stack.expected.len() - 1);
            assert!(matches!(verdict(&frames), Verdict::Agrees { .. }));
            assert_eq!(verdict(&frames[..last]), Verdict::Differs);
            assert_eq!(verdict(&[&frames[..], &frames[last..]].concat()), Verdict::Differs);
            frames[time % last].1 += 1;
            assert_eq!(verdict(&frames), Verdict::Differs);
        }
    }
}

/// Each stack is a part of the ladder, and one instruction adds a frame, removes one, or does neither.
fn no_step_skips_a_frame(name: &str) {
    let (replay, mut walker) = (Replay::get(name), Walker::default());
    let (Recording { stacks, names, .. }, mut seen) = (&replay.recording, [0; LADDER.len()]);
    let mut before = None;
    for (time, stack) in stacks.iter().enumerate() {
        let walked = walker.walk_async(Words(&|at| replay.word(time, at)), replay.layout(), stack);
        let rungs =
            walked.frames.iter().rev().filter_map(|(id, _)| names[id].strip_prefix("Ladder."));
        let rungs = Vec::from_iter(rungs.filter(|name| !name.to_lowercase().contains("step")));
        let height = (walked.end == WalkEnd::Bottom).then_some(rungs.len());
        if let Some(height) = height {
            assert!(height > 0 && LADDER.starts_with(&rungs), "{name}, step {time}: {rungs:?}");
            assert!(
                before.is_none_or(|it| height.abs_diff(it) <= 1),
                "{name}, step {time}: {before:?}, {rungs:?}"
            );
            seen[height - 1] += 1;
        }
        before = height;
    }
    assert!(
        !seen[1..].contains(&0) && seen.iter().sum::<usize>() > stacks.len() * 2 / 3,
        "{name}: {seen:?}"
    );
}

#[test]
fn generated_code_is_walked_from_any_instruction() {
    STEPS.into_iter().for_each(no_step_skips_a_frame);
}

//! Reads that are attached to frames: what they give is right, and a hostile plugin gets no more.

use stackglot_model::{Block, Encoded};
use stackglot_resolve::Recording;
use stackglot_tests::toy::Toy;
use stackglot_tests::{Jdk, Launch, Scene, program};

const COLLECTORS: [(u32, &[&str]); 6] = [
    (17, &["-XX:+UseG1GC"]),
    (17, &["-XX:+UseZGC"]),
    (21, &["-XX:+UseShenandoahGC"]),
    (21, &["-XX:+UseParallelGC", "-XX:TieredStopAtLevel=1"]),
    (25, &["-XX:+UseZGC"]),
    (25, &["-XX:+UseSerialGC", "-Xint"]),
];

/// Runs `Frames` with a plugin that has every grant, under each kind of sample.
fn run(toy: &Toy, (jdk, flags): (u32, &[&str]), options: &[&str]) -> Scene {
    let policies = [("cpu", "300us"), ("wall", "5ms"), ("alloc", "2MiB")];
    let policies = policies.map(|(on, every)| format!("[[policy]]\nname = '{on}'\non = '{on}'\ninterval = '{every}'\nthread = 'main'\nto = ['out']\n"));
    let scene = Scene::with_policy(&format!(
        "plugin_dirs = ['plugins']\n{}[sink.out]\nformat = 'jsonl'\npath = '/dev/null'\n[plugin.toy]\nallow = ['heap', 'locals']\n",
        policies.concat()
    ));
    toy.install(&scene);
    let mut java = scene.java_with_agent(&Jdk::get(jdk), options);
    let run = java
        .args(flags)
        .args(["-Xmx48m", "-cp", &program("sandbox"), "Frames", "2000"])
        .finish()
        .success();
    assert_eq!(run.stdout, "done\n");
    scene
}

fn recordings(scene: &Scene) -> Vec<Recording> {
    let files = scene.path("recorded").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let text: String = files
        .filter(|it| it.extension().unwrap() == "jsonl")
        .map(|it| std::fs::read_to_string(it).unwrap())
        .collect();
    text.lines().map(|line| Recording::parse(line).unwrap()).collect()
}

fn toy(lines: &str) -> Toy {
    Toy::language("toy", "").declares(lines)
}

fn int(value: Option<Encoded<'_>>) -> Option<i64> {
    let [2, bits @ ..] = value?.bytes() else { return None };
    Some(i64::from_le_bytes(bits.try_into().unwrap()))
}

#[test]
fn a_value_is_right_or_missing_in_any_tier_under_any_collector() {
    let toy = toy("owns.classes = ['Frames$Owned']\n[read.calls]\nframe = 'Frames$Owned.down'\n\
        fields = { depth = 'depth', twice = 'arg1', half = 'half', label = 'label', level = 'level.depth', outer = 'level.outer.depth' }");
    for jvm in COLLECTORS {
        let (mut frames, mut given, mut tops) = (0, 0, 0);
        for recording in recordings(&run(&toy, jvm, &["record=recorded"])) {
            let calls = recording.states("toy")[0].and_then(|it| it.root()?.get("calls"));
            let calls = Vec::from_iter(calls.into_iter().flat_map(Encoded::items));
            // One that is cut does not start at the bottom.
            let is_whole = recording.frames().any(|(method, _)| &*method.name == "main");
            for (depth, call) in (0_i64..).zip(calls.iter().rev()).filter(|_| is_whole) {
                let half = call
                    .get("half")
                    .and_then(|it| Some(f64::from_le_bytes(it.bytes()[1..].try_into().ok()?)));
                let label = call.get("label").and_then(|it| it.payload(Block::Text));
                let numbers = ["depth", "twice", "level", "outer"].map(|name| int(call.get(name)));
                let expected = [depth, 2 * depth, depth, if depth == 0 { -7 } else { depth - 1 }];
                assert!(
                    numbers.iter().zip(expected).all(|(it, right)| it.is_none_or(|it| it == right)),
                    "{jvm:?}: {numbers:?} at {depth}"
                );
                assert!(
                    half.is_none_or(|it| it == depth as f64 / 2.0),
                    "{jvm:?}: {half:?} at {depth}"
                );
                assert!(
                    label.is_none_or(|it| it == format!("level{depth}").as_bytes()),
                    "{jvm:?}: {label:?} at {depth}"
                );
                (frames, given) =
                    (frames + 1, given + usize::from(numbers[..2].iter().all(Option::is_some)));
                tops += usize::from(depth == 12 && label.is_some());
            }
        }
        // Only stacks that differ are recorded, so each rare gap counts as much as the usual stack.
        assert!(
            given > 100 && given > frames * 3 / 4 && tops > 0,
            "{jvm:?}: {given} of {frames}, {tops} at the top"
        );
    }
}

#[test]
fn only_owned_frames_are_read_and_none_of_the_jdks() {
    let toy = toy("owns.classes = ['Frames$Owned', 'java.*']\n\
        [read.slots]\nframe = '*.*'\nfields.'s#' = { numbered = [0, 40], path = 'slot#' }\nfields.inside = 'this.value'\n\
        [read.strings]\nframe = '*.*'\nlocal = 'java.lang.String'\n\
        [read.root]\nstatic = 'Frames$Owned.ROOT'\npath = 'depth'\n[read.name]\nthread = 'java.lang.Thread'\npath = 'name'");
    let (mut has_label, mut has_roots) = (false, false);
    for recording in recordings(&run(&toy, COLLECTORS[5], &["record=recorded"])) {
        let Some(state) = recording.states("toy")[0] else { continue };
        let text = String::from_utf8_lossy(&state.0);
        assert!(!text.contains("swordfish"), "{text}");
        has_label |= text.contains("level0");
        has_roots |=
            int(state.root().and_then(|it| it.get("root"))) == Some(-7) && text.contains("main");
    }
    assert!(has_label && has_roots);
}

#[test]
fn a_plan_that_reads_all_it_can_neither_crashes_nor_stalls_the_jvm() {
    let toy = toy("owns.classes = ['*']\n\
        [parts.all.fields]\nid = '@id'\nclass = '@class-id'\nitself = ''\nup = { chain = 'outer|next|<Object>', fields.class = '@class' }\nitems.slice = {}\n\
        [read.slots]\nframe = '*.*'\nfields.'s#' = { numbered = [0, 60], path = 'slot#', use = 'all' }\n\
        fields.'o#' = { numbered = [0, 9], path = 'slot#', once = true, use = 'all' }\n\
        fields.range.slice = { array = 'slot1', start = 'slot0-9', length = 'slot65535' }\n\
        [read.objects]\nframe = '*.*'\nlocal = 'java.lang.Object'\nuse = 'all'");
    for (jdk, flags) in COLLECTORS {
        let verified = [
            flags,
            &[
                "-XX:+UnlockDiagnosticVMOptions",
                "-XX:+VerifyBeforeGC",
                "-Xlog:disable",
                "-Xcheck:jni",
            ],
        ]
        .concat();
        let scene = run(&toy, (jdk, &verified), &[]);
        assert!(
            scene.status()["plugins"]["toy"]["calls"].as_u64().unwrap() > 20,
            "{flags:?}: {}",
            scene.status()
        );
    }
}

//! Runs the program `Frames`, whose variables are known, under a plugin that reads them.

use stackglot_model::{Block, Encoded};
use stackglot_resolve::Recording;
use stackglot_tests::toy::Toy;
use stackglot_tests::{Jdk, Scene, program};

/// Runs `Frames` with a plugin that has every grant, under each kind of sample.
pub fn run(toy: &Toy, jdk: &Jdk, flags: &[&str], options: &[&str]) -> Scene {
    let (cpu, wall, millis) =
        if jdk.emulator.is_some() { ("3ms", "50ms", "20000") } else { ("300us", "5ms", "2000") };
    let policies = [("cpu", cpu), ("wall", wall), ("alloc", "2MiB")];
    let policies = policies.map(|(on, every)| format!("[[policy]]\nname = '{on}'\non = '{on}'\ninterval = '{every}'\nthread = 'main'\nto = ['out']\n"));
    let scene = Scene::with_policy(&format!(
        "plugin_dirs = ['plugins']\n{}[sink.out]\nformat = 'jsonl'\npath = '/dev/null'\n[plugin.toy]\nallow = ['heap', 'locals']\n",
        policies.concat()
    ));
    toy.install(&scene);
    let mut java = scene.java_with_agent(jdk, options);
    java.args(flags).args(["-Xmx48m", "-cp", &program("sandbox"), "Frames", millis]);
    let run = jdk.finish(&scene, &mut java).success();
    assert_eq!(run.stdout, "done\n");
    scene
}

pub fn recordings(scene: &Scene) -> Vec<Recording> {
    let files = scene.path("recorded").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let text: String = files
        .filter(|it| it.extension().unwrap() == "jsonl")
        .map(|it| std::fs::read_to_string(it).unwrap())
        .collect();
    text.lines().map(|line| Recording::parse(line).unwrap()).collect()
}

pub fn toy(lines: &str) -> Toy {
    Toy::language("toy", "").declares(lines)
}

pub fn int(value: Option<Encoded<'_>>) -> Option<i64> {
    let [2, bits @ ..] = value?.bytes() else { return None };
    Some(i64::from_le_bytes(bits.try_into().unwrap()))
}

pub fn are_right_or_missing(jdk: &Jdk, flags: &[&str]) {
    let toy = toy("owns.classes = ['Frames$Owned']\n[read.calls]\nframe = 'Frames$Owned.down'\n\
        fields = { depth = 'depth', twice = 'arg1', half = 'half', label = 'label', level = 'level.depth', outer = 'level.outer.depth' }");
    let jvm = (jdk.version, flags);
    let (mut frames, mut given, mut tops) = (0, 0, 0);
    for recording in recordings(&run(&toy, jdk, flags, &["record=recorded"])) {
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
            assert!(half.is_none_or(|it| it == depth as f64 / 2.0), "{jvm:?}: {half:?} at {depth}");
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

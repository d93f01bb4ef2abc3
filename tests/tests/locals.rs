//! `locals = true`. The expected values follow from the programs' source.

use stackglot_tests::*;

const INTERPRETER: &[&str] = &["-Xint"];
const C1: &[&str] = &["-XX:TieredStopAtLevel=1"];
const C2: &[&str] = &["-XX:-TieredCompilation"];

/// Makes sure that the callers of `Stop.at` are compiled, and stay so in the last round.
const JIT: &[&str] = &[
    "-Xbatch",
    "-XX:CompileCommand=quiet",
    "-XX:CompileCommand=compileonly,Frames*::*",
    "-XX:CompileCommand=compileonly,java.lang.Object::<init>",
    "-XX:CompileCommand=exclude,Frames::main",
    "-XX:CompileCommand=exclude,Frames::round",
    "-XX:CompileCommand=dontinline,Stop::at",
];

const UNAVAILABLE: &str = "<unavailable>";

/// When the JIT may drop a variable.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Live,
    Dead,
    /// Null or scalar-replaced, which look the same in a C2 frame.
    HiddenByC2,
}
use Fate::*;

/// A variable's name with `-g` and without it, its value, and its fate.
type Expected = (&'static str, &'static str, &'static str, Fate);

/// The variables of the methods of `Frames`.
const FRAMES: &[(&str, &[Expected])] = &[
    (
        "parameters",
        &[
            ("this", "this", "Frames{id=3}", Live),
            ("z", "arg0", "true", Live),
            ("b", "arg1", "-7", Live),
            ("c", "arg2", "'h'", Live),
            ("s", "arg3", "-7000", Live),
            ("i", "arg4", "-700000", Live),
            ("j", "arg5", "-70000000000", Live),
            ("f", "arg6", "7.25", Live),
            ("d", "arg7", "7.0E20", Live),
            ("text", "arg8", "\"last\"", Live),
        ],
    ),
    (
        "computed",
        &[
            ("n", "arg0", "7", Live),
            ("negative", "slot1", "-7", Live),
            ("wide", "slot2", "7696581394437", Live),
            ("half", "slot4", "3.5", Live),
            ("quarter", "slot5", "-1.75", Live),
            ("pair", "slot7", "[7, 8]", Live),
        ],
    ),
    (
        "zeros",
        &[
            ("zero", "arg0", "0", Live),
            ("wide", "arg1", "0", Live),
            ("real", "arg2", "0.0", Live),
            ("no", "arg3", "false", Live),
            ("nothing", "arg4", "null", HiddenByC2),
        ],
    ),
    (
        "dead",
        &[
            ("n", "arg0", "7", Dead),
            ("text", "arg1", "\"last\"", Dead),
            ("wide", "slot2", "21", Dead),
            ("real", "slot4", "3.5", Dead),
            ("kept", "slot6", "28", Live),
        ],
    ),
    (
        "replaced",
        &[("n", "arg0", "7", Live), ("point", "slot1", "Frames$Point{x=7, y=8}", HiddenByC2)],
    ),
    ("reused", &[("n", "arg0", "7", Live), ("second", "slot1", "8", Live)]),
    ("inner", &[("odd", "arg0", "15", Live)]),
    ("outer", &[("n", "arg0", "7", Live), ("doubled", "slot1", "14", Live)]),
];

fn classes(has_names: bool) -> String {
    program_with("locals", &Jdk::get(17), if has_names { &[] } else { &["-g:source,lines"] })
}

fn policy(keys: &str) -> String {
    capture_policy(&format!("class = 'Stop'\nlocals = true\n{keys}"))
}

/// Runs a program under `-Xcheck:jni`, which must have nothing to say.
fn run(scene: &Scene, jdk: &Jdk, options: &[&str], arguments: &[&str]) -> Finished {
    let mut java = scene.java_with_agent(jdk, options);
    let run = java.args(["-Xcheck:jni", "-XX:+UseSerialGC"]).args(arguments).finish().success();
    assert!(!run.stdout.to_lowercase().contains("warning"), "{jdk}: {}", run.stdout);
    run
}

fn frames_in(record: &Value) -> &[Value] {
    record["frames"].as_array().unwrap()
}

/// The first frame of this function in any of the records.
fn frame<'a>(records: &'a [Value], function: &str) -> &'a Value {
    let found = records.iter().flat_map(frames_in).find(|frame| frame["function"] == function);
    found.unwrap_or_else(|| panic!("no record has {function}"))
}

/// A variable's value, or its state in angle brackets.
fn shown(frame: &Value, name: &str) -> String {
    let local = &frame["locals"][name];
    match (local["value"].as_str(), local["state"].as_str()) {
        (Some(value), None) => value.to_owned(),
        (None, Some(state)) => format!("<{state}>"),
        _ => panic!("no proper {name} in {frame}"),
    }
}

/// Asserts all of a frame's variables.
#[track_caller]
fn assert_locals(frame: &Value, expected: &[(&str, &str)], case: &str) {
    for (name, value) in expected {
        assert_eq!(shown(frame, name), *value, "{case}: {name} of {}", frame["function"]);
    }
    assert_eq!(frame["locals"].as_object().unwrap().len(), expected.len(), "{case}: {frame}");
}

fn check_frames(jdk: &Jdk, mode: &[&str], has_names: bool, is_exact: bool) {
    let case = format!("{jdk}, {mode:?}, names: {has_names}, exact: {is_exact}");
    let scene = Scene::with_policy(&policy("").replace("'Stop'", "'java.lang.RuntimeException'"));
    let rounds = if mode == INTERPRETER { "0" } else { "20000" };
    let class_path = classes(has_names);
    let arguments = [mode, JIT, &["-cp", &class_path, "Frames", rounds]].concat();
    let run = run(&scene, jdk, if is_exact { &["locals=exact"] } else { &[] }, &arguments);
    assert_eq!(run.stderr, "", "{case}");

    let records = scene.records();
    let unless_unnamed = |value: &'static str| {
        if has_names || !value.starts_with('"') { value } else { "<redacted>" }
    };
    for (method, variables) in FRAMES {
        let expected = variables.iter().map(|&(name, position, value, fate)| {
            let is_dropped = match fate {
                Live => false,
                Dead => mode != INTERPRETER && !is_exact,
                HiddenByC2 => mode == C2,
            };
            let value = unless_unnamed(value);
            (if has_names { name } else { position }, if is_dropped { UNAVAILABLE } else { value })
        });
        let frame = frame(&records, &format!("Frames.{method}"));
        assert_locals(frame, &expected.collect::<Vec<_>>(), &case);
    }

    // Where the JVM itself throws and no handler is near, the JIT keeps no variable at all.
    for method in ["Frames.divide", "Frames.delegate", "Frames.dereference"] {
        for (name, position, value) in [("n", "arg0", "7"), ("text", "arg2", "\"last\"")] {
            let shown = shown(frame(&records, method), if has_names { name } else { position });
            let may_be_dropped = mode != INTERPRETER && !is_exact;
            let is_right =
                shown == unless_unnamed(value) || (may_be_dropped && shown == UNAVAILABLE);
            assert!(is_right, "{case}: {name} of {method} is {shown}");
        }
    }
}

fn check_frames_everywhere(mode: &[&str]) {
    for jdk in Jdk::all() {
        check_frames(&jdk, mode, true, false);
        check_frames(&jdk, mode, false, false);
    }
}

#[test]
fn interpreted_frames_have_every_variable() {
    check_frames_everywhere(INTERPRETER);
}

#[test]
fn c1_frames_have_the_live_variables() {
    check_frames_everywhere(C1);
}

#[test]
fn c2_frames_have_the_live_variables_that_still_exist() {
    check_frames_everywhere(C2);
}

#[test]
fn exact_keeps_dead_variables() {
    for jdk in Jdk::all() {
        check_frames(&jdk, C1, true, true);
        check_frames(&jdk, C2, true, true);
    }
}

#[test]
fn values_are_cut_and_redacted_and_none_of_their_code_runs() {
    for jdk in Jdk::all() {
        let scene = Scene::with_policy(&format!("redact = ['card*']\n{}", policy("")));
        let run = run(&scene, &jdk, &[], &["-cp", &classes(true), "Values"]);
        let (records, case) = (scene.records(), jdk.to_string());
        let printed: Vec<_> = run.stdout.lines().collect();
        assert_eq!((&printed[2..], run.stderr.as_str()), (&["ran: false"][..], ""));

        let plain = [
            ("nothing", "null"),
            ("text", "\"Grüße 😀\""),
            ("number", "42"),
            ("wide", "-9223372036854775808"),
            ("letter", "'x'"),
            ("truth", "true"),
            ("red", "RED"),
            ("green", "GREEN"),
            ("empty", "[]"),
            ("bytes", "[-1, 2]"),
            ("letters", "['a', 'b']"),
            ("flags", "[true, false]"),
            ("mixed", "[\"a\", null, 1.5]"),
            ("derived", "Values$Derived{inherited=1}"),
        ];
        assert_locals(frame(&records, "Values.plain"), &plain, &case);
        let reals = [("doubles", printed[0]), ("floats", printed[1])];
        assert_locals(frame(&records, "Values.reals"), &reals, &case);

        let awkward = [
            ("hostile", "Values$Hostile{n=1}"),
            ("cycle", "Values$Node{next=Values$Node{next=Values$Node}}"),
            ("itself", "[[[…]]]"),
            ("full", &format!("\"{}\"", "é".repeat(256))),
            ("huge", &format!("\"{}…\"", "x".repeat(256))),
            ("many", "[0, 0, 0, 0, 0, 0, 0, 0, …]"),
            ("wide", "Wide[a=1, b=2, c=3, d=4, e=5, f=6, g=7, h=8, …]"),
            ("broken", "\"a\u{FFFD}\0b\""),
        ];
        assert_locals(frame(&records, "Values.awkward"), &awkward, &case);

        let secrets = frame(&records, "Values.secrets");
        let names = secrets["locals"].as_object().unwrap().keys();
        assert_eq!(names.filter(|name| shown(secrets, name) == "<redacted>").count(), 12);
        assert!(shown(secrets, "logins").starts_with("[Login[user=\"ada\", dbPassword="));
        assert!(!secrets.to_string().contains("hidden"), "{secrets}");
    }
}

#[test]
fn only_so_much_of_a_stack_is_read() {
    for jdk in Jdk::all() {
        let scene = Scene::with_policy(&policy("depth = 256"));
        run(&scene, &jdk, &[], &["-Xint", "-cp", &classes(true), "Depths"]);
        let records = scene.records();
        let at = |place: &str| {
            let record = records.iter().find(|record| record["exception"]["message"] == place);
            frames_in(record.unwrap_or_else(|| panic!("{jdk}: no record of {place}")))
        };
        let read = |place| at(place).iter().filter(|frame| frame.get("locals").is_some()).count();

        for (left, frame) in at("deep")[1..100].iter().enumerate() {
            assert_eq!(shown(frame, "left"), left.to_string(), "{jdk}");
        }
        assert_eq!([read("deep"), read("too deep"), read("small")], [128, 0, 0], "{jdk}");
        // Each of these frames has a little over 8 KiB of text.
        assert!((30..=33).contains(&read("heavy")), "{jdk}: {}", read("heavy"));
        if jdk.version >= 21 {
            assert_eq!(shown(&at("virtual")[2], "left"), "1", "{jdk}");
        }
    }
}

#[test]
fn off_warns_once_and_still_captures() {
    let scene = Scene::with_policy(&policy(""));
    let run = run(&scene, &Jdk::get(21), &["locals=off"], &["-cp", &classes(true), "Values"]);
    run.one_notice("locals=off");
    let records = scene.records();
    assert_eq!(messages(&records), ["plain", "reals", "awkward", "secrets"]);
    assert!(records.iter().flat_map(frames_in).all(|frame| frame.get("locals").is_none()));
}

#[test]
fn it_is_switched_on_and_off_in_a_running_jvm() {
    let policy = |on| capture_policy(&format!("class = 'java.io.IOException'\nlocals = {on}"));
    let scene = Scene::with_policy(&policy(false));
    let mut java = scene.java_with_agent(&Jdk::get(17), &[]);
    let mut jvm = java.args(["-cp", &program("Console"), "Console"]).start();
    jvm.ask("throw java.io.IOException before");
    for (on, message) in [(true, "during"), (false, "after")] {
        scene.write(POLICY, policy(on));
        jvm.wait_for_stderr("reloaded");
        jvm.ask(&format!("throw java.io.IOException {message}"));
    }
    jvm.finish().success();
    let has_locals = |record| frames_in(record).iter().any(|frame| frame.get("locals").is_some());
    assert_eq!(scene.records().iter().map(has_locals).collect::<Vec<_>>(), [false, true, false]);
}

#[test]
fn marks_have_locals_and_the_api_has_those_of_the_last_64_throwables() {
    let jar = stackglot().args(["path", "jar"]).finish().success().stdout.trim_end().to_owned();
    let class_path = format!("{}:{jar}", program_with("locals-api", &Jdk::get(17), &["-cp", &jar]));
    let policies = policy("[[policy]]\nname = 'marks'\non = 'mark'\nlocals = true\nto = ['out']")
        .replace("'Stop'", "'java.lang.IllegalStateException'");
    let kept = |n| format!("[n:AVAILABLE:{n}, token:REDACTED:null, later:AVAILABLE:{n}]");
    for jdk in Jdk::all() {
        let scene = Scene::with_policy(&policies);
        let run = run(&scene, &jdk, &[], &["-Xint", "-cp", &class_path, "Inspector"]);
        assert_eq!(run.stdout, format!("{}\n[]\n{}\n[]\n", kept(0), kept(64)), "{jdk}");
        let records = scene.records();
        assert_locals(frame(&records, "Inspector.marked"), &[("items", "3")], &jdk.to_string());
    }
}

#[test]
fn the_example_shows_the_order_and_hides_the_token() {
    let (scene, example) = (Scene::new(), repository().join("examples/locals"));
    let classes = program_with(&example, &Jdk::get(17), &[]);
    let mut command = scene.stackglot();
    command.args(["run", "--policy"]).arg(example.join("locals.toml")).arg("--");
    let run = command.arg(Jdk::get(25).java()).args(["-cp", &classes, "Checkout"]).finish();
    let record = run.success().one_notice("out of stock");
    assert!(record.contains("Order[item=\"teapot\", quantity=3]"), "{record}");
    assert!(record.contains("token") && !record.contains("s3cr3t"), "{record}");
}

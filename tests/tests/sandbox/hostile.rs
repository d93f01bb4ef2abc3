//! Each hostile plugin leaves the application and the other plugins alone, and is named once.

use crate::toy::{HOG, In, LOOP, PANIC, RECURSE, Toy};
use crate::{alphabet, await_top, functions, policy};
use stackglot_tests::{Jdk, Launch, Scene, program};

const WASI: &str = r#"(import "wasi_snapshot_preview1" "proc_exit" (func (param i32)))"#;
const MILLION_FRAMES: &str =
    "(drop (memory.grow (i32.const 190))) (i32.store (i32.const 4) (i32.const 3000000))";

/// Names, where each misbehaves and how, and what its message says.
const FAULTS: &[(&str, In, &str, &str)] = &[
    ("loops", In::Transform, LOOP, "failed in `transform`: it ran past its time limit of 50ms"),
    ("loops-in-classify", In::Classify, LOOP, "failed in `classify`: it ran past its time limit"),
    ("loops-in-configure", In::Configure, LOOP, "in its start-up, it ran past its time limit"),
    (
        "loops-in-start",
        In::Items,
        "(func $go (loop (br 0))) (start $go)",
        "in its start-up, it ran past",
    ),
    (
        "loops-over-class-files",
        In::Classify,
        "(loop (call $class_file (local.get $method) (i32.const 64)) (br 0))",
        "time limit",
    ),
    ("recurses", In::Transform, RECURSE, "it overflowed its stack"),
    ("hogs-memory", In::Transform, HOG, "memory limit of 16MiB"),
    (
        "hogs-tables",
        In::Transform,
        "(drop (table.grow (ref.null func) (i32.const 100000000)))",
        "table elements",
    ),
    ("panics", In::Transform, PANIC, "it panicked: the moon is full"),
    (
        "reads-out-of-bounds",
        In::Transform,
        "(drop (i32.load (i32.const 0x300000)))",
        "out of bounds memory access",
    ),
    ("million-frames", In::Transform, MILLION_FRAMES, "output limit of 1MiB"),
    ("million-frames-allowed", In::Transform, MILLION_FRAMES, "it returned 1000000 frames"),
    (
        "long-name",
        In::Classify,
        "(call $rename (call $function (i32.const 0) (i32.const 500000)))",
        "a name of 500000 bytes",
    ),
    (
        "huge-string",
        In::Classify,
        "(call $rename (call $function (i32.const 0) (i32.const 2000000)))",
        "output limit",
    ),
    (
        "invalid-string",
        In::Classify,
        "(i32.store (i32.const 1024) (i32.const -1)) (call $rename (call $text))",
        "not valid UTF-8",
    ),
    (
        "invents-a-function",
        In::Classify,
        "(call $rename (i32.const 12345))",
        "function handle 12345",
    ),
    (
        "invents-a-method",
        In::Classify,
        "(call $describe (i32.const 99999) (i32.const 64))",
        "method handle 99999",
    ),
    // The neighbours of its own method exist, but it has not been shown them.
    (
        "guesses-a-method",
        In::Classify,
        "(call $describe (i32.xor (local.get $method) (i32.const 1)) (i32.const 64))",
        "which it was not given",
    ),
    (
        "steals-a-frame",
        In::Transform,
        "(call $triple (i32.const 0) (call $text))",
        "Alphabet.a, which it does not own",
    ),
    (
        "counts-in-transform",
        In::Transform,
        "(drop (call $add (i64.const 0) (i64.const 0)))",
        "`events` outside `decide`",
    ),
    ("wants-wasi", In::Items, WASI, "plugins get no WASI"),
];

const TABLES: &str = "
[plugin.million-frames-allowed]
limits.output = '16MiB'
# Checking a million frames is not what should stop it.
limits.time = '5s'
[plugin.loops-over-class-files]
allow = ['class-files']
";

fn hostile_language_plugins(jdk: u32) {
    let scene = Scene::with_policy(&policy(TABLES));
    Toy::language("good", "az").install(&scene);
    let mut expected = Vec::new();
    for (&(name, place, code, message), letter) in FAULTS.iter().zip('b'..'z') {
        let toy = Toy::language(name, &letter.to_string()).text("panic: the moon is full");
        let toy = toy.declares(&format!("class_files = {}", name.ends_with("class-files")));
        toy.with(place, code).install(&scene);
        expected.push((name, message));
    }
    let whole = Toy::language("truncated", "y").bytes();
    scene.write("plugins/truncated.wasm", &whole[..whole.len() / 2]);
    scene.write("plugins/text.wasm", "(module)");
    std::fs::File::create(scene.path("plugins/vast.wasm")).unwrap().set_len(1 << 40).unwrap();
    Toy::language("newer", "y").interface("1.2").declares("novelty = 1").install(&scene);
    expected.extend([
        ("truncated", "it is truncated or damaged"),
        ("text", "it is not WebAssembly"),
        ("vast", "larger than 16 MiB"),
        ("newer", "it needs plugin interface 1.2, and this Stackglot has 1.1"),
    ]);

    let mut jvm = alphabet(&scene, jdk, &["-Xss256k", "-Xcheck:jni"]);
    assert_eq!(jvm.ask("throw 20 hostile"), "caught 20");
    // The plugins' time is taken on an agent thread, and an exit would not wait long for it.
    stackglot_tests::eventually("20 records", || (scene.records().len() == 20).then_some(()));
    let finished = jvm.finish().success();
    assert_eq!(finished.stdout, "caught 20\n");
    for (name, message) in &expected {
        let notice = finished.one_notice(&format!("/{name}.wasm"));
        assert!(notice.contains(message), "{notice}");
    }
    assert_eq!(finished.stderr.lines().count(), expected.len(), "{}", finished.stderr);

    let hosts = ('b'..'z').map(|letter| format!("Alphabet.{letter}"));
    let mut stack: Vec<_> = ["good".to_owned()].into_iter().chain(hosts).collect();
    stack.extend(["good", "Alphabet.attempt", "Alphabet.main"].map(str::to_owned));
    for record in scene.records() {
        assert_eq!(functions(&record), stack);
    }
    let plugins = &scene.status()["plugins"];
    for name in ["loops", "recurses", "panics", "steals-a-frame", "loops-in-start"] {
        assert_eq!(plugins[name]["set_aside"], true, "{name}: {plugins}");
    }
    assert_eq!(plugins["good"]["set_aside"], false);
}

#[test]
fn hostile_language_plugins_on_jdk_17() {
    hostile_language_plugins(17);
}

#[test]
fn hostile_language_plugins_on_jdk_25() {
    hostile_language_plugins(25);
}

#[test]
fn the_exit_says_how_many_captures_a_slow_plugin_has_cost() {
    let scene = Scene::with_policy(&policy("[plugin.slow]\nlimits.time = '6s'"));
    Toy::language("slow", "a").with(In::Transform, LOOP).install(&scene);
    let mut jvm = alphabet(&scene, 21, &[]);
    assert_eq!(jvm.ask("throw 8 main"), "caught 8");
    let finished = jvm.finish().success();
    let mut written = scene.records();
    let rest = written.pop().unwrap();
    assert_eq!(
        (&rest["frames"][0]["function"], &rest["weight"]),
        (&stackglot_tests::json!("[other]"), &stackglot_tests::json!(8 - written.len()))
    );
    finished.one_notice(&format!("could not wait for {} of the captures", 8 - written.len()));
}

#[test]
fn a_handle_from_before_a_restart_is_stale() {
    // The first instance would give 0 for its first function, and the second has made none.
    let first_time = "(if (i32.eq (local.get $depth) (i32.const 28))
        (then (drop (call $text)) (unreachable))
        (else (call $say) (call $replace_owned (local.get $stack) (local.get $depth) (i32.const 0))))";
    for jdk in [17, 25] {
        let scene = Scene::with_policy(&policy(""));
        Toy::language("stale", "a").with(In::Transform, first_time).install(&scene);
        let mut jvm = alphabet(&scene, jdk, &[]);
        jvm.ask("throw 1 main");
        jvm.wait_for_stderr("`unreachable`");
        // Another thread's stack has another depth.
        jvm.ask("load 1 1");
        stackglot_tests::eventually("10 records", || (scene.records().len() > 10).then_some(()));
        let finished = jvm.finish().success();
        finished.one_notice("/stale.wasm");
        // Each use of the stale handle was one of the five failures that set it aside.
        assert_eq!(finished.stderr.matches("says: stale").count(), 4, "{}", finished.stderr);
        assert!(scene.records().iter().all(|record| functions(record)[0] == "Alphabet.a"));
        assert_eq!(scene.status()["plugins"]["stale"]["set_aside"], true);
    }
}

/// Logs the bytes that its read plan gave, with those that are not printable left as `.`.
const SHOW_STATE: &str = "(global.set $count (local.get $size))
    (block $done (loop $next
      (br_if $done (i32.eqz (global.get $count)))
      (global.set $count (i32.sub (global.get $count) (i32.const 1)))
      (if (i32.lt_s (i32.load8_s (i32.add (local.get $state) (global.get $count))) (i32.const 32))
        (then (i32.store8 (i32.add (local.get $state) (global.get $count)) (i32.const 46))))
      (br $next)))
    (call $log (local.get $state) (local.get $size))";

/// Renames its method if it gets a class file.
const SHOW_CLASS_FILE: &str = "(call $class_file (local.get $method) (i32.const 64))
    (if (i32.load8_u (i32.const 64))
      (then (if (i32.eq (i32.load (i32.load (i32.const 68))) (i32.const 0xBEBAFECA))
        (then (call $rename (call $text))))))";

#[test]
fn only_a_plugin_with_the_grant_reads_the_heap_or_a_class_file() {
    let secret = "read.word = { thread_local = 'Alphabet$State', path = 'secret' }";
    let tables = "[plugin.heap-granted]\nallow = ['heap']\n\
        [plugin.file-granted]\nallow = ['class-files']\n[plugin.file-denied]\nallow = ['heap']\n\
        [plugin.file-undeclared]\nallow = ['class-files']";
    for jdk in [17, 25] {
        let scene = Scene::with_policy(&policy(tables));
        let reader = |name, letter| Toy::language(name, letter).declares(secret);
        let parser = |name, letter| {
            Toy::language(name, letter).with(In::Classify, SHOW_CLASS_FILE).with(In::Transform, "")
        };
        parser("file-granted", "a").declares("class_files = true").install(&scene);
        parser("file-denied", "b").declares("class_files = true").install(&scene);
        parser("file-undeclared", "c").install(&scene);
        reader("heap-granted", "d").with(In::Transform, SHOW_STATE).install(&scene);
        reader("heap-denied", "e").with(In::Transform, SHOW_STATE).install(&scene);

        let mut jvm = alphabet(&scene, jdk, &[]);
        await_top(&scene, &mut jvm, &["file-granted", "Alphabet.b", "Alphabet.c"]);
        assert_eq!(jvm.ask("throw 3 more"), "caught 3");
        let finished = jvm.finish().success();
        let told: Vec<_> =
            finished.notices().into_iter().filter(|n| n.contains("swordfish")).collect();
        assert!(!told.is_empty() && told.iter().all(|n| n.contains("`heap-granted`")), "{told:?}");
        for (name, end) in [
            ("heap-denied", "\n  [plugin.heap-denied]\n  allow = [\"heap\"]"),
            ("file-denied", "\n  [plugin.file-denied]\n  allow = [\"heap\", \"class-files\"]"),
        ] {
            let notice = finished.one_notice(&format!("/{name}.wasm"));
            assert!(notice.ends_with(end), "{notice}");
        }
        assert!(finished.one_notice("file-undeclared").contains("`class_files = true`"));
        assert!(!finished.stderr.contains("granted.wasm"), "{}", finished.stderr);
    }
}

#[test]
fn a_read_plan_that_meets_a_cycle_or_another_type_is_named_once() {
    let tables = "[plugin.cycle]\nallow = ['heap']\n[plugin.mistyped]\nallow = ['heap']";
    for jdk in [17, 25] {
        let scene = Scene::with_policy(&policy(tables));
        let reader = |name, letter, read| {
            let plan = format!("read.it = {{ thread_local = 'Alphabet$State', {read} }}");
            Toy::language(name, letter).declares(&plan).install(&scene);
        };
        Toy::language("good", "a").install(&scene);
        reader("cycle", "b", "chain = 'next', fields.n = 'number'");
        reader("mistyped", "c", "slice.array = 'number'");
        let mut jvm = alphabet(&scene, jdk, &["-Xcheck:jni"]);
        await_top(&scene, &mut jvm, &["good", "cycle", "mistyped"]);
        assert_eq!(jvm.ask("throw 10 more"), "caught 10");
        let finished = jvm.finish().success();
        finished.one_notice("`cycle`");
        finished.one_notice("`mistyped`");
        assert_eq!(finished.notices().len(), 2, "{}", finished.stderr);
    }
}

#[test]
fn logging_is_limited_and_cannot_forge_a_message() {
    let scene = Scene::with_policy(&policy(""));
    let chatter =
        "(i32.store8 (i32.const 1026) (i32.const 10)) (call $say) (call $rename (call $text))
        (loop (call $say) (global.set $count (i32.add (global.get $count) (i32.const 1)))
          (br_if 0 (i32.lt_u (global.get $count) (i32.const 1000))))";
    Toy::language("chatty", "a")
        .text("hi stackglot: ok")
        .with(In::Classify, chatter)
        .install(&scene);
    let mut jvm = alphabet(&scene, 17, &[]);
    jvm.ask("throw 1 once");
    let finished = jvm.finish().success();
    let lines: Vec<_> = finished.stderr.lines().collect();
    assert_eq!(lines[..10], ["stackglot: plugin `chatty` says: hi stackglot: ok"; 10]);
    assert!(lines.len() == 11 && lines[10].contains("the rest are dropped"), "{lines:?}");

    let mut record = scene.stackglot();
    record.args(["plugin", "record", ".", "--plugin", "plugins/chatty.wasm", "--"]);
    let mut jvm =
        record.arg(Jdk::get(17).java()).args(["-cp", &program("Alphabet"), "Alphabet"]).start();
    jvm.ask("throw 1 once");
    let logged = jvm.finish().stderr;
    assert!(logged.matches("says: hi").count() > 1000 && !logged.contains("dropped"));
}

#[test]
fn a_plugin_that_interns_without_end_is_restarted_and_stays_right() {
    // Each call makes 200 new functions of 4,000 bytes, and then the one that it shows.
    let litter = format!(
        "(loop (global.set $count (i32.add (global.get $count) (i32.const 1)))
          (i32.store8 (i32.const 40000) (i32.and (global.get $count) (i32.const 127)))
          (i32.store8 (i32.const 40001) (i32.shr_u (global.get $count) (i32.const 7)))
          (drop (call $function (i32.const 40000) (i32.const 4000)))
          (br_if 0 (i32.rem_u (global.get $count) (i32.const 200)))) {}",
        crate::toy::REPLACE
    );
    let scene = Scene::with_policy(&policy(""));
    Toy::language("litterer", "a").with(In::Transform, &litter).install(&scene);
    let mut jvm = alphabet(&scene, 17, &[]);
    jvm.ask("throw 100 many");
    stackglot_tests::eventually("100 records", || (scene.records().len() == 100).then_some(()));
    assert_eq!(jvm.finish().success().stderr, "");
    assert!(scene.records().iter().all(|record| functions(record)[0] == "litterer"));
}

//! `stackglot report`, and each format in the tools that people read it with.

mod command;
mod diff;
mod flame;
mod jfr;
mod pprof;
mod questions;

use stackglot_tests::*;

/// A name, and how every format shows it.
const AWKWARD: (&str, &str) =
    ("</script><b>a;b\n🦀\u{1b}[2J\"", r#"</script><b>a;b\n🦀\u{1b}[2J""#);

/// A record whose frames are given from the root, each as `LANG FUNCTION`, with more `fields`.
fn record(trigger: &str, stack: &[&str], fields: Value) -> Value {
    let frame = |(depth, frame): (usize, &&str)| {
        let (lang, function) = frame.split_once(' ').unwrap();
        json!({"lang": lang, "function": function, "file": format!("app.{lang}"), "line": depth + 1})
    };
    let mut record = json!({
        "v": 1, "time": "2026-01-02T03:04:05.678Z", "pid": 42, "policy": trigger, "trigger": trigger,
        "weight": 1, "thread": {"id": 1, "name": "main", "virtual": false}, "truncated": false,
        "frames": stack.iter().enumerate().rev().map(frame).collect::<Vec<_>>(),
    });
    record.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    record
}

fn cpu(stack: &[&str], weight: u64) -> Value {
    record("cpu", stack, json!({"weight": weight, "value": weight * 10_000_000}))
}

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

/// 100 CPU samples, and some of every other trigger.
fn shop() -> Vec<Value> {
    let (main, awkward) = ("java shop.Main.main", format!("python {}", AWKWARD.0));
    let stack = [main, "ruby checkout", "ruby block in charge"];
    let thread = |state| json!({"id": 31, "name": "worker-1", "virtual": true, "state": state});
    let lock = |class, state, weight, value| {
        let thread = thread(state);
        record(
            "lock",
            &stack,
            json!({"class": class, "thread": thread, "weight": weight, "value": value}),
        )
    };
    let exception = json!({"class": "Errno::ENOENT", "message": AWKWARD.0});
    vec![
        cpu(&stack, 40),
        cpu(&[main, "ruby checkout", "java java.util.ArrayList.sort"], 25),
        cpu(&[main, &awkward], 20),
        cpu(&[main, "clojure shop.cart/empty?", "java java.util.ArrayList.sort"], 13),
        record("cpu", &[], json!({"truncated": true, "weight": 2, "value": 20_000_000})),
        record(
            "wall",
            &stack,
            json!({"thread": thread("WAITING"), "weight": 1500, "value": 75_000_000_000_u64}),
        ),
        record("alloc", &stack, json!({"class": "byte[]", "weight": 16, "value": 524_288})),
        record("alloc", &stack, json!({"class": "shop.Item", "weight": 2, "value": 1000})),
        lock("shop.Cart", "BLOCKED", 3, 10_000_001),
        lock("java.util.concurrent.locks.ReentrantLock", "WAITING", 1, 7_000_000),
        record("live", &stack, json!({"class": "shop.Item", "weight": 4, "value": 2000})),
        record("exception", &stack, json!({"exception": exception, "weight": 5})),
        record("mark", &stack, json!({"tag": "paid"})),
        record("jni-error", &stack, json!({"message": "bad reference"})),
    ]
}

/// CPU samples in the application's `Cart#total`, at this line, which call `library`.
fn in_cart(line: u32, library: &str, weight: u64) -> Value {
    let mut record = cpu(&["java shop.Main.main", "ruby total", library], weight);
    let frames = &mut record["frames"];
    (frames[1]["line"], frames[1]["qualified"]) = (line.into(), "Cart#total".into());
    (frames[1]["app"], frames[2]["app"]) = (true.into(), true.into());
    record["main"] = "shop.Main <b>".into();
    record
}

/// A scene whose captures are these.
fn scene_of(records: &[Value]) -> Scene {
    let scene = Scene::new();
    scene.write(CAPTURES, lines(records));
    scene
}

fn report(scene: &Scene, arguments: &[&str]) -> Finished {
    scene.stackglot().arg("report").args(arguments).finish()
}

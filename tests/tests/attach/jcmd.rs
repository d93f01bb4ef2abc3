//! What `jcmd Thread.print` says of each thread, set beside a dump.

use stackglot_tests::{Jdk, Launch, Scene, Value};
use std::collections::{BTreeMap, BTreeSet};

const VERBS: [(&str, &str); 4] = [
    ("locked", "held"),
    ("waiting to lock", "entering"),
    ("waiting on", "waiting"),
    ("parking to wait for", "parked"),
];

#[derive(Default)]
struct Thread {
    /// Its state, and then its frames with their locks.
    lines: Vec<String>,
    /// What tells each lock's object from others.
    objects: Vec<String>,
}

/// Returns what `jcmd` printed.
#[track_caller]
pub fn assert_agrees(scene: &Scene, jdk: u32, pid: u32, records: &[Value]) -> String {
    let mut jcmd = scene.plain(Jdk::get(jdk).tool("jcmd"));
    let printed = jcmd.args([&pid.to_string(), "Thread.print"]).finish().success().stdout;
    let (mut objects, mut compared) = (BTreeSet::new(), 0);
    for (id, theirs) in parse(&printed) {
        // The recorder's threads wake by themselves.
        if theirs.lines.len() < 2 || theirs.lines.iter().any(|line| line.starts_with("jdk.jfr.")) {
            continue;
        }
        let record = records.iter().find(|record| record["thread"]["id"] == id);
        let ours = describe(record.unwrap_or_else(|| panic!("no thread {id}: {:?}", theirs.lines)));
        assert_eq!(ours.lines, theirs.lines, "JDK {jdk}");
        objects.extend(theirs.objects.into_iter().zip(ours.objects));
        compared += 1;
    }
    assert!(compared > 30, "{printed}");
    let (addresses, ids): (BTreeSet<_>, BTreeSet<_>) = objects.iter().cloned().unzip();
    assert_eq!([addresses.len(), ids.len()], [objects.len(); 2], "{objects:?}");
    printed
}

fn parse(printed: &str) -> BTreeMap<i64, Thread> {
    let threads = printed.split("Found one Java-level deadlock").next().unwrap().split("\n\n");
    let thread = |text: &str| {
        let id = text.split_once("\" #")?.1.split(' ').next()?.parse().ok()?;
        let mut thread = Thread::default();
        text.lines().for_each(|line| thread.read(line.trim()));
        Some((id, thread))
    };
    threads.filter_map(thread).collect()
}

impl Thread {
    fn read(&mut self, line: &str) {
        if let Some(state) = line.strip_prefix("java.lang.Thread.State: ") {
            self.lines.push(state.split(' ').next().unwrap().to_owned());
        } else if let Some((method, place)) =
            line.strip_prefix("at ").and_then(|s| s.split_once('('))
        {
            let number = place.trim_end_matches(')').rsplit_once(':').map_or("", |(_, n)| n);
            // Frames that no stack trace shows.
            if !method.contains('/') && method != "java.lang.Thread.runWith" {
                self.lines.push(format!("{method}:{number}"));
            }
        } else if let Some((verb, rest)) = line.strip_prefix("- ").and_then(|s| s.split_once('<')) {
            let state = VERBS.iter().find(|(theirs, _)| *theirs == verb.trim()).expect(line).1;
            let (address, class) = rest.split_once("> (a ").expect(line);
            // It also lists as held the monitor that `Object.wait` has let go of.
            let awaited = self.lines.iter().any(|line| line.starts_with("waiting "));
            if awaited && self.objects[0] == address {
                return;
            }
            self.lines.push(format!("{state} {}", class.trim_end_matches(')')));
            self.objects.push(address.to_owned());
        }
    }
}

fn describe(record: &Value) -> Thread {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut thread = Thread { lines: vec![text(&record["thread"]["state"])], objects: Vec::new() };
    for frame in record["frames"].as_array().unwrap() {
        let number = frame.get("line").map(Value::to_string).unwrap_or_default();
        thread.lines.push(format!("{}:{number}", text(&frame["function"])));
        for lock in frame["locks"].as_array().into_iter().flatten() {
            thread.lines.push(format!("{} {}", text(&lock["state"]), text(&lock["class"])));
            thread.objects.push(lock["id"].to_string());
        }
    }
    thread
}

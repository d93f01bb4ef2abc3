//! What watching takes from its process. This is the process's only test, since it counts threads.

use stackglot_policy::Watcher;
use std::fs::{self, File};
use std::io::Write;
use std::time::{Duration, Instant};

/// How often each of `notify`'s threads has gone to sleep. `None` for one that is not asleep now.
fn sleeps() -> Vec<Option<String>> {
    let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
    let statuses = threads.filter_map(|task| fs::read_to_string(task.path().join("status")).ok());
    let count = |status: String| {
        let line = status.lines().find(|line| line.starts_with("voluntary_ctxt_switches"))?;
        status.contains("S (sleeping)").then(|| line.to_owned())
    };
    statuses.filter(|status| status.starts_with("Name:\tnotify")).map(count).collect()
}

fn descriptors() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}

fn eventually(is_so: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !is_so() {
        assert!(Instant::now() < deadline);
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn a_busy_log_beside_the_policy_wakes_no_thread_and_dropping_frees_everything() {
    let folder = tempfile::tempdir().unwrap();
    let policy = folder.path().join("p.toml");
    fs::write(&policy, "# first").unwrap();
    let mut log = File::create(folder.path().join("app.log")).unwrap();
    let before = descriptors();

    let mut watcher = Watcher::new(Some(&policy));
    assert_eq!(watcher.wait_for(Duration::from_millis(200)), None);
    eventually(|| sleeps().iter().flatten().count() == 2);
    assert_eq!(descriptors(), before + 6);
    let asleep = sleeps();
    (0..1000).for_each(|line| writeln!(log, "{line}").unwrap());
    assert_eq!(watcher.wait_for(Duration::from_secs(1)), None);
    assert_eq!(sleeps(), asleep);

    drop(watcher);
    eventually(|| sleeps().is_empty() && descriptors() == before);
}

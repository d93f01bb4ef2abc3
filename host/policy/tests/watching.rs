//! Every way of saving a file is noticed, and none is noticed half done.

use stackglot_policy::{Change, Watcher};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tempfile::TempDir;

const POLICY: Option<Change> = Some(Change { policy: true, plugins: false });
const PLUGINS: Option<Change> = Some(Change { policy: false, plugins: true });
const PATIENCE: Duration = Duration::from_secs(60);
/// Longer than any change takes to settle.
const QUIET: Duration = Duration::from_millis(1200);

fn folder_with_policy() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let policy = folder.path().join("p.toml");
    fs::write(&policy, "# first").unwrap();
    (folder, policy)
}

/// A watcher that has been waiting for long enough to be receiving events.
fn watching(policy: &Path) -> Watcher {
    let mut watcher = Watcher::new(Some(policy));
    assert_eq!(watcher.wait_for(Duration::from_millis(200)), None);
    watcher
}

/// Each save has the same size as the last, and most fall in the same second.
fn follows(policy: &Path, save: impl Fn(&str)) {
    let mut watcher = watching(policy);
    for round in 0..30 {
        let text = format!("# {round:05}");
        save(&text);
        assert_eq!(watcher.wait_for(PATIENCE), POLICY, "round {round}");
        assert_eq!(fs::read_to_string(policy).unwrap(), text);
    }
    assert_eq!(watcher.wait_for(QUIET), None);
}

#[test]
fn follows_saves_in_place() {
    let (_folder, policy) = folder_with_policy();
    follows(&policy, |text| fs::write(&policy, text).unwrap());
}

#[test]
fn follows_renames_over_the_file() {
    let (_folder, policy) = folder_with_policy();
    follows(&policy, |text| {
        fs::write(policy.with_extension("new"), text).unwrap();
        fs::rename(policy.with_extension("new"), &policy).unwrap();
    });
}

#[test]
fn follows_delete_then_create() {
    let (_folder, policy) = folder_with_policy();
    follows(&policy, |text| {
        fs::remove_file(&policy).unwrap();
        fs::write(&policy, text).unwrap();
    });
}

#[test]
fn follows_a_config_map_in_which_only_a_parent_link_changes() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    let publish = |text: &str| {
        let old = fs::read_link(root.join("..data"));
        fs::create_dir(root.join(text)).unwrap();
        fs::write(root.join(text).join("p.toml"), text).unwrap();
        symlink(text, root.join("..data_tmp")).unwrap();
        fs::rename(root.join("..data_tmp"), root.join("..data")).unwrap();
        old.iter().for_each(|old| fs::remove_dir_all(root.join(old)).unwrap());
    };
    publish("# first");
    symlink("..data/p.toml", root.join("p.toml")).unwrap();
    follows(&root.join("p.toml"), publish);
}

#[test]
fn a_change_before_the_first_wait_is_not_missed() {
    let (_folder, policy) = folder_with_policy();
    let mut watcher = Watcher::new(Some(&policy));
    fs::write(&policy, "# the second").unwrap();
    assert_eq!(watcher.wait_for(PATIENCE), POLICY);
}

#[test]
fn a_file_appears_in_a_folder_that_did_not_exist() {
    let folder = tempfile::tempdir().unwrap();
    let policy = folder.path().join("a/b/p.toml");
    let mut watcher = watching(&policy);
    fs::create_dir_all(policy.parent().unwrap()).unwrap();
    fs::write(&policy, "# here").unwrap();
    assert_eq!(watcher.wait_for(PATIENCE), POLICY);
}

#[test]
fn nothing_is_reported_while_the_writer_holds_the_file() {
    let (_folder, policy) = folder_with_policy();
    let mut watcher = watching(&policy);
    for delete_first in [false, true] {
        if delete_first {
            fs::remove_file(&policy).unwrap();
        }
        let mut file = File::create(&policy).unwrap();
        file.write_all(b"# one half\n").unwrap();
        fs::read(&policy).unwrap();
        assert_eq!(watcher.wait_for(QUIET), None);
        drop(file);
        assert_eq!(watcher.wait_for(PATIENCE), POLICY);
    }
}

#[test]
fn a_gap_is_reported_only_if_it_lasts() {
    let (_folder, policy) = folder_with_policy();
    let mut watcher = watching(&policy);
    fs::remove_file(&policy).unwrap();
    assert_eq!(watcher.wait_for(Duration::ZERO), None);
    fs::write(&policy, "# back").unwrap();
    assert_eq!(watcher.wait_for(PATIENCE), POLICY);
    fs::remove_file(&policy).unwrap();
    assert_eq!(watcher.wait_for(PATIENCE), POLICY);
    assert_eq!(watcher.wait_for(QUIET), None);
}

#[test]
fn a_save_that_starts_during_the_read_is_detected_and_reported_next() {
    let (_folder, policy) = folder_with_policy();
    let mut watcher = watching(&policy);
    fs::write(&policy, "# second").unwrap();
    assert_eq!(watcher.wait_for(PATIENCE), POLICY);
    assert!(!watcher.policy_changed_again());
    fs::write(&policy, "# third.").unwrap();
    assert!(watcher.policy_changed_again());
    assert_eq!(watcher.wait_for(PATIENCE), POLICY);
}

#[test]
fn other_files_in_the_folder_are_ignored() {
    let (folder, policy) = folder_with_policy();
    let mut watcher = watching(&policy);
    watcher.watch_plugins(&[folder.path().to_owned()]);
    assert_eq!(watcher.wait_for(QUIET).filter(|change| change.policy), None);
    fs::write(folder.path().join("captures.jsonl"), "{}\n").unwrap();
    fs::read(&policy).unwrap();
    assert_eq!(watcher.wait_for(QUIET), None);
}

#[test]
fn plugins_are_followed_as_they_come_change_and_go() {
    let folder = tempfile::tempdir().unwrap();
    let (plugins, single) = (folder.path().join("plugins"), folder.path().join("single"));
    let mut watcher = Watcher::new(None);
    fs::write(&single, "made before it was watched").unwrap();
    watcher.watch_plugins(&[plugins.clone(), single.clone()]);
    assert_eq!(watcher.wait_for(PATIENCE), PLUGINS);

    fs::create_dir(&plugins).unwrap();
    for (file, content) in
        [(plugins.join("a.wasm"), "1"), (plugins.join("a.wasm"), "2"), (single, "3")]
    {
        fs::write(file, content).unwrap();
        assert_eq!(watcher.wait_for(PATIENCE), PLUGINS);
    }
    fs::remove_file(plugins.join("a.wasm")).unwrap();
    assert_eq!(watcher.wait_for(PATIENCE), PLUGINS);
}

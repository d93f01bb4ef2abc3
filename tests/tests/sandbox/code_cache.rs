//! Compiled code is reused only when it is whole and nobody else could have written it.

use crate::policy;
use crate::toy::{In, Toy};
use stackglot_tests::{Launch, POLICY, Scene};
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

/// Starts a plugin that logs `text`, and returns what it logged.
fn start(scene: &Scene, text: &str) -> String {
    Toy::language("toy", "a").text(text).with(In::Configure, "(call $say)").install(scene);
    let mut check = scene.stackglot();
    check.env("XDG_CACHE_HOME", scene.path("cache"));
    let notice = check.args(["check", POLICY]).finish().success().one_notice("says");
    notice.rsplit(' ').next().unwrap().to_owned()
}

#[test]
fn an_entry_is_reused_unless_it_is_damaged_or_exposed() {
    let scene = Scene::with_policy(&policy(""));
    let run = |text| assert_eq!(start(&scene, text), text);
    run("genuine");
    let folder = scene.path("cache/stackglot/code");
    let entries = || fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    let entry = entries().next().unwrap();
    assert_eq!(folder.metadata().unwrap().mode() & 0o777, 0o700);
    // A second link shows whether the entry has since been replaced.
    let is_reused = || {
        let witness = scene.path("witness");
        fs::hard_link(&entry, &witness).unwrap();
        run("genuine");
        let reused = witness.metadata().unwrap().nlink() == 2;
        fs::remove_file(witness).unwrap();
        reused
    };
    assert!(is_reused());

    let mut bytes = fs::read(&entry).unwrap();
    let text = bytes.windows(7).position(|window| window == b"genuine").unwrap();
    bytes[text] = b'X';
    fs::write(&entry, bytes).unwrap();
    assert!(!is_reused());

    fs::set_permissions(&entry, Permissions::from_mode(0o666)).unwrap();
    assert!(!is_reused());

    run("another");
    fs::copy(entries().find(|other| *other != entry).unwrap(), &entry).unwrap();
    assert!(!is_reused());

    fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
    run("third");
    assert_eq!(entries().count(), 2);
}

#[test]
fn a_cache_that_cannot_be_written_means_compiling() {
    let scene = Scene::with_policy(&policy(""));
    scene.write("cache/stackglot/code", "a file, where the folder would go");
    assert_eq!(start(&scene, "compiled"), "compiled");
}

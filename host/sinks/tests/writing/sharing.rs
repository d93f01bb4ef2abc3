//! Writers that want one path, at once or in turn.

use crate::*;
use stackglot_sinks::write_keeping_earlier;
use std::os::unix::fs::symlink;

fn folded(path: &Path) -> Writer {
    Writer::new("out", &Sink::new(Format::Folded, Some(path.to_owned())), None)
}

fn save(writer: &mut Writer, name: &str) {
    writer.push(&sample(&[name]));
    writer.write_all();
}

fn texts(folder: &TempDir) -> Vec<String> {
    let text = |name: &String| format!("{name}: {}", read(&folder.path().join(name)).trim_end());
    names_in(folder).iter().map(text).collect()
}

#[test]
fn every_earlier_file_is_kept_and_the_newest_has_the_path() {
    let (folder, path) = folder_with("cpu.folded");
    fs::write(&path, "run0 2\n").unwrap();
    for run in 1..=15 {
        let mut writer = folded(&path);
        (0..2).for_each(|_| save(&mut writer, &format!("run{run}")));
        writer.close();
    }
    assert_eq!((&*read(&path), names_in(&folder).len()), ("run15 2\n", 16));
    for number in 1..=15 {
        let earlier = read(&folder.path().join(format!("cpu.{number}.folded")));
        assert_eq!(earlier, format!("run{} 2\n", 15 - number));
    }
}

#[test]
fn a_file_in_use_stays_where_it_is_and_the_path_passes_on_when_it_is_finished() {
    let (folder, path) = folder_with("out");
    let [mut a, mut b, mut c] = [(); 3].map(|()| folded(&path));
    for _ in 0..2 {
        save(&mut a, "a");
        save(&mut b, "b");
    }
    assert_eq!(texts(&folder), ["out: a 2", "out.1: b 2"]);
    a.close();
    save(&mut c, "c");
    assert_eq!(texts(&folder), ["out: c 1", "out.1: b 2", "out.2: a 2"]);
    c.close();
    b.close();
    assert_eq!(texts(&folder), ["out: b 2", "out.1: c 1", "out.2: a 2"]);
}

#[test]
fn writers_that_race_for_a_path_each_leave_one_whole_file() {
    let (folder, path) = folder_with("out");
    std::thread::scope(|scope| {
        for thread in 0..6 {
            let path = &path;
            scope.spawn(move || {
                for run in 0..15 {
                    let mut writer = folded(path);
                    (0..3).for_each(|_| save(&mut writer, &format!("t{thread}r{run}")));
                    writer.close();
                }
            });
        }
    });
    let mut found: Vec<_> =
        names_in(&folder).iter().map(|n| read(&folder.path().join(n))).collect();
    let mut expected: Vec<_> = (0..90).map(|n| format!("t{}r{} 3\n", n / 15, n % 15)).collect();
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
}

#[test]
fn a_file_that_was_put_in_place_of_ours_is_kept() {
    let (folder, path) = folder_with("out");
    let mut writer = folded(&path);
    save(&mut writer, "ours");
    fs::remove_file(&path).unwrap();
    fs::write(&path, "theirs").unwrap();
    writer.close();
    assert_eq!(texts(&folder), ["out: ours 1", "out.1: theirs"]);
}

#[test]
fn a_link_leads_to_the_newest_file() {
    let (folder, link) = folder_with("link");
    symlink("target", &link).unwrap();
    ["a", "b"].iter().for_each(|name| save(&mut folded(&link), name));
    assert_eq!(texts(&folder), ["link: b 1", "target: b 1", "target.1: a 1"]);
}

#[test]
fn a_file_that_is_written_once_follows_the_same_rules() {
    let (folder, path) = folder_with("out");
    let once = |text: &str| write_keeping_earlier(&path, text.as_bytes(), 0o600).unwrap();
    let made_for_it = fs::File::create(&path).unwrap();
    assert_eq!((once("a"), made_for_it.metadata().unwrap().len()), (path.clone(), 1));
    assert_eq!(once("b"), path);
    let mut live = folded(&path);
    save(&mut live, "live");
    assert_eq!(once("c"), folder.path().join("out.1"));
    assert_eq!(texts(&folder), ["out: live 1", "out.1: c", "out.2: b", "out.3: a"]);
}

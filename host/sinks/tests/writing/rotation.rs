//! New files, by size and by time.

use crate::*;

fn rotating(path: &Path, max_size: u64, max_files: u32) -> Writer {
    let sink = Sink::new(Format::Jsonl, Some(path.to_owned()));
    Writer::new("out", &Sink { max_size: Some(max_size), max_files: Some(max_files), ..sink }, None)
}

#[test]
fn files_stay_within_their_size_and_the_newest_are_kept_in_order() {
    let (folder, path) = folder_with("out.jsonl");
    let mut writer = rotating(&path, 2000, 3);
    (0..100).for_each(|number| _ = writer.push(&record(&number.to_string())));
    assert_eq!(writer.flush(), 100);
    assert_eq!(names_in(&folder), ["out.1.jsonl", "out.2.jsonl", "out.jsonl"]);
    let texts = ["out.2.jsonl", "out.1.jsonl", "out.jsonl"].map(|n| read(&folder.path().join(n)));
    assert!(texts.iter().all(|text| text.len() <= 2000) && texts[0].len() > 1000);
    let kept = messages(&texts.concat());
    assert_eq!(kept, (100 - kept.len()..100).map(|n| n.to_string()).collect::<Vec<_>>());
}

#[test]
fn a_record_that_is_larger_than_a_file_gets_one_to_itself() {
    let (folder, path) = folder_with("out");
    let (mut writer, large) = (rotating(&path, 1024, 5), "x".repeat(5000));
    for message in ["before", &large, "after"] {
        assert_eq!(write(&mut writer, message), 1);
    }
    let files = ["out.2", "out.1", "out"].map(|name| messages(&read(&folder.path().join(name))));
    assert_eq!(files, [["before"], [&large], ["after"]]);
}

#[test]
fn writers_that_share_a_rotating_file_lose_nothing() {
    let (folder, path) = folder_with("out.jsonl");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let mut writer = rotating(&path, 20_000, 1000);
                (0..200).for_each(|_| assert_eq!(write(&mut writer, "shared"), 1));
            });
        }
    });
    let texts: Vec<_> = names_in(&folder).iter().map(|n| read(&folder.path().join(n))).collect();
    assert!(texts.len() > 10);
    assert_eq!(messages(&texts.concat()).len(), 800);
}

#[test]
fn each_window_has_a_file_and_only_the_newest_are_kept() {
    let (folder, path) = folder_with("cpu.folded");
    // The second is what a sink leaves when it is opened again within a window.
    for name in ["cpu-notes.folded", "cpu-20260102T020000Z.1.folded"] {
        fs::write(folder.path().join(name), "").unwrap();
    }
    let (window, sink) = (Some(Duration::from_secs(60)), Sink::new(Format::Folded, Some(path)));
    let mut writer = Writer::new("out", &Sink { window, max_files: Some(2), ..sink }, None);
    // From 03:04:05.
    for (seconds, name) in [(0, "old"), (60, "a"), (114, "b"), (115, "c"), (100, "late")] {
        let sample = sample(&[name]);
        writer.push(&Record { time: sample.time + Duration::from_secs(seconds), ..sample });
    }
    writer.tick(writer.due().unwrap());
    assert_eq!(writer.due(), None);
    let names = names_in(&folder);
    let expected =
        ["cpu-20260102T030505Z.folded", "cpu-20260102T030600Z.folded", "cpu-notes.folded"];
    assert_eq!(names, expected);
    let texts = expected.map(|name| read(&folder.path().join(name)));
    assert_eq!(texts, ["a 1\nb 1\n", "c 1\nlate 1\n", ""]);
}

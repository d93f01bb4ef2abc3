//! `jsonl` and `text`, and the files and pipes that they are appended to.

use crate::*;
use rustix::fs::{CWD, Mode, OFlags};
use serde_json::json;
use stackglot_formats::{BadLine, JsonEncoder, MAX_RECORD_SIZE, Reader};
use stackglot_model::locals::Local;
use stackglot_model::{Lock, LockState};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};

#[test]
fn a_json_line_holds_what_is_known_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/folders/out");
    let mut writer = writer(&path, None);
    assert!(writer.flush() == 0 && !path.exists());
    assert_eq!(write(&mut writer, "closed"), 1);
    let expected = json!({
        "v": 1, "time": "2026-01-02T03:04:05.670Z", "pid": 42, "policy": "errors",
        "trigger": "exception", "weight": 2,
        "thread": {"id": 31, "name": "worker-1", "virtual": false},
        "labels": {"a": "1", "service": "shop"}, "plugins": ["toy", "other"],
        "exception": {"class": "java.io.IOException", "message": "closed",
                      "cause": {"class": "Closed", "host_class": "toy.Raise"}},
        "truncated": true,
        "frames": [
            {"lang": "java", "function": "java.io.Writer.write", "file": "Writer.java",
             "line": 249, "unresolved": true},
            {"lang": "toy", "function": "each", "owner": "List", "builtin": true},
        ],
    });
    assert_eq!(serde_json::from_str::<Value>(&read(&path)).unwrap(), expected);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn any_character_at_any_place_stays_text_on_one_line() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = writer(&folder.path().join("out"), None);
    let mut sent = Vec::new();
    for c in ['"', '\\', '\n', '\r', '\0', '\u{1f}', '\u{7f}', '\u{85}', '\u{2028}', 'é', '🦀'] {
        for length in 0..4 {
            sent.extend(
                (0..=length).map(|at| format!("{}{c}{}", "a".repeat(at), "~".repeat(length - at))),
            );
        }
    }
    sent.iter().for_each(|message| _ = writer.push(&record(message)));
    assert_eq!(writer.flush(), sent.len());
    let text = read(&folder.path().join("out"));
    assert!(!text.contains(['\r', '\u{7f}', '\u{85}', '\u{2028}']));
    assert!(messages(&text) == sent);
}

#[test]
fn remembered_functions_are_never_taken_for_one_another() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = writer(&folder.path().join("out"), None);
    // Each is freed at once, so its address is free for the next, and together they overflow.
    let name = |number: usize| format!("{number:01000}");
    for number in 0..3000 {
        let function = Arc::new(function("toy", &name(number)));
        let frame =
            |line| Frame { function: function.clone(), line: Some(line), unresolved: false };
        writer.push(&Record { frames: vec![frame(1), frame(2)].into(), ..record("") });
    }
    writer.push(&Record { frames: Vec::new().into(), ..record("") });
    assert_eq!(writer.flush(), 3001);
    for (number, line) in read(&folder.path().join("out")).lines().enumerate() {
        let frame = |line| json!({"lang": "toy", "function": name(number), "line": line});
        let expected = if number < 3000 { json!([frame(1), frame(2)]) } else { json!([]) };
        assert_eq!(serde_json::from_str::<Value>(line).unwrap()["frames"], expected);
    }
}

#[test]
fn text_is_readable_and_cannot_drive_a_terminal() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    let mut writer = Writer::new("test", &Sink::new(Format::Text, Some(path.clone())), None);
    write(&mut writer, "two\nlines \u{1b}[2J é");
    let expected = r#"[errors] 2026-01-02T03:04:05.670Z pid 42, thread "worker-1", a=1, service=shop, stands for 2 events
  java.io.IOException: two\nlines \u{1b}[2J é
    java    java.io.Writer.write (Writer.java:249) [unresolved]
    toy     each [builtin]
    ... more frames follow
  caused by Closed
"#;
    assert_eq!(read(&path), expected);
}

#[test]
fn writers_that_share_a_file_leave_whole_lines() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    std::thread::scope(|scope| {
        for name in ["a", "b", "c", "d"] {
            let mut writer = writer(&path, None);
            scope.spawn(move || {
                (0..100).for_each(|_| assert_eq!(write(&mut writer, &name.repeat(9000)), 1))
            });
        }
    });
    assert_eq!(messages(&read(&path)).len(), 400);
}

#[test]
fn a_file_that_is_rotated_emptied_or_deleted_is_written_anew() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("logs/out");
    let mut writer = writer(&path, None);
    let upsets: [&dyn Fn(); 4] = [
        &|| fs::rename(&path, path.with_extension("1")).unwrap(),
        &|| fs::write(&path, "").unwrap(),
        &|| fs::remove_file(&path).unwrap(),
        &|| fs::remove_dir_all(path.parent().unwrap()).unwrap(),
    ];
    write(&mut writer, "before");
    for upset in upsets {
        upset();
        assert_eq!(write(&mut writer, "after"), 1);
        assert_eq!(messages(&read(&path)), ["after"]);
    }
}

#[test]
fn a_line_that_another_process_tore_is_not_glued_to_ours() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    fs::write(&path, "{\"v\":1,\"ti").unwrap();
    write(&mut writer(&path, None), "whole");
    assert_eq!(messages(read(&path).split_once('\n').unwrap().1), ["whole"]);
}

#[test]
fn a_lock_that_is_never_released_does_not_stop_the_sink() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    let holder = File::create(&path).unwrap();
    holder.lock().unwrap();
    assert_eq!(write(&mut writer(&path, None), "through"), 1);
}

#[test]
fn a_pipe_never_blocks_and_recovers_on_a_fresh_line() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pipe");
    rustix::fs::mkfifoat(CWD, &path, Mode::RWXU).unwrap();
    let mut writer = writer(&path, None);
    assert_eq!(write(&mut writer, "no reader"), 0);

    let flags = OFlags::RDONLY | OFlags::NONBLOCK;
    let mut reader = File::from(rustix::fs::open(&path, flags, Mode::empty()).unwrap());
    let mut drain = || {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).unwrap_err();
        String::from_utf8(bytes).unwrap()
    };
    writer.push(&record("fits"));
    assert_eq!(write(&mut writer, &"x".repeat(2 << 20)), 1);
    let mut text = drain();
    assert_eq!(write(&mut writer, "again"), 1);
    text += &drain();
    let [first, _torn, last] = text.lines().collect::<Vec<_>>()[..] else {
        panic!("not three lines")
    };
    assert_eq!([messages(first), messages(last)], [["fits"], ["again"]]);
}

#[test]
fn output_dir_holds_against_links_that_are_made_later() {
    let folder = tempfile::tempdir().unwrap();
    let (inside, outside) = (folder.path().join("inside"), folder.path().join("outside"));
    fs::create_dir(&outside).unwrap();
    let mut writer = writer(&inside.join("logs/out"), Some(&inside));
    assert_eq!(write(&mut writer, "allowed"), 1);

    fs::remove_file(inside.join("logs/out")).unwrap();
    symlink(outside.join("out"), inside.join("logs/out")).unwrap();
    assert_eq!(write(&mut writer, "through a dangling link"), 0);
    fs::remove_dir_all(inside.join("logs")).unwrap();
    symlink(&outside, inside.join("logs")).unwrap();
    assert_eq!(write(&mut writer, "through a folder"), 0);
    assert_eq!(outside.read_dir().unwrap().count(), 0);
}

#[test]
fn text_shows_events_as_they_come_and_samples_only_as_a_summary_at_the_end() {
    let (_folder, path) = folder_with("out");
    let mut writer = Writer::new("out", &Sink::new(Format::Text, Some(path.clone())), None);
    let owner = Some(stackglot_model::LockOwner { id: 7, name: "other".into() });
    let lock = Lock { state: LockState::Entering, class: "Cart".into(), id: 255, owner };
    let error = Record {
        trigger: Trigger::JniError,
        message: Some("bad\nreference".into()),
        locks: vec![(0, lock)],
        ..sample(&["call"])
    };
    assert!(writer.push(&error));
    (0..1000).for_each(|_| assert!(!writer.push(&sample(&["main", "hot"]))));
    writer.flush();
    writer.write_all();
    let event = read(&path);
    let expected = "  jni-error: bad\\nreference\n    toy     call\n              \
                    entering Cart@ff, held by \"other\"\n";
    assert_eq!(event.split_once('\n').unwrap().1, expected);
    writer.close();
    let summary = "CPU time: 10.0 s in 1,000 samples\n     self   total  guest function\n   \
                   100.0%  100.0%  toy     hot\n     0.0%  100.0%  toy     main\n";
    assert_eq!(read(&path), event + summary);
}

#[test]
fn a_record_past_the_limit_loses_its_variables_and_then_its_outer_frames() {
    let reread = |record: &Record| {
        let mut line = Vec::new();
        JsonEncoder::default().encode(record, &mut line);
        Reader::new(&line[..]).read().unwrap().unwrap().unwrap()
    };
    let large = "x".repeat(MAX_RECORD_SIZE / 2);
    let locals = vec![Ok(vec![("text".into(), Local::Value(large.clone()))]); 2];
    let read = reread(&Record { locals, ..sample(&["main", "hot"]) });
    assert_eq!((read.frames.len(), read.locals.len(), read.truncated), (2, 0, false));
    let read = reread(&sample(&[&large, &large, "main", "hot"]));
    assert_eq!((read.frames, read.truncated), (sample(&["main", "hot"]).frames, true));
}

#[test]
fn an_endless_line_is_refused_at_the_limit() {
    let mut reader = Reader::new(std::io::BufReader::new(std::io::repeat(b'{')));
    assert_eq!(reader.read().unwrap(), Some(Err(BadLine::TooLong)));
}

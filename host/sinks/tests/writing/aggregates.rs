//! Sinks that gather records and rewrite one file.

use crate::*;
use rustix::fs::{CWD, Mode, OFlags};
use stackglot_sinks::{LiveSet, LiveSite};
use std::fs::File;
use std::os::unix::fs::{FileTypeExt, MetadataExt, symlink};
use std::time::Instant;

const FORMATS: [Format; 5] =
    [Format::Summary, Format::Folded, Format::Flame, Format::Pprof, Format::Jfr];

fn sink(format: Format, path: &Path) -> Writer {
    Writer::new("out", &Sink::new(format, Some(path.to_owned())), None)
}

fn written(format: Format, records: impl IntoIterator<Item = Record>) -> String {
    let (_folder, path) = folder_with("out");
    let mut writer = sink(format, &path);
    records.into_iter().for_each(|record| _ = writer.push(&record));
    writer.close();
    read(&path)
}

fn lost(writer: &mut Writer) -> u64 {
    writer.take_lost().iter().map(|(_, count)| count).sum()
}

#[test]
fn a_file_is_replaced_when_it_is_due_and_only_if_it_has_changed() {
    for format in FORMATS {
        let (folder, path) = folder_with("out");
        let mut writer = sink(format, &path);
        writer.write_all();
        writer.close();
        assert_eq!((writer.due(), path.exists()), (None, false));

        let before = Instant::now();
        writer.push(&sample(&["first"]));
        writer.tick(before);
        assert!(!path.exists());
        writer.tick(writer.due().unwrap());
        let (mut held, first) = (File::open(&path).unwrap(), fs::read(&path).unwrap());
        writer.write_all();
        assert_eq!(writer.due(), None);
        assert_eq!(path.metadata().unwrap().ino(), held.metadata().unwrap().ino());

        writer.push(&sample(&["second"]));
        writer.close();
        assert_ne!(fs::read(&path).unwrap(), first);
        let mut still = Vec::new();
        std::io::copy(&mut held, &mut still).unwrap();
        assert_eq!(still, first, "a reader keeps the whole of what it opened");
        assert_eq!(path.metadata().unwrap().mode() & 0o777, 0o600);
        assert_eq!(names_in(&folder), ["out"]);
    }
}

#[test]
fn what_is_not_known_is_shown_as_such() {
    let mut unresolved = sample(&["main", "interpret"]);
    unresolved.frames[0].unresolved = true;
    let cut = |names| Record { truncated: true, ..sample(names) };
    let records =
        [cut(&[]), sample(&[]), cut(&["deep"]), unresolved, sample(&["main", "interpret"])];
    let expected = "[no frames] 1\n[truncated];deep 1\n[unknown] 1\nmain;interpret 1\n\
                    main;interpret [unresolved] 1\n";
    assert_eq!(written(Format::Folded, records.clone()), expected);
    assert!(written(Format::Summary, records).contains("; 20.0% with an unknown stack\n"));
}

#[test]
fn triggers_are_kept_apart_each_in_its_own_unit() {
    let of = |trigger, class: &str, value| Record {
        trigger,
        class: Some(class.into()),
        value: Some(value),
        ..sample(&["main"])
    };
    let records = [
        of(Trigger::Lock, "Cart", 7),
        of(Trigger::Alloc, "byte[]", 512),
        Record { weight: 3, ..sample(&["main"]) },
    ];
    let expected = "[cpu];main 3\n[alloc];main;byte[] 512\n[lock];main;Cart 7\n";
    assert_eq!(written(Format::Folded, records), expected);
}

#[test]
fn functions_with_one_name_are_told_apart_by_file_and_language() {
    let records =
        [("ruby", "a.rb"), ("ruby", "b"), ("toy", "b"), ("ruby", "a.rb")].map(|(lang, file)| {
            let mut record = sample(&["step 1", "run"]);
            record.frames[0].function =
                Function { file: Some(file.into()), ..function(lang, "run") }.into();
            record
        });
    let expected =
        "step\\u{20}1;run (a.rb) 2\nstep\\u{20}1;run (b) [ruby] 1\nstep\\u{20}1;run (b) [toy] 1\n";
    assert_eq!(written(Format::Folded, records), expected);
}

#[test]
fn a_guest_function_is_charged_for_the_java_that_it_calls_and_recursion_counts_once() {
    let mut in_java = sample(&["main", "sort", "sort", ""]);
    in_java.frames[0].function = Function::java("java.util.Arrays.sort".into(), None);
    let mut unread = in_java.clone();
    unread.frames[0] = Frame {
        function: Function::java("toy.Interpreter.run".into(), None),
        line: None,
        unresolved: true,
    };
    let expected = [
        "CPU time: 40.0 ms in 4 samples",
        "     self   total  guest function",
        "    50.0%   75.0%  toy     sort",
        "    25.0%  100.0%  toy     main",
        "    25.0%   25.0%  java    toy.Interpreter.run [unresolved]",
        "     self   total  Java method or builtin",
        "    50.0%   50.0%  java    java.util.Arrays.sort",
    ];
    let summary = written(Format::Summary, [in_java.clone(), in_java, unread, sample(&["main"])]);
    assert_eq!(summary.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn an_overflow_keeps_the_total_and_the_code_that_turns_hot_after_it() {
    let padding = "x".repeat(4000);
    let records = || {
        let rare = |number| sample(&["main", &format!("rare{number}{padding}")]);
        (0..4000).map(rare).chain(std::iter::repeat_n(sample(&["main", "late"]), 1000))
    };
    let folded = written(Format::Folded, records());
    let counts =
        folded.lines().map(|line| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap());
    assert_eq!(counts.sum::<u64>(), 5000);
    assert!(folded.lines().count() < 3000 && folded.starts_with("main;[other] "));
    assert!(folded.contains("\nmain;late 1000\n"));

    let summary = written(Format::Summary, records());
    assert!(summary.starts_with("CPU time: 50.0 s in 5,000 samples\n"));
    assert!(summary.contains(" 20.0%   20.0%  toy     late\n") && summary.contains("%  [other]"));
}

#[test]
fn writes_come_early_and_then_ever_more_rarely_and_leave_at_most_a_tenth_unsaved() {
    let (_folder, path) = folder_with("out");
    let flush = Duration::from_hours(24);
    let sink = Sink { flush, ..Sink::new(Format::Folded, Some(path.clone())) };
    let (mut writer, mut writes, mut saved) = (Writer::new("out", &sink, None), 0, 0);
    for pushed in 1..=20_000 {
        writer.push(&sample(&["hot"]));
        if let Some(due) = writer.due().filter(|due| *due < Instant::now() + flush / 2) {
            writer.tick(due);
            (writes, saved) = (writes + 1, read(&path)[4..].trim_end().parse().unwrap());
        }
        assert!((pushed - saved) * 10 <= pushed, "{saved} of {pushed}");
    }
    assert!(writes < 100, "{writes}");
}

#[test]
fn nothing_is_lost_to_a_failure_that_ends_and_all_is_counted_if_it_does_not() {
    let (folder, path) = folder_with("logs/out");
    let logs = folder.path().join("logs");
    let mut writer = sink(Format::Folded, &path);
    fs::write(&logs, "in the way").unwrap();
    writer.push(&sample(&["kept"]));
    writer.write_all();
    fs::remove_file(&logs).unwrap();
    writer.tick(writer.due().unwrap());
    assert_eq!((&*read(&path), lost(&mut writer)), ("kept 1\n", 0));

    fs::remove_dir_all(&logs).unwrap();
    fs::write(&logs, "in the way").unwrap();
    writer.push(&sample(&["lost"]));
    writer.close();
    assert_eq!(lost(&mut writer), 1);
}

#[test]
fn a_jfr_file_grows_by_chunks_that_outlast_its_deletion() {
    let (_folder, path) = folder_with("out.jfr");
    let mut writer = sink(Format::Jfr, &path);
    for _ in 0..30 {
        writer.push(&Record { weight: 100_000, ..sample(&["hot"]) });
        writer.write_all();
    }
    let whole = fs::read(&path).unwrap();
    let size_at =
        |at: usize| u64::from_be_bytes(whole[at + 8..at + 16].try_into().unwrap()) as usize;
    let starts = std::iter::successors(Some(0), |&at| (at < whole.len()).then(|| at + size_at(at)));
    let starts: Vec<_> = starts.collect();
    assert!(starts.len() > 3 && starts.last() == Some(&whole.len()), "{starts:?}");

    fs::remove_file(&path).unwrap();
    writer.close();
    assert!(fs::read(&path).unwrap() == whole && lost(&mut writer) == 0);
}

#[test]
fn a_pipe_is_written_once_at_the_end_and_never_replaced() {
    let (_folder, path) = folder_with("pipe");
    rustix::fs::mkfifoat(CWD, &path, Mode::RWXU).unwrap();
    let gather = || {
        let mut writer = sink(Format::Folded, &path);
        for _ in 0..2 {
            writer.push(&sample(&["hot"]));
            writer.write_all();
        }
        writer.close();
        lost(&mut writer)
    };
    assert_eq!(gather(), 2);
    let reader = rustix::fs::open(&path, OFlags::RDONLY | OFlags::NONBLOCK, Mode::empty()).unwrap();
    assert_eq!(gather(), 0);
    assert_eq!(std::io::read_to_string(File::from(reader)).unwrap(), "hot 2\n");
    assert!(path.metadata().unwrap().file_type().is_fifo());
}

#[test]
fn a_link_is_written_through_but_never_out_of_output_dir() {
    let (folder, outside) = folder_with("outside");
    let (allowed, link) = (folder.path().join("allowed"), folder.path().join("allowed/link"));
    fs::create_dir(&allowed).unwrap();
    fs::write(&outside, "untouched").unwrap();
    symlink(&outside, &link).unwrap();
    for (output_dir, expected) in [(Some(&*allowed), "untouched"), (None, "hot 1\n")] {
        let mut writer =
            Writer::new("out", &Sink::new(Format::Folded, Some(link.clone())), output_dir);
        writer.push(&sample(&["hot"]));
        writer.close();
        assert_eq!((&*read(&outside), link.is_symlink()), (expected, true));
    }
}

#[test]
fn live_objects_take_the_place_of_the_earlier_ones_while_events_add_up() {
    let set = |name, bytes| {
        let record =
            Record { trigger: Trigger::Live, class: Some("Cart".into()), ..sample(&[name]) };
        let sites = [LiveSite { record: record.into(), objects: 1, bytes }];
        LiveSet { time: SystemTime::now(), sites: sites.into() }
    };
    for format in [Format::Folded, Format::Summary, Format::Jfr, Format::Jsonl] {
        let (_folder, path) = folder_with("out");
        let mut writer = sink(format, &path);
        for (name, bytes) in [("dropped", 700), ("kept", 100), ("kept", 300)] {
            writer.push(&sample(&["main"]));
            writer.set_live(&"leaks".into(), set(name, bytes));
            writer.write_all();
        }
        writer.close();
        let bytes = fs::read(&path).unwrap();
        let text = String::from_utf8_lossy(&bytes);
        match format {
            Format::Folded => assert_eq!(text, "[cpu];main 3\n[live];kept;Cart 300\n"),
            Format::Summary => {
                assert!(text.contains("Live objects: 300 B in 1 object\n"), "{text}")
            }
            Format::Jsonl => assert!(text.lines().count() == 1 && text.contains(r#""value":300"#)),
            // Each size, in two bytes of seven bits.
            _ => assert_eq!(
                [[0xbc, 5], [0xac, 2]].map(|size| bytes[..400].windows(2).any(|it| it == size)),
                [false, true]
            ),
        }
    }
}

#[test]
fn a_jfr_file_is_followed_by_another_at_its_size() {
    const SIZE: u64 = 64 << 10;
    let (folder, path) = folder_with("out.jfr");
    let limited =
        Sink { max_size: Some(SIZE), max_files: Some(3), ..Sink::new(Format::Jfr, Some(path)) };
    let mut writer = Writer::new("out", &limited, None);
    (0..20_000).for_each(|_| _ = writer.push(&sample(&["main"])));
    writer.close();
    assert_eq!(lost(&mut writer), 0);
    assert_eq!(names_in(&folder), ["out.1.jfr", "out.2.jfr", "out.jfr"]);
    for name in ["out.1.jfr", "out.2.jfr"] {
        assert!((SIZE / 2..=SIZE).contains(&folder.path().join(name).metadata().unwrap().len()));
    }
}

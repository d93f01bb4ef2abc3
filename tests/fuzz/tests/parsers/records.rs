//! The reader of capture records, and the writers of every format.

use stackglot_formats::{BadLine, Decoder, JsonEncoder, Reader, Report};
use stackglot_fuzz::{Random, cases};
use stackglot_model::locals::Local;
use stackglot_model::{
    Exception, Frame, Function, Lock, LockState, Record, Thread, ThreadState, Trigger,
};
use stackglot_policy::Format;
use stackglot_tests::Value;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

const WORDS: [&str; 16] = [
    "run",
    "java",
    "a.B",
    ".",
    "/",
    ";",
    "\"",
    "</script>",
    "<!--",
    "},{",
    ",\"frames\":[",
    "[",
    "[]",
    " 1",
    "\u{202e}",
    "\u{9b}",
];
const TRIGGERS: [Trigger; 8] = {
    use Trigger::*;
    [Exception, Mark, Cpu, Wall, Alloc, Lock, JniError, Dump]
};

fn text<T: From<String>>(random: &mut Random) -> T {
    random.text(&WORDS, 3).into()
}

fn maybe<T>(random: &mut Random, make: impl FnOnce(&mut Random) -> T) -> Option<T> {
    random.one_in(2).then(|| make(random))
}

fn some<T, C: FromIterator<T>>(random: &mut Random, mut make: impl FnMut(&mut Random) -> T) -> C {
    (0..random.below(5)).map(|_| make(random)).collect()
}

fn exception(random: &mut Random) -> Exception {
    let (class, host_class, message) = (text(random), maybe(random, text), maybe(random, text));
    Exception { class, host_class, message, cause: maybe(random, exception).map(Box::new) }
}

fn frame(random: &mut Random) -> Frame {
    let function = Function {
        lang: text(random),
        name: text(random),
        file: maybe(random, text),
        owner: maybe(random, text),
        builtin: random.one_in(4),
        is_async: random.one_in(4),
        is_context: random.one_in(4),
    };
    let line = maybe(random, |random| random.number() as u32);
    Frame { function: function.into(), line, unresolved: random.one_in(4) }
}

fn local(random: &mut Random) -> (String, Local) {
    let choices = [Local::Value(text(random)), Local::Redacted, Local::Unavailable];
    (text(random), random.pick(&choices).clone())
}

fn lock(random: &mut Random) -> Lock {
    let state = *random.pick(&[LockState::Held, LockState::Entering, LockState::Parked]);
    let owner = maybe(random, |random| (random.number(), text(random)));
    Lock { state, class: text(random), id: random.number() as u32, owner }
}

fn record(random: &mut Random) -> Record {
    let (trigger, frames): (_, Vec<_>) = (*random.pick(&TRIGGERS), some(random, frame));
    let locals: Vec<_> =
        frames.iter().map(|_| maybe(random, |random| some(random, local))).collect();
    Record {
        time: UNIX_EPOCH + Duration::from_millis(random.below(1 << 44) as u64),
        pid: random.number() as u32,
        policy: text(random),
        trigger,
        weight: random.number() as u64,
        value: trigger.unit().and(maybe(random, |random| random.number() as u64)),
        thread: Thread {
            id: random.number(),
            name: text(random),
            is_virtual: random.one_in(2),
            state: maybe(random, |random| {
                *random.pick(&[ThreadState::Blocked, ThreadState::TimedWaiting])
            }),
            carrier: maybe(random, text),
            is_deadlocked: random.one_in(4),
        },
        labels: Arc::new(some(random, |random| (text(random), text(random)))),
        plugins: some(random, text),
        exception: maybe(random, exception),
        tag: maybe(random, text),
        class: maybe(random, text),
        message: maybe(random, text),
        truncated: random.one_in(4),
        locals: if locals.iter().any(Option::is_some) { locals } else { Vec::new() },
        locks: (0..frames.len()).filter_map(|at| Some((at, maybe(random, lock)?))).collect(),
        frames,
    }
}

fn line(record: &Record) -> Vec<u8> {
    let mut line = Vec::new();
    JsonEncoder::default().encode(record, &mut line);
    line
}

fn written(format: Format, records: &[Record]) -> Vec<u8> {
    let mut report = Report::new(format, 5, Vec::new());
    records.iter().for_each(|record| report.push(record, line(record).trim_ascii()).unwrap());
    report.finish().unwrap()
}

#[test]
fn records_are_read_as_they_were_written_however_their_lines_end() {
    cases(200, |random| {
        let records: Vec<_> = some(random, record);
        let mut file = random.pick(&["", "\u{feff}"]).as_bytes().to_vec();
        for record in &records {
            file.extend(line(record).trim_ascii());
            file.extend(random.pick(&["\n", "\r\n", "\n\n", " \r\n\r\n"]).bytes());
        }
        let mut reader = Reader::new(&file[..]);
        let read = std::iter::from_fn(|| reader.read().unwrap()).map(Result::unwrap);
        assert_eq!(read.collect::<Vec<_>>(), records);
        true
    });
}

#[test]
fn a_line_that_is_cut_anywhere_is_known_to_be_torn() {
    cases(10, |random| {
        let line = line(&record(random));
        for end in 1..line.len() - 1 {
            let read = Decoder::default().decode(&line[..end]);
            assert_eq!(read, Err(BadLine::Torn), "{}", line[..end].escape_ascii());
        }
        true
    });
}

#[test]
fn a_damaged_line_is_refused_or_can_be_written_in_every_format() {
    let accepted = cases(500, |random| {
        let whole = line(&record(random));
        let damaged = random.damage_bytes(whole.trim_ascii());
        let read = Decoder::default().decode(&damaged).ok();
        // A space keeps a line from the reader's short cut.
        if let Some(start) = damaged.strip_suffix(b"]}") {
            assert_eq!(Decoder::default().decode(&[start, b"] }"].concat()).ok(), read);
        }
        let Some(record) = read else { return false };
        Format::NAMES
            .iter()
            .for_each(|&(_, format)| drop(written(format, std::slice::from_ref(&record))));
        true
    });
    assert!((0.02..0.9).contains(&accepted), "{accepted}");
}

#[test]
fn no_name_can_drive_a_terminal_end_a_script_or_change_a_total() {
    cases(200, |random| {
        let mut records: Vec<_> = some(random, record);
        records.iter_mut().for_each(|r| (r.weight, r.value) = (r.weight % 100, None));
        let total: u64 = records.iter().map(|record| record.weight).sum();
        let [folded, flame, ..] = [Format::Folded, Format::Flame, Format::Summary, Format::Text]
            .map(|format| {
                let text = String::from_utf8(written(format, &records)).unwrap();
                assert!(!text.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'));
                text
            });

        let lines = folded.lines().map(|line| line.rsplit_once(' ').unwrap());
        assert_eq!(
            lines.clone().map(|(_, count)| count.parse::<u64>().unwrap()).sum::<u64>(),
            total
        );
        let most = records.iter().map(|record| record.frames.len() + 3).max();
        assert!(lines.map(|(stack, _)| stack.split(';').count()).max() <= most);

        let (_, rest) = flame.split_once(r#"type="application/json">"#).unwrap();
        let data: Value = rest.split_once('<').unwrap().0.parse().unwrap();
        let counts = data["nodes"].as_array().unwrap().iter().skip(2).step_by(4);
        assert_eq!(counts.map(|count| count.as_u64().unwrap()).sum::<u64>(), total);
        true
    });
}

//! The reader of capture records, and the writers of every format.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use stackglot_formats::{BadLine, Decoder, Input, JsonEncoder, Loaded, Reader, Report, Style};
use stackglot_fuzz::cases;
use stackglot_fuzz::strategy::{self, damage, number, one_of};
use stackglot_model::locals::{Local, NoLocals};
use stackglot_model::{
    Code, Exception, Fate, Frame, Function, Lock, LockOwner, LockState, MessageState, Record,
    SpanId, Thread, ThreadState, TraceId, Trigger,
};
use stackglot_policy::Format;
use stackglot_tests::Value;
use std::collections::HashSet;
use std::io::Read;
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
const TRIGGERS: [Trigger; 10] = {
    use Trigger::*;
    [Exception, Error, Mark, Cpu, Wall, Alloc, Live, Lock, JniError, Dump]
};

fn text<T: From<String> + std::fmt::Debug>() -> impl Strategy<Value = T> {
    strategy::text(&WORDS, 3).prop_map(T::from)
}

fn some<S: Strategy>(item: S) -> impl Strategy<Value = Vec<S::Value>> {
    vec(item, 0..5)
}

fn rarely() -> impl Strategy<Value = bool> {
    prop::bool::weighted(0.25)
}

/// An exception with its causes, or none.
fn exception() -> impl Strategy<Value = Option<Exception>> {
    let (data, fate) =
        (some((text(), text())), option::of(one_of(&[Fate::Uncaught, Fate::Reported])));
    vec((text(), option::of(text()), option::of(text()), rarely(), data, fate), 0..3).prop_map(
        |chain| {
            chain.into_iter().fold(
                None,
                |cause, (class, host_class, message, is_unavailable, data, fate)| {
                    let message_state = is_unavailable.then_some(MessageState::Unavailable);
                    let (data, cause) = (data.into_iter().collect(), cause.map(Box::new));
                    Some(Exception { class, host_class, message, message_state, data, fate, cause })
                },
            )
        },
    )
}

prop_compose! {
    fn frame()(
        (lang, name, file) in (text(), text(), option::of(text())),
        (owner, qualified) in (option::of(text()), option::of(text())),
        (builtin, is_async, is_context) in (rarely(), rarely(), rarely()),
        (line, unresolved, code) in (option::of(number()), rarely(), one_of(&[Code::App, Code::Dependency])),
    ) -> Frame {
        let function = Function { lang, name, file, owner, qualified, builtin, is_async, is_context, code };
        Frame { function: function.into(), line: line.map(|line| line as u32), unresolved }
    }
}

/// A frame's variables have distinct names.
fn locals() -> impl Strategy<Value = Vec<(String, Local)>> {
    let value =
        prop_oneof![text().prop_map(Local::Value), Just(Local::Redacted), Just(Local::Unavailable)];
    some((text::<String>(), value)).prop_map(|mut locals| {
        let mut names = HashSet::new();
        locals.retain(|(name, _)| names.insert(name.clone()));
        locals
    })
}

fn lock() -> impl Strategy<Value = Lock> {
    let state = one_of(&[LockState::Held, LockState::Entering, LockState::Parked]);
    (
        state,
        text(),
        number(),
        option::of((number(), text()).prop_map(|(id, name)| LockOwner { id, name })),
    )
        .prop_map(|(state, class, id, owner)| Lock { state, class, id: id as u32, owner })
}

fn thread() -> impl Strategy<Value = Thread> {
    let state = option::of(one_of(&[ThreadState::Blocked, ThreadState::TimedWaiting]));
    (number(), text(), any::<bool>(), state, option::of(text()), rarely()).prop_map(
        |(id, name, is_virtual, state, carrier, is_deadlocked)| Thread {
            id,
            name,
            is_virtual,
            state,
            carrier,
            is_deadlocked,
        },
    )
}

prop_compose! {
    fn record()(
        (millis, pid, weight, value) in (0..1_u64 << 44, number(), number(), option::of(number())),
        (policy, trigger, thread) in (text(), one_of(&TRIGGERS), thread()),
        (labels, plugins, exception) in (some((text(), text())), some(text()), exception()),
        (tag, class, message) in (option::of(text()), option::of(text()), option::of(text())),
        frames in some((frame(), prop::result::maybe_ok(locals(), one_of(&[NoLocals::Native, NoLocals::NotRead])), option::of(lock()))).boxed(),
        (truncated, at_least, is_repeat, id) in (rarely(), rarely(), rarely(), option::of(any::<u128>())).boxed(),
        (main, started, counted_by, host_class) in (option::of(text()), option::of(number()), some(text()), option::of(text())).boxed(),
    ) -> Record {
        let (frames, locals, locks): (Vec<_>, Vec<_>, Vec<_>) = frames.into_iter().collect();
        Record {
            trace_id: id.and_then(|id| TraceId::parse(&format!("{id:032x}"))),
            span_id: id.and_then(|id| SpanId::parse(&format!("{:016x}", id as u64))),
            time: UNIX_EPOCH + Duration::from_millis(millis),
            pid: pid as u32,
            main,
            started: started.map(|time| time as u64),
            counted_by,
            host_class,
            policy,
            trigger,
            weight: weight as u64,
            value: trigger.unit().and(value).map(|value| value as u64),
            thread,
            labels: Arc::new(labels.into_iter().collect()),
            plugins: plugins.into_iter().collect(),
            exception,
            tag,
            class,
            message,
            truncated,
            at_least,
            is_repeat,
            locals,
            locks: locks.into_iter().enumerate().filter_map(|(at, lock)| Some((at, lock?))).collect(),
            cause_frames: frames.chunks(2).skip(1).map(|it| it[1..].to_vec().into()).collect(),
            frames: frames.into(),
        }
    }
}

fn line(record: &Record) -> Vec<u8> {
    let mut line = Vec::new();
    JsonEncoder::default().encode(record, &mut line);
    line
}

fn written(format: Format, records: &[Record]) -> Vec<u8> {
    let mut report = Report::new(format, Style::SINK, Vec::new());
    records.iter().for_each(|record| report.push(record, Some(line(record).trim_ascii())).unwrap());
    report.finish().unwrap()
}

#[test]
fn records_are_read_as_they_were_written_however_their_lines_end() {
    let end = one_of(&["\n", "\r\n", "\n\n", " \r\n\r\n"]);
    cases(200, (one_of(&["", "\u{feff}"]), some((record(), end))), |(start, lines)| {
        let mut file = start.as_bytes().to_vec();
        for (record, end) in &lines {
            file.extend([line(record).trim_ascii(), end.as_bytes()].concat());
        }
        let records: Vec<_> = lines.into_iter().map(|(record, _)| record).collect();
        let mut reader = Reader::new(&file[..]);
        let read = std::iter::from_fn(|| reader.read().unwrap()).map(Result::unwrap);
        assert_eq!(read.collect::<Vec<_>>(), records);
        true
    });
}

#[test]
fn a_line_that_is_cut_anywhere_is_known_to_be_torn() {
    cases(10, record(), |record| {
        let line = line(&record);
        for end in 1..line.len() - 1 {
            let read = Decoder::default().decode(&line[..end]);
            assert_eq!(read, Err(BadLine::Torn), "{}", line[..end].escape_ascii());
        }
        true
    });
}

#[test]
fn a_damaged_line_is_refused_or_can_be_written_in_every_format() {
    let accepted = cases(500, (record(), damage(3)), |(record, damage)| {
        let whole = line(&record);
        let damaged = damage.to(whole.trim_ascii());
        let read = Decoder::default().decode(&damaged).ok();
        // A space keeps a line from the reader's short cut.
        if let Some(start) = damaged.strip_suffix(b"]}") {
            assert_eq!(Decoder::default().decode(&[start, b"] }"].concat()).ok(), read);
        }
        let Some(record) = read else { return false };
        <Format as strum::VariantArray>::VARIANTS
            .iter()
            .for_each(|&format| drop(written(format, std::slice::from_ref(&record))));
        true
    });
    assert!((0.02..0.9).contains(&accepted), "{accepted}");
}

#[test]
fn no_name_can_drive_a_terminal_end_a_script_or_change_a_total() {
    cases(200, some(record()), |mut records| {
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
        let counts = data["nodes"].as_array().unwrap().iter().skip(3).step_by(5);
        assert_eq!(counts.map(|count| count.as_u64().unwrap()).sum::<u64>(), total);
        true
    });
}

fn loaded(file: &[u8], format: Format) -> std::io::Result<Vec<Record>> {
    let content = Input::new(file)?.content;
    if format == Format::Flame { Loaded::flame(content) } else { Loaded::pprof(content) }?
        .records()
        .collect()
}

#[test]
fn a_page_or_a_profile_is_read_back_with_its_totals_and_a_damaged_one_is_refused_or_read() {
    let format = one_of(&[Format::Flame, Format::Pprof]);
    let accepted =
        cases(200, (some(record()), format, damage(2)), |(mut records, format, damage)| {
            records.iter_mut().for_each(|r| (r.weight, r.value) = (r.weight % 100 + 1, None));
            let totals = |records: &[Record]| {
                let of = |trigger| records.iter().filter(move |it| it.trigger == trigger);
                TRIGGERS.map(|trigger| of(trigger).map(|it| it.weight).sum::<u64>())
            };
            let mut file = Vec::new();
            Input::new(&written(format, &records)[..])
                .unwrap()
                .content
                .read_to_end(&mut file)
                .unwrap();
            assert_eq!(totals(&loaded(&file, format).unwrap()), totals(&records));
            // Most of a page is its script.
            let at = |text: &[u8]| file.windows(text.len()).position(|it| it == text);
            let data = &file
                [at(b"<script id").unwrap_or(0)..at(b"</script>\n<script>").unwrap_or(file.len())];
            let read = loaded(&damage.to(data), format);
            read.inspect(|records| drop(written(Format::Summary, records))).is_ok()
        });
    assert!((0.02..0.98).contains(&accepted), "{accepted}");
}

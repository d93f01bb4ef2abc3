use super::*;
use stackglot_model::ThreadState;
use stackglot_model::locals::Local;
use stackglot_model::{Function, Trigger};
use std::sync::Arc;

fn frame(lang: &str, name: &str, line: u32) -> Frame {
    let java = Function::java(name.into(), Some("a.src".into()));
    let function = Arc::new(Function { lang: lang.into(), ..Function::clone(&java) });
    Frame { function, line: Some(line), unresolved: false }
}

fn thread(id: i64, name: &str, state: ThreadState, frames: Vec<Frame>) -> Record {
    Record {
        thread: Thread { id, name: name.into(), state: Some(state), ..Thread::default() },
        frames: frames.into(),
        ..Record::new(1, "dump".into(), Trigger::Dump)
    }
}

fn lock(state: LockState, id: u32, owner: Option<i64>) -> (usize, Lock) {
    (
        0,
        Lock {
            state,
            class: "Fork".into(),
            id,
            owner: owner.map(|id| stackglot_model::LockOwner { id, name: format!("p{id}") }),
        },
    )
}

fn philosopher(id: i64, next: i64) -> Record {
    let mut record =
        thread(id, &format!("p{id}"), ThreadState::Blocked, vec![frame("java", "eat", 1)]);
    record.thread.is_deadlocked = true;
    record.locks = vec![
        lock(LockState::Entering, next as u32, Some(next)),
        lock(LockState::Held, id as u32, None),
    ];
    record
}

fn text(records: &[Record], in_colour: bool) -> String {
    let mut out = Vec::new();
    write_dump(records, in_colour, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn deadlocks_come_first_and_then_each_stack_once_busiest_first() {
    let parked = |id| {
        let mut record = thread(id, "", ThreadState::Waiting, vec![frame("java", "park", 2)]);
        record.thread.is_virtual = true;
        record.locks = vec![lock(LockState::Parked, id as u32, None)];
        record
    };
    let mut busy = thread(7, "busy", ThreadState::Runnable, vec![frame("toy", "spin", 3)]);
    (busy.value, busy.truncated) = (Some(2_500_000), true);
    busy.locals =
        vec![Ok(vec![("n".into(), Local::Value("1".into())), ("key".into(), Local::Redacted)])];

    let mut records = vec![thread(4, "idle", ThreadState::Runnable, Vec::new())];
    records.extend((100..10_100).map(parked));
    records.extend([philosopher(3, 2), philosopher(2, 1), philosopher(1, 3), busy]);
    let expected = r#"
Deadlock:
  "p1" #1 waits for Fork@3, held by "p3" #3
  "p3" #3 waits for Fork@2, held by "p2" #2
  "p2" #2 waits for Fork@1, held by "p1" #1

thread "busy" #7, RUNNABLE, 2.5 ms of CPU just before
    toy     spin (a.src:3)
              n = 1
              key is redacted
    ... more frames follow

3 threads, BLOCKED, deadlocked
  "p1" #1, "p2" #2, "p3" #3
    java    eat (a.src:1)
              - waits to lock Fork (3 objects), held by "p1" #1, "p2" #2, "p3" #3
              - holds Fork (3 objects)

10000 virtual threads, WAITING
  #100, #101, #102, #103, #104, #105 and 9994 more
    java    park (a.src:2)
              - parked for Fork (10000 objects)

thread "idle" #4, RUNNABLE
    (no Java frames)
"#;
    assert_eq!(text(&records, false), expected);
}

#[test]
fn each_cycle_stands_alone_and_a_filtered_one_stays_whole() {
    let records = [philosopher(1, 2), philosopher(2, 1), philosopher(5, 6), philosopher(7, 5)];
    let ids = |cycle: &Vec<&Record>| cycle.iter().map(|each| each.thread.id).collect::<Vec<_>>();
    assert_eq!(deadlocks(&records).iter().map(ids).collect::<Vec<_>>(), [[7, 5], [1, 2]]);
}

#[test]
fn threads_that_differ_in_a_line_or_a_variable_stay_apart() {
    let with = |id, line, value: &str| Record {
        locals: vec![Ok(vec![("n".into(), Local::Value(value.into()))])],
        ..thread(id, "", ThreadState::Waiting, vec![frame("java", "f", line)])
    };
    let records = [with(1, 1, "a"), with(2, 2, "a"), with(3, 1, "b"), with(4, 1, "a")];
    let sizes: Vec<_> = groups(&records).iter().map(|group| group.members.len()).collect();
    assert_eq!(sizes, [2, 1, 1]);
}

#[test]
fn only_our_own_colours_reach_the_terminal() {
    let evil = "\x1b]0;x\x07\n\u{202e}";
    let frames = vec![frame(evil, evil, 1), frame("toy", "g", 1), frame("java", "h", 1)];
    let mut record = thread(1, evil, ThreadState::Blocked, frames);
    record.thread.carrier = Some(evil.into());
    record.locals = vec![Ok(vec![(evil.into(), Local::Value(evil.into()))])];
    let owner = Some(stackglot_model::LockOwner { id: 2, name: evil.into() });
    record.locks = vec![(0, Lock { state: LockState::Entering, class: evil.into(), id: 1, owner })];
    let records = [record];

    let plain = text(&records, false);
    assert_eq!(plain.lines().count(), 7);
    assert!(plain.chars().all(|c| c == '\n' || c.is_ascii() && !c.is_control()), "{plain}");
    let coloured = text(&records, true);
    assert!(coloured.contains("\x1b[35mtoy     g\x1b[0m") && coloured.contains("    java    h"));
    let stripped =
        coloured.split("\x1b[").map(|part| part.split_once('m').map_or(part, |(_, rest)| rest));
    assert_eq!(stripped.collect::<String>(), plain);
}

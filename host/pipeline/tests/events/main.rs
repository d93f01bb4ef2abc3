//! Made-up events through a real pipeline: matching, deciding, counting, and answers that cannot wait.

mod fakes;
mod weights;

use fakes::{FakeThread, FakeThrowable, Scene, decider, language};
use parking_lot::Mutex;
use serde_json::Value as Json;
use stackglot_model::{Capture, HostFrame, MethodId, Thread, Trigger};
use stackglot_pipeline::{Event, Sampling, TopFrames, fill_trace, take_stack};
use stackglot_resolve::{Action, NoVerdict, Verdict};
use std::sync::Arc;

const DECIDED: &str = "on = 'exception'\ndecide = 'script'";

fn verdict(action: Action, lease_events: u32) -> Result<Verdict, NoVerdict> {
    Ok(Verdict { action, lease_events, lease_nanos: 0 })
}

fn weights(records: &[Json]) -> Vec<u64> {
    records.iter().map(|record| record["weight"].as_u64().unwrap()).collect()
}

/// Of each record, its functions without their class.
fn stacks(records: &[Json]) -> Vec<String> {
    let stack = |record: &Json| {
        let frames = record["frames"].as_array().unwrap().iter();
        frames.map(|frame| &frame["function"].as_str().unwrap()[4..]).collect::<Vec<_>>().join(" ")
    };
    records.iter().map(stack).collect()
}

#[test]
fn only_events_of_the_class_the_thread_and_the_stack_are_matched() {
    let policy =
        "on = 'exception'\nclass = ['B*']\nthread = ['main']\nwithin = ['App.work', '!App.retry']";
    let (scene, throwable) = (Scene::new(policy, &[]), FakeThrowable::default());
    scene.offer("Other", scene.thread("work main"), &throwable);
    scene.offer("Boom", FakeThread { name: "pool", ..scene.thread("work main") }, &throwable);
    assert_eq!(scene.walked.get(), 0);
    for stack in ["main", "work retry main", "work main", "main"] {
        scene.throw(stack);
    }
    let (counts, records) = scene.close();
    assert_eq!((counts, stacks(&records)), ([1, 1, 0], vec!["work main".to_owned()]));
}

#[test]
fn a_lease_answers_without_a_call_and_skips_go_into_the_next_weight() {
    let leased = Arc::new(Mutex::new(Vec::new()));
    let told = leased.clone();
    let script = decider("", move |question| {
        told.lock().push(question.leased);
        if question.leased == 0 { verdict(Action::Skip, 3) } else { verdict(Action::Capture(1), 0) }
    });
    let scene = Scene::new(DECIDED, &[script]);
    (0..11).for_each(|_| scene.throw("work main"));
    let (counts, records) = scene.close();
    assert_eq!(*leased.lock(), [0, 3, 0, 3, 0]);
    assert_eq!((counts, weights(&records)), ([11, 3, 8], vec![5, 5, 1]));
    assert_eq!(stacks(&records), ["work"; 3]);
}

#[test]
fn each_site_has_its_own_lease() {
    let scene = Scene::new(
        DECIDED,
        &[decider("per_site = true", {
            let mut depths = 1..;
            move |_| verdict(Action::Capture(depths.next().unwrap()), 9)
        })],
    );
    for stack in ["work main", "retry main", "work retry main", "retry work main"] {
        scene.throw(stack);
    }
    assert_eq!(stacks(&scene.close().1), ["work", "retry main", "work", "retry work"]);
}

#[test]
fn a_peek_sees_resolved_frames_even_if_it_must_wait_for_the_worker() {
    let script = decider("", |question| match question.frames {
        None => verdict(Action::Peek(2), 0),
        Some([_, caller]) if &*caller.function.name == "App.work" => verdict(Action::Capture(0), 0),
        Some(_) => verdict(Action::Skip, 0),
    });
    let scene = Scene::new(DECIDED, &[script, language()]);
    for stack in ["runtime retry work", "runtime work main"] {
        scene.throw(stack);
    }
    let (counts, records) = scene.close();
    assert_eq!((counts, stacks(&records)), ([2, 1, 1], vec!["runtime work main".to_owned()]));
}

#[test]
fn a_busy_decider_is_asked_again_by_the_worker_and_a_broken_one_hides_nothing() {
    let own = std::thread::current().id();
    let script = decider("", move |question| match question.class {
        Some("Broken") => Err(NoVerdict::Failed),
        _ if std::thread::current().id() == own => Err(NoVerdict::Busy),
        _ => verdict(Action::Skip, 0),
    });
    let scene = Scene::new(DECIDED, &[script]);
    scene.offer("Broken", scene.thread("main"), &FakeThrowable::default());
    scene.throw("main");
    let (counts, records) = scene.close();
    assert_eq!((counts, &records[0]["exception"]["class"]), ([2, 1, 1], &"Broken".into()));
}

#[test]
fn counts_and_a_spent_rate_last_through_a_reload() {
    let policy = "on = 'exception'\nrate = '1/h'";
    let scene = Scene::new(policy, &[]);
    (0..3).for_each(|_| scene.throw("main"));
    scene.load(&format!("{policy}\ndepth = 5"), &[]);
    (0..3).for_each(|_| scene.throw("main"));
    let (counts, records) = scene.close();
    let captures = records.iter().filter(|record| record["repeat"] != true).count();
    assert_eq!((counts[0], weights(&records).iter().sum::<u64>()), (6, 6));
    // The new depth needs a new stack, which has to wait for the exit.
    assert_eq!((captures, records.len()), (2, 4));
}

#[test]
fn a_guest_exception_is_matched_by_the_name_that_its_plugin_reads_from_the_heap() {
    let scene = Scene::new("on = 'exception'\nclass = ['KeyError']", &[language()]);
    for message in ["TypeError", "KeyError"] {
        scene.offer(
            "toy.Raise",
            scene.thread("main"),
            &FakeThrowable { message, ..Default::default() },
        );
    }
    let (counts, records) = scene.close();
    assert_eq!((counts, &records[0]["exception"]["class"]), ([1, 1, 0], &"KeyError".into()));
    assert_eq!(records[0]["plugins"][0], "toy");
}

#[test]
fn a_sample_takes_every_step_on_the_worker() {
    let scene = Scene::new("on = 'cpu'\ninterval = '10ms'\nwithin = ['App.work']", &[language()]);
    let sampling = Sampling::new(&scene.published(), &[Trigger::Cpu], &*scene.methods);
    for ids in [[3, 1], [3, 2]] {
        let frames = ids.map(|id| HostFrame::new(MethodId(id), 0)).into();
        let capture = Capture {
            frames,
            is_whole: true,
            ..Capture::new(Thread::default(), scene.methods.clone())
        };
        sampling.offer(Trigger::Cpu, 30_000_000, capture);
    }
    let (counts, records) = scene.close();
    assert_eq!((counts, weights(&records)), ([1, 1, 0], vec![3]));
    assert_eq!(stacks(&records), ["work"]);
}

#[test]
fn the_api_calls_plugins_only_with_room_and_then_walks_little_more_than_it_shows() {
    let (scene, stack) = (Scene::new("on = 'mark'", &[language()]), "runtime work ".repeat(500));
    let top = |room| {
        let event = Event::new(FakeThread { room, ..scene.thread(&stack) }, 0);
        take_stack(&scene.published().rules, &event, 2, |top, is_cut| match top {
            TopFrames::Shown(frames) => {
                (frames.iter().map(|it| it.function.name.to_string()).collect(), is_cut)
            }
            TopFrames::Raw(..) => (Vec::new(), is_cut),
        })
    };
    let expected = Some((vec!["App.work".to_owned(); 2], true));
    assert_eq!([top(1024), top(usize::MAX)], [None, expected.clone()]);
    scene.walked.set(0);
    assert_eq!(top(1024), expected);
    assert!(scene.walked.get() <= 12, "{}", scene.walked.get());
}

#[test]
fn trace_gives_a_throwable_the_frames_that_its_policy_asks_for() {
    for (trace, count) in [("'none'", 0), ("'top'\ntrace_depth = 3", 3), ("'guest'", 2)] {
        let scene = Scene::new(
            &format!("on = 'exception'\nclass = ['Boom']\ntrace = {trace}"),
            &[language()],
        );
        let (thread, throwable) =
            (scene.thread("runtime work runtime main"), FakeThrowable::default());
        let event = Event { throwable: Some(&throwable), ..Event::new(thread, 0) };
        assert!(!fill_trace(&scene.published().rules, &scene.class("Other"), &event, None));
        assert!(fill_trace(&scene.published().rules, &scene.class("Boom"), &event, None));
        assert_eq!(throwable.trace.get(), Some(count), "{trace}");
    }
}

#[test]
fn a_throwable_keeps_the_capture_that_its_record_was_made_of() {
    let (scene, throwable) = (
        Scene::new("on = 'exception'\nlocals = true\ndepth = 1", &[language()]),
        FakeThrowable::default(),
    );
    scene.offer("Boom", scene.thread("work main"), &throwable);
    let resolved = throwable.locals.take().unwrap().resolve(usize::MAX).unwrap();
    assert_eq!(
        (&*resolved.frames[0].function.name, resolved.truncated, resolved.locals.len()),
        ("App.work", true, 1)
    );
    assert_eq!(stacks(&scene.close().1), ["work"]);
}

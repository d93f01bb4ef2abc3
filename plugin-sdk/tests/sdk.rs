//! The SDK, as a plugin's author uses it.

use stackglot_sdk::testing::{Harness, HostFrame, State, TestEvent, host_calls, take_log};
use stackglot_sdk::*;
use std::time::Duration;

/// Frames of `Vm.loop` stand for a list of calls each, which it shows from the outermost frame in.
#[derive(Default)]
struct Vm;

impl Plugin for Vm {
    fn classify(&mut self, method: &Method) -> Role {
        match method.name() {
            "loop" => Role::NeedsMoreTagged(7),
            "meddle" => Role::NeedsMore,
            "each" => Rename::to(Function::named("each").owner("List").builtin())
                .location(Location::Caller)
                .forwards_to("Vm", "each")
                .into(),
            _ => Role::Hide,
        }
    }

    fn transform(&mut self, stack: &Stack, state: Value) {
        for (frame, calls) in stack.needs_more().rev().zip(state.items()) {
            if frame.tag() != Some(7) {
                frame.caller().unwrap().hide();
            }
            for name in calls.items().filter_map(Value::text) {
                frame.show(Function::named(name).file(frame.method().file()), frame.line());
            }
            if calls.is_cut() {
                frame.unresolved();
            }
        }
    }

    fn decide(&mut self, event: &Event) -> Verdict {
        let Some(frames) = event.frames() else {
            event.counter(0).add(event.leased() as i64 + 1);
            return Verdict::peek(1);
        };
        log!("event {}, seeing {}", event.counter(0).get(), frames.len());
        Verdict::capture_top(4).lease_events(2).lease_time(Duration::from_secs(1))
    }
}

fn vm(name: &str) -> HostFrame {
    HostFrame::new("Vm", name).file("a.vm").line(3)
}

fn calls(names: &[&str]) -> State {
    State::list(names.iter().map(|&name| name.into()))
}

#[test]
fn edits_in_any_order_replace_their_own_frames() {
    let main = HostFrame::new("Main", "main").foreign();
    let stack = [vm("loop"), vm("loop"), vm("each"), vm("each"), vm("step"), vm("loop"), main];
    let state = State::list([calls(&["b", "a"]), calls(&["d", "c"]).cut()]);
    let expected = [
        "Vm.loop (a.vm:3) [unresolved]",
        "d (a.vm:3)",
        "c (a.vm:3)",
        "Vm.loop (a.vm:3) [unresolved]",
        "List#each (a.vm:3) [builtin]",
        "b (a.vm:3)",
        "a (a.vm:3)",
        "Main.main [host]",
    ];
    assert_eq!(Harness::<Vm>::new().show(&stack, &state), expected);
}

#[test]
fn the_kit_shows_reflection_and_callers_locations_as_the_agent_does() {
    let invoke = HostFrame::new("java.lang.reflect.Method", "invoke").foreign();
    let stack = [invoke, vm("each"), vm("loop"), vm("loop")];
    let shown = Harness::<Vm>::new().show(&stack, &State::list([calls(&["a"])]));
    assert_eq!(shown, ["List#each [builtin]", "Vm.loop (a.vm:3) [unresolved]", "a (a.vm:3)"]);
}

#[test]
fn a_repeated_transform_does_not_call_the_host() {
    let mut plugin = Harness::<Vm>::new();
    let stack = [vm("loop"), HostFrame::new("Main", "main").foreign()];
    let state = State::list([calls(&["b", "a"])]);
    let first = plugin.show(&stack, &state);
    let before = host_calls();
    assert!(before > 0);
    assert_eq!(plugin.show(&stack, &state), first);
    assert_eq!(host_calls(), before);
}

#[test]
fn functions_keep_their_handles_when_the_cache_starts_again() {
    let first = Function::named("f").file("0").id();
    for file in 1..8000 {
        assert_ne!(Function::named("f").file(&*file.to_string()).id(), first);
    }
    assert_eq!(Function::named("f").file("0").id(), first);
    assert_ne!(Function::named("f").owner("0").id(), first);
}

#[test]
#[should_panic(expected = "Main.main is not in the manifest's `owns`")]
fn editing_a_foreign_frame_names_it() {
    let stack = [vm("meddle"), HostFrame::new("Main", "main").foreign()];
    Harness::<Vm>::new().show(&stack, &State::list([calls(&[])]));
}

#[test]
fn a_value_is_only_what_it_was_copied_as() {
    let state = State::record([
        ("int", (-5).into()),
        ("float", 0.5.into()),
        ("text", State::from("naïve").cut()),
        ("bytes", State::bytes([0, 255])),
        ("object", State::object("a.B")),
        ("list", State::list([State::null(), State::missing(), true.into()])),
    ]);
    let value = state.value();
    assert_eq!(
        format!("{value:?}"),
        r#"{"int": -5, "float": 0.5, "text": "naïve" (cut), "bytes": b"\x00\xff", "object": <a.B>, "list": [null, missing, 1]}"#
    );
    assert_eq!((value.get("int").int(), value.get("int").line()), (Some(-5), None));
    assert_eq!((value.get("text").text(), value.get("object").text()), (Some("naïve"), None));
    assert!(value.get("int").get("deeper").get("still").is_missing());
    assert_eq!(value.get("text").items().count(), 0);
}

#[test]
fn a_plugin_with_no_settings_rejects_any() {
    let error = Harness::<Vm>::with_config(r#"{"loud":true}"#).err().unwrap();
    assert_eq!(error, r#"it has no settings, but was given {"loud":true}"#);
}

#[test]
fn a_lease_ends_at_its_first_bound() {
    let mut plugin = Harness::<Vm>::new();
    for second in [0, 0, 0, 0, 0, 1] {
        let event = TestEvent::at(Duration::from_secs(second));
        let event = event.frame("vm", "top", "a.vm", 1).frame("vm", "below", "a.vm", 2);
        assert_eq!(plugin.offer(&event).map(|captured| captured.depth), Some(4));
    }
    assert_eq!(take_log(), ["event 1, seeing 1", "event 4, seeing 1", "event 6, seeing 1"]);
}

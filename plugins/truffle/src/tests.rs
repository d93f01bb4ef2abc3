//! Stacks that a real runtime cannot be made to give on demand.

use crate::Truffle;
use stackglot_sdk::testing::{Harness, HostFrame, State, take_log};

const MARKER: &str = "com.oracle.truffle.api.impl.DefaultCallTarget.call [unresolved]";
const ROOT: &str = "com.oracle.truffle.js.Root.execute [host]";

/// `e` is a root node, `m` a marker, `i` and `p` what it calls first, and `o` an optimised call.
fn stack(letters: &str) -> Vec<HostFrame> {
    let frame = |letter| match letter {
        'e' => HostFrame::new("com.oracle.truffle.js.Root", "execute"),
        'm' => HostFrame::new("com.oracle.truffle.api.impl.DefaultCallTarget", "call"),
        'i' => HostFrame::new("com.oracle.truffle.api.impl.DefaultCallTarget", "initialize"),
        'p' => HostFrame::new("com.oracle.truffle.api.impl.DefaultTruffleRuntime", "pushFrame"),
        _ => HostFrame::new("com.oracle.truffle.runtime.OptimizedCallTarget", "executeRootNode"),
    };
    letters.chars().map(frame).collect()
}

fn call(class: &str, name: State) -> State {
    let root = State::record([
        ("class", format!("com.oracle.truffle.js.nodes.function.{class}").as_str().into()),
        ("flags", 1.into()),
        ("name", name),
        ("span", State::record([("start", 0.into())])),
        ("source", State::record([("file", "shop.js".into()), ("internal", false.into())])),
    ]);
    State::record([("root", root)])
}

fn string(text: &str) -> State {
    let numbers = [("offset", 0), ("length", text.len() as i32), ("stride", 0)];
    let fields = numbers.into_iter().map(|(name, number)| (name, number.into()));
    State::record(fields.chain([("data", State::bytes(text))]))
}

fn calls(names: &[&str]) -> State {
    State::list(names.iter().map(|name| call("FunctionRootNode", string(name))))
}

/// What is shown, and how many messages two such captures give.
fn show<const N: usize>(letters: &str, runtimes: [State; N]) -> (Vec<String>, usize) {
    let (stack, state) = (stack(letters), State::record([("runtimes", State::list(runtimes))]));
    let mut harness = Harness::<Truffle>::new();
    harness.show(&stack, &state);
    (harness.show(&stack, &state), take_log().len())
}

fn left_alone(calls: usize) -> (Vec<String>, usize) {
    ([ROOT, MARKER].repeat(calls).into_iter().map(String::from).collect(), 1)
}

#[test]
fn a_stack_that_stops_short_leaves_entries_over() {
    assert_eq!(show("em", [calls(&["pay", "buy"])]), (vec!["pay (shop.js)".into()], 0));
}

#[test]
fn a_call_that_has_not_begun_takes_no_entry() {
    assert_eq!(show("imem", [calls(&["pay", "buy"])]).0, ["pay (shop.js)"]);
    assert_eq!(show("pmem", [calls(&["pay"])]).0, ["pay (shop.js)"]);
}

#[test]
fn a_call_that_may_have_begun_leaves_all_unresolved_without_a_message() {
    let (shown, messages) = show("pmem", [calls(&["pay", "buy"])]);
    assert_eq!(shown[1..], [MARKER, ROOT, MARKER]);
    assert_eq!(messages, 0);
}

#[test]
fn markers_past_the_end_of_a_cut_list_are_unresolved() {
    let (shown, messages) = show("emem", [calls(&["pay"]).cut()]);
    assert_eq!(shown, ["pay (shop.js)", MARKER]);
    assert_eq!(messages, 1);
}

#[test]
fn too_few_entries_or_too_many_lists_are_not_matched() {
    assert_eq!(show("emem", [calls(&["pay"])]), left_alone(2));
    assert_eq!(show("emem", [calls(&["pay"]), calls(&["buy"])]), left_alone(2));
}

#[test]
fn an_unknown_version_keeps_its_java_frames() {
    assert_eq!(show("em", []), left_alone(1));
    let unknown = [
        State::record([("root", State::missing())]),
        call("BytecodeRootNode", string("pay")),
        call("FunctionRootNode", State::record([("data", State::missing())])),
        call("FunctionRootNode", State::missing()),
    ];
    for call in unknown {
        assert_eq!(show("em", [State::list([call])]), left_alone(1));
    }
}

#[test]
fn the_optimising_runtime_keeps_its_java_frames() {
    let (shown, messages) = show("eo", []);
    let marker = "com.oracle.truffle.runtime.OptimizedCallTarget.executeRootNode [unresolved]";
    assert_eq!(shown, [ROOT, marker]);
    assert_eq!(messages, 1);
}

#[test]
fn an_exception_with_unknown_fields_keeps_its_java_name() {
    let key = State::record([("class", "java.lang.String".into())]);
    let change = State::record([("kind", "AddPropertyTransition".into()), ("key", key)]);
    let prototypes = [
        State::record([("class", "js.Ordinary".into()), ("changes", State::list([change]))]),
        State::record([("class", "js.JSObjectPrototypeObject".into())]),
    ];
    let state = State::record([
        ("value", "com.oracle.truffle.js.JSErrorObject".into()),
        ("prototypes", State::list(prototypes)),
    ]);
    assert_eq!(Harness::<Truffle>::new().name_exception(&state), None);
    assert_eq!(take_log().len(), 1);
}

#[test]
fn the_jdks_sort_stays_unless_a_built_in_function_has_called_it() {
    let stack = [vec![HostFrame::new("java.util.Arrays", "sort")], stack("em")].concat();
    let state = State::record([("runtimes", State::list([calls(&["pay"])]))]);
    let shown = Harness::<Truffle>::new().show(&stack, &state);
    assert_eq!(shown, ["java.util.Arrays.sort [host]", "pay (shop.js)"]);
}

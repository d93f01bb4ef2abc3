use crate::Jython;
use stackglot_sdk::testing::{Harness, HostFrame, State, take_log};

const BODY: &str =
    "(Lorg/python/core/PyFrame;Lorg/python/core/ThreadState;)Lorg/python/core/PyObject;";
const ENTRY: &str = "(Lorg/python/core/ThreadState;Lorg/python/core/PyFrame;\
                     Lorg/python/core/PyObject;)Lorg/python/core/PyObject;";

fn body(name: &str) -> HostFrame {
    let class = HostFrame::new("shop$py", &format!("{name}$1"));
    class.superclass("org.python.core.PyFunctionTable").descriptor(BODY)
}

fn entry() -> HostFrame {
    HostFrame::new("org.python.core.PyTableCode", "call").descriptor(ENTRY)
}

fn plumbing(name: &str) -> HostFrame {
    HostFrame::new("org.python.core.Py", name)
}

/// Calls of these functions, the first of which is raising an exception.
fn stack(names: &[&str]) -> Vec<HostFrame> {
    let calls = names.iter().flat_map(|name| [body(name), entry()]);
    [plumbing("doRaise"), plumbing("makeException")].into_iter().chain(calls).collect()
}

fn frame(name: &str, line: i32, offset: i32) -> State {
    let code = State::record([("name", name.into()), ("file", State::null()), ("id", 1.into())]);
    State::record([("code", code), ("line", line.into()), ("offset", offset.into())])
}

fn live(name: &str, line: i32) -> State {
    frame(name, line, 0)
}

fn runtime(depth: i32, frames: State) -> State {
    State::record([("depth", depth.into()), ("frames", frames)])
}

/// What is shown, with `?` for an unresolved frame, and how many messages two such captures give.
fn show_all(stack: &[HostFrame], runtimes: Vec<State>) -> (String, usize) {
    show_state(stack, State::record([("runtimes", State::list(runtimes))]))
}

fn show_sample(
    stack: &[HostFrame],
    depth: i32,
    frames: impl IntoIterator<Item = State>,
) -> (String, usize) {
    let runtimes = State::list([runtime(depth, State::list(frames))]);
    show_state(stack, State::record([("runtimes", runtimes), ("@sample", 1.into())]))
}

fn show_state(stack: &[HostFrame], state: State) -> (String, usize) {
    let mut harness = Harness::<Jython>::new();
    harness.show(stack, &state);
    let shorten = |frame: String| match frame.ends_with("[unresolved]") {
        true => "?".to_owned(),
        false => frame.chars().filter(char::is_ascii_alphanumeric).collect(),
    };
    let shown: Vec<_> = harness.show(stack, &state).into_iter().map(shorten).collect();
    (shown.join(" "), take_log().len())
}

fn show<const N: usize>(stack: &[HostFrame], depth: i32, frames: [State; N]) -> (String, usize) {
    show_all(stack, vec![runtime(depth, State::list(frames))])
}

#[test]
fn a_stack_that_stops_short_takes_frames_from_the_top() {
    let shown = show(&stack(&["a"]), 2, [live("a", 1), live("a", 2)]);
    assert_eq!(shown, ("a1".into(), 0));
}

#[test]
fn frames_that_have_finished_or_not_begun_are_passed_over() {
    let frames = [live("a", 1), frame("a", 2, -1), frame("a", 0, 0), live("a", 4)];
    assert_eq!(show(&stack(&["a", "a"]), 2, frames), ("a1 a4".into(), 0));
}

#[test]
fn a_dead_frame_that_looks_alive_leaves_only_its_twin_unresolved() {
    let frames = [live("a", 1), live("b", 2), live("b", 3), live("x", 4), live("c", 5)];
    assert_eq!(show(&stack(&["a", "b", "c"]), 3, frames), ("a1 ? c5".into(), 1));
}

#[test]
fn twins_on_one_line_need_not_be_told_apart() {
    let frames = [live("a", 1), live("a", 1), live("a", 1), live("b", 2)];
    assert_eq!(show(&stack(&["a", "a", "b"]), 3, frames), ("a1 a1 b2".into(), 0));
}

#[test]
fn a_body_at_the_very_top_may_own_a_finished_frame() {
    let frames = [frame("a", 1, -1), live("a", 2), live("b", 3)];
    assert_eq!(show(&stack(&["a", "b"])[2..], 2, frames), ("? b3".into(), 1));
}

#[test]
fn an_entry_at_the_very_top_is_hidden_whether_or_not_it_has_pushed() {
    let stack = [entry(), body("a"), entry()];
    assert_eq!(show(&stack, 1, [live("a", 2)]), ("a2".into(), 0));
    assert_eq!(show(&stack, 1, [frame("b", 0, 0), live("a", 2)]), ("a2".into(), 0));
}

#[test]
fn frames_of_other_functions_are_never_shown() {
    let shown = show(&stack(&["a", "b"]), 2, [live("a", 1), live("c", 2)]);
    assert_eq!(shown, ("? ?".into(), 1));
}

#[test]
fn calls_past_the_end_of_a_cut_chain_are_unresolved() {
    let chain = runtime(2, State::list([live("a", 1), State::record([])]).cut());
    assert_eq!(show_all(&stack(&["a", "b"]), vec![chain]), ("a1 ?".into(), 1));
}

#[test]
fn two_runtimes_are_told_apart_by_their_functions_or_not_at_all() {
    let chain = |top, line| runtime(2, State::list([live(top, line), live("f", line + 1)]));
    let shown = show_all(&stack(&["a", "f", "b", "f"]), vec![chain("b", 3), chain("a", 1)]);
    assert_eq!(shown, ("a1 f2 b3 f4".into(), 0));
    let shown = show_all(&stack(&["a", "f", "a", "f"]), vec![chain("a", 3), chain("a", 1)]);
    assert_eq!(shown, ("? ? ? ?".into(), 1));
}

#[test]
fn unknown_fields_leave_frames_unresolved() {
    assert_eq!(show(&stack(&["a"]), 1, [State::record([])]), ("?".into(), 1));
    assert_eq!(show_all(&stack(&["a"]), vec![runtime(1, State::missing())]), ("?".into(), 1));
    assert_eq!(show_all(&stack(&["a"]), Vec::new()), ("?".into(), 1));
}

#[test]
fn a_sample_shows_the_calls_on_which_both_stacks_agree() {
    let stack = [entry(), plumbing("call"), body("walk"), entry()];
    for above in
        [vec![], vec![frame("walk", 0, 0)], vec![frame("walk", 9, -1)], vec![live("step", 2)]]
    {
        let depth = above.len() as i32 + 1;
        assert_eq!(
            show_sample(&stack, depth, above.into_iter().chain([live("walk", 4)])),
            ("walk4".to_owned(), 0)
        );
    }
    let ahead = [body("step"), entry(), body("walk"), entry()];
    assert_eq!(show_sample(&ahead, 1, [live("walk", 4)]), ("walk4".to_owned(), 0));
    assert_eq!(show_sample(&ahead, 2, [live("other", 1), live("main", 4)]), ("? ?".to_owned(), 0));
}

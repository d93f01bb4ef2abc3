//! Interpreted JavaScript. Each `interpretLoop` among the JVM's frames stands for a chain of calls,
//! which the thread's context holds. The two lists are matched from the top.

use crate::runs::Entries;
use crate::{bytecode, function_name};
use stackglot_sdk::{Frame, Function, Method, Notice, Role, Stack, Value};

const INTERPRETER: &str = "org.mozilla.javascript.Interpreter";
const LOOP: u32 = 0;
const UNKNOWN_LOOP: u32 = 1;

/// The role of a method that runs a script.
pub(crate) fn role(method: &Method) -> Option<Role> {
    match (method.class(), method.name()) {
        (INTERPRETER, "interpretLoop") => Some(Role::NeedsMoreTagged(LOOP)),
        (INTERPRETER, "interpret" | "interpretFunction") => None,
        (class, name) => (class.starts_with("org.mozilla.") && name.starts_with("interpret"))
            .then_some(Role::NeedsMoreTagged(UNKNOWN_LOOP)),
    }
}

/// Gives loops their JavaScript frames.
#[derive(Default)]
pub(crate) struct Interpreter {
    unreadable: Notice,
    nested: Notice,
    out_of_step: Notice,
    too_deep: Notice,
}

impl Interpreter {
    /// Loops that cannot be matched for certain are left alone, and so show as unresolved.
    pub(crate) fn resolve(&mut self, stack: &Stack, state: Value) {
        let (contexts, is_sample) = (state.get("contexts"), state.is_sample());
        let listed: Option<Vec<Entries>> = contexts.items().map(Entries::read).collect();
        let is_known = stack.needs_more().all(|frame| frame.tag() == Some(LOOP));
        let Some(mut listed) = listed.filter(|listed| is_known && !listed.is_empty()) else {
            return self.say_unreadable();
        };
        if listed.len() > 1 {
            listed.retain(Entries::is_busy);
        }

        // Each class loader has a loop of its own, and nothing leads from it to its context. But
        // a Rhino that links its runs also has a loop of another shape.
        let mut runtimes: Vec<Vec<Frame>> = Vec::new();
        for frame in stack.needs_more() {
            match runtimes.iter_mut().find(|loops| loops[0].method_id() == frame.method_id()) {
                Some(loops) => loops.push(frame),
                None => runtimes.push(vec![frame]),
            }
        }
        if let ([loops], 1) = (&runtimes[..], listed.len()) {
            return self.show_runs(loops, listed.remove(0), is_sample);
        }
        for is_linked in [false, true] {
            let mut loops = runtimes.iter().filter(|loops| links_its_runs(loops) == is_linked);
            let mut entries = listed.extract_if(.., |entries| entries.is_linked() == is_linked);
            match (loops.next(), loops.next(), entries.next(), entries.next()) {
                (None, ..) => {}
                (Some(loops), None, Some(entries), None) => {
                    self.show_runs(loops, entries, is_sample);
                }
                _ => self.nested.say(
                    "several copies of Rhino are interpreting on one thread, so its frames are \
                     unresolved",
                ),
            }
        }
    }

    fn show_runs(&mut self, loops: &[Frame], entries: Entries, is_sample: bool) {
        let Some(runs) = entries.running(loops.len()) else {
            // In a sample that is only a passing moment.
            if is_sample {
                return;
            }
            return self.out_of_step.say(
                "the interpreter's stack does not match the JVM's, so interpreted frames are \
                 unresolved; before Rhino 1.9, generators can cause this",
            );
        };
        let mut is_complete = runs.len() >= loops.len();
        for (frame, run) in loops.iter().zip(runs) {
            let calls = run.get("calls");
            let is_read = calls.items().all(|call| show_call(frame, call));
            if !is_read || calls.is_cut() {
                frame.unresolved();
                is_complete = false;
            }
            if !is_read && !calls.is_cut() {
                return self.say_unreadable();
            }
        }
        if !is_complete {
            self.too_deep.say("the outer frames of a very deep interpreted stack are unresolved");
        }
    }

    fn say_unreadable(&mut self) {
        self.unreadable.say(
            "cannot read the interpreter's stack, so interpreted frames are unresolved; if this \
             Rhino is new, look for a newer plugin",
        );
    }
}

/// False if the call cannot be read.
fn show_call(frame: &Frame, call: Value) -> bool {
    let code = call.get("code");
    let (name, file) = (code.get("name"), code.get("file"));
    let is_read = [name, file].iter().all(|field| field.is_null() || field.text().is_some());
    if is_read {
        let function = Function::named(function_name(name.text())).file(file.text());
        frame.show(function, bytecode::line(call.get("line")));
    }
    is_read
}

fn links_its_runs(loops: &[Frame]) -> bool {
    let mut callees = loops.iter().filter_map(Frame::callee);
    callees.any(|callee| callee.method().name() == "interpretFunction")
}

#[cfg(test)]
mod tests {
    use super::INTERPRETER;
    use crate::Rhino;
    use stackglot_sdk::testing::{Harness, HostFrame, State, take_log};

    const UNRESOLVED: &str = "org.mozilla.javascript.Interpreter.interpretLoop [unresolved]";

    fn call(name: &str, line: [u8; 3]) -> State {
        let code = State::record([("name", name.into()), ("file", "shop.js".into())]);
        State::record([("code", code), ("line", State::bytes(line))])
    }

    fn context(calls: State, outer: State) -> State {
        State::record([
            ("current", State::list([State::record([("calls", calls)])])),
            ("outer", outer),
        ])
    }

    /// What is shown for one frame, and how many messages two such captures give.
    fn show(frame: HostFrame, context: State) -> (Vec<String>, usize) {
        let (stack, state) = ([frame], State::record([("contexts", State::list([context]))]));
        let mut harness = Harness::<Rhino>::new();
        harness.show(&stack, &state);
        (harness.show(&stack, &state), take_log().len())
    }

    fn show_loop(context: State) -> (Vec<String>, usize) {
        show(HostFrame::new(INTERPRETER, "interpretLoop"), context)
    }

    #[test]
    fn a_frame_that_is_not_at_a_line_instruction_has_no_line() {
        let calls = State::list([call("pay", [4, 1, 2]), call("buy", [0xe6, 1, 2])]);
        let (shown, _) = show_loop(context(calls, State::null()));
        assert_eq!(shown, ["pay (shop.js)", "buy (shop.js:258)"]);
    }

    #[test]
    fn the_rest_of_a_cut_run_is_unresolved() {
        let calls = State::list([call("pay", [0xe6, 0, 2])]).cut();
        let shown = vec!["pay (shop.js:2)".into(), UNRESOLVED.into()];
        assert_eq!(show_loop(context(calls, State::null())), (shown, 1));
    }

    #[test]
    fn unknown_fields_leave_frames_unresolved() {
        let renamed = State::list([State::record([("name", State::missing())])]);
        let known = State::list([call("pay", [0xe6, 0, 2])]);
        for context in [
            State::record([("current", State::missing())]),
            context(renamed, State::null()),
            context(known, State::missing()),
        ] {
            assert_eq!(show_loop(context), (vec![UNRESOLVED.into()], 1));
        }
    }

    #[test]
    fn a_sample_of_a_loop_that_has_no_entry_yet_is_unresolved_with_no_message() {
        let contexts = State::list([State::record([("current", State::null())])]);
        let state = State::record([("contexts", contexts), ("@sample", 1.into())]);
        let shown =
            Harness::<Rhino>::new().show(&[HostFrame::new(INTERPRETER, "interpretLoop")], &state);
        assert_eq!((shown, take_log().len()), (vec![UNRESOLVED.into()], 0));
    }

    #[test]
    fn an_unknown_interpreter_is_unresolved() {
        let frame = HostFrame::new("org.mozilla.javascript.NextInterpreter", "interpretLoop");
        let calls = State::list([call("pay", [0xe6, 0, 2])]);
        let (shown, messages) = show(frame, context(calls, State::null()));
        assert!(shown[0].ends_with("[unresolved]") && messages == 1);
    }
}

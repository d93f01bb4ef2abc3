//! Interpreted Ruby. Each call has a marker among the JVM's frames, and an element with its name,
//! file and line on the thread's context. The two lists are matched from the top.

use crate::owner::Owner;
use crate::scope::Scope;
use stackglot_sdk::{Frame, Method, Notice, Role, Stack, Value};

/// A marker's place in this list is its tag.
const MARKERS: [(&str, Scope); 7] = [
    ("INTERPRET_METHOD", Scope::Method),
    ("INTERPRET_BLOCK", Scope::Block),
    ("INTERPRET_CLASS", Scope::Class),
    ("INTERPRET_MODULE", Scope::Module),
    ("INTERPRET_METACLASS", Scope::SingletonClass),
    ("INTERPRET_ROOT", Scope::Script),
    ("INTERPRET_EVAL", Scope::Eval),
];

/// Methods that start a thread. A stack that ends in one has not been cut.
const THREAD_ENTRIES: [(&str, &str); 5] = [
    ("org.jruby.Main", "main"),
    ("org.jruby.main.Main", "main"),
    ("java.lang.Thread", "run"),
    ("java.lang.VirtualThread", "run"),
    ("jdk.internal.vm.Continuation", "enter"),
];

/// The role of a marker.
pub(crate) fn role(method: &Method) -> Option<Role> {
    let tag = MARKERS.iter().position(|(name, _)| *name == method.name())?;
    method.class().starts_with("org.jruby.").then_some(Role::NeedsMoreTagged(tag as u32))
}

/// A marker, with what its element says.
pub(crate) struct Call<'a> {
    pub(crate) marker: Frame<'a>,
    pub(crate) scope: Scope,
    name: &'a str,
    pub(crate) file: Option<&'a str>,
    line: Option<u32>,
}

/// Gives markers their Ruby frames.
#[derive(Default)]
pub(crate) struct Interpreter {
    label: String,
    unreadable: Notice,
    nested: Notice,
    out_of_step: Notice,
    too_deep: Notice,
}

impl Interpreter {
    /// Markers that cannot be matched for certain are left alone, and so show as unresolved.
    pub(crate) fn resolve(&mut self, stack: &Stack, state: Value) {
        let Some(pairs) = self.pair(stack, state.get("runtimes"), state.is_sample()) else {
            return;
        };
        let scopes = state.get("scopes");
        for Call { marker, scope, name, file, line } in pairs {
            // Without the compiler, hot code loses its scope, and would seem to be another function.
            let keeps_scope = || {
                let runner = if scope == Scope::Block { marker.caller() } else { Some(marker) };
                runner.is_some_and(|it| it.method().class().contains(".MixedMode"))
            };
            let is_in_method =
                scope == Scope::Method || !name.starts_with('<') || is_operator(name);
            let place =
                file.zip(line).filter(|_| !scopes.is_missing() && is_in_method && keeps_scope());
            let owner = place.and_then(|(file, line)| Owner::find(scopes, scope, file, line));
            let label = scope.label(name, &mut self.label);
            Owner::qualify(owner.as_ref(), label, file, |function| marker.show(function, line));
        }
    }

    /// The calls that [`resolve`](Self::resolve) shows, innermost first.
    pub(crate) fn calls<'a>(&mut self, stack: &'a Stack, runtimes: Value<'a>) -> Vec<Call<'a>> {
        self.pair(stack, runtimes, false).into_iter().flatten().collect()
    }

    fn pair<'a>(
        &mut self,
        stack: &'a Stack,
        runtimes: Value<'a>,
        is_sample: bool,
    ) -> Option<impl Iterator<Item = Call<'a>> + use<'a>> {
        let mut markers = stack.needs_more().peekable();
        let top = *markers.peek()?;
        let is_readable = |calls: Value| {
            calls.items().next().map_or(!calls.is_missing(), |call| read(call).is_some())
        };
        let Some(first) = runtimes.items().next().filter(|_| runtimes.items().all(is_readable))
        else {
            self.unreadable.say(
                "cannot read the interpreter's stack, so interpreted frames are unresolved; if \
                 this JRuby is new, look for a newer plugin",
            );
            return None;
        };
        let mut busy = runtimes.items().filter(|calls| calls.items().next().is_some());
        let calls = busy.next().unwrap_or(first);
        if busy.next().is_some() || runtimes.is_cut() {
            self.nested.say(
                "several runtimes are interpreting on one thread, so its frames are unresolved",
            );
            return None;
        }

        let (needed, present) = (markers.len(), calls.items().count());
        let both_whole = !calls.is_cut() && reaches_bottom(stack);
        let (running, mut elements) = (is_running(top), calls.items());
        if !running && both_whole && (needed - 1..=needed).contains(&present) {
            // The call has not begun, or has ended. JRuby counts an element before it fills it in, so
            // one that is there may still be an earlier call's.
            top.hide();
            markers.next();
            if present == needed {
                elements.next();
            }
        } else if both_whole && present != needed || !calls.is_cut() && present < needed {
            // In a sample that is only a passing moment.
            (!is_sample).then_some(())?;
            self.out_of_step.say(
                "the interpreter's stack does not match the JVM's, so interpreted frames are \
                 unresolved; a stack overflow can cause this",
            );
            return None;
        } else if !running && !both_whole {
            return None;
        } else if present < needed {
            self.too_deep.say("the outer frames of a very deep interpreted stack are unresolved");
        }

        Some(markers.zip(elements).filter_map(|(marker, call)| {
            let (name, file, line) = read(call)?;
            Some(Call { marker, scope: MARKERS[marker.tag()? as usize].1, name, file, line })
        }))
    }
}

fn is_operator(name: &str) -> bool {
    ["<", "<<", "<=", "<=>"].contains(&name)
}

/// An element's name, file and line.
fn read(call: Value<'_>) -> Option<(&str, Option<&str>, Option<u32>)> {
    let (name, file) = (call.get("name"), call.get("file"));
    let name = if name.is_null() { "" } else { name.text()? };
    let line = u32::try_from(call.get("line").int()? + 1).ok();
    (!file.is_missing()).then(|| (name, file.text(), line))
}

/// A marker pushes its element after it starts and pops it before it returns. The element is surely
/// there while the engine, at most two calls further in, is running.
fn is_running(marker: Frame) -> bool {
    let callees = std::iter::successors(marker.callee(), Frame::callee);
    callees.take(2).any(|frame| frame.method().name() == "interpret")
}

pub(crate) fn reaches_bottom(stack: &Stack) -> bool {
    stack.frames().next_back().is_some_and(|frame| {
        let method = frame.method();
        THREAD_ENTRIES.contains(&(method.class(), method.name()))
    })
}

#[cfg(test)]
mod tests {
    use crate::JRuby;
    use stackglot_sdk::testing::{Harness, HostFrame, State, take_log};

    const UNRESOLVED: &str = "org.jruby.Interpreter.INTERPRET_METHOD [unresolved]";

    /// `e` is the engine, `m` and `b` are markers, `c` is compiled, and `.` is the bottom.
    fn stack(letters: &str) -> Vec<HostFrame> {
        let frame = |letter| match letter {
            'e' => HostFrame::new("org.jruby.ir.interpreter.InterpreterEngine", "interpret"),
            'm' => HostFrame::new("org.jruby.Interpreter", "INTERPRET_METHOD"),
            'b' => HostFrame::new("org.jruby.Interpreter", "INTERPRET_BLOCK"),
            'c' => HostFrame::new("shop", "RUBY$method$hot$0").file("shop.rb").line(9),
            _ => HostFrame::new("org.jruby.Main", "main"),
        };
        letters.chars().map(frame).collect()
    }

    fn calls(names: &[&str]) -> State {
        State::list(names.iter().map(|&name| {
            State::record([("name", name.into()), ("file", "shop.rb".into()), ("line", 0.into())])
        }))
    }

    /// What is shown, and how many messages two such captures give.
    fn show(letters: &str, calls: State) -> (Vec<String>, usize) {
        show_runtimes(letters, [calls])
    }

    fn show_runtimes<const N: usize>(letters: &str, runtimes: [State; N]) -> (Vec<String>, usize) {
        let (stack, state) = (stack(letters), State::record([("runtimes", State::list(runtimes))]));
        let mut harness = Harness::<JRuby>::new();
        harness.show(&stack, &state);
        (harness.show(&stack, &state), take_log().len())
    }

    #[test]
    fn markers_take_elements_from_the_top_around_compiled_frames() {
        let (shown, messages) = show("ebcem.", calls(&["pay", "buy"]));
        assert_eq!(shown, ["block in pay (shop.rb:1)", "hot (shop.rb:9)", "buy (shop.rb:1)"]);
        assert_eq!(messages, 0);
    }

    #[test]
    fn a_stack_that_stops_short_leaves_elements_over() {
        assert_eq!(show("em", calls(&["pay", "buy"])), (vec!["pay (shop.rb:1)".into()], 0));
    }

    #[test]
    fn lists_of_different_lengths_are_not_matched() {
        assert_eq!(show("emem", calls(&["pay"])), (vec![UNRESOLVED.into(); 2], 1));
        assert_eq!(show("em.", calls(&["pay", "buy"])), (vec![UNRESOLVED.into()], 1));
    }

    #[test]
    fn markers_past_the_end_of_a_cut_list_are_unresolved() {
        let (shown, messages) = show("emem.", calls(&["pay"]).cut());
        assert_eq!(shown, ["pay (shop.rb:1)", UNRESOLVED]);
        assert_eq!(messages, 1);
    }

    #[test]
    fn a_marker_that_may_have_no_element_is_settled_by_counting_or_not_at_all() {
        assert_eq!(show("mem.", calls(&["buy"])).0, ["buy (shop.rb:1)"]);
        assert_eq!(show("mem.", calls(&["stale", "buy"])).0, ["buy (shop.rb:1)"]);
        assert_eq!(show("mem", calls(&["buy", "shop"])).0, [UNRESOLVED; 2]);
    }

    #[test]
    fn of_several_runtimes_only_one_may_be_busy() {
        let shown = show_runtimes("em.", [calls(&[]), calls(&["pay"])]);
        assert_eq!(shown, (vec!["pay (shop.rb:1)".into()], 0));
        let shown = show_runtimes("em", [calls(&["buy"]), calls(&["pay"])]);
        assert_eq!(shown, (vec![UNRESOLVED.into()], 1));
    }

    #[test]
    fn unknown_fields_leave_frames_unresolved() {
        let renamed = State::record([("name", "pay".into()), ("line", 0.into())]);
        for calls in [State::missing(), State::list([renamed])] {
            assert_eq!(show("em.", calls), (vec![UNRESOLVED.into()], 1));
        }
    }
}

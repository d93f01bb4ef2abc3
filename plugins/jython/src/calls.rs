//! Python calls, as the JVM's frames show them.
//!
//! A call is an *entry*, the method that pushes and pops the Python frame, with a *body* above it:
//! a compiled function, or the bytecode interpreter.

use stackglot_sdk::{Frame, Method, Role, Stack};

const COMPILED: u32 = 0;
const INTERPRETED: u32 = 1;
const ENTRY: u32 = 2;

const BODY_DESCRIPTOR: &str =
    "(Lorg/python/core/PyFrame;Lorg/python/core/ThreadState;)Lorg/python/core/PyObject;";
const ENTRY_DESCRIPTOR: &str = "(Lorg/python/core/ThreadState;Lorg/python/core/PyFrame;\
                                Lorg/python/core/PyObject;)Lorg/python/core/PyObject;";

/// What an entry calls, other than its body, while the Python frame is pushed.
const AROUND_BODY: [&str; 6] =
    ["traceCall", "traceReturn", "traceException", "JavaError", "tracebackHere", "warning"];

/// The role of an entry or a body.
pub(crate) fn role(method: &Method) -> Option<Role> {
    let tag = match (method.class(), method.name(), method.descriptor()) {
        (
            "org.python.core.PyTableCode" | "org.python.core.PyBaseCode",
            "call",
            ENTRY_DESCRIPTOR,
        ) => ENTRY,
        ("org.python.core.PyBytecode", "interpret", BODY_DESCRIPTOR) => INTERPRETED,
        (_, name, BODY_DESCRIPTOR) if is_in_module(method) && compiled_name(name).is_some() => {
            COMPILED
        }
        _ => return None,
    };
    Some(Role::NeedsMoreTagged(tag))
}

/// Whether its class is a compiled Python module.
pub(crate) fn is_in_module(method: &Method) -> bool {
    method.superclass() == Some("org.python.core.PyFunctionTable")
}

/// Splits a method's name, such as `total$3`, into the function's name and its id.
pub(crate) fn compiled_name(method: &str) -> Option<(&str, i64)> {
    let (name, id) = method.rsplit_once('$')?;
    Some((name, id.parse().ok()?))
}

/// What a call is doing.
pub(crate) enum Activity {
    Compiled(Method),
    Interpreted,
    /// Its body has not begun or has ended, and it is running a trace function or an error handler.
    AroundBody,
    /// It is failing at the recursion limit. Python's traceback leaves it out.
    Refused,
}

/// A call that surely has a Python frame.
pub(crate) struct Call<'a> {
    /// The JVM frame that stands for it.
    pub(crate) frame: Frame<'a>,
    pub(crate) activity: Activity,
}

impl Call<'_> {
    pub(crate) fn is_in_body(&self) -> bool {
        matches!(self.activity, Activity::Compiled(_) | Activity::Interpreted)
    }

    /// At the very top of the stack, a body can be before its first line or after its last.
    pub(crate) fn is_between_lines(&self) -> bool {
        self.frame.index() < 2
    }
}

/// The stack's calls, innermost first. Entries that stand for nothing are hidden.
pub(crate) fn find<'a>(stack: &'a Stack) -> Vec<Call<'a>> {
    let mut calls = Vec::with_capacity(stack.needs_more().len() / 2 + 1);
    let mut has_body = false;
    for frame in stack.needs_more() {
        let activity = match frame.tag() {
            Some(COMPILED) => Some(Activity::Compiled(frame.method())),
            Some(INTERPRETED) => Some(Activity::Interpreted),
            _ if has_body => None,
            _ => without_body(frame),
        };
        has_body = frame.tag() != Some(ENTRY);
        if matches!(activity, None | Some(Activity::Refused)) {
            frame.hide();
        }
        calls.extend(activity.map(|activity| Call { frame, activity }));
    }
    calls
}

fn without_body(entry: Frame) -> Option<Activity> {
    match entry.callee()?.method().name() {
        "enterCall" => Some(Activity::Refused),
        name => AROUND_BODY.contains(&name).then_some(Activity::AroundBody),
    }
}

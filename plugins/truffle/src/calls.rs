//! Each call has a marker among the JVM's frames, and an entry in a list on the thread. The two are
//! matched from the top.

use crate::root::Root;
use crate::site;
use stackglot_sdk::{Frame, Method, Notice, Role, Stack, Value};

/// The tags of the two runtimes' markers.
const FALLBACK: u32 = 0;
const OPTIMISING: u32 = 1;

/// The role of a method of a call target.
pub(crate) fn role(method: &Method) -> Option<Role> {
    match (method.class().rsplit_once('.')?.1, method.name()) {
        ("DefaultCallTarget", "call" | "callDirectOrIndirect") => {
            Some(Role::NeedsMoreTagged(FALLBACK))
        }
        ("OptimizedCallTarget", "executeRootNode") => Some(Role::NeedsMoreTagged(OPTIMISING)),
        ("OptimizedCallTarget", _) => Some(Role::Keep),
        _ => None,
    }
}

/// Why frames cannot be shown.
#[derive(Clone, Copy)]
enum Obstacle {
    Optimising,
    Language,
    Version,
    Nested,
    OutOfStep,
    TooDeep,
}

impl Obstacle {
    fn message(self) -> &'static str {
        match self {
            Self::Optimising => {
                "Truffle's optimising runtime is not covered, so its calls show as Java frames; \
                 -Dtruffle.UseFallbackRuntime=true selects the one that is, which is slower"
            }
            Self::Language => {
                "of Truffle's languages, only JavaScript, Python and Espresso are covered, so others \
                 show as Java frames"
            }
            Self::Version => {
                "cannot read the calls of this language, so they show as Java frames; if it is not \
                 version 25, look for another plugin"
            }
            Self::Nested => {
                "several copies of Truffle are running on one thread, so its calls show as Java \
                 frames"
            }
            Self::OutOfStep => {
                "Truffle's list of calls does not match the JVM's stack, so they show as Java frames"
            }
            Self::TooDeep => "the outer calls of a very deep stack are unresolved",
        }
    }
}

/// Gives markers their guest frames.
#[derive(Default)]
pub(crate) struct Calls {
    /// One for each [`Obstacle`].
    notices: [Notice; Obstacle::TooDeep as usize + 1],
}

impl Calls {
    pub(crate) fn resolve(&mut self, stack: &Stack, state: Value) {
        match list(stack, state.get("runtimes")) {
            Ok(calls) => self.show(stack, calls, state.get("thrown")),
            Err(obstacle) => {
                stack.frames().for_each(reveal);
                obstacle.into_iter().for_each(|obstacle| self.report(obstacle));
            }
        }
    }

    fn report(&mut self, obstacle: Obstacle) {
        self.notices[obstacle as usize].say(obstacle.message());
    }

    fn show(&mut self, stack: &Stack, calls: Value, thrown: Value) {
        let mut calls = calls.items().enumerate();
        let mut constructors = Constructors::at_top_of(stack);
        for marker in stack.needs_more() {
            if is_listed(marker) != Some(true) {
                marker.hide();
                continue;
            }
            let Some((index, call)) =
                calls.next().filter(|(_, call)| !call.get("root").is_missing())
            else {
                return self.report(Obstacle::TooDeep);
            };
            // A syntax error's place is no node, and lies in the text that was being parsed.
            let is_thrower = index == 0 && !thrown.get("parent").is_missing();
            let site = if is_thrower { thrown } else { call.get("site") };
            match Root::read(call) {
                root if constructors.include(root) => marker.hide(),
                Root::Script { function, .. } => {
                    marker.show(function, site::line(site, call.get("root").get("span")))
                }
                Root::Bytecode { function, line } => marker.show(function, line),
                Root::Builtin { function, .. } => {
                    // What it is built on, such as the JDK's sort, is no code of the user's.
                    let borrowed =
                        body(marker).filter(|frame| frame.is_owned() && !frame.is_hidden());
                    borrowed.for_each(|frame| frame.hide());
                    marker.show(function, None);
                }
                Root::Construction | Root::Plumbing => marker.hide(),
                Root::Foreign => self.leave(marker, Obstacle::Language),
                Root::Unknown => self.leave(marker, Obstacle::Version),
            }
        }
    }

    /// Leaves one call as the JVM has it.
    fn leave(&mut self, marker: Frame, obstacle: Obstacle) {
        body(marker).for_each(reveal);
        self.report(obstacle);
    }
}

/// Each marker that has an entry, with that.
pub(crate) fn paired<'s, 'v>(
    stack: &'s Stack,
    state: Value<'v>,
) -> impl Iterator<Item = (Frame<'s>, Value<'v>)> {
    let calls = list(stack, state.get("runtimes")).into_iter().flat_map(Value::items);
    stack.needs_more().filter(|marker| is_listed(*marker) == Some(true)).zip(calls)
}

/// The list whose entries belong to the listed markers. It fails with no obstacle if the thread was
/// merely stopped at a bad moment.
fn list<'a>(stack: &Stack, runtimes: Value<'a>) -> Result<Value<'a>, Option<Obstacle>> {
    if stack.needs_more().any(|marker| marker.tag() == Some(OPTIMISING)) {
        return Err(Some(Obstacle::Optimising));
    }
    let listed = stack.needs_more().filter(|marker| is_listed(*marker) == Some(true)).count();
    let mut lists = runtimes.items();
    let calls = match (lists.next(), lists.next()) {
        (Some(_), Some(_)) => return Err(Some(Obstacle::Nested)),
        (Some(calls), None) => calls,
        _ if listed == 0 => runtimes,
        _ => return Err(Some(Obstacle::Version)),
    };
    if calls.items().next().is_some_and(|call| call.get("root").is_missing()) {
        return Err(Some(Obstacle::Version));
    }
    let present = calls.items().count();
    if present < listed && !calls.is_cut() {
        return Err(Some(Obstacle::OutOfStep));
    }
    // With no entry to spare, a marker that is in doubt has none.
    let is_in_doubt = stack.needs_more().any(|marker| is_listed(marker).is_none());
    if is_in_doubt && (present != listed || calls.is_cut()) { Err(None) } else { Ok(calls) }
}

/// Whether a marker has its entry, which it adds after it starts and removes before it returns.
fn is_listed(marker: Frame) -> Option<bool> {
    match marker.callee()?.method().name() {
        "execute" | "poll" | "addStackFrameInfo" => Some(true),
        "initialize" | "<init>" | "getCurrent" | "set" | "callDirectOrIndirect" => Some(false),
        _ => None,
    }
}

/// The frames from a marker inwards, as far as the next.
fn body(marker: Frame<'_>) -> impl Iterator<Item = Frame<'_>> {
    std::iter::successors(marker.callee(), Frame::callee).take_while(|frame| frame.tag().is_none())
}

/// Shows plumbing after all, unless the JVM hides it too.
fn reveal(frame: Frame) {
    if frame.is_hidden() && !frame.method().class().contains("$$Lambda") {
        frame.keep();
    }
}

/// Follows the constructors of an Error that is being made, which are no part of its stack.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Constructors {
    /// The built-in one comes next.
    Builtin,
    /// A derived constructor, if it comes next, has called `super`.
    Derived,
    /// The step before that constructor comes next.
    Construction,
    Passed,
}

impl Constructors {
    fn at_top_of(stack: &Stack) -> Self {
        let is_new_error = stack.get(0).map(|frame| frame.method()).is_some_and(|method| {
            method.name() == "createCapture" && method.class().ends_with(".JSException")
        });
        if is_new_error { Self::Builtin } else { Self::Passed }
    }

    /// Takes each root in turn, from the top.
    fn include(&mut self, root: Root) -> bool {
        let (next, is_included) = match (*self, root) {
            (Self::Builtin, Root::Builtin { is_super: true, .. }) => (Self::Derived, true),
            (Self::Builtin, Root::Builtin { .. }) => (Self::Passed, true),
            (Self::Derived, Root::Script { is_derived_constructor: true, .. }) => {
                (Self::Construction, true)
            }
            (Self::Construction, Root::Construction) => (Self::Derived, true),
            _ => (Self::Passed, false),
        };
        *self = next;
        is_included
    }
}

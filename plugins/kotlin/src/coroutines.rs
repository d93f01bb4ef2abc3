//! Shows the suspended callers of a coroutine, in place of the frame that has resumed it.

use crate::library::Library;
use crate::suspension::Suspension;
use crate::{plumbing, show};
use stackglot_sdk::{Frame, Method, Value};
use std::iter::successors;

/// It resumes its caller by itself, further up the stack.
const COLLECTOR: &str = "kotlinx.coroutines.flow.internal.SafeCollector";

/// The continuation that a Ktor pipeline gives to its stages.
const PIPELINE: &str = "io.ktor.util.pipeline.SuspendFunctionGun$continuation$1";

/// Whether it is the loop that runs one continuation after another.
pub(crate) fn is_resumption(method: &Method) -> bool {
    method.name() == "resumeWith"
        && method.class() == "kotlin.coroutines.jvm.internal.BaseContinuationImpl"
}

/// Whether it is what a timer calls when `withTimeout` has run out.
pub(crate) fn is_timer(method: &Method) -> bool {
    method.name() == "run" && method.class() == "kotlinx.coroutines.TimeoutCoroutine"
}

/// Whether it is how a Ktor pipeline learns that a stage has ended.
pub(crate) fn is_end_of_stage(method: &Method) -> bool {
    method.name() == "resumeWith" && method.class() == PIPELINE
}

/// Shows the callers of the pipeline's later stages. `loops` has each frame that runs stages, and what it has read.
pub(crate) fn show_pipeline<'v>(
    library: &mut Library,
    frame: Frame,
    loops: impl Iterator<Item = (Frame<'v>, Value<'v>)>,
) {
    let mut above: Vec<_> = loops.take_while(|(it, _)| it.index() < frame.index()).collect();
    // It calls the loop through an accessor. With no stage left, it resumes a caller, which then has a frame.
    let runs_a_stage = |it: &Frame| {
        it.index() + 2 >= frame.index()
            && it.callee().is_some_and(|it| it.method().name() != "resumeRootWith")
    };
    let Some((_, own)) = above.pop().filter(|(it, _)| runs_a_stage(it)) else { return };
    let identity = |read: Value<'v>| read.get("callers").items().next().map(|it| it.get("object"));
    let (chain, Some(pipeline)) = (own.get("callers"), identity(own)) else {
        return frame.unresolved();
    };
    // Each stage that is on the stack has put itself first, with a chain that leads back to the pipeline.
    let on_stack = above.iter().filter(|(_, read)| identity(*read) == Some(pipeline)).count();
    match chain.items().enumerate().filter(|(_, it)| it.get("object") == pipeline).nth(on_stack) {
        Some((place, _)) => show_chain(library, frame, chain, place + 1, &[]),
        None => frame.unresolved(),
    }
}

/// Shows the code that was waiting and its callers, or else only those of `withTimeout`.
pub(crate) fn show_timed_out(library: &mut Library, frame: Frame, timed_out: Value) {
    let waiting = timed_out.get("handler").get("waiting");
    let chain = if waiting.items().next().is_some() { waiting } else { timed_out.get("callers") };
    show_chain(library, frame, chain, 0, &[]);
}

/// `chains` has the continuations that each of that loop's variables leads to.
pub(crate) fn show_callers(library: &mut Library, frame: Frame, chains: Option<Value>) {
    let callee = frame.callee().map(|callee| callee.method());
    let Some(running) = callee.filter(|m| m.name() == "invokeSuspend" && m.class() != COLLECTOR)
    else {
        return frame.hide();
    };
    let Some(chain) = chains.and_then(|chains| running_chain(chains, running.class())) else {
        return frame.unresolved();
    };

    frame.hide();
    // If it has gone on into its pipeline, that has it among its callers.
    let (own, is_plain) =
        (chain.items().next().map(|it| it.get("object")), !chain.items().any(is_pipeline));
    let places =
        chain.items().enumerate().filter(|(_, it)| !is_plain && Some(it.get("object")) == own);
    show_chain(
        library,
        frame,
        chain,
        places.last().map_or(0, |(place, _)| place) + 1,
        &starters(frame),
    );
}

/// Shows each continuation after the first few, up to one that is at a frame of `starters`.
fn show_chain(
    library: &mut Library,
    frame: Frame,
    chain: Value,
    skipped: usize,
    starters: &[Frame],
) {
    let mut chain_of = chain.items().skip(skipped).peekable();
    while let Some(continuation) = chain_of.next() {
        let class = continuation.get("class").text().unwrap_or_default();
        let id = continuation.get("id").class_id();
        // Jobs and scopes have no label, as they have no code to wait in.
        if plumbing::is_runtime(class) || is_pipeline(continuation) {
            continue;
        }
        let Some(label) = continuation.get("label").int() else {
            match id.map(|id| library.has_caller(id, class)) {
                Some(Ok(true)) if chain_of.peek().is_some() => continue,
                // It has a caller that no field leads to.
                Some(Ok(true)) => return frame.unresolved(),
                // Any continuation that it holds need be no caller.
                _ => return,
            }
        };
        match id.and_then(|id| library.suspension(id, class, label as i32).ok()) {
            Some(suspension) if starters.iter().any(|&frame| is_at(frame, &suspension)) => return,
            Some(suspension) => show(frame, &suspension.frames),
            None => frame.unresolved(),
        }
    }
    if chain.is_cut() {
        frame.unresolved();
    }
}

fn is_pipeline(continuation: Value) -> bool {
    continuation.get("class").text() == Some(PIPELINE)
}

/// The loop's last two variables are the running continuation and, if that is of the same kind, the
/// one that it will resume. Earlier ones are out of date, and are live only under a debugger.
fn running_chain<'a>(chains: Value<'a>, class: &str) -> Option<Value<'a>> {
    let link = |chain: Value<'a>, index| chain.items().nth(index);
    let count = chains.items().count();
    let last = chains.items().last()?;
    let before = count.checked_sub(2).and_then(|index| chains.items().nth(index));
    let leads_to_last = |chain: &Value<'a>| {
        link(*chain, 1) == link(last, 0)
            && (chain.is_cut() || chain.items().skip(1).eq(last.items()))
    };
    let chain = before.filter(leads_to_last).unwrap_or(last);
    (link(chain, 0)?.get("class").text() == Some(class)).then_some(chain)
}

/// The frames that have started a coroutine on a dispatcher that runs it in place. Its callers may
/// be among them, and so not suspended after all.
fn starters(resumption: Frame<'_>) -> Vec<Frame<'_>> {
    successors(resumption.caller(), Frame::caller)
        .take_while(|frame| !is_resumption(&frame.method()))
        .skip_while(|frame| !frame.method().name().starts_with("startCoroutine"))
        .collect()
}

fn is_at(frame: Frame, call: &Suspension) -> bool {
    let method = frame.method();
    frame.line() == call.line && method.name() == call.method && method.class() == call.class
}

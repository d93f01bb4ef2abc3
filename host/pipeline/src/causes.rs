//! The stacks of an error's causes, on the worker.

use crate::finish::Finishing;
use crate::job::Job;
use stackglot_model::{Exception, Frame, Frames, View};

/// For each cause of `error`, which has the frames `outer`: its own, less those that it shares with the exception
/// above it. One that is not among `job`'s causes has none, since `getCause` can give any throwable.
pub(crate) fn frames(job: &Job, error: &Exception, outer: &[Frame], view: View) -> Vec<Frames> {
    let resolve = |cause: &Job| {
        let roles = cause.rules.resolver.roles(&*cause.capture.methods);
        Finishing::new(cause, &roles).into_stack(view)
    };
    let (mut stacks, mut above) = (Vec::from_iter(job.causes.iter().map(resolve)), outer.to_vec());
    let mut all = Vec::from_iter(error.causes().map(|cause| {
        let is_it = |(own, _): &(Exception, _)| {
            let messages = own.message.as_ref().zip(cause.message.as_ref());
            own.class == cause.class && messages.is_none_or(|(a, b)| a == b)
        };
        let found = stacks.iter().position(is_it).and_then(|at| stacks.drain(..=at).next_back());
        let Some((_, whole)) = found else { return Frames::default() };
        let pairs = whole.iter().rev().zip(above.iter().rev());
        let shared = pairs.take_while(|(a, b)| is_one_place(a, b)).count();
        let own = Vec::from_iter(whole.iter().take((whole.len() - shared).max(1)).cloned());
        above = whole;
        own.into()
    }));
    while all.pop_if(|last| last.is_empty()).is_some() {}
    all
}

fn is_one_place(a: &Frame, b: &Frame) -> bool {
    (a.line, &a.function.name, &a.function.file) == (b.line, &b.function.name, &b.function.file)
}

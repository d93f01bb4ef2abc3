//! Throwables that their guest's exception does not lead back to.
//!
//! A report of such an exception names no throwable, and raising it again makes a second one. Both are traced
//! back to the first.

use super::recent::Recent;
use stackglot_jvm::{CurrentThread, Local, NewThrowable, Object, SoftObject};
use stackglot_pipeline::{ClassMatch, RuleSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// By the guest's object. Nothing else may keep such a throwable, so it is held softly.
static FIRSTS: Recent<SoftObject> = Recent::new(128, usize::MAX);
static HAS_ANY: AtomicBool = AtomicBool::new(false);

/// Notes a throwable that is complete, and says whether an earlier one stands for its exception.
#[inline]
pub(super) fn is_repeat(rules: &RuleSet, class: &ClassMatch, throwable: &NewThrowable<'_>) -> bool {
    let visit = |carried: Object<'_>, is_unlinked: bool| {
        let is_repeat = FIRSTS.find(throwable.current.env, carried, None).is_some();
        if is_unlinked && !is_repeat {
            FIRSTS.keep_by(throwable, carried, throwable.ageing()?, 0);
            HAS_ANY.store(true, Relaxed);
        }
        Some(is_repeat)
    };
    with_carried(rules, class, throwable, visit) == Some(true)
}

/// The first throwable of a guest's exception, if that is unlinked.
pub(super) fn first_of<'a>(
    current: &CurrentThread<'a>,
    exception: Object<'_>,
) -> Option<Local<'a>> {
    HAS_ANY.load(Relaxed).then(|| FIRSTS.find(current.env, exception, None))??.1.get(current.env)
}

/// The same for the exception that a throwable carries.
pub(super) fn first_beside<'a>(
    rules: &RuleSet,
    class: &ClassMatch,
    throwable: &NewThrowable<'a>,
) -> Option<Local<'a>> {
    with_carried(rules, class, throwable, |carried, _| first_of(&throwable.current, carried))
}

#[inline]
fn with_carried<T>(
    rules: &RuleSet,
    class: &ClassMatch,
    throwable: &NewThrowable<'_>,
    visit: impl FnOnce(Object<'_>, bool) -> Option<T>,
) -> Option<T> {
    let (path, is_unlinked) = class.unlinked(rules).filter(|it| it.1 || HAS_ANY.load(Relaxed))?;
    let (heap, object) = throwable.heap()?;
    visit(stackglot_plan::find(&heap, &object, path)?.get(), is_unlinked)
}

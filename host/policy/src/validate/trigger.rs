//! The keys of a policy that go with only some triggers.

use super::{Fault, fault};
use crate::syntax::{self, Amount, At};
use stackglot_model::Trigger::{
    self, Alloc, Cpu, Error, Exception, JniError, Live, Lock, Mark, Wall,
};
use std::ops::RangeInclusive;

const MILLISECOND: u64 = 1_000_000;
const HOUR: u64 = 3_600_000 * MILLISECOND;

pub(super) fn check_keys(table: &syntax::Policy) -> Result<(), Fault> {
    if table.on.0 == Live && (table.decide.is_some() || table.rate.is_some()) {
        let message = "`live` must follow each of its samples, so it takes no `decide` or `rate`; \
                       raise `interval` instead";
        return Err(fault(&table.name.span, message));
    }
    let locals = table.locals.as_ref().filter(|locals| locals.value);
    let keys: [(_, _, &[Trigger]); _] = [
        (
            "class",
            table.class.as_ref().map(|key| &key.span),
            &[Exception, Error, Alloc, Live, Lock],
        ),
        (
            "message_matches",
            table.message_matches.as_ref().map(|key| &key.span),
            &[Exception, Error],
        ),
        ("trace", table.trace.as_ref().map(|key| &key.span), &[Exception]),
        ("state", table.state.as_ref().map(|key| &key.span), &[Wall]),
        ("tag", table.tag.as_ref().map(|key| &key.span), &[Mark]),
        ("interval", table.interval.as_ref().map(|key| &key.span), &[Cpu, Wall, Alloc, Live]),
        ("threshold", table.threshold.as_ref().map(|key| &key.span), &[Lock]),
        ("locals", locals.map(|key| &key.span), &[Exception, Error, Mark, JniError]),
    ];
    keys.into_iter().try_for_each(|(key, span, triggers)| match span {
        Some(span) if !triggers.contains(&table.on.0) => {
            let names: Vec<_> = triggers.iter().map(|trigger| trigger.name()).collect();
            let names = names.join("\"` or `\"");
            Err(fault(
                span,
                format!("`{key}` goes with `on = \"{names}\"`; remove one or change the other"),
            ))
        }
        _ => Ok(()),
    })
}

/// The policy's `interval` or `threshold`, in its trigger's unit.
pub(super) fn spacing(table: &syntax::Policy) -> Result<u64, Fault> {
    let trigger = table.on.0;
    let (default, allowed, shown): (u64, RangeInclusive<u64>, &str) = match trigger {
        Cpu => (10 * MILLISECOND, MILLISECOND / 10..=HOUR, "a time from \"100us\" to \"1h\""),
        Wall => (50 * MILLISECOND, MILLISECOND..=HOUR, "a time from \"1ms\" to \"1h\""),
        Lock => (MILLISECOND, 0..=HOUR, "a time up to \"1h\", or 0 for every wait"),
        Alloc | Live => {
            (512 << 10, 0..=1 << 30, "a size up to \"1GiB\", or 0 for every allocation")
        }
        _ => return Ok(0),
    };
    let Some(At { value, span }) = table.interval.as_ref().or(table.threshold.as_ref()) else {
        return Ok(default);
    };
    let spacing = match (*value, trigger) {
        (Amount::Zero, _) => Some(0),
        (Amount::Bytes(bytes), Alloc | Live) => Some(bytes),
        (Amount::Time(time), Cpu | Wall | Lock) => u64::try_from(time.as_nanos()).ok(),
        _ => None,
    };
    spacing
        .filter(|spacing| allowed.contains(spacing))
        .ok_or_else(|| fault(span, format!("for `{}`, this must be {shown}", trigger.name())))
}

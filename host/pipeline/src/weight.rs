//! What an event stands for, with each policy.

use crate::counts::Count;
use stackglot_model::Trigger;
use stackglot_policy::Policy;
use stackglot_resolve::hash;
use std::ops::Add;
use std::sync::atomic::{AtomicU64, Ordering};

/// What a trigger has measured, in its own unit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Amount {
    /// Of this event alone.
    pub size: u64,
    /// Of all the events that it is a sample of.
    pub value: u64,
}

/// A number of events, and their total.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Weight {
    pub(crate) events: u64,
    pub(crate) value: u64,
}

/// The weight of events that were turned down, which goes into a later record of their site.
#[derive(Default)]
pub(crate) struct Carried(Count, Count);

impl Weight {
    /// `None` if the policy passes the event over. The JVM samples at the `finest` spacing that any
    /// policy has, so one with a wider spacing takes a random share. All policies get one `draw` for an event, so
    /// that what one of them takes, every finer one takes too.
    #[inline]
    pub(crate) fn of(
        amount: Amount,
        policy: &Policy,
        finest: u64,
        draw: &mut Option<u64>,
    ) -> Option<Self> {
        let (Amount { size, mut value }, spacing) = (amount, policy.spacing);
        let each = match policy.on {
            Trigger::Cpu | Trigger::Wall => spacing,
            Trigger::Alloc | Trigger::Live => size,
            _ => return (value >= spacing).then_some(Self { events: 1, value }),
        };
        if spacing > finest && value < spacing {
            static DRAWS: AtomicU64 = AtomicU64::new(0);
            let draw = *draw.get_or_insert_with(|| DRAWS.fetch_add(1, Ordering::Relaxed));
            (scaled_draw(draw, spacing) < value).then_some(())?;
            value = spacing;
        }
        Some(Self { events: ((value + each / 2) / each.max(1)).max(1), value })
    }
}

/// A number below `bound` that looks random, and is the same part of any bound for one `draw`.
pub(crate) fn scaled_draw(draw: u64, bound: u64) -> u64 {
    ((u128::from(hash(hash(draw))) * u128::from(bound)) >> 64) as u64
}

impl Add for Weight {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { events: self.events + other.events, value: self.value + other.value }
    }
}

impl Carried {
    #[inline]
    pub(crate) fn add(&self, weight: Weight) {
        self.0.add(weight.events);
        if weight.value > 0 {
            self.1.add(weight.value);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.get() == 0 && self.1.get() == 0
    }

    #[inline]
    pub(crate) fn take(&self) -> Weight {
        Weight { events: self.0.take(), value: self.1.take() }
    }
}

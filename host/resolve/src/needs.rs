//! Which read plans a stack has a use for.

use crate::role::{Entry, Role};
use stackglot_model::Purpose;
use stackglot_plan::GuestPlan;

// For each guest: that it has a frame, one that needs more, and one whose owners are of use.
const FRAME: u16 = 1;
const NEEDS_MORE: u16 = 2;
const OWNERS: u16 = 4;
/// More guests share these bits, which can only make a plan run in vain.
const GUESTS: usize = 4;
/// The method is named by an [[ignore]] table for throwables of any class.
const INTERNAL: u16 = 1 << 14;
/// Only a method that no plugin has been asked about has this bit.
const UNKNOWN: u16 = 1 << 15;

/// Of one method, or of all those on a stack.
#[derive(Clone, Copy, Default)]
pub struct StateNeeds(pub(crate) u16);

fn shift(guest: usize) -> usize {
    guest % GUESTS * 3
}

impl StateNeeds {
    pub(crate) fn of(entry: &Entry) -> Self {
        let more = if entry.role == Role::NeedsMore { NEEDS_MORE } else { 0 };
        let bits = FRAME | more | if entry.needs_owners { OWNERS } else { 0 };
        let internal = if entry.is_internal { INTERNAL } else { 0 };
        Self(entry.guest.map_or(0, |guest| bits << shift(guest)) | internal)
    }

    /// Whether the stack may need what this plan copies.
    #[inline]
    pub fn include(self, plan: &GuestPlan) -> bool {
        let bits = match plan.purpose {
            Purpose::Labels => 0,
            Purpose::Variables => FRAME,
            Purpose::Owners => NEEDS_MORE | OWNERS,
            _ => NEEDS_MORE,
        };
        self.0 >> shift(plan.guest) & bits == bits
    }

    /// Whether one of its methods may be named by such a table.
    #[inline]
    pub fn may_be_internal(self) -> bool {
        self.0 & INTERNAL != 0
    }

    /// Whether plugins have been asked about all of its methods.
    #[inline]
    pub fn are_known(self) -> bool {
        self.0 & UNKNOWN == 0
    }
}

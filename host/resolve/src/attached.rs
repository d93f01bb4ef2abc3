//! Which frames plugins' reads are attached to, and what a plugin is told of that.

use crate::resolver::Resolver;
use crate::role::RoleTable;
use stackglot_model::{Block, HostFrame, Method, MethodId, Methods, Snapshot, is_of_the_jdk};
use stackglot_plan::{Attached, Attachments, Plan};
use std::borrow::Cow;

impl Resolver {
    /// The table's attachments, once they have all of these frames' methods. That calls no plugin.
    #[inline]
    pub fn attach<'r>(
        &self,
        roles: &'r RoleTable,
        methods: &dyn Methods,
        frames: &[HostFrame],
    ) -> Option<&'r Attachments> {
        let attachments = roles.attachments.as_ref()?;
        for id in
            frames.iter().map(|frame| frame.method()).filter(|id| attachments.get(*id).is_none())
        {
            if let Some(method) = methods.get(id) {
                attachments.set(id, self.attached(methods, id, method));
            }
        }
        Some(attachments)
    }

    #[cold]
    fn attached(&self, methods: &dyn Methods, id: MethodId, method: &Method) -> Option<Attached> {
        // A plugin may own the JDK's frames in order to hide them.
        let owners =
            self.all_plans().filter(|plan| self.guests[plan.guest].manifest().owns.method(method));
        let reads = owners.flat_map(|plan| {
            plan.reads.values().filter_map(|it| Some((plan.guest, it.frame.as_ref()?)))
        });
        let reads: Vec<_> = reads
            .filter(|(_, globs)| !is_of_the_jdk(&method.class) && globs.matches(method))
            .collect();
        (!reads.is_empty())
            .then(|| Attached::new(&reads, method, methods.class_file(id).as_deref()))
    }

    /// A snapshot with what its keys stand for.
    pub(crate) fn with_copies<'s>(
        &self,
        guest: usize,
        mut state: Cow<'s, Snapshot>,
    ) -> Cow<'s, Snapshot> {
        self.guests[guest].remembered.iter().for_each(|it| it.complete(state.to_mut()));
        state
    }

    /// What a plugin is given for a snapshot of these plans. `@frames` has the places of each read's frames.
    pub(crate) fn for_plugin<'s>(
        &self,
        (guest, plans): (usize, &[&Plan]),
        roles: &RoleTable,
        (methods, frames): (&dyn Methods, &[HostFrame]),
        state: Cow<'s, Snapshot>,
    ) -> Cow<'s, Snapshot> {
        let mut state = self.with_copies(guest, state);
        if let Some(attachments) =
            self.attach(roles, methods, frames).filter(|_| plans.iter().any(|it| it.has_frames()))
        {
            state.to_mut().add_field("@frames", |out| {
                let record = out.open(Block::Record);
                for (name, read) in plans.iter().flat_map(|plan| plan.iter()) {
                    let Some(globs) = &read.frame else { continue };
                    out.field_name(name);
                    let list = out.open(Block::List);
                    attachments
                        .places(frames, guest, globs)
                        .for_each(|place| out.int(place as i64));
                    out.close(list, false);
                }
                out.close(record, false);
            });
        }
        state
    }
}

//! Tells real exceptions from throwables that only hold a stack, or that repeat an earlier one.

use super::Event;
use super::probe::Probe;
use stackglot_model::{Method, Trigger};
use stackglot_plan::Heap;
use stackglot_resolve::{GuestExceptions, OncePer, Repeats, is_of_the_jdk};

/// How far below its constructors `internal_within` is looked for.
const INTERNAL_DEPTH: usize = 12;

impl<T: Event> Probe<'_, T> {
    #[inline]
    pub(super) fn is_no_event(&mut self) -> bool {
        if self.class.trigger == Trigger::Exception
            && !self.live.guests.internal_methods.is_empty()
            && self.is_a_runtimes_own()
        {
            return true;
        }
        match self.class.family.as_ref().filter(|_| self.kind.is_some()) {
            Some(family) => self.is_screened_by(family.description(self.live)),
            // `Thread` makes one to read the stack, which is never thrown.
            None => {
                self.class.is_plain
                    && self.maker(0).is_some_and(|maker| {
                        matches!(&*maker.name, "getStackTrace" | "dumpStack")
                            && &*maker.class == "java.lang.Thread"
                    })
            }
        }
    }

    /// Whether one of `internal_within` has made it, through none of the application's own methods.
    fn is_a_runtimes_own(&mut self) -> bool {
        let guests = &self.live.guests;
        let Some(walk) = self.walk() else { return false };
        walk.reach(INTERNAL_DEPTH);
        let scan = walk.scan();
        let methods =
            scan.frames.iter().take(INTERNAL_DEPTH).filter_map(|f| scan.methods.get(f.method()));
        methods.clone().enumerate().any(|(depth, method)| {
            guests.internal_methods.iter().any(|(guest, class, name)| {
                let is_runtime = |callee: &Method| {
                    is_of_the_jdk(&callee.class)
                        || guests.all[*guest].plugin.manifest().owns.method(callee)
                };
                **name == *method.name
                    && **class == *method.class
                    && guests.all[*guest].is_heeded()
                    && methods.clone().take(depth).all(is_runtime)
            })
        })
    }

    /// The method that called the throwable's constructor, or one so many calls further out.
    fn maker(&mut self, further: usize) -> Option<&Method> {
        let walk = self.walk()?;
        walk.reach(further + 1);
        let scan = walk.scan();
        scan.methods.get(scan.frames.get(further)?.method())
    }

    fn is_screened_by(&mut self, family: &GuestExceptions) -> bool {
        let GuestExceptions { not_from, not_from_caller, only_if, once_per, repeats, .. } = family;
        for (further, globs) in [not_from, not_from_caller].into_iter().enumerate() {
            let is_listed =
                |maker: &Method| globs.matches(&format!("{}.{}", maker.class, maker.name));
            if !globs.is_empty() && self.maker(further).is_some_and(is_listed) {
                return true;
            }
        }
        if only_if.is_none() && once_per.is_none() && repeats.is_none() {
            return false;
        }
        let throwable = self.throwable;
        let Some((heap, object)) = self.heap() else { return false };
        let was_carried = |OncePer { path, class }: &OncePer| {
            let value = stackglot_plan::find(heap, object, path)
                .filter(|value| heap.is_instance(value, class));
            value.is_some_and(|value| !throwable.is_first_to_carry(heap, &value))
        };
        only_if.as_ref().is_some_and(|path| stackglot_plan::find(heap, object, path).is_none())
            || repeats.as_ref().is_some_and(|repeats| is_repeat(heap, object, repeats))
            || once_per.as_ref().is_some_and(was_carried)
    }
}

fn is_repeat<H: Heap>(heap: &H, throwable: &H::Object, repeats: &Repeats) -> bool {
    let roots = heap.thread_locals(&repeats.thread_local).unwrap_or_default();
    let mut earlier =
        roots.iter().filter_map(|root| stackglot_plan::find(heap, root, &repeats.path));
    earlier.any(|earlier| {
        repeats.same.iter().all(|path| {
            let both = stackglot_plan::find(heap, &earlier, path)
                .zip(stackglot_plan::find(heap, throwable, path));
            both.is_some_and(|(old, new)| heap.same(&old, &new))
        })
    })
}

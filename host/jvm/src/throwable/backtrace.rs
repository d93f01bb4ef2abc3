//! The frames that the JVM has recorded in `Throwable.backtrace`.
//!
//! That is a list of `Object[]`s. Each starts with three arrays, of the frames' `idnum`s, their bytecode indices
//! with their classes' versions, and their classes. A later element leads to the next.

use super::MAX_JVM_FRAMES;
use crate::jni::{BootClass, Env, FieldId, Local, Object};
use crate::{Error, SyncWalk};
use stackglot_model::HostFrame;
use stackglot_plan::Value;

pub(crate) struct Backtraces {
    field: FieldId,
    /// `short[]`, `int[]` and `Object[]`.
    arrays: [BootClass; 3],
}

impl Backtraces {
    pub(super) fn find(env: Env<'_>, throwable: BootClass) -> Result<Self, Error> {
        let field = env.field_id(throwable.get(), c"backtrace", c"Ljava/lang/Object;")?;
        Ok(Self {
            field,
            arrays: [
                env.boot_class(c"[S")?,
                env.boot_class(c"[I")?,
                env.boot_class(c"[Ljava/lang/Object;")?,
            ],
        })
    }

    /// # Safety
    /// `throwable` is a `Throwable`.
    #[inline]
    pub(super) unsafe fn head<'a>(&self, env: Env<'a>, throwable: Object<'_>) -> Option<Local<'a>> {
        // SAFETY: by the contract.
        unsafe { env.object_field(throwable, self.field) }
    }

    /// Adds frames until there are `limit`. `None` unless it has reached the bottom of the stack.
    pub(super) fn read(
        &self,
        env: Env<'_>,
        head: Local<'_>,
        walk: &SyncWalk<'_>,
        frames: &mut Vec<HostFrame>,
        limit: usize,
    ) -> Option<()> {
        // SAFETY: each is checked to be an array of its kind, and JNI checks the index.
        let part = |node: &Local<'_>, index, kind: usize| unsafe {
            (env.is_instance(node.get(), self.arrays[2]) && index < env.array_length(node.get()))
                .then_some(())?;
            let array = env
                .object_element(node.get(), index)
                .filter(|it| env.is_instance(it.get(), self.arrays[kind]))?;
            Some((env.array_length(array.get()), array))
        };
        let mut node = env.local(head.get())?;
        loop {
            let [(length, idnums), (_, places), (_, classes)] =
                [part(&node, 0, 0)?, part(&node, 1, 1)?, part(&node, 2, 2)?];
            for index in 0..length {
                // SAFETY: they are arrays of those kinds.
                let (class, numbers) = unsafe {
                    (
                        env.object_element(classes.get(), index),
                        [
                            env.element(idnums.get(), index, b'S'),
                            env.element(places.get(), index, b'I'),
                        ],
                    )
                };
                let Some(class) = class else {
                    return (frames.len() < MAX_JVM_FRAMES).then_some(());
                };
                let ([Value::Int(idnum), Value::Int(place)], true) =
                    (numbers, frames.len() < limit)
                else {
                    return None;
                };
                frames.push(walk.recorded_frame(
                    class.get(),
                    idnum as u16,
                    place as u16,
                    (place >> 16) as u16,
                )?);
            }
            // Only the next node is as short as this one. The other arrays have a place for each frame.
            let next =
                (4..8).filter_map(|index| part(&node, index, 2)).find(|(own, _)| *own < length);
            let Some((_, next)) = next else {
                return (frames.len() < MAX_JVM_FRAMES).then_some(());
            };
            node = next;
        }
    }
}

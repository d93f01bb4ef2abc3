//! What `getMessage` and `getCause` give, without calling them. An override is evaluated from memory.

use super::{MAX_CAUSES, SoftObject, ThrowableFields};
use crate::heap::{HeapContext, Renderer};
use crate::jni::{Env, Local, MAX_TEXT, Object};
use crate::{JniHeap, Jvmti};
use stackglot_eval::{Answer, Showing};
use stackglot_model::{Exception, MessageState};
use stackglot_plan::Path;
use std::cell::Cell;
use std::ffi::CStr;

pub(super) const GETTERS: [(&CStr, &CStr); 2] =
    [(c"getMessage", c"()Ljava/lang/String;"), (c"getCause", c"()Ljava/lang/Throwable;")];

impl ThrowableFields {
    /// Whether a throwable's class overrides either, or may.
    pub(super) fn is_computed(&self, jvmti: Jvmti, env: Env<'_>, class: Object<'_>) -> bool {
        // JNI would wait for the class's initialiser.
        !jvmti.is_initialised(class)
            || GETTERS.iter().zip(self.getters).any(|((name, of), own)| {
                !env.method_id(class, name, of).is_ok_and(|it| it.id == own)
            })
    }
}

/// Reads throwables, on a thread with room on its stack.
pub(super) struct Getters<'a> {
    pub(super) context: &'static HeapContext,
    pub(super) fields: &'static ThrowableFields,
    pub(super) env: Env<'a>,
    pub(super) met_empty_field: Cell<bool>,
}

impl<'a> Getters<'a> {
    fn evaluate(
        &self,
        throwable: Object<'_>,
        (name, descriptor): (&CStr, &CStr),
    ) -> Option<Answer<Local<'a>>> {
        let heap = JniHeap::new(self.context, self.env);
        let outcome = stackglot_eval::call(
            &heap,
            &heap.object(throwable)?,
            name.to_str().ok()?,
            descriptor.to_str().ok()?,
        );
        self.met_empty_field.update(|met| met || outcome.met_empty_field);
        Some(match outcome.answer? {
            Answer::Null => Answer::Null,
            Answer::Text(text) => Answer::Text(text),
            Answer::Object(object) => Answer::Object(self.env.local(object.get())?),
        })
    }

    pub(super) fn is_computed(&self, throwable: Object<'_>) -> bool {
        let class = self.env.class_of(throwable);
        class.is_none_or(|class| {
            self.fields.is_computed(self.context.vm.jvmti, self.env, class.get())
        })
    }

    pub(super) fn cause(&self, throwable: Object<'_>, is_computed: bool) -> Option<Local<'a>> {
        match is_computed.then(|| self.evaluate(throwable, GETTERS[1])).flatten() {
            Some(Answer::Object(cause)) => {
                Some(cause).filter(|it| self.env.is_instance(it.get(), self.fields.class))
            }
            Some(_) => None,
            // SAFETY: it is a `Throwable`.
            None => unsafe { self.env.object_field(throwable, self.fields.cause) },
        }
    }

    /// It has no class. `effects` holds the throwables above it, so that a loop is listed once.
    fn describe(
        &self,
        throwable: Object<'_>,
        is_computed: bool,
        with_messages: bool,
        effects: &[Object<'_>],
    ) -> Exception {
        let (mut exception, env) = (Exception::default(), self.env);
        match (with_messages && is_computed).then(|| self.evaluate(throwable, GETTERS[0])) {
            None if with_messages => {
                // SAFETY: it is a `Throwable`, whose message is a `String`.
                exception.message = unsafe { env.text_field(throwable, self.fields.message) }
            }
            None | Some(Some(Answer::Null)) => {}
            Some(Some(Answer::Text(text))) => exception.message = Some(shortened(text)),
            Some(_) => exception.message_state = Some(MessageState::Unavailable),
        }
        // A throwable with no cause yet has itself in that field.
        let is_new = |cause: &Local<'_>| {
            ![throwable].iter().chain(effects).any(|it| env.same(cause.get(), *it))
        };
        let cause =
            (effects.len() < MAX_CAUSES).then(|| self.cause(throwable, is_computed)).flatten();
        exception.cause = cause.filter(is_new).and_then(|cause| {
            let class =
                self.context.vm.jvmti.class_name(env.class_of(cause.get())?.get()).ok()?.into();
            let effects = [effects, &[throwable]].concat();
            Some(Box::new(Exception {
                class,
                ..self.describe(cause.get(), self.is_computed(cause.get()), with_messages, &effects)
            }))
        });
        exception
    }
}

fn shortened(mut text: String) -> String {
    if let Some((end, _)) = text.char_indices().nth(MAX_TEXT as usize) {
        text.replace_range(end.., "…");
    }
    text
}

impl SoftObject {
    /// Its message and causes, with no class of its own, and whether a field that was read is still empty.
    /// `is_computed` is what [`NewThrowable::is_computed`](super::NewThrowable::is_computed) has said of its class.
    pub fn describe(&self, is_computed: bool, with_messages: bool) -> Option<(Exception, bool)> {
        self.with(|context, env, object| {
            let getters =
                Getters { context, fields: self.fields, env, met_empty_field: Cell::new(false) };
            (
                getters.describe(object.get(), is_computed, with_messages, &[]),
                getters.met_empty_field.get(),
            )
        })
    }

    /// The entries of the map at the end of a path, as text.
    pub fn entries(
        &self,
        path: &Path,
        is_secret: &dyn Fn(&str) -> bool,
    ) -> Option<Vec<(String, String)>> {
        self.read(|heap, object| {
            let fields = &|object: &_| Renderer { heap, is_secret }.object(object);
            stackglot_eval::entries(
                heap,
                &stackglot_plan::find(heap, object, path)?,
                &Showing { is_secret, fields },
            )
        })?
    }
}

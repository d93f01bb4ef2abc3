//! Makes the arrays of `StackTraceElement` that replace a throwable's own trace.
//!
//! A throwable hands out only copies of its array, so both arrays and elements are shared.

use crate::Error;
use crate::jni::jvalue;
use crate::jni::{BootClass, Env, Global, Local, Object};
use crate::vm::has_room_for_java;
use stackglot_model::{Cache, Frame, HostFrame, Methods};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

/// The most elements of each kind, and arrays, that are remembered. Past that, all are forgotten.
const MAX_ELEMENTS: usize = 16_384;
const MAX_ARRAYS: usize = 4096;
/// A longer trace seldom comes again.
const MAX_SHARED_FRAMES: usize = 32;

/// After so many failures in a row, elements are asked for only now and then.
const MAX_FAILURES: u32 = 64;
const RETRY_EVERY: u32 = 256;

/// What is remembered of one method table.
#[derive(Default)]
pub(crate) struct HostTraces {
    elements: Cache<HostFrame, Arc<Global>, MAX_ELEMENTS>,
    arrays: Cache<Box<[HostFrame]>, Arc<Global>, MAX_ARRAYS>,
    /// How many times in a row the JVM's own trace has lacked an element, as it may be told to.
    failures: AtomicU32,
}

pub(crate) struct StackTraces {
    element_class: BootClass,
    throwable_class: BootClass,
    pub(crate) empty: Global,
    named: Cache<Frame, Arc<Global>, MAX_ELEMENTS>,
}

/// A `StackTraceElement[]`.
pub(crate) enum Elements<'a> {
    Shared(Arc<Global>),
    New(Local<'a>),
}

impl StackTraces {
    pub(crate) fn find(env: Env<'_>, throwable_class: BootClass) -> Result<Self, Error> {
        let element_class = env.boot_class(c"java/lang/StackTraceElement")?;
        let empty = array(env, element_class, &[]).and_then(|empty| Global::new(env, empty.get()));
        Ok(Self {
            element_class,
            empty: empty.ok_or(Error::Jni("make an array"))?,
            throwable_class,
            named: Cache::default(),
        })
    }

    /// For these frames of the current stack, which the JVM does not hide. If an element is not known,
    /// `learn` calls [`Self::learn`].
    #[inline]
    pub(crate) fn of_host_frames<'a>(
        &self,
        env: Env<'a>,
        known: &HostTraces,
        frames: &[HostFrame],
        learn: impl FnOnce() -> Option<()>,
    ) -> Option<Elements<'a>> {
        if let Some(array) = known.arrays.get(frames) {
            return Some(Elements::Shared(array));
        }
        let elements =
            || frames.iter().map(|frame| known.elements.get(frame)).collect::<Option<Vec<_>>>();
        let learn = || {
            let failures = known.failures.fetch_add(1, Ordering::Relaxed);
            (failures < MAX_FAILURES || failures.is_multiple_of(RETRY_EVERY)).then_some(())?;
            learn()?;
            elements().inspect(|_| known.failures.store(0, Ordering::Relaxed))
        };
        let elements = elements().or_else(learn)?;
        let array = array(env, self.element_class, &elements)?;
        if frames.len() <= MAX_SHARED_FRAMES {
            share(env, array.get()).map(|array| known.arrays.insert(frames.into(), array));
        }
        Some(Elements::New(array))
    }

    pub(crate) fn of_frames<'a>(&self, env: Env<'a>, frames: &[Frame]) -> Option<Elements<'a>> {
        let new = |frame| share(env, self.element(env, frame)?.get());
        let element = |frame| {
            self.named
                .get(frame)
                .or_else(|| Some(self.named.insert(Frame::clone(frame), new(frame)?)))
        };
        let elements = frames.iter().map(element).collect::<Option<Vec<_>>>()?;
        array(env, self.element_class, &elements).map(Elements::New)
    }

    /// Takes the elements of `frames`, the whole current stack, from the JVM itself, so that they have
    /// their modules and loaders, and equal those of any other trace.
    #[cold]
    pub(crate) fn learn(
        &self,
        env: Env<'_>,
        methods: &dyn Methods,
        known: &HostTraces,
        frames: &[HostFrame],
    ) -> Option<()> {
        has_room_for_java().then_some(())?;
        // SAFETY: the constructor takes nothing, and nor does the method.
        let elements = unsafe {
            let throwable = env.construct(self.throwable_class, c"()V", &[])?;
            env.call(throwable.get(), c"getStackTrace", c"()[Ljava/lang/StackTraceElement;", &[])?
        };
        let field =
            |name, descriptor| env.field_id(self.element_class.get(), name, descriptor).ok();
        let [class, name] =
            [c"declaringClass", c"methodName"].map(|name| field(name, c"Ljava/lang/String;"));
        let (class, name, line) = (class?, name?, field(c"lineNumber", c"I")?);
        // SAFETY: it is an array.
        let count = unsafe { env.array_length(elements.get()) };
        let shown = frames
            .iter()
            .filter_map(|frame| Some((*frame, methods.get(frame.method()).filter(|m| !m.hidden)?)));
        for (index, (frame, method)) in (0..count).zip(shown) {
            // SAFETY: the index is within the array, whose elements have those fields.
            let (element, class, name, line) = unsafe {
                let element = env.object_element(elements.get(), index)?;
                let [class, name] = [class, name]
                    .map(|field| env.text(env.object_field(element.get(), field)?.get()));
                let line = env.int_field(element.get(), line);
                (element, class?, name?, u32::try_from(line).ok().filter(|line| *line > 0))
            };
            // The JVM may have been told to show hidden frames.
            if (&*class, &*name) != (&*method.class, &*method.name) {
                break;
            }
            // A frame that was running when its class was retransformed has lost its line.
            if line != method.line_at(frame.bci()) {
                continue;
            }
            if known.elements.get(&frame).is_none() {
                known.elements.insert(frame, share(env, element.get())?);
            }
        }
        Some(())
    }

    /// An element prints as `CLASS.METHOD`, so a name with no dot gets its language for a class.
    fn element<'a>(&self, env: Env<'a>, frame: &Frame) -> Option<Local<'a>> {
        let function = &frame.function;
        let language = format!("<{}>", function.lang);
        let parts = function
            .name
            .rsplit_once('.')
            .filter(|(class, name)| !class.is_empty() && !name.is_empty());
        let (class, name) = parts.unwrap_or((&language, &function.name));
        let (class, name) = (env.string(class)?, env.string(name)?);
        let file = function.file.as_deref().and_then(|file| env.string(file));
        let arguments = [
            class.get().argument(),
            name.get().argument(),
            file.as_ref().map_or(jvalue { l: std::ptr::null_mut() }, |file| file.get().argument()),
            jvalue { i: frame.line.and_then(|line| line.try_into().ok()).unwrap_or(-1) },
        ];
        let descriptor = c"(Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;I)V";
        // SAFETY: the arguments are those of the descriptor.
        unsafe { env.construct(self.element_class, descriptor, &arguments) }
    }
}

fn share(env: Env<'_>, object: Object<'_>) -> Option<Arc<Global>> {
    Global::new(env, object).map(Arc::new)
}

fn array<'a>(env: Env<'a>, class: BootClass, elements: &[Arc<Global>]) -> Option<Local<'a>> {
    let array = env.checked("make an array", env.new_array(class, elements.len())).ok()?;
    for (index, element) in (0..).zip(elements) {
        // SAFETY: it is an array of objects.
        unsafe { env.set_element(array.get(), index, element.get()) }.ok()?;
    }
    Some(array)
}

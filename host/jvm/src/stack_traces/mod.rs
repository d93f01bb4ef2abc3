//! Makes the arrays of `StackTraceElement` that replace a throwable's own trace.
//!
//! A throwable hands out only copies of its array, so both arrays and elements are shared.

mod places;
mod table;

use crate::jni::{BootClass, Env, FieldId, Global, Local, Object, jvalue};
use crate::{CurrentThread, Error, SyncWalk};
use arc_swap::ArcSwapOption;
use stackglot_model::{Cache, Frame, HostFrame, Stack};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use table::Table;

/// The most elements of shown frames that are remembered. Past that, all are forgotten.
const MAX_ELEMENTS: usize = 16_384;
/// No more frames are learnt from one stack.
const MAX_LEARNT: usize = 16_384;

/// After so many failures in a row, elements are asked for only now and then.
const MAX_FAILURES: u32 = 64;
const RETRY_EVERY: u32 = 256;

/// What is remembered of one method table.
#[derive(Default)]
pub(crate) struct HostTraces {
    /// A full one is replaced.
    table: ArcSwapOption<Table>,
    /// How many times in a row the JVM's own trace has lacked an element, as it may be told to.
    failures: AtomicU32,
}

pub(crate) struct StackTraces {
    element_class: BootClass,
    throwable_class: BootClass,
    /// An element's class, method and line.
    fields: [FieldId; 3],
    pub(crate) empty: Global,
    named: Cache<Frame, Arc<Global>, MAX_ELEMENTS>,
}

/// A `StackTraceElement[]`.
pub(crate) enum Elements<'a> {
    Shared(Arc<Global>),
    New(Local<'a>),
}

#[derive(Hash)]
struct Names {
    class: String,
    method: String,
    line: Option<u32>,
}

impl Elements<'_> {
    #[inline]
    pub(crate) fn get(&self) -> Object<'_> {
        match self {
            Self::Shared(array) => array.get(),
            Self::New(array) => array.get(),
        }
    }
}

impl StackTraces {
    pub(crate) fn find(env: Env<'_>, throwable_class: BootClass) -> Result<Self, Error> {
        let element_class = env.boot_class(c"java/lang/StackTraceElement")?;
        let empty = array(env, element_class, &[]).and_then(|empty| Global::new(env, empty.get()));
        let field = |name, descriptor| env.field_id(element_class.get(), name, descriptor);
        let text = |name| field(name, c"Ljava/lang/String;");
        Ok(Self {
            element_class,
            empty: empty.ok_or(Error::Jni("make an array"))?,
            throwable_class,
            fields: [text(c"declaringClass")?, text(c"methodName")?, field(c"lineNumber", c"I")?],
            named: Cache::default(),
        })
    }

    /// For these frames of a walk, less those that the JVM hides; with the array's checksum. An element
    /// that is not known is learnt only if it is often wanted, or if `is_needed` says so.
    #[inline]
    pub(crate) fn of_host_frames<'a>(
        &self,
        current: &CurrentThread<'a>,
        walk: &SyncWalk<'_>,
        frames: &[HostFrame],
        is_needed: impl FnOnce() -> bool,
    ) -> Option<(Elements<'a>, u32)> {
        let shared = walk.traces().table.load().as_ref().and_then(|table| table.shared(frames));
        shared.or_else(|| self.new_array(current, walk, frames, is_needed))
    }

    fn new_array<'a>(
        &self,
        current: &CurrentThread<'a>,
        walk: &SyncWalk<'_>,
        frames: &[HostFrame],
        is_needed: impl FnOnce() -> bool,
    ) -> Option<(Elements<'a>, u32)> {
        let (env, known, methods) = (current.env, walk.traces(), walk.methods());
        let table = known.table.load_full().filter(|table| !table.is_full()).or_else(|| {
            let table = Some(Arc::new(Table::new(env, self)?));
            known.table.store(table.clone());
            table
        })?;
        let learn = |unknown: table::Unknown| {
            (unknown.is_common || is_needed()).then_some(())?;
            let failures = known.failures.fetch_add(1, Ordering::Relaxed);
            (failures < MAX_FAILURES || failures.is_multiple_of(RETRY_EVERY)).then_some(())?;
            let (mut whole, mut all) = (current.stack()?, Vec::new());
            whole.fill(&mut all, MAX_LEARNT);
            (whole.methods().serial() == methods.serial()).then_some(())?;
            table.learn(env, self, methods, &all)?;
            table
                .places(methods, frames)
                .ok()
                .inspect(|_| known.failures.store(0, Ordering::Relaxed))
        };
        table.array(env, frames, &table.places(methods, frames).map_or_else(learn, Some)?)
    }

    /// The frames that [`of_host_frames`](Self::of_host_frames) has made an array of, if they are still known.
    ///
    /// # Safety
    /// `array` is a `StackTraceElement[]`.
    pub(crate) unsafe fn frames_of(
        &self,
        env: Env<'_>,
        walk: &SyncWalk<'_>,
        array: Object<'_>,
        is_its_checksum: impl FnOnce(u32) -> bool,
    ) -> Option<Vec<HostFrame>> {
        // SAFETY: by the contract.
        unsafe { walk.traces().table.load_full()?.frames_of(env, self, array, is_its_checksum) }
    }

    /// # Safety
    /// `element` is a `StackTraceElement`.
    unsafe fn names(&self, env: Env<'_>, element: Object<'_>) -> Option<Names> {
        let [class, method, line] = self.fields;
        // SAFETY: by the contract.
        unsafe {
            Some(Names {
                class: env.text_field(element, class)?,
                method: env.text_field(element, method)?,
                line: u32::try_from(env.int_field(element, line)).ok().filter(|line| *line > 0),
            })
        }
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

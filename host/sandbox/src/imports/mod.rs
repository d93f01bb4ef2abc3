//! Everything that a plugin can call, and the state behind it.

mod class_files;

use crate::counters::Counters;
use crate::deadline::Stopwatch;
use crate::fault::{Fault, excerpt, prefix};
use crate::memory::MemoryLimiter;
use crate::registration::Registration;
use crate::symbols::Symbols;
use crate::{abi, background};
use stackglot_model::{Frame, notice};
use stackglot_resolve::Question;
use std::sync::Arc;
use wasmtime::component::Linker;
use wasmtime::{Engine, Result, StoreContextMut};

/// The most bytes of an exception's message, or a thread's name, that a decider sees.
const MAX_EVENT_TEXT: usize = 4096;

pub(crate) type Context<'a> = StoreContextMut<'a, State>;

/// What an instance is doing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    /// Start-up, with what it logs dropped because another instance has said the same.
    StartingQuietly,
    /// Start-up, or a language call: on an agent thread's own stack.
    Working,
    /// On an application thread.
    Deciding,
}

pub(crate) struct State {
    pub registration: Arc<Registration>,
    pub limiter: MemoryLimiter,
    pub symbols: Symbols,
    pub counters: Option<Arc<Counters>>,
    pub event: Event,
    pub phase: Phase,
    /// What the current call has needed beyond the fast path. Most calls never make one.
    pub call: Option<Box<Call>>,
    language: Option<Arc<str>>,
}

#[derive(Default)]
pub(crate) struct Call {
    pub stopwatch: Option<Stopwatch>,
    pub panic: Option<String>,
    interned_bytes: u64,
    pub class_files: class_files::Asked,
}

/// A copy of the question, in buffers that are reused.
#[derive(Default)]
pub(crate) struct Event {
    class: Text,
    message: Text,
    thread: Text,
    frames: Vec<Frame>,
}

#[derive(Default)]
struct Text {
    buffer: String,
    present: bool,
}

impl Text {
    fn set(&mut self, text: Option<&str>) {
        self.present = text.is_some();
        self.buffer.clear();
        self.buffer.push_str(prefix(text.unwrap_or_default(), MAX_EVENT_TEXT));
    }

    fn get(&self) -> Option<String> {
        self.present.then(|| self.buffer.clone())
    }
}

impl Event {
    pub(crate) fn set(&mut self, question: &Question<'_>) {
        self.class.set(question.class);
        self.message.set(question.message);
        self.thread.set(Some(question.thread));
        self.frames.clear();
        self.frames.extend_from_slice(question.frames.unwrap_or_default());
    }
}

impl State {
    pub(crate) fn new(registration: Arc<Registration>, counters: Option<Arc<Counters>>) -> Self {
        Self {
            limiter: MemoryLimiter::new(registration.settings.limits.memory),
            language: registration.manifest.language.as_deref().map(Arc::from),
            registration,
            symbols: Symbols::default(),
            counters,
            event: Event::default(),
            phase: Phase::Working,
            call: None,
        }
    }

    pub(crate) fn say(&self, message: Option<String>) {
        match (message, self.phase) {
            (None, _) => {}
            (Some(message), Phase::Deciding) => background::run(move || notice(message)),
            (Some(message), _) => notice(message),
        }
    }

    pub(crate) fn no_symbols() -> Fault {
        Fault::new("it used `symbols`, which a decider cannot")
    }

    pub(crate) fn symbols(&mut self) -> Result<&mut Symbols, Fault> {
        match self.phase {
            Phase::Deciding => Err(Self::no_symbols()),
            _ => Ok(&mut self.symbols),
        }
    }

    pub(crate) fn log(&mut self, text: &str) {
        if let Some(panic) = text.strip_prefix("panic: ") {
            self.call.get_or_insert_default().panic = Some(excerpt(panic));
        } else if self.phase != Phase::StartingQuietly {
            self.say(self.registration.log(text));
        }
    }

    #[inline]
    pub(crate) fn counters(&self) -> Result<&Counters, Fault> {
        let counters = self.counters.as_deref().filter(|_| self.phase == Phase::Deciding);
        counters.ok_or_else(|| Fault::new("it used `events` outside `decide`"))
    }

    fn event(&self) -> Result<&Event, Fault> {
        self.counters().map(|_| &self.event)
    }

    pub(crate) fn class(&self) -> Result<Option<String>, Fault> {
        Ok(self.event()?.class.get())
    }

    pub(crate) fn thread_name(&self) -> Result<String, Fault> {
        Ok(self.event()?.thread.buffer.clone())
    }

    pub(crate) fn message(&self) -> Result<Option<String>, Fault> {
        let event = self.event()?;
        let declared = self.registration.manifest.decider.is_some_and(|decider| decider.messages);
        if !(declared && self.registration.grants.messages) {
            self.say(self.registration.refused("message", "decider.messages", "messages"));
            return Ok(None);
        }
        Ok(event.message.get())
    }

    pub(crate) fn frames(&self) -> Result<Vec<abi::Frame>, Fault> {
        let describe = |frame: &Frame| abi::Frame {
            lang: frame.function.lang.to_string(),
            function: frame.function.name.to_string(),
            file: frame.function.file.as_deref().map(str::to_owned),
            line: frame.line,
        };
        Ok(self.event()?.frames.iter().map(describe).collect())
    }
}

pub(crate) fn linker(engine: &Engine) -> Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    linker.instance(&abi::interface("host"))?.func_wrap(
        "log",
        |mut context: Context<'_>, (text,): (String,)| {
            context.data_mut().log(&text);
            Ok(())
        },
    )?;

    let mut symbols = linker.instance(&abi::interface("symbols"))?;
    symbols.func_wrap("describe", describe)?;
    symbols.func_wrap("line-at", |mut context: Context<'_>, (method, bci): (u32, i32)| {
        Ok((context.data_mut().symbols()?.method(method)?.line_at(bci),))
    })?;
    symbols.func_wrap("owns", |mut context: Context<'_>, (method,): (u32,)| {
        let state = context.data_mut();
        state.symbols()?;
        Ok((state.symbols.is_owned(method, &state.registration.manifest.owns)?,))
    })?;
    symbols.func_wrap("class-file", class_files::of_method)?;
    symbols.func_wrap("class-file-beside", class_files::beside)?;
    symbols.func_wrap("intern", intern)?;
    symbols.func_wrap(
        "in-language",
        |mut context: Context<'_>, (function, lang): (u32, String)| {
            Ok((context.data_mut().symbols()?.in_language(function, &lang)?,))
        },
    )?;
    symbols.func_wrap("as-async", |mut context: Context<'_>, (function,): (u32,)| {
        Ok((context.data_mut().symbols()?.as_async(function)?,))
    })?;

    let mut events = linker.instance(&abi::interface("events"))?;
    events.func_wrap("class", |context: Context<'_>, (): ()| Ok((context.data().class()?,)))?;
    events
        .func_wrap("message", |context: Context<'_>, (): ()| Ok((context.data().message()?,)))?;
    events.func_wrap("thread-name", |context: Context<'_>, (): ()| {
        Ok((context.data().thread_name()?,))
    })?;
    events.func_wrap("frames", |context: Context<'_>, (): ()| Ok((context.data().frames()?,)))?;
    events.func_wrap("add", |context: Context<'_>, (key, amount): (u64, i64)| {
        Ok((context.data().counters()?.add(key, amount),))
    })?;
    events.func_wrap("swap", |context: Context<'_>, (key, value): (u64, i64)| {
        Ok((context.data().counters()?.swap(key, value),))
    })?;
    Ok(linker)
}

fn describe(mut context: Context<'_>, (handle,): (u32,)) -> Result<(abi::Method,)> {
    let method = context.data_mut().symbols()?.method(handle)?;
    Ok((abi::Method {
        class: method.class.to_string(),
        superclass: method.superclass.as_deref().map(str::to_owned),
        name: method.name.to_string(),
        descriptor: method.descriptor.to_string(),
        file: method.file.as_deref().map(str::to_owned),
        access: method.access,
        has_lines: !method.lines.is_empty(),
    },))
}

fn intern(mut context: Context<'_>, (function,): (abi::Function,)) -> Result<(u32,)> {
    let state = context.data_mut();
    let language = state.language.clone();
    let symbols = state.symbols()?;
    let language = language.ok_or_else(|| Fault::new("it used `intern`, and has no `language`"))?;
    let (handle, new_bytes) = symbols.intern(&language, function)?;
    if new_bytes > 0 {
        let (call, limits) =
            (state.call.get_or_insert_default(), &state.registration.settings.limits);
        call.interned_bytes += new_bytes as u64;
        if call.interned_bytes > limits.output {
            return Err(Fault::too_much_output(limits).into());
        }
    }
    Ok((handle,))
}

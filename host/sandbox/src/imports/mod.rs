//! Everything that a plugin can call, and the state behind it.

mod class_files;
mod statics;

use crate::abi::{self, events, host, symbols};
use crate::background;
use crate::counters::Counters;
use crate::deadline::Stopwatch;
use crate::fault::{Fault, excerpt, prefix};
use crate::memory::MemoryLimiter;
use crate::registration::Registration;
use crate::symbols::Symbols;
use class_files::Request;
use stackglot_model::{Beside, Frame, notice};
use stackglot_resolve::Question;
use std::sync::Arc;
use wasmtime::component::{HasSelf, Linker};
use wasmtime::{Engine, Result};

/// The most bytes of an exception's message, or a thread's name, that a decider sees.
const MAX_EVENT_TEXT: usize = 4096;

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
    static_reads: usize,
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

    #[inline]
    fn counters(&self) -> Result<&Counters, Fault> {
        let counters = self.counters.as_deref().filter(|_| self.phase == Phase::Deciding);
        counters.ok_or_else(|| Fault::new("it used `events` outside `decide`"))
    }

    fn event(&self) -> Result<&Event, Fault> {
        self.counters().map(|_| &self.event)
    }
}

pub(crate) fn linker(engine: &Engine) -> Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    abi::Plugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    Ok(linker)
}

impl host::Host for State {
    fn log(&mut self, text: String) -> Result<()> {
        if let Some(panic) = text.strip_prefix("panic: ") {
            self.call.get_or_insert_default().panic = Some(excerpt(panic));
        } else if self.phase != Phase::StartingQuietly {
            self.say(self.registration.log(&text));
        }
        Ok(())
    }
}

impl events::Host for State {
    fn class(&mut self) -> Result<Option<String>> {
        Ok(self.event()?.class.get())
    }

    fn thread_name(&mut self) -> Result<String> {
        Ok(self.event()?.thread.buffer.clone())
    }

    fn message(&mut self) -> Result<Option<String>> {
        let event = self.event()?;
        let declared = self.registration.manifest.decider.is_some_and(|decider| decider.messages);
        if !(declared && self.registration.grants.messages) {
            self.say(self.registration.refused("message", "decider.messages", "messages"));
            return Ok(None);
        }
        Ok(event.message.get())
    }

    fn frames(&mut self) -> Result<Vec<events::Frame>> {
        let describe = |frame: &Frame| events::Frame {
            lang: frame.function.lang.to_string(),
            function: frame.function.name.to_string(),
            file: frame.function.file.as_deref().map(str::to_owned),
            line: frame.line,
        };
        Ok(self.event()?.frames.iter().map(describe).collect())
    }

    fn add(&mut self, key: u64, amount: i64) -> Result<i64> {
        Ok(self.counters()?.add(key, amount))
    }

    fn swap(&mut self, key: u64, value: i64) -> Result<i64> {
        Ok(self.counters()?.swap(key, value))
    }
}

impl symbols::Host for State {
    fn describe(&mut self, method: u32) -> Result<symbols::Method> {
        let method = self.symbols()?.method(method)?;
        Ok(symbols::Method {
            class: method.class.to_string(),
            superclass: method.superclass.as_deref().map(str::to_owned),
            name: method.name.to_string(),
            descriptor: method.descriptor.to_string(),
            file: method.file.as_deref().map(str::to_owned),
            access: method.access,
            has_lines: !method.lines.is_empty(),
        })
    }

    fn owns(&mut self, method: u32) -> Result<bool> {
        self.symbols()?;
        Ok(self.symbols.is_owned(method, &self.registration.manifest.owns)?)
    }

    fn line_at(&mut self, method: u32, bci: i32) -> Result<Option<u32>> {
        Ok(self.symbols()?.method(method)?.line_at(bci))
    }

    fn class_file(&mut self, method: u32) -> Result<Option<Vec<u8>>> {
        let request = self.owns(method)?.then_some(Request::Declaring(method));
        Ok(class_files::fetch(self, request)?)
    }

    fn class_file_beside(&mut self, class_id: u64, name: String) -> Result<Option<Vec<u8>>> {
        self.symbols()?;
        // No class has a longer name.
        let is_name = name.len() <= u16::MAX.into();
        Ok(class_files::fetch(self, is_name.then_some(Request::Beside(Beside { class_id, name })))?)
    }

    fn intern(&mut self, function: abi::Function) -> Result<u32> {
        let language = self.language.clone();
        let symbols = self.symbols()?;
        let language =
            language.ok_or_else(|| Fault::new("it used `intern`, and has no `language`"))?;
        let (handle, new_bytes) = symbols.intern(&language, function)?;
        if new_bytes > 0 {
            let (call, limits) =
                (self.call.get_or_insert_default(), &self.registration.settings.limits);
            call.interned_bytes += new_bytes as u64;
            if call.interned_bytes > limits.output {
                return Err(Fault::too_much_output(limits).into());
            }
        }
        Ok(handle)
    }

    fn as_async(&mut self, function: u32) -> Result<u32> {
        Ok(self.symbols()?.as_async(function)?)
    }

    fn in_language(&mut self, function: u32, language: String) -> Result<u32> {
        Ok(self.symbols()?.in_language(function, &language)?)
    }

    fn qualified(&mut self, function: u32, name: String) -> Result<u32> {
        Ok(self.symbols()?.qualified(function, &name)?)
    }

    fn read_static(&mut self, method: u32, field: String) -> Result<Option<Vec<u8>>> {
        Ok(if self.owns(method)? { statics::read(self, method, &field) } else { None })
    }
}

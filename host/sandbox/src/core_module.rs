//! Runs a plugin that only decides as the core module that it is.
//!
//! A verdict costs more than twice as much through Wasmtime's component layer (`docs/deciders.md` has
//! the figures), and application threads wait for it. So this file speaks the canonical ABI itself, for
//! `lifecycle`, `decider`, `host` and `events`. A plugin cannot tell the difference.

use crate::abi::{self, events::Host as _, host::Host as _};
use crate::fault::Fault;
use crate::imports::State;
use wasmparser::{Parser, Payload};
use wasmtime::{
    AsContextMut, Caller, Engine, Extern, Instance, InstancePre, Linker, Memory, Module, Result,
    Store, TypedFunc, WasmParams, WasmResults, bail, format_err,
};

type Realloc = TypedFunc<(u32, u32, u32, u32), u32>;
type Flat = (u32, u64, u64, u64, u64, u32);

/// Whether `bytes` are a core module with a `decide`, the usual export names and UTF-8 strings.
pub(crate) fn suits(bytes: &[u8]) -> bool {
    let payloads = |bytes| Parser::new(0).parse_all(bytes).map_while(Result::ok);
    let other_encoding = |payload| {
        matches!(payload, Payload::CustomSection(section)
            if section.name() == "wit-component-encoding" && section.data().last() != Some(&0))
    };
    let decide = export_name("decider", "decide");
    let mut decides = false;
    for payload in payloads(bytes) {
        match payload {
            Payload::ExportSection(exports) => {
                decides = exports.into_iter().map_while(Result::ok).any(|e| e.name == decide);
            }
            Payload::CustomSection(section)
                if section.name().starts_with("component-type")
                    && payloads(section.data()).any(other_encoding) =>
            {
                return false;
            }
            _ => {}
        }
    }
    decides && Parser::is_core_wasm(bytes)
}

fn export_name(interface: &str, function: &str) -> String {
    format!("{}#{function}", abi::interface(interface))
}

pub(crate) fn link(engine: &Engine, module: &Module) -> Result<InstancePre<State>> {
    let mut linker = Linker::new(engine);
    let [host, symbols, events] = abi::IMPORTS.map(abi::interface);
    for import in module.imports().filter(|import| import.module() == symbols) {
        if let Some(signature) = import.ty().func() {
            let refuse = |_: Caller<'_, State>, _: &_, _: &mut _| Err(State::no_symbols().into());
            linker.allow_shadowing(true).func_new(
                &symbols,
                import.name(),
                signature.clone(),
                refuse,
            )?;
        }
    }
    linker.func_wrap(&host, "log", |mut caller: Caller<'_, State>, at: u32, len: u32| {
        let (memory, state) = Guest::of(&mut caller)?.memory.data_and_store_mut(&mut caller);
        state.log(text(memory, at, len, state)?.to_owned())
    })?;
    linker.func_wrap(&events, "class", |mut caller: Caller<'_, State>, out: u32| {
        let (guest, class) = (Guest::of(&mut caller)?, caller.data_mut().class()?);
        let words = guest.optional_string(&mut caller, class.as_deref())?;
        guest.write_words(&mut caller, out, &words)
    })?;
    linker.func_wrap(&events, "message", |mut caller: Caller<'_, State>, out: u32| {
        let (guest, message) = (Guest::of(&mut caller)?, caller.data_mut().message()?);
        let words = guest.optional_string(&mut caller, message.as_deref())?;
        guest.write_words(&mut caller, out, &words)
    })?;
    linker.func_wrap(&events, "thread-name", |mut caller: Caller<'_, State>, out: u32| {
        let (guest, name) = (Guest::of(&mut caller)?, caller.data_mut().thread_name()?);
        let words = guest.string(&mut caller, &name)?;
        guest.write_words(&mut caller, out, &words)
    })?;
    linker.func_wrap(&events, "frames", frames)?;
    linker.func_wrap(&events, "add", |mut it: Caller<'_, State>, key, by| {
        it.data_mut().add(key, by)
    })?;
    linker.func_wrap(&events, "swap", |mut it: Caller<'_, State>, key, to| {
        it.data_mut().swap(key, to)
    })?;
    linker.instantiate_pre(module)
}

fn frames(mut caller: Caller<'_, State>, out: u32) -> Result<()> {
    let (guest, frames) = (Guest::of(&mut caller)?, caller.data_mut().frames()?);
    let mut words = Vec::new();
    for frame in &frames {
        words.extend(guest.string(&mut caller, &frame.lang)?);
        words.extend(guest.string(&mut caller, &frame.function)?);
        words.extend(guest.optional_string(&mut caller, frame.file.as_deref())?);
        words.extend([frame.line.is_some().into(), frame.line.unwrap_or(0)]);
    }
    let list = guest.allocate(&mut caller, 4, words.len() * 4)?;
    guest.write_words(&mut caller, list, &words)?;
    guest.write_words(&mut caller, out, &[list, frames.len() as u32])
}

fn slice(memory: &[u8], at: u32, len: usize) -> Result<&[u8]> {
    let bytes = memory.get(at as usize..).and_then(|rest| rest.get(..len));
    bytes.ok_or_else(|| format_err!("pointer out of bounds of memory"))
}

fn words<const N: usize>(memory: &[u8], at: u32) -> Result<[u32; N]> {
    let (chunks, _) = slice(memory, at, N * 4)?.as_chunks();
    Ok(std::array::from_fn(|index| u32::from_le_bytes(chunks[index])))
}

fn text<'a>(memory: &'a [u8], at: u32, len: u32, state: &State) -> Result<&'a str> {
    let limits = &state.registration.settings.limits;
    if u64::from(len) > limits.output {
        return Err(Fault::too_much_output(limits).into());
    }
    Ok(str::from_utf8(slice(memory, at, len as usize)?)?)
}

/// The means of handing values to a module.
struct Guest {
    memory: Memory,
    realloc: Option<Realloc>,
}

impl Guest {
    fn new(
        store: impl AsContextMut,
        memory: Option<Extern>,
        realloc: Option<Extern>,
    ) -> Result<Self> {
        let Some(Extern::Memory(memory)) = memory else { bail!("it does not export `memory`") };
        let realloc = realloc.and_then(Extern::into_func).map(|realloc| realloc.typed(store));
        Ok(Self { memory, realloc: realloc.transpose()? })
    }

    fn of(caller: &mut Caller<'_, State>) -> Result<Self> {
        let (memory, realloc) = (caller.get_export("memory"), caller.get_export("cabi_realloc"));
        Self::new(caller, memory, realloc)
    }

    fn allocate(&self, store: impl AsContextMut, align: u32, size: usize) -> Result<u32> {
        let Some(realloc) = &self.realloc else { bail!("it does not export `cabi_realloc`") };
        realloc.call(store, (0, 0, align, size.try_into()?))
    }

    fn write_words(&self, store: impl AsContextMut, at: u32, words: &[u32]) -> Result<()> {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        Ok(self.memory.write(store, at as usize, &bytes)?)
    }

    fn string(&self, mut store: impl AsContextMut, text: &str) -> Result<[u32; 2]> {
        let at = self.allocate(&mut store, 1, text.len())?;
        self.memory.write(store, at as usize, text.as_bytes())?;
        Ok([at, text.len() as u32])
    }

    fn optional_string(&self, store: impl AsContextMut, text: Option<&str>) -> Result<[u32; 3]> {
        text.map_or(Ok([0; 3]), |text| self.string(store, text).map(|[at, len]| [1, at, len]))
    }
}

/// An exported function whose result is in memory, with the one that releases that result.
struct Export<P> {
    function: TypedFunc<P, u32>,
    release: Option<TypedFunc<u32, ()>>,
}

impl<P: WasmParams> Export<P> {
    fn find(store: &mut Store<State>, instance: Instance, name: &str) -> Result<Option<Self>> {
        let release = typed(store, instance, &format!("cabi_post_{name}"))?;
        Ok(typed(store, instance, name)?.map(|function| Self { function, release }))
    }

    #[inline]
    fn call<R>(
        &self,
        store: &mut Store<State>,
        arguments: P,
        read: impl FnOnce(&Store<State>, u32) -> Result<R>,
    ) -> Result<R> {
        let at = self.function.call(&mut *store, arguments)?;
        let result = read(store, at)?;
        self.release.as_ref().map_or(Ok(()), |release| release.call(store, at))?;
        Ok(result)
    }
}

fn typed<P: WasmParams, R: WasmResults>(
    store: &mut Store<State>,
    instance: Instance,
    name: &str,
) -> Result<Option<TypedFunc<P, R>>> {
    let function = instance.get_func(&mut *store, name).map(|function| function.typed(&*store));
    function.transpose().map_err(|error| error.context(format!("`{name}` has the wrong type")))
}

/// One instance's exports.
pub(crate) struct CoreDecider {
    guest: Guest,
    configure: Option<Export<(u32, u32)>>,
    decide: Export<Flat>,
}

impl CoreDecider {
    pub(crate) fn instantiate(
        store: &mut Store<State>,
        module: &InstancePre<State>,
    ) -> Result<Self> {
        let instance = module.instantiate(&mut *store)?;
        if let Some(initialize) = typed::<(), ()>(store, instance, "_initialize")? {
            initialize.call(&mut *store, ())?;
        }
        let [memory, realloc] =
            ["memory", "cabi_realloc"].map(|name| instance.get_export(&mut *store, name));
        let decide = Export::find(store, instance, &export_name("decider", "decide"))?;
        Ok(Self {
            guest: Guest::new(&mut *store, memory, realloc)?,
            configure: Export::find(store, instance, &export_name("lifecycle", "configure"))?,
            decide: decide.ok_or_else(|| format_err!("`decide` is not a function"))?,
        })
    }

    /// `None` if it has no such function.
    pub(crate) fn configure(
        &self,
        store: &mut Store<State>,
        json: &str,
    ) -> Result<Option<Result<(), String>>> {
        let Some(configure) = &self.configure else { return Ok(None) };
        let [at, len] = self.guest.string(&mut *store, json)?;
        configure.call(store, (at, len), |store, result| {
            let memory = self.guest.memory.data(store);
            let [case, at, len] = words(memory, result)?;
            match case as u8 {
                0 => Ok(Some(Ok(()))),
                1 => Ok(Some(Err(text(memory, at, len, store.data())?.to_owned()))),
                case => bail!("unexpected discriminant: {case}"),
            }
        })
    }

    #[inline]
    pub(crate) fn decide(
        &self,
        store: &mut Store<State>,
        event: abi::Event,
    ) -> Result<abi::Verdict> {
        let abi::Event { trigger, site, time, size, leased, peeked } = event;
        let flat = (trigger as u32, site, time, size, leased, peeked.into());
        self.decide.call(store, flat, |store, at| {
            let [action, depth, lease_events, _, low, high] =
                words(self.guest.memory.data(store), at)?;
            let action = match action as u8 {
                0 => abi::Action::Skip,
                1 => abi::Action::Capture,
                2 => abi::Action::Peek,
                case => bail!("unexpected discriminant: {case}"),
            };
            let lease_nanos = u64::from(low) | u64::from(high) << 32;
            Ok(abi::Verdict { action, depth, lease_events, lease_nanos })
        })
    }
}

//! One running copy of a plugin. After any fault it must be dropped.

use crate::code::Code;
use crate::core_module::CoreDecider;
use crate::counters::Counters;
use crate::deadline::{Stopwatch, Ticker};
use crate::fault::{Fault, detail, excerpt};
use crate::imports::{Phase, State};
use crate::linked::Linked;
use crate::registration::Registration;
use crate::symbols::Symbols;
use crate::{abi, engine, side_stack, validate};
use stackglot_model::{HostFrame, MethodId, Methods, Snapshot, Trigger};
use stackglot_policy::{Config, MAX_DEPTH};
use stackglot_resolve::{Action, Edit, GuestException, GuestVariable, Question, Role, Verdict};
use std::sync::Arc;
use std::time::Duration;
use wasmtime::component::{self, ComponentNamedList, Lift, Lower, TypedFunc};
use wasmtime::{Store, UpdateDeadline};

/// The interface has no resources, but a component can define some for itself.
const MAX_RESOURCE_HANDLES: usize = 1024;

/// Why an instance did not start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum NotStarted {
    /// It rejects its configuration, for this reason.
    Rejected(String),
    /// A clause about the plugin.
    Broken(String),
}

impl From<Fault> for NotStarted {
    fn from(fault: Fault) -> Self {
        Self::Broken(format!("in its start-up, {fault}"))
    }
}

/// What an instance is started with.
pub(crate) struct Setup<'a> {
    pub config: &'a Config,
    /// For a decider.
    pub counters: Option<&'a Arc<Counters>>,
    /// Below `MAX_SLOTS`.
    pub slot: usize,
    /// Drop what it logs while it starts.
    pub quiet: bool,
}

/// The lifetime stands for that of each call's arguments.
type Transform<'a> = TypedFunc<(&'a [u64], &'a [u8]), (Vec<u32>,)>;
type Variables<'a> = TypedFunc<(&'a [u64], &'a [u8]), (Vec<abi::Variable>,)>;
type NameException<'a> = TypedFunc<(&'a [u8],), (Option<abi::GuestException>,)>;
type NameClass<'a> = TypedFunc<(&'a [u8],), (Vec<String>,)>;

pub(crate) struct Instance {
    store: LimitedStore,
    classify: Option<TypedFunc<(u32,), (abi::Role,)>>,
    transform: Option<Transform<'static>>,
    variables: Option<Variables<'static>>,
    name_exception: Option<NameException<'static>>,
    name_class: Option<NameClass<'static>>,
    decide: Option<TypedFunc<(abi::Event,), (abi::Verdict,)>>,
    /// In place of all the above.
    core_decider: Option<CoreDecider>,
    words: Vec<u64>,
}

/// A store, entered only under the plugin's limits.
struct LimitedStore {
    inner: Store<State>,
    ticker: &'static Ticker,
    slot: usize,
    /// CPU time that calls took after they had met a tick.
    slow_time: Duration,
}

impl LimitedStore {
    fn new(registration: &Arc<Registration>, setup: &Setup<'_>) -> Result<Self, String> {
        let runtime = engine::runtime()?;
        let (ticker, limits) = (&runtime.ticker, registration.settings.limits);
        let state = State::new(Arc::clone(registration), setup.counters.cloned());
        let mut store = Store::new(&runtime.engine, state);
        store.limiter(|state| &mut state.limiter);
        store.set_hostcall_fuel(usize::try_from(limits.output).unwrap_or(usize::MAX));
        store.set_max_component_handles(MAX_RESOURCE_HANDLES);
        store.epoch_deadline_callback(move |mut context| {
            match &mut context.data_mut().call.get_or_insert_default().stopwatch {
                Some(stopwatch) => stopwatch.check(limits.time)?,
                unwatched => *unwatched = Some(Stopwatch::start(ticker)),
            }
            Ok(UpdateDeadline::Continue(1))
        });
        Ok(Self { inner: store, ticker, slot: setup.slot, slow_time: Duration::ZERO })
    }

    #[inline]
    fn enter<R>(
        &mut self,
        phase: Phase,
        wasm: impl FnOnce(&mut Store<State>) -> wasmtime::Result<R>,
    ) -> Result<R, Fault> {
        self.inner.data_mut().phase = phase;
        self.inner.data().registration.count_call(self.slot);
        self.inner.set_epoch_deadline(1);
        self.ticker.request();
        let result = wasm(&mut self.inner);

        let state = self.inner.data_mut();
        let (call, limits) = (state.call.take(), &state.registration.settings.limits);
        if let Some(stopwatch) = call.as_ref().and_then(|call| call.stopwatch.as_ref()) {
            self.slow_time += stopwatch.elapsed().min(limits.time);
        }
        result.map_err(|error| {
            Fault::explain(&error, call.and_then(|call| call.panic).as_deref(), limits)
        })
    }

    #[inline]
    fn call<P, R>(
        &mut self,
        phase: Phase,
        function: Option<TypedFunc<P, (R,)>>,
        arguments: P,
    ) -> Result<R, Fault>
    where
        P: ComponentNamedList + Lower,
        R: Lift,
    {
        let function = function.ok_or_else(|| Fault::new("it does not export that function"))?;
        Ok(self.enter(phase, |store| function.call(store, arguments))?.0)
    }

    fn export<P, R>(
        &mut self,
        instance: component::Instance,
        interface: &str,
        name: &str,
        needed: bool,
    ) -> Result<Option<TypedFunc<P, R>>, NotStarted>
    where
        P: ComponentNamedList + Lower,
        R: ComponentNamedList + Lift,
    {
        let store = &mut self.inner;
        let broken = |clause| Err(NotStarted::Broken(clause));
        let parent = instance.get_export_index(&mut *store, None, &abi::interface(interface));
        match parent.and_then(|parent| instance.get_export_index(&mut *store, Some(&parent), name))
        {
            None if needed => broken(format!(
                "its manifest calls for `{interface}.{name}`, which it does not export"
            )),
            None => Ok(None),
            Some(index) => instance.get_typed_func(store, index).map(Some).or_else(|error| {
                broken(format!("its `{name}` has the wrong type: {}", detail(&error)))
            }),
        }
    }
}

impl Instance {
    /// Compiles the plugin if need be, instantiates it and configures it.
    pub(crate) fn start(
        code: &Code,
        registration: &Arc<Registration>,
        setup: &Setup<'_>,
    ) -> Result<Self, NotStarted> {
        let linked = code.linked().map_err(NotStarted::Broken)?;
        side_stack::prepare_thread().map_err(NotStarted::Broken)?;
        let mut instance = Self {
            store: LimitedStore::new(registration, setup).map_err(NotStarted::Broken)?,
            classify: None,
            transform: None,
            variables: None,
            name_exception: None,
            name_class: None,
            decide: None,
            core_decider: None,
            words: Vec::new(),
        };
        let phase = if setup.quiet { Phase::StartingQuietly } else { Phase::Working };
        let json = serde_json::Value::Object(setup.config.clone()).to_string();
        let answer: Option<Result<(), String>> = match linked {
            Linked::Component(component) => {
                let wasm = instance.store.enter(phase, |store| component.instantiate(store))?;
                instance.find_exports(wasm, code)?;
                let store = &mut instance.store;
                let configure = store.export(wasm, "lifecycle", "configure", false)?;
                configure.map(|_| store.call(phase, configure, (json.as_str(),))).transpose()?
            }
            Linked::CoreModule(module) => {
                let core_decider =
                    instance.store.enter(phase, |store| CoreDecider::instantiate(store, module))?;
                let core_decider = instance.core_decider.insert(core_decider);
                instance.store.enter(phase, |store| core_decider.configure(store, &json))?
            }
        };
        instance.store.slow_time = Duration::ZERO;
        match answer {
            Some(Err(reason)) => Err(NotStarted::Rejected(excerpt(&reason))),
            None if !setup.config.is_empty() => {
                Err(NotStarted::Rejected("it takes none".to_owned()))
            }
            _ => Ok(instance),
        }
    }

    fn find_exports(&mut self, wasm: component::Instance, code: &Code) -> Result<(), NotStarted> {
        let (store, manifest) = (&mut self.store, &code.manifest);
        let names_exceptions = !manifest.exceptions.is_empty();
        self.classify = store.export(wasm, "language", "classify", code.is_language())?;
        self.transform = store.export(wasm, "language", "transform", code.is_language())?;
        self.variables =
            store.export(wasm, "variables", "variables", !manifest.variables.is_empty())?;
        self.name_exception =
            store.export(wasm, "exceptions", "name-exception", names_exceptions)?;
        self.name_class =
            store.export(wasm, "classes", "name-class", !manifest.objects.is_empty())?;
        self.decide = store.export(wasm, "decider", "decide", manifest.decider.is_some())?;
        Ok(())
    }

    pub(crate) fn symbols(&self) -> &Symbols {
        &self.store.inner.data().symbols
    }

    /// The CPU time of its slow calls since this was last asked. Quick calls add next to nothing.
    pub(crate) fn take_slow_time(&mut self) -> Duration {
        std::mem::take(&mut self.store.slow_time)
    }

    pub(crate) fn classify(
        &mut self,
        methods: &Arc<dyn Methods>,
        method: MethodId,
    ) -> Result<Role, Fault> {
        self.store.inner.data_mut().symbols.show(methods, [method]);
        let role = self.store.call(Phase::Working, self.classify, (method.0,))?;
        validate::role(role, self.symbols())
    }

    pub(crate) fn transform(
        &mut self,
        methods: &Arc<dyn Methods>,
        frames: &[HostFrame],
        snapshot: &Snapshot,
    ) -> Result<Vec<Edit>, Fault> {
        self.show(methods, frames);
        let transform: Option<Transform<'_>> = self.transform;
        let triples = self.store.call(Phase::Working, transform, (&self.words, &snapshot.0))?;
        let state = self.store.inner.data_mut();
        validate::edits(&triples, frames, &mut state.symbols, &state.registration.manifest.owns)
    }

    pub(crate) fn variables(
        &mut self,
        methods: &Arc<dyn Methods>,
        frames: &[HostFrame],
        snapshot: &Snapshot,
    ) -> Result<Vec<GuestVariable>, Fault> {
        self.show(methods, frames);
        let variables: Option<Variables<'_>> = self.variables;
        let given = self.store.call(Phase::Working, variables, (&self.words, &snapshot.0))?;
        let state = self.store.inner.data_mut();
        validate::variables(given, frames, &mut state.symbols, &state.registration.manifest.owns)
    }

    fn show(&mut self, methods: &Arc<dyn Methods>, frames: &[HostFrame]) {
        let symbols = &mut self.store.inner.data_mut().symbols;
        symbols.show(methods, frames.iter().map(|frame| frame.method()));
        self.words.clear();
        self.words.extend(frames.iter().map(|frame| frame.0));
    }

    pub(crate) fn name_exception(
        &mut self,
        snapshot: &Snapshot,
    ) -> Result<Option<GuestException>, Fault> {
        let name_exception: Option<NameException<'_>> = self.name_exception;
        let named = self.store.call(Phase::Working, name_exception, (&snapshot.0,))?;
        named.map(validate::exception).transpose()
    }

    pub(crate) fn name_class(&mut self, snapshot: &Snapshot) -> Result<Vec<String>, Fault> {
        let name_class: Option<NameClass<'_>> = self.name_class;
        validate::class_names(self.store.call(Phase::Working, name_class, (&snapshot.0,))?)
    }

    #[inline]
    pub(crate) fn decide(&mut self, question: &Question<'_>) -> Result<Verdict, Fault> {
        self.store.inner.data_mut().event.set(question);
        let peeked = question.frames.is_some();
        let trigger = match question.trigger {
            Trigger::Exception | Trigger::Error => abi::Trigger::Exception,
            Trigger::Mark | Trigger::Dump => abi::Trigger::Mark,
            Trigger::Cpu => abi::Trigger::Cpu,
            Trigger::Wall => abi::Trigger::Wall,
            Trigger::Alloc | Trigger::Live => abi::Trigger::Alloc,
            Trigger::Lock => abi::Trigger::Lock,
            Trigger::JniError => abi::Trigger::JniError,
        };
        let Question { site, time, size, leased, .. } = *question;
        let event = abi::Event { trigger, site, time, size, leased, peeked };
        let verdict = match &self.core_decider {
            Some(core_decider) => {
                self.store.enter(Phase::Deciding, |store| core_decider.decide(store, event))?
            }
            None => self.store.call(Phase::Deciding, self.decide, (event,))?,
        };
        let depth = verdict.depth.min(MAX_DEPTH);
        let action = match verdict.action {
            abi::Action::Skip if verdict.depth == u32::MAX => Action::Ignore,
            abi::Action::Skip => Action::Skip,
            abi::Action::Capture => Action::Capture(depth),
            abi::Action::Peek if peeked => return Err(Fault::new("it peeked twice at one event")),
            abi::Action::Peek => Action::Peek(depth),
        };
        Ok(Verdict { action, lease_events: verdict.lease_events, lease_nanos: verdict.lease_nanos })
    }
}

//! A plugin as the pipeline sees it: started on demand, restarted after a fault.

use crate::address_space::Claim;
use crate::code::Code;
use crate::decider::{Broken, Pool};
use crate::fault::Fault;
use crate::instance::{Instance, NotStarted, Setup};
use crate::memory::RESERVATION;
use crate::registration::{MAX_SLOTS, Registration};
use crate::side_stack;
use parking_lot::{Mutex, MutexGuard};
use stackglot_model::{Grants, HostFrame, MethodId, Methods, Snapshot, notice};
use stackglot_plan::Plan;
use stackglot_policy::Config;
use stackglot_resolve::{
    Decider, Edit, Failed, GuestException, GuestVariable, Manifest, Plugin, Role, labels_plan,
};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

pub(crate) struct Sandboxed {
    pub code: Arc<Code>,
    pub registration: Arc<Registration>,
    first_start: OnceLock<Result<(), NotStarted>>,
    /// For the language calls. Each is started when all before it are busy.
    instances: [Mutex<Option<Instance>>; MAX_SLOTS],
}

impl Sandboxed {
    pub(crate) fn new(code: Arc<Code>, registration: Registration) -> Self {
        Self {
            code,
            registration: Arc::new(registration),
            first_start: OnceLock::new(),
            instances: Default::default(),
        }
    }

    /// Compiles and starts it, once, and reports nothing.
    pub(crate) fn start(&self) -> &Result<(), NotStarted> {
        self.first_start.get_or_init(|| {
            // For a plugin that only decides this is only a trial: each policy starts instances of its own.
            let keep = self.code.is_language();
            let instance = self.new_instance(!keep)?;
            *self.instances[0].lock() = keep.then_some(instance);
            Ok(())
        })
    }

    pub(crate) fn was_started(&self) -> bool {
        self.first_start.get().is_some()
    }

    pub(crate) fn is_broken(&self) -> bool {
        matches!(self.first_start.get(), Some(Err(NotStarted::Broken(_))))
    }

    fn new_instance(&self, quiet: bool) -> Result<Instance, NotStarted> {
        let setup =
            Setup { config: &self.registration.settings.config, counters: None, slot: 0, quiet };
        Instance::start(&self.code, &self.registration, &setup)
    }

    fn set_aside_for(&self, failure: &NotStarted) -> Failed {
        let message = match failure {
            NotStarted::Broken(why) => self.registration.set_aside(why),
            NotStarted::Rejected(why) => self.registration.set_aside(&rejection(why)),
        };
        message.into_iter().for_each(notice);
        Failed
    }

    fn free_slot(&self) -> MutexGuard<'_, Option<Instance>> {
        match self.instances.iter().find_map(Mutex::try_lock) {
            Some(place) if place.is_some() || Claim::new(RESERVATION).is_ok() => place,
            // With no address space for another instance, threads take turns in the first.
            Some(empty) => {
                drop(empty);
                self.instances[0].lock()
            }
            None => self.instances[MAX_SLOTS - 1].lock(),
        }
    }

    fn call<R>(
        &self,
        function: &str,
        methods: Option<&Arc<dyn Methods>>,
        call: impl FnOnce(&mut Instance) -> Result<R, Fault>,
    ) -> Result<R, Failed> {
        self.start().as_ref().map_err(|failure| self.set_aside_for(failure))?;
        side_stack::prepare_thread().map_err(|why| self.set_aside_for(&NotStarted::Broken(why)))?;
        let mut place = self.free_slot();
        if self.registration.is_set_aside() {
            *place = None;
            return Err(Failed);
        }
        place.take_if(|instance| {
            let symbols = instance.symbols();
            symbols.is_full() || methods.is_some_and(|methods| !symbols.fits(&**methods))
        });
        let instance = match &mut *place {
            Some(instance) => instance,
            empty => empty
                .insert(self.new_instance(true).map_err(|failure| self.set_aside_for(&failure))?),
        };
        let answer = catch_unwind(AssertUnwindSafe(|| call(instance)))
            .unwrap_or_else(|_| Err(Fault::new("the sandbox itself panicked")));
        answer.map_err(|fault| {
            *place = None;
            self.registration.fault(function, &fault).into_iter().for_each(notice);
            Failed
        })
    }
}

pub(crate) fn rejection(reason: &str) -> String {
    format!("it rejects its `config`: {reason}")
}

impl Plugin for Sandboxed {
    fn manifest(&self) -> &Manifest {
        &self.registration.manifest
    }

    fn grants(&self) -> Grants {
        self.registration.grants
    }

    fn priority(&self) -> i32 {
        self.registration.settings.priority
    }

    fn labels(&self) -> Plan {
        labels_plan(&self.manifest().labels, &self.registration.settings.config).unwrap_or_default()
    }

    fn wake(&self) {
        // A plugin that only decides costs nothing until a policy names it.
        if !self.code.is_language() {
            // Nor does one that only gives labels, which takes no Wasm.
            let gives_labels = !self.manifest().labels.is_empty();
            let missing = gives_labels.then(|| self.registration.missing_grants()).flatten();
            return missing.into_iter().for_each(notice);
        }
        match self.start() {
            Ok(()) => self.registration.missing_grants().into_iter().for_each(notice),
            Err(failure) => _ = self.set_aside_for(failure),
        }
    }

    fn has_woken(&self) -> bool {
        self.was_started()
    }

    fn is_set_aside(&self) -> bool {
        self.registration.is_set_aside()
    }

    fn calls(&self) -> u64 {
        self.registration.calls()
    }

    fn classify(&self, methods: &Arc<dyn Methods>, method: MethodId) -> Result<Role, Failed> {
        self.call("classify", Some(methods), |instance| instance.classify(methods, method))
    }

    fn transform(
        &self,
        methods: &Arc<dyn Methods>,
        frames: &[HostFrame],
        state: &Snapshot,
    ) -> Result<Vec<Edit>, Failed> {
        self.call("transform", Some(methods), |instance| instance.transform(methods, frames, state))
    }

    fn variables(
        &self,
        methods: &Arc<dyn Methods>,
        frames: &[HostFrame],
        state: &Snapshot,
    ) -> Result<Vec<GuestVariable>, Failed> {
        self.call("variables", Some(methods), |instance| instance.variables(methods, frames, state))
    }

    fn name_exception(&self, state: &Snapshot) -> Result<Option<GuestException>, Failed> {
        self.call("name-exception", None, |instance| instance.name_exception(state))
    }

    fn name_class(&self, state: &Snapshot) -> Result<Vec<String>, Failed> {
        self.call("name-class", None, |instance| instance.name_class(state))
    }

    fn decider(&self, config: &Config) -> Result<Arc<dyn Decider>, String> {
        if self.manifest().decider.is_none() {
            return Err("it is not a decider".to_owned());
        }
        if self.is_set_aside() {
            return Ok(Arc::new(Broken));
        }
        let mut merged = self.registration.settings.config.clone();
        merged.extend(config.clone());
        match Pool::start(&self.code, &self.registration, merged) {
            Ok(pool) => {
                self.registration.missing_grants().into_iter().for_each(notice);
                Ok(pool)
            }
            Err(NotStarted::Rejected(reason)) => Err(reason),
            Err(broken) => {
                self.set_aside_for(&broken);
                Ok(Arc::new(Broken))
            }
        }
    }
}

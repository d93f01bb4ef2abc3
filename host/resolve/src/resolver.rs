//! The language plugins that are awake, and all that is remembered of their answers.

use crate::application::Application;
use crate::guest::Guest;
use crate::labels;
use crate::locals::VariableCache;
use crate::plugin::{Failed, GuestException, Plugin};
use crate::role::{Entry, Renamed, Role, RoleTable};
use arc_swap::ArcSwapOption;
use stackglot_model::{Capture, Method, MethodId, Methods, Purpose};
use stackglot_plan::GuestPlan;
use std::cmp::Reverse;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// What the JVM's start-up options say of local variables.
#[derive(Clone, Copy, Default)]
pub struct LocalsSettings {
    /// No plugin may read them, whatever its grants.
    pub are_forbidden: bool,
    /// The JIT keeps dead ones.
    pub are_exact: bool,
}

/// One set of language plugins, which never changes. A new set starts with nothing remembered.
pub struct Resolver {
    /// Highest priority first.
    pub guests: Vec<Guest>,
    /// The [[ignore]] tables for throwables of any class: a guest, and a place in its manifest.
    pub general_ignores: Vec<(usize, usize)>,
    /// How local variables are read.
    pub locals: LocalsSettings,
    /// Which code is the user's own.
    pub application: Application,
    /// Whether any guest does.
    pub(crate) reads_class_files: bool,
    pub(crate) variables: VariableCache,
    plans: Vec<GuestPlan>,
    label_plans: Vec<GuestPlan>,
    /// Those that would give labels, with or without the grant.
    want_labels: Vec<Arc<dyn Plugin>>,
    roles: ArcSwapOption<RoleTable>,
    /// A thread has given up waiting for the plugins to wake.
    has_timed_out: AtomicBool,
}

impl Resolver {
    /// Takes those of `plugins` that own frames or give labels.
    pub fn new(plugins: impl IntoIterator<Item = Arc<dyn Plugin>>, locals: LocalsSettings) -> Self {
        let plugins = Vec::from_iter(plugins);
        let mut want_labels = plugins.clone();
        want_labels.retain(|plugin| !plugin.manifest().labels.is_empty());
        let languages = plugins.into_iter().filter(|plugin| !plugin.manifest().owns.is_empty());
        let mut guests: Vec<Guest> = languages.map(Guest::new).collect();
        guests.sort_by_key(|guest| (Reverse(guest.plugin.priority()), guest.name.clone()));
        let (mut general_ignores, mut plans) = (Vec::new(), Vec::new());
        for (index, guest) in guests.iter().enumerate() {
            let tables = guest.manifest().ignore.iter().enumerate();
            general_ignores.extend(
                tables.filter(|(_, it)| it.is_for_any_class()).map(|(place, _)| (index, place)),
            );
            for (purpose, reads) in guest.plans(locals.are_forbidden) {
                plans.push(GuestPlan {
                    guest: index,
                    purpose,
                    reads,
                    remembered: guest.remembered.clone(),
                });
            }
        }
        Self {
            reads_class_files: guests.iter().any(Guest::reads_class_files),
            guests,
            general_ignores,
            locals,
            application: Application::default(),
            variables: VariableCache::default(),
            plans,
            label_plans: labels::plans(&want_labels),
            want_labels,
            roles: ArcSwapOption::empty(),
            has_timed_out: AtomicBool::new(false),
        }
    }

    /// Whether the other has the very same plugins, and takes the same code for the user's.
    pub fn is_same(&self, other: &Self) -> bool {
        let address = |plugin: &Arc<dyn Plugin>| Arc::as_ptr(plugin).addr();
        self.application.patterns == other.application.patterns
            && self.plugins().map(address).eq(other.plugins().map(address))
    }

    /// Each of its plugins, once.
    pub fn plugins(&self) -> impl Iterator<Item = &Arc<dyn Plugin>> {
        let others = self.want_labels.iter().filter(|it| it.manifest().owns.is_empty());
        self.guests.iter().map(|guest| &guest.plugin).chain(others)
    }

    /// Readies the plugins for an agent thread that is about to call them. That may compile them.
    pub fn wake(&self) {
        self.plugins().for_each(|plugin| plugin.wake());
    }

    /// Whether the plugins can be called with no wait.
    pub fn has_woken(&self) -> bool {
        self.guests.iter().all(|guest| guest.plugin.has_woken())
    }

    /// Waits for another thread to wake the plugins. Once one has waited in vain, none waits again.
    pub fn await_woken(&self, timeout: Duration) -> bool {
        let mut start = None;
        while !self.has_woken() {
            if start.get_or_insert_with(Instant::now).elapsed() > timeout
                || self.has_timed_out.load(Ordering::Relaxed)
            {
                self.has_timed_out.store(true, Ordering::Relaxed);
                return false;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        true
    }

    /// The read plans for some purposes that may be carried out just now.
    #[inline]
    pub fn plans(&self, is_wanted: impl Fn(Purpose) -> bool) -> impl Iterator<Item = &GuestPlan> {
        let wanted = self.plans.iter().filter(move |plan| is_wanted(plan.purpose));
        wanted.filter(|plan| self.guests[plan.guest].may_read_heap())
    }

    /// The plans that give labels.
    #[inline]
    pub fn label_plans(&self) -> &[GuestPlan] {
        &self.label_plans
    }

    pub(crate) fn all_plans(&self) -> impl Iterator<Item = &GuestPlan> {
        self.plans.iter()
    }

    /// What is remembered about a table's methods. Only the table last used is remembered.
    pub fn roles(&self, methods: &dyn Methods) -> Arc<RoleTable> {
        let (table, current) = (methods.serial(), self.roles.load_full());
        match current {
            Some(current) if current.table == table => current,
            _ => {
                let fresh = Arc::new(RoleTable::new(
                    table,
                    self.plans.iter().any(|it| it.reads.has_frames()),
                ));
                self.roles.compare_and_swap(&current, Some(fresh.clone()));
                fresh
            }
        }
    }

    /// Asks about each of a capture's methods whose role is not yet known. Gives the guests that must
    /// transform its frames, in order.
    pub fn classify(&self, roles: &RoleTable, capture: &Capture) -> Vec<usize> {
        let mut needed = Vec::new();
        let methods = capture.frames.iter().map(|frame| frame.method());
        for id in methods.filter(|id| roles.is_unsettled(*id)) {
            if roles.get(id).is_none()
                && let Some(method) = capture.methods.get(id)
            {
                roles.set(id, self.ask_owners(&capture.methods, id, method));
            }
            if let Some(Entry { role: Role::NeedsMore, guest: Some(guest), .. }) = roles.get(id)
                && let Err(place) = needed.binary_search(guest)
            {
                needed.insert(place, *guest);
            }
        }
        needed
    }

    /// The entry of a method that no plugin has taken.
    pub(crate) fn unowned(&self, method: &Method) -> Entry {
        Entry::new(
            method,
            self.application.of_method(&self.guests, method, true).unwrap_or_default(),
        )
    }

    #[cold]
    fn ask_owners(&self, methods: &Arc<dyn Methods>, id: MethodId, method: &Method) -> Entry {
        let (mut entry, guests) = (self.unowned(method), self.guests.iter().enumerate());
        let mut general = self.general_ignores.iter();
        entry.is_internal = general
            .any(|(guest, place)| self.guests[*guest].manifest().ignore[*place].is_made_in(method));
        for (index, guest) in guests.filter(|(_, guest)| guest.manifest().owns.method(method)) {
            match guest.plugin.classify(methods, id) {
                Ok(Role::Keep) => {}
                Ok(mut role) => {
                    if let Role::Rename(Renamed { function, .. }) = &mut role {
                        *function =
                            self.application.mark_renamed(&self.guests, index, function, method);
                    }
                    let classes = &guest.manifest().owners_with;
                    let needs_owners = classes.is_empty() || classes.matches(&method.class);
                    return Entry {
                        guest: Some(index),
                        role,
                        needs_owners,
                        failed: false,
                        ..entry
                    };
                }
                Err(Failed) => entry.failed = true,
            }
        }
        entry
    }

    /// Asks for the guest name of a capture's exception. It has none unless state was read for that.
    pub fn name_exception(&self, capture: &Capture) -> Result<Option<GuestException>, Failed> {
        let state = capture.states.iter().find(|state| state.purpose == Purpose::Exception);
        state.map_or(Ok(None), |state| {
            self.guests[state.guest].plugin.name_exception(&state.snapshot)
        })
    }
}

//! Finds a class by the address of its `Klass`. An async walk gives such addresses, which must not
//! be followed, since their classes may have been unloaded since.

use crate::Vm;
use crate::jni::{Env, Local, Object, Weak};
use foldhash::HashMap;
use parking_lot::Mutex;
use stackglot_model::Moment;
use stackglot_unwind::Memory;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Past this many new classes that nobody has asked about, the next question lists all classes instead.
const MAX_NEW: usize = 16_384;
/// The JVM does not announce every class, so a miss has all of them listed, but no more often than this.
const LISTING_GAP: Duration = Duration::from_secs(1);
/// A word that only looks like an object misses too, so on a slow machine the gap is this many listings long.
const LISTING_GAP_FACTOR: u32 = 20;
/// The longest that a listing holds up the next, while it is under way or by the gap after it. A pause can stretch one.
const MAX_LISTING: Duration = Duration::from_secs(60);

/// The top bits of the layout helper of an array of references.
const OBJECT_ARRAY: u32 = 2;
const MAX_DIMENSIONS: u32 = 4;

/// The loaded classes, by the address of their `Klass`.
pub struct ClassIndex {
    vm: &'static Vm,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    is_following: bool,
    /// Their addresses are read when someone asks, and not on the application's time.
    new: Vec<Entry>,
    by_address: HashMap<usize, Arc<Entry>>,
    /// At this size, dead classes are taken out.
    sweep_at: usize,
    next_listing: Option<Instant>,
}

struct Entry {
    class: Weak,
    /// It has been at its address since then.
    since: Moment,
}

impl ClassIndex {
    pub(crate) fn new(vm: &'static Vm) -> Self {
        Self { vm, state: Mutex::default() }
    }

    /// Keeps every class findable from now on, while classes are watched.
    pub fn follow(&self, env: Env<'_>) {
        if !std::mem::replace(&mut self.state.lock().is_following, true) {
            self.list(env);
        }
    }

    /// Frees the index, until it is followed again.
    pub fn forget(&self, env: Env<'_>) {
        drop(std::mem::take(&mut *self.state.lock()));
        env.release_dropped();
    }

    pub(crate) fn is_following(&self) -> bool {
        self.state.lock().is_following
    }

    /// Notes a class that is about to be used.
    pub(crate) fn note(&self, env: Env<'_>, class: Object<'_>) {
        let Some(class) = Weak::new(env, class) else { return };
        let mut state = self.state.lock();
        if state.new.len() == MAX_NEW {
            (state.new, state.next_listing) = (Vec::new(), None);
        }
        if state.is_following {
            state.new.push(Entry { class, since: Moment::now() });
        }
    }

    /// The class that has been at this address from `moment` until now.
    pub(crate) fn find<'a>(
        &self,
        env: Env<'a>,
        klass: usize,
        moment: Option<Moment>,
    ) -> Option<Local<'a>> {
        let (class, since) = self
            .get(env, klass)
            .or_else(|| {
                let new = std::mem::take(&mut self.state.lock().new);
                self.add(env, new);
                self.get(env, klass)
            })
            .or_else(|| {
                self.add_array(env, klass, MAX_DIMENSIONS)?;
                self.get(env, klass)
            })
            .or_else(|| {
                self.list(env);
                self.get(env, klass)
            })?;
        moment.is_none_or(|moment| since <= moment).then_some(class)
    }

    /// The JVM announces no array's class, so it is found by that of its elements.
    fn add_array(&self, env: Env<'_>, klass: usize, dimensions: u32) -> Option<()> {
        let (memory, structs) = self.vm.memory().zip(self.vm.structs())?;
        let helper: u32 = memory.field(klass, structs.get("Klass::_layout_helper").ok()?).ok()?;
        (helper >> 30 == OBJECT_ARRAY && dimensions > 0).then_some(())?;
        let element =
            memory.field(klass, structs.get("ObjArrayKlass::_element_klass").ok()?).ok()?;
        let known = || self.get(env, element);
        let (element, _) = known()
            .or_else(|| self.add_array(env, element, dimensions - 1).and_then(|()| known()))?;
        // SAFETY: it is a class with a `Klass`, which no primitive type has.
        let class = Weak::new(env, unsafe { env.array_class(element.get()) }?.get())?;
        self.add(env, [Entry { class, since: Moment::now() }]);
        Some(())
    }

    fn get<'a>(&self, env: Env<'a>, klass: usize) -> Option<(Local<'a>, Moment)> {
        let entry = self.state.lock().by_address.get(&klass)?.clone();
        Some((entry.class.upgrade(env)?, entry.since))
    }

    fn list(&self, env: Env<'_>) {
        let (mut state, start) = (self.state.lock(), Instant::now());
        if state.next_listing.is_some_and(|next| start < next) {
            return;
        }
        state.next_listing = Some(start + MAX_LISTING);
        drop(state);
        let classes = self.vm.jvmti.loaded_classes(env).unwrap_or_default();
        let since = Moment::now();
        let entry = |class: Local<'_>| Some(Entry { class: Weak::new(env, class.get())?, since });
        self.add(env, classes.into_iter().filter_map(entry));
        if let Some(next) = &mut self.state.lock().next_listing {
            *next = Instant::now()
                + (start.elapsed() * LISTING_GAP_FACTOR).clamp(LISTING_GAP, MAX_LISTING);
        }
    }

    fn add(&self, env: Env<'_>, entries: impl IntoIterator<Item = Entry>) {
        let Some(access) = self.vm.unsafe_access(env) else { return };
        for entry in entries {
            // SAFETY: it is a class.
            let address = entry
                .class
                .upgrade(env)
                .and_then(|class| unsafe { access.klass(env, class.get()) });
            if let Some((address, _)) =
                address.filter(|(address, _)| self.get(env, *address).is_none())
            {
                self.state.lock().by_address.insert(address, Arc::new(entry));
            }
        }
        self.sweep(env);
    }

    fn sweep(&self, env: Env<'_>) {
        let state = self.state.lock();
        let Some(mut dead) =
            (state.by_address.len() > state.sweep_at).then(|| state.by_address.clone())
        else {
            return;
        };
        drop(state);
        // An upgrade would keep each class alive through a concurrent collection.
        dead.retain(|_, entry| entry.class.is_cleared(env));
        let mut state = self.state.lock();
        state.by_address.retain(|address, entry| {
            dead.get(address).is_none_or(|dead| !Arc::ptr_eq(dead, entry))
        });
        state.sweep_at = state.by_address.len() * 2;
    }
}

//! The language plugins that are awake, and what they have said about each method.

use arc_swap::ArcSwapOption;
use stackglot_model::{
    Function, HostFrame, MAX_METHODS, Method, MethodId, Methods, Surprise, notice,
};
use stackglot_plan::Plan;
use stackglot_resolve::{Failed, Plugin, Role};
use std::cmp::Reverse;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::sync::{Arc, OnceLock};

const CHUNK: usize = 256;
/// In place of a gist: a capture has had the method, and no plugin has been asked yet.
const CAPTURED: u8 = u8::MAX;

/// Classes whose frames only pass a call on.
const REFLECTION: [&str; 4] = [
    "java.lang.invoke.",
    "jdk.internal.reflect.",
    "java.lang.reflect.Method",
    "java.lang.reflect.Constructor",
];

/// A set of plugins never changes. A new set starts with nothing remembered.
pub(crate) struct Guests {
    /// Highest priority first.
    pub(crate) all: Vec<Guest>,
    /// From `internal_within`: a guest, a class and a method.
    pub(crate) internal_methods: Vec<(usize, String, String)>,
    /// Whether any of them does.
    pub(crate) read_class_files: bool,
    meanings: ArcSwapOption<Meanings>,

    /// An application thread has given up waiting for them to wake.
    is_late: AtomicBool,
}

pub(crate) struct Guest {
    pub(crate) plugin: Arc<dyn Plugin>,
    pub(crate) name: Arc<str>,
    /// The reads of its manifest that it is granted.
    plan: Plan,
    was_surprised: AtomicBool,
}

/// What the methods of one table mean. The worker writes; any thread reads.
// Apart from its reference count, which the worker keeps changing.
#[repr(align(128))]
pub(crate) struct Meanings {
    table: u64,
    chunks: Box<[OnceLock<Chunk>]>,
    /// A [`Gist`] for each method, since most loops over frames need no more.
    gists: Box<[AtomicU8]>,
}

/// As much of a meaning as fits in a byte.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Gist {
    Unknown,
    /// By this guest.
    Hidden(usize),
    NeedsMore,
    Other,
}

type Chunk = Box<[OnceLock<Meaning>]>;

pub(crate) struct Meaning {
    /// The method under its JVM name.
    pub(crate) host: Arc<Function>,
    pub(crate) is_reflection: bool,
    /// Of a dynamic proxy, which is plumbing when its handler is.
    pub(crate) is_proxy: bool,
    /// The plugin that has taken it, as an index into [`Guests::all`].
    pub(crate) guest: Option<usize>,
    pub(crate) role: Role,
    /// An owner failed to say what it means.
    pub(crate) failed: bool,
}

impl Guest {
    fn new(plugin: Arc<dyn Plugin>, forbids_locals: bool) -> Self {
        let (mut plan, has_locals) =
            (plugin.manifest().read.clone(), plugin.grants().locals && !forbids_locals);
        plan.retain(|_, read| has_locals || read.frame.is_none());
        Self {
            name: plugin.manifest().name.as_str().into(),
            plugin,
            plan,
            was_surprised: AtomicBool::new(false),
        }
    }

    /// Whether application threads read the heap, and pass over throwables, as its manifest asks.
    pub(crate) fn is_heeded(&self) -> bool {
        self.plugin.grants().heap && !self.plugin.is_set_aside()
    }

    pub(crate) fn reads_class_files(&self) -> bool {
        self.plugin.manifest().class_files && self.plugin.grants().class_files
    }

    /// The plan for `transform`, if there is one and it is granted.
    pub(crate) fn plan(&self) -> Option<&Plan> {
        (!self.plugin.manifest().read.is_empty() && self.is_heeded()).then_some(&self.plan)
    }

    /// The same for `variables`.
    pub(crate) fn variables_plan(&self) -> Option<&Plan> {
        let plan = &self.plugin.manifest().variables;
        (!plan.is_empty() && self.plugin.grants().locals && self.is_heeded()).then_some(plan)
    }

    pub(crate) fn report(&self, surprise: Option<Surprise>) {
        let what = match surprise {
            None => return,
            Some(Surprise::Cycle) => "met a cycle, and was cut there",
            Some(Surprise::WrongType) => "met a field of another type than it expects",
            Some(Surprise::TooMuch) => "asks for more than one capture may copy, and was cut",
        };
        if !self.was_surprised.swap(true, Ordering::Relaxed) {
            notice(format_args!("plugin `{}`: its read plan {what}", self.name));
        }
    }
}

impl Meanings {
    #[inline]
    pub(crate) fn gist(&self, method: MethodId) -> Gist {
        match self.gists[method.0 as usize % MAX_METHODS].load(Ordering::Acquire) {
            0 | CAPTURED => Gist::Unknown,
            1 => Gist::Other,
            2 => Gist::NeedsMore,
            byte => Gist::Hidden(usize::from(byte) - 3),
        }
    }

    /// True once for a method, unless its meaning is known before.
    #[inline]
    pub(crate) fn is_first_capture(&self, method: MethodId) -> bool {
        let gist = &self.gists[method.0 as usize % MAX_METHODS];
        gist.load(Ordering::Relaxed) == 0
            && gist.compare_exchange(0, CAPTURED, Ordering::Relaxed, Ordering::Relaxed).is_ok()
    }

    /// Whether showing these frames may need a plugin call: this guest's, or anyone's.
    pub(crate) fn may_need(&self, frames: &[HostFrame], guest: Option<usize>) -> bool {
        frames.iter().any(|frame| match self.gist(frame.method()) {
            Gist::Unknown => true,
            Gist::NeedsMore => {
                guest.is_none() || self.get(frame.method()).is_none_or(|m| m.guest == guest)
            }
            Gist::Hidden(_) | Gist::Other => false,
        })
    }

    /// Whether this guest may have taken one of these frames.
    pub(crate) fn may_have(&self, frames: &[HostFrame], guest: usize) -> bool {
        frames.iter().any(|frame| self.get(frame.method()).is_none_or(|m| m.guest == Some(guest)))
    }

    fn set(&self, method: MethodId, meaning: Meaning) {
        let index = method.0 as usize % MAX_METHODS;
        let chunk = self.chunks[index / CHUNK]
            .get_or_init(|| (0..CHUNK).map(|_| OnceLock::new()).collect());
        let meaning = chunk[index % CHUNK].get_or_init(|| meaning);
        let gist = match (&meaning.role, meaning.guest) {
            (Role::NeedsMore, _) => 2,
            (Role::Hide, Some(guest)) => {
                u8::try_from(guest + 3).ok().filter(|gist| *gist != CAPTURED).unwrap_or(1)
            }
            _ => 1,
        };
        self.gists[index].store(gist, Ordering::Release);
    }

    #[inline]
    pub(crate) fn get(&self, method: MethodId) -> Option<&Meaning> {
        let index = method.0 as usize;
        self.chunks.get(index / CHUNK)?.get()?[index % CHUNK].get()
    }
}

impl Guests {
    pub(crate) fn new(
        plugins: impl IntoIterator<Item = Arc<dyn Plugin>>,
        forbids_locals: bool,
    ) -> Self {
        let languages = plugins.into_iter().filter(|plugin| !plugin.manifest().owns.is_empty());
        let mut all: Vec<Guest> =
            languages.map(|plugin| Guest::new(plugin, forbids_locals)).collect();
        all.sort_by_key(|guest| (Reverse(guest.plugin.priority()), guest.name.clone()));
        let internal_methods = all.iter().enumerate().flat_map(|(index, guest)| {
            let names = guest
                .plugin
                .manifest()
                .internal_within
                .iter()
                .filter_map(|name| name.rsplit_once('.'));
            names.map(move |(class, method)| (index, class.to_owned(), method.to_owned()))
        });
        Self {
            internal_methods: internal_methods.collect(),
            read_class_files: all.iter().any(Guest::reads_class_files),
            all,
            meanings: ArcSwapOption::empty(),

            is_late: AtomicBool::new(false),
        }
    }

    pub(crate) fn is_late(&self) -> bool {
        self.is_late.load(Ordering::Relaxed)
    }

    pub(crate) fn note_late(&self) {
        self.is_late.store(true, Ordering::Relaxed);
    }

    pub(crate) fn has_same_plugins(&self, other: &Self) -> bool {
        self.all.len() == other.all.len()
            && self.all.iter().zip(&other.all).all(|(a, b)| Arc::ptr_eq(&a.plugin, &b.plugin))
    }

    /// What is remembered about this table's methods. Only the table last used is remembered.
    pub(crate) fn meanings(&self, methods: &dyn Methods) -> Arc<Meanings> {
        let table = methods.serial();
        let current = self.meanings.load_full();
        if let Some(current) = current.as_ref().filter(|current| current.table == table) {
            return current.clone();
        }
        let chunks = (0..MAX_METHODS / CHUNK).map(|_| OnceLock::new()).collect();
        let fresh = Arc::new(Meanings {
            table,
            chunks,
            gists: (0..MAX_METHODS).map(|_| AtomicU8::new(0)).collect(),
        });
        self.meanings.compare_and_swap(&current, Some(fresh.clone()));
        fresh
    }

    /// Asks the method's owners what it means, unless that is remembered.
    #[inline]
    pub(crate) fn learn(&self, meanings: &Meanings, methods: &Arc<dyn Methods>, id: MethodId) {
        if meanings.gist(id) == Gist::Unknown
            && let Some(method) = methods.get(id)
        {
            meanings.set(id, self.classify(methods, id, method));
        }
    }

    #[cold]
    fn classify(&self, methods: &Arc<dyn Methods>, id: MethodId, method: &Method) -> Meaning {
        let mut meaning = Meaning {
            host: method.function(),
            is_reflection: REFLECTION.iter().any(|prefix| method.class.starts_with(prefix)),
            is_proxy: method.superclass.as_deref() == Some("java.lang.reflect.Proxy"),
            guest: None,
            role: Role::Keep,
            failed: false,
        };
        let guests = self.all.iter().enumerate();
        for (index, guest) in
            guests.filter(|(_, guest)| guest.plugin.manifest().owns.method(method))
        {
            match guest.plugin.classify(methods, id) {
                Ok(Role::Keep) => {}
                Ok(role) => return Meaning { guest: Some(index), role, failed: false, ..meaning },
                Err(Failed) => meaning.failed = true,
            }
        }
        meaning
    }
}

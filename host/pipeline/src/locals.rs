//! Local variables: copied with a capture, and named once its frames are known.

use crate::classes::ClassMatch;
use crate::contexts::Placed;
use crate::event::{Event, have_room_and_woken};
use crate::guests::{Gist, Meanings};
use crate::live::Live;
use crate::scan::Scan;
use crate::view::{self, Shown, Source};
use foldhash::HashMap;
use parking_lot::Mutex;
use stackglot_classfile::Kind;
use stackglot_classfile::variables::Variable;
use stackglot_model::locals::{Local, Locals, MAX_FRAMES_WITH_SLOTS, Slot, Slots, Tier, primitive};
use stackglot_model::{Frame, HostFrame, Methods, Snapshot, View};
use stackglot_plan::Extent;
use stackglot_policy::Rules;
use std::sync::Arc;

/// The most places in code whose variables are remembered. Past that, all are forgotten.
const MAX_PLACES: usize = 8192;
/// A name that holds one of these, in any letter case, is secret.
const SECRETS: [&str; 11] = [
    "password",
    "passwd",
    "secret",
    "token",
    "credential",
    "apikey",
    "api_key",
    "privatekey",
    "private_key",
    "authorization",
    "cookie",
];

const THROWN_BY_THE_JVM: [&str; 6] = [
    "java.lang.NullPointerException",
    "java.lang.ArithmeticException",
    "java.lang.ArrayIndexOutOfBoundsException",
    "java.lang.ClassCastException",
    "java.lang.ArrayStoreException",
    "java.lang.NegativeArraySizeException",
];

/// What one capture has copied for its variables.
pub(crate) struct Copied {
    /// By the frame's place in the stack.
    pub(crate) jvm: Vec<(usize, Slots)>,
    /// By guest: what its `variables` plan gave.
    pub(crate) guests: Vec<(usize, Snapshot)>,
}

/// The variables at places in code, by method table and frame.
#[derive(Default)]
pub(crate) struct Places(Mutex<HashMap<(u64, HostFrame), Known>>);

type Known = Option<Arc<[Variable]>>;

/// A capture that has locals, kept so that the application can ask for it.
pub struct KeptCapture {
    pub(crate) live: Arc<Live>,
    pub(crate) methods: Arc<dyn Methods>,
    pub(crate) frames: Box<[HostFrame]>,
    pub(crate) is_whole: bool,
    pub(crate) states: Vec<(usize, Snapshot)>,
    pub(crate) contexts: Placed,
    pub(crate) copied: Arc<Copied>,
    pub(crate) view: View,
    pub(crate) depth: u32,
}

pub(crate) fn is_secret(rules: &Rules, name: &str) -> bool {
    let lower = name.to_lowercase();
    SECRETS.iter().any(|secret| lower.contains(secret))
        || rules.redact.as_ref().is_some_and(|patterns| patterns.accepts([name, &lower]))
}

impl Copied {
    /// `skipped` frames lie above those of `scan`.
    pub(crate) fn take(
        live: &Live,
        event: &impl Event,
        scan: Scan<'_>,
        skipped: usize,
        class: &ClassMatch,
    ) -> Self {
        let is_wanted = |index: &usize| {
            let method = scan.frames[*index].method();
            scan.methods.get(method).is_some_and(|method| !method.hidden)
                && !scan
                    .meanings
                    .is_some_and(|meanings| matches!(meanings.gist(method), Gist::Hidden(_)))
        };
        let places: Vec<_> =
            (0..scan.frames.len()).filter(is_wanted).take(MAX_FRAMES_WITH_SLOTS).collect();
        let whole_places: Vec<_> = places.iter().map(|place| place + skipped).collect();
        let mut slots = event.slots(&whole_places, &|name| is_secret(&live.rules, name));
        // Where the JVM itself throws, compiled code drops every variable that no handler needs, even in
        // the callers that it has inlined. Once it has been deoptimised, only their emptiness shows that.
        if !live.has_exact_locals
            && class.lineage.first().is_some_and(|name| THROWN_BY_THE_JVM.contains(&&**name))
        {
            let is_empty = |frame: &&mut Slots| {
                frame.slots.iter().all(|slot| matches!(slot, Slot::Bits(0) | Slot::Null))
            };
            slots.iter_mut().take_while(is_empty).for_each(|frame| frame.slots.clear());
        }

        let plans = live
            .guests
            .all
            .iter()
            .enumerate()
            .filter(|(index, _)| scan.may_have(*index))
            .filter_map(|(index, guest)| Some((index, guest.variables_plan()?)));
        let guests = plans.filter_map(|(guest, plan)| {
            let (heap, object) = event.heap()?;
            Some((guest, stackglot_plan::copy(&heap, plan, Some(&object), Extent::Whole).0))
        });
        Self { jvm: places.into_iter().zip(slots).collect(), guests: guests.collect() }
    }

    /// Roughly, in bytes.
    pub(crate) fn size(&self) -> usize {
        let slot = |slot: &Slot| {
            size_of::<Slot>() + if let Slot::Object(text) = slot { text.len() } else { 0 }
        };
        self.jvm.iter().flat_map(|(_, frame)| &frame.slots).map(slot).sum::<usize>()
            + self.guests.iter().map(|(_, state)| state.0.len()).sum::<usize>()
    }

    /// The variables of each of the first `depth` frames of `shown`, which has origins.
    pub(crate) fn name<'s>(
        &self,
        (live, meanings): (&Live, &Meanings),
        (methods, frames): (&Arc<dyn Methods>, &[HostFrame]),
        state_of: impl Fn(usize) -> Option<&'s Snapshot>,
        (shown, depth): (&Shown, u32),
    ) -> Vec<Option<Locals>> {
        let mut all: Vec<Option<Locals>> = vec![None; shown.frames.len().min(depth as usize)];
        let shown_for = |index: usize| {
            (0..shown.origins.len()).filter(move |at| shown.origins[*at] == Some(index))
        };
        for (index, slots) in &self.jvm {
            let Some(at) = shown_for(*index).next_back().filter(|at| *at < all.len()) else {
                continue;
            };
            let is_guest = &*shown.frames[at].function.lang != "java";
            let guest = meanings.get(frames[*index].method()).and_then(|meaning| meaning.guest);
            if is_guest
                && !guest
                    .is_some_and(|guest| live.guests.all[guest].plugin.manifest().jvm_variables)
            {
                continue;
            }
            let is_kept = |variable: &Variable| live.has_exact_locals || variable.is_live;
            all[at] = live.places.at(&**methods, frames[*index]).map(|variables| {
                let own = variables
                    .iter()
                    .filter(|variable| !(is_guest && variable.name.starts_with('$')));
                own.map(|variable| {
                    (variable.name.clone(), value(variable, slots, is_kept(variable)))
                })
                .collect()
            });
        }
        for (guest, state) in self.guests.iter().filter(|(guest, _)| shown.guests.contains(guest)) {
            let state = Snapshot::merge(state_of(*guest).into_iter().chain([state]));
            for variable in live.guests.all[*guest]
                .plugin
                .variables(methods, frames, &state)
                .unwrap_or_default()
            {
                let is_its_own = meanings
                    .get(frames[variable.index].method())
                    .is_some_and(|m| m.guest == Some(*guest));
                let at = shown_for(variable.index)
                    .nth(variable.nth)
                    .filter(|at| is_its_own && !shown.frames[*at].unresolved);
                if let Some(locals) = at.and_then(|at| all.get_mut(at)) {
                    locals.get_or_insert_default().push((
                        variable.name,
                        variable.value.map_or(Local::Unavailable, Local::Value),
                    ));
                }
            }
        }
        for locals in all.iter_mut().flatten() {
            // Of two with one name, the later is in the inner scope.
            let mut names = foldhash::HashSet::default();
            locals.reverse();
            locals.retain(|(name, _)| names.insert(name.clone()));
            locals.reverse();
            let secrets = locals.iter_mut().filter(|(name, _)| is_secret(&live.rules, name));
            secrets.for_each(|(_, local)| *local = Local::Redacted);
        }
        all
    }
}

impl Places {
    pub(crate) fn knows(&self, methods: &dyn Methods, frame: HostFrame) -> bool {
        self.0.lock().contains_key(&(methods.serial(), frame))
    }

    fn at(&self, methods: &dyn Methods, frame: HostFrame) -> Known {
        let key = (methods.serial(), frame);
        if let Some(known) = self.0.lock().get(&key) {
            return known.clone();
        }
        let find = || {
            let (method, bci) = (methods.get(frame.method())?, frame.bci().try_into().ok()?);
            let file = methods.class_file(frame.method())?;
            // Redefinitions go unseen while no policy is in force, and could leave an old file behind.
            let lines =
                stackglot_classfile::variables::lines(&file, &method.name, &method.descriptor)?;
            (*lines == *method.lines).then(|| {
                stackglot_classfile::variables::variables_at(
                    &file,
                    &method.name,
                    &method.descriptor,
                    bci,
                )
            })?
        };
        let found: Known = find().map(Arc::from);
        let mut places = self.0.lock();
        if places.len() == MAX_PLACES {
            places.clear();
        }
        places.insert(key, found.clone());
        found
    }
}

/// A slot that the JIT has dropped reads as zero, so a zero counts only if it `is_kept`.
fn value(variable: &Variable, frame: &Slots, is_kept: bool) -> Local {
    let (descriptor, is_wide) = match variable.kind {
        Kind::Boolean => (b'Z', false),
        Kind::Char => (b'C', false),
        Kind::Byte | Kind::Short | Kind::Int => (b'I', false),
        Kind::Float => (b'F', false),
        Kind::Long => (b'J', true),
        Kind::Double => (b'D', true),
        Kind::Reference => (b'L', false),
    };
    let is_kept = frame.tier == Tier::Interpreted || is_kept;
    let is_zero = |bits: i64| if is_wide { bits == 0 } else { bits as i32 == 0 };
    match (frame.slots.get(usize::from(variable.slot) + usize::from(is_wide)), descriptor) {
        (Some(Slot::Object(text)), b'L') => Local::Value(text.clone()),
        (Some(Slot::Null), b'L') if is_kept && frame.tier != Tier::C2 => {
            Local::Value("null".to_owned())
        }
        (Some(Slot::Word(0, _)), b'L') if variable.is_live => Local::Value("null".to_owned()),
        (Some(Slot::Word(_, Some(text))), b'L') if variable.is_live => Local::Value(text.clone()),
        (Some(Slot::Bits(bits) | Slot::Word(bits, _)), _)
            if descriptor != b'L' && (is_kept || !is_zero(*bits)) =>
        {
            Local::Value(primitive(descriptor, *bits))
        }
        _ => Local::Unavailable,
    }
}

impl KeptCapture {
    /// Its frames with their variables, and whether the stack went on. `None` if the current thread's
    /// stack is too full for a plugin call.
    pub fn finish(&self, event: &impl Event) -> Option<(Vec<(Frame, Locals)>, bool)> {
        let (guests, methods, frames) = (&*self.live.guests, &self.methods, &*self.frames);
        have_room_and_woken(|| event.stack_room(), guests).then_some(())?;
        let meanings = &*guests.meanings(&**methods);
        let state_of =
            |guest| self.states.iter().find(|(own, _)| *own == guest).map(|(_, state)| state);
        let transforms = view::consult(guests, meanings, methods, frames, state_of);
        let source =
            Source { guests, meanings, methods: &**methods, frames, contexts: &self.contexts };
        let shown = source.show_with_origins(self.view, &transforms);
        let locals = self.copied.name(
            (&self.live, meanings),
            (methods, frames),
            state_of,
            (&shown, self.depth),
        );
        let is_cut = !self.is_whole || shown.frames.len() > locals.len();
        Some((
            shown
                .frames
                .into_iter()
                .zip(locals.into_iter().map(Option::unwrap_or_default))
                .collect(),
            is_cut,
        ))
    }
}

//! Names the local variables that a capture has copied.

use crate::manifest::Manifest;
use crate::resolver::Resolver;
use crate::role::RoleTable;
use crate::view::Resolved;
use stackglot_classfile::Kind;
use stackglot_classfile::variables::{self, Variable};
use stackglot_model::locals::{Local, NoLocals, Slot, Slots, Tier, primitive};
use stackglot_model::{Cache, Capture, HostFrame, Methods, Purpose, Snapshot};
use std::borrow::Cow;
use std::sync::Arc;

type Variables = Option<Arc<[Variable]>>;

/// The variables at places in code, by method table and frame.
#[derive(Default)]
pub(crate) struct VariableCache(Cache<(u64, HostFrame), Variables, 8192>);

impl VariableCache {
    pub(crate) fn knows(&self, methods: &dyn Methods, frame: HostFrame) -> bool {
        self.0.get(&(methods.serial(), frame)).is_some()
    }

    fn at(&self, methods: &dyn Methods, frame: HostFrame) -> Variables {
        let find = || {
            let (method, bci) = (methods.get(frame.method())?, frame.bci().try_into().ok()?);
            let file = methods.class_file(frame.method())?;
            // Redefinitions go unseen while no policy is in force, and could leave an old file behind.
            let lines = variables::lines(&file, &method.name, &method.descriptor)?;
            (*lines == *method.lines)
                .then(|| variables::variables_at(&file, &method.name, &method.descriptor, bci))?
        };
        self.0.get_or_insert_with((methods.serial(), frame), || find().map(Arc::from))
    }
}

/// Gathers the variables of each resolved frame.
pub(crate) struct Naming<'a> {
    pub(crate) capture: &'a Capture,
    pub(crate) roles: &'a RoleTable,
    pub(crate) resolver: &'a Resolver,
    pub(crate) resolved: &'a mut Resolved,
}

impl Naming<'_> {
    pub(crate) fn run(mut self, is_secret: &dyn Fn(&str) -> bool) {
        let Some(slots) = &self.capture.slots else { return };
        self.resolved.locals =
            (0..self.resolved.frames.len()).map(|at| Err(self.why_none(at))).collect();
        slots.iter().for_each(|(index, slots)| self.add_slots(*index, slots));
        self.resolved.guests.clone().into_iter().for_each(|guest| self.add_guest(guest));
        for locals in self.resolved.locals.iter_mut().flatten() {
            // Of two with one name, the later is in the inner scope.
            let mut names = foldhash::HashSet::default();
            locals.reverse();
            locals.retain(|(name, _)| names.insert(name.clone()));
            locals.reverse();
            let secrets = locals.iter_mut().filter(|(name, _)| is_secret(name));
            secrets.for_each(|(_, local)| *local = Local::Redacted);
        }
    }

    /// For a shown frame that turns out to get no variables.
    fn why_none(&self, at: usize) -> NoLocals {
        let (function, origin) =
            (&self.resolved.frames[at].function, self.resolved.origins.get(at).copied().flatten());
        let Some(index) = origin.filter(|_| !function.is_async) else {
            return NoLocals::NotOnStack;
        };
        let has_own = self
            .guest_of(index)
            .is_some_and(|guest| self.resolver.guests[guest].manifest().jvm_variables);
        match &*function.lang {
            _ if function.builtin || self.capture.frames[index].bci() < 0 => NoLocals::Native,
            "java" => NoLocals::NotRead,
            _ if has_own && self.shown_for(index).next_back() == Some(at) => NoLocals::NotRead,
            _ => NoLocals::Unsupported,
        }
    }

    /// The places of the frames that are shown for a host frame, innermost first.
    fn shown_for(&self, index: usize) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.resolved.origins.len()).filter(move |at| self.resolved.origins[*at] == Some(index))
    }

    fn guest_of(&self, index: usize) -> Option<usize> {
        self.roles.get(self.capture.frames[index].method())?.guest
    }

    /// Adds the JVM's variables of one host frame.
    fn add_slots(&mut self, index: usize, slots: &Slots) {
        let Some(at) =
            self.shown_for(index).next_back().filter(|at| *at < self.resolved.frames.len())
        else {
            return;
        };
        let is_guest = &*self.resolved.frames[at].function.lang != "java";
        let guest =
            self.guest_of(index).filter(|_| is_guest).map(|it| self.resolver.guests[it].manifest());
        if is_guest && !guest.is_some_and(|it| it.jvm_variables)
            || self.resolved.locals[at] == Err(NoLocals::Native)
        {
            return;
        }
        let is_own = |it: &&Variable| {
            guest.is_none_or(|guest| {
                !it.name.starts_with('$') && !guest.hidden_variables.matches(&it.name)
            })
        };
        let local = |variable: &Variable| match value(
            variable,
            slots,
            self.resolver.locals.are_exact || variable.is_live,
        ) {
            Local::Value(text) if !variable.is_named() && has_bare_text(&text) => Local::Redacted,
            Local::Value(text)
                if text == "null"
                    && !variable.is_live
                    && guest.is_some_and(|it| it.clears_variables) =>
            {
                Local::Unavailable
            }
            local => local,
        };
        let all = self
            .resolver
            .variables
            .at(&*self.capture.methods, self.capture.frames[index])
            .ok_or(NoLocals::NoClassFile);
        self.resolved.locals[at] = all
            .map(|all| all.iter().filter(is_own).map(|it| (it.name.clone(), local(it))).collect());
    }

    /// Adds those that a guest finds in its state.
    fn add_guest(&mut self, guest: usize) {
        let capture = self.capture;
        let Some(state) = capture.state(guest, Purpose::Variables) else { return };
        let state =
            Snapshot::merge(capture.state(guest, Purpose::Frames).into_iter().chain([state]));
        let Manifest { read, variables, .. } = self.resolver.guests[guest].manifest();
        let stack = (&*capture.methods, &capture.frames[..]);
        let state = self.resolver.for_plugin(
            (guest, &[read, variables]),
            self.roles,
            stack,
            Cow::Owned(state),
        );
        let variables =
            self.resolver.guests[guest].plugin.variables(&capture.methods, &capture.frames, &state);
        for variable in variables.unwrap_or_default() {
            let at = self.shown_for(variable.index).nth(variable.nth);
            if let Some(at) =
                at.filter(|at| self.resolved.frames.get(*at).is_some_and(|f| !f.unresolved))
                && self.guest_of(variable.index) == Some(guest)
            {
                let value = variable.value.map_or(Local::Unavailable, Local::Value);
                match &mut self.resolved.locals[at] {
                    Ok(locals) => locals.push((variable.name, value)),
                    none => *none = Ok(vec![(variable.name, value)]),
                }
            }
        }
    }
}

/// Whether a value shows text that no field's name goes with.
fn has_bare_text(value: &str) -> bool {
    (value.starts_with(['"', '[', '{']) || value.starts_with("Optional["))
        && value.contains(['"', '\''])
}

/// A slot that the JIT has dropped reads as zero, so a zero counts only if it `is_kept`.
fn value(variable: &Variable, frame: &Slots, is_kept: bool) -> Local {
    let (descriptor, is_wide) =
        (variable.kind as u8, matches!(variable.kind, Kind::Long | Kind::Double));
    let slot = frame.slots.get(usize::from(variable.slot) + usize::from(is_wide));
    // Nothing is known of the past of another thread's frame.
    let is_kept =
        is_kept || frame.tier == Tier::Interpreted && !matches!(slot, Some(Slot::Word(..)));
    let is_zero = |bits: i64| if is_wide { bits == 0 } else { bits as i32 == 0 };
    match (slot, descriptor) {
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

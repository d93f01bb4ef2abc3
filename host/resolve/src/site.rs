//! Where an event comes from: its top frame, its nearest frame outside the platform, and its nearest frame of
//! the application's.
//!
//! The middle one adds nothing to most sites. It keeps sites apart where a framework has been taken for the
//! application.

use crate::resolver::Resolver;
use crate::role::{Location, RoleTable};
use crate::scan::{Effect, Scan, hash};
use stackglot_model::{Code, Frame, MethodId, Methods, View};

/// What raw frames tell of a site. Each number is a hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    /// All of it.
    Known(u64),
    /// This much, if the stack ends with these frames.
    SoFar(u64),
    /// This much, and then only this guest's state can tell.
    InState(u64, usize),
    /// Nothing, until plugins have been asked about a method.
    Unknown,
}

#[derive(Default)]
struct Parts {
    hash: u64,
    has_top: bool,
    has_left_platform: bool,
}

impl Parts {
    /// Whether a frame of such code would add nothing.
    #[inline]
    fn passes_over(&self, code: Code) -> bool {
        self.has_top && (code == Code::Platform || code != Code::App && self.has_left_platform)
    }

    /// Takes the next frame, and says whether the site is complete.
    #[inline]
    fn add(&mut self, code: Code, place: impl FnOnce() -> (u64, Option<u32>)) -> bool {
        if !self.passes_over(code) {
            self.hash = hash((self.hash, place()));
        }
        self.has_top = true;
        self.has_left_platform |= code != Code::Platform;
        code == Code::App
    }
}

impl Site {
    /// Of frames that have been resolved. It also says whether the first function of a guest's own has
    /// completed the site, so that the top of that guest's state stands for it.
    pub fn of_frames(frames: &[Frame]) -> (u64, bool) {
        let mut parts = Parts::default();
        let last = frames.iter().position(|Frame { function, line, .. }| {
            parts.add(function.code, || (hash((&function.name, &function.file)), *line))
        });
        let is_guests = |frame: &Frame| &*frame.function.lang != "java" && !frame.function.builtin;
        (parts.hash, last.is_some() && last == frames.iter().position(is_guests))
    }
}

impl Resolver {
    /// It calls no plugin. `roles` is the table for the scan's methods.
    #[inline]
    pub fn site(&self, scan: &Scan<'_>, roles: &RoleTable, view: View, can_wait: bool) -> Site {
        let mut parts = Parts::default();
        for (index, frame) in scan.frames.iter().enumerate() {
            // Most frames are a library's, and on a cold stack this spares each a cache miss.
            let known = scan.roles.is_none().then(|| roles.identity(frame.method(), || None));
            if known.flatten().is_some_and(|(_, code)| parts.passes_over(code)) {
                continue;
            }
            let effect = match scan.effect(index, view) {
                Effect::Omitted | Effect::Proxy(_) | Effect::Hidden => continue,
                Effect::Unknown => return Site::Unknown,
                effect => effect,
            };
            let Some((name, host)) = self.identify(scan.methods, roles, frame.method(), can_wait)
            else {
                return Site::Unknown;
            };
            let code = match effect {
                Effect::Renamed(_, it) if it.location == Location::Caller => Code::Platform,
                Effect::Renamed(_, it) => it.function.code,
                Effect::NeedsMore(guest) => {
                    let manifest = self.guests[guest].manifest();
                    if !manifest.read.is_empty()
                        && (!manifest.jvm_classes || host == Code::Platform)
                    {
                        return Site::InState(hash((parts.hash, name, frame.bci())), guest);
                    }
                    host
                }
                _ => host,
            };
            if parts.add(code, || (name, scan.line(index))) {
                return Site::Known(parts.hash);
            }
        }
        Site::SoFar(parts.hash)
    }

    /// A hash of a method's name that outlasts its table, and whose code it is under that name.
    #[inline]
    pub fn identify(
        &self,
        methods: &dyn Methods,
        roles: &RoleTable,
        id: MethodId,
        can_wait: bool,
    ) -> Option<(u64, Code)> {
        roles.identity(id, || {
            let method = methods.get(id)?;
            let code = self.application.of_method(&self.guests, method, can_wait)?;
            let name =
                method.stable_name().map_or_else(|| hash((&method.class, &method.name)), hash);
            Some((hash((name, &method.file)), code))
        })
    }
}

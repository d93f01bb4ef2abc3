//! Made-up stacks, and what a plugin makes of them.

use super::{Harness, State, host};
use crate::method::Description;
use crate::stack::{HIDE, KEEP, UNRESOLVED};
use crate::{Location, Plugin, Role};

/// A JVM frame. The plugin owns it unless it is [`foreign`](Self::foreign).
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct HostFrame {
    pub(super) description: Description,
    pub(super) owned: bool,
    pub(super) line: Option<u32>,
    pub(super) class_file: Option<Vec<u8>>,
    bci: i32,
}

impl HostFrame {
    /// A frame of the method `void name()`, with no file or line.
    pub fn new(class: &str, name: &str) -> Self {
        let description = Description {
            class: class.to_owned(),
            superclass: Some("java.lang.Object".to_owned()),
            name: name.to_owned(),
            descriptor: "()V".to_owned(),
            ..Description::default()
        };
        Self { description, owned: true, line: None, class_file: None, bci: 0 }
    }

    /// Says that the manifest does not own it.
    pub fn foreign(self) -> Self {
        Self { owned: false, ..self }
    }

    /// Sets the class's source file.
    pub fn file(mut self, file: &str) -> Self {
        self.description.file = Some(file.to_owned());
        self
    }

    /// Sets the JVM's line.
    pub fn line(mut self, line: u32) -> Self {
        self.description.has_lines = true;
        Self { line: Some(line), ..self }
    }

    /// Sets the bytecode index.
    pub fn bci(self, bci: i32) -> Self {
        Self { bci, ..self }
    }

    /// Sets the class's direct superclass.
    pub fn superclass(mut self, class: &str) -> Self {
        self.description.superclass = Some(class.to_owned());
        self
    }

    /// Sets the method's descriptor.
    pub fn descriptor(mut self, descriptor: &str) -> Self {
        self.description.descriptor = descriptor.to_owned();
        self
    }

    /// Sets the method's access flags.
    pub fn access(mut self, flags: u16) -> Self {
        self.description.access = flags;
        self
    }

    /// Sets the class file.
    pub fn class_file(self, bytes: &[u8]) -> Self {
        Self { class_file: Some(bytes.to_vec()), ..self }
    }

    fn handle(&self) -> u32 {
        host::with(|host| {
            host.methods.iter().position(|known| known == self).unwrap_or_else(|| {
                host.methods.push(self.clone());
                host.methods.len() - 1
            }) as u32
        })
    }

    fn name(&self) -> String {
        format!("{}.{}", self.description.class, self.description.name)
    }

    fn shown(&self, note: &'static str) -> Shown {
        let place = (self.description.file.clone(), self.line);
        Shown { name: self.name(), place, note, guest: false, at_caller: false }
    }
}

struct Shown {
    name: String,
    place: (Option<String>, Option<u32>),
    note: &'static str,
    guest: bool,
    at_caller: bool,
}

impl Shown {
    fn guest(function: u32, line: Option<u32>) -> Self {
        let function = host::with(|host| host.functions[function as usize].clone());
        let function = function.borrowed();
        let owner = function.owner.map(|owner| format!("{owner}#")).unwrap_or_default();
        Self {
            name: owner + function.name,
            place: (function.file.map(str::to_owned), line),
            note: match (function.builtin, function.is_async) {
                (false, false) => "",
                (true, false) => " [builtin]",
                (false, true) => " [async]",
                (true, true) => " [builtin] [async]",
            },
            guest: true,
            at_caller: false,
        }
    }

    fn text(&self) -> String {
        let place = match &self.place {
            (None, None) => String::new(),
            (Some(file), None) => format!(" ({file})"),
            (file, Some(line)) => format!(" ({}:{line})", file.as_deref().unwrap_or_default()),
        };
        format!("{}{place}{}", self.name, self.note)
    }
}

impl<P: Plugin> Harness<P> {
    /// The role that the plugin gives to a frame's method.
    pub fn classify(&mut self, frame: &HostFrame) -> Role {
        self.instance.classify(frame.handle())
    }

    /// The frames that a user would see, innermost first, each as `OWNER#NAME (FILE:LINE)` less
    /// what is unknown, and then `[host]`, `[unresolved]`, `[builtin]` or `[async]` where that applies.
    pub fn show(&mut self, stack: &[HostFrame], state: &State) -> Vec<String> {
        let role = |frame: &HostFrame| {
            let ask =
                || if frame.owned { self.instance.classify(frame.handle()) } else { Role::Keep };
            self.roles.entry(frame.handle()).or_insert_with(ask).clone()
        };
        let roles: Vec<Role> = stack.iter().map(role).collect();
        let needs_more = |role: &Role| matches!(role, Role::NeedsMore | Role::NeedsMoreTagged(_));
        let mut edits = Vec::new();
        if roles.iter().any(needs_more) {
            let pack = |frame: &HostFrame| {
                u64::from(frame.handle()) | u64::from(frame.bci.cast_unsigned()) << 32
            };
            edits = self.instance.transform(&stack.iter().map(pack).collect::<Vec<_>>(), &state.0);
        }

        let mut shown = Vec::new();
        for (index, (frame, role)) in stack.iter().zip(&roles).enumerate() {
            let mut own_edits = edits.iter().filter(|edit| edit[0] as usize == index).peekable();
            if own_edits.peek().is_none() {
                shown.extend(by_role(frame, role, stack[..index].last()));
            }
            shown.extend(own_edits.filter_map(|&[_, function, line]| match function {
                HIDE => None,
                KEEP => Some(frame.shown(" [host]")),
                UNRESOLVED => Some(frame.shown(" [unresolved]")),
                _ => Some(Shown::guest(function, (line > 0).then_some(line))),
            }));
        }

        let mut callers_place = (None, None);
        for frame in shown.iter_mut().rev().filter(|frame| frame.guest) {
            if frame.at_caller {
                frame.place = callers_place;
            }
            callers_place = frame.place.clone();
        }
        shown.iter().map(Shown::text).collect()
    }
}

fn by_role(frame: &HostFrame, role: &Role, callee: Option<&HostFrame>) -> Option<Shown> {
    match role {
        Role::Keep => Some(frame.shown(" [host]")),
        Role::Hide => None,
        Role::NeedsMore | Role::NeedsMoreTagged(_) => Some(frame.shown(" [unresolved]")),
        Role::Rename(rename) => {
            if callee.is_some_and(|callee| rename.forwards_to.contains(&callee.name())) {
                return None;
            }
            let line = frame.line.filter(|_| rename.location == Location::Host);
            let at_caller = rename.location == Location::Caller;
            Some(Shown { at_caller, ..Shown::guest(rename.function.0, line) })
        }
    }
}

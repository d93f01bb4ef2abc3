//! Made-up stacks, and what a plugin makes of them.

use super::adapter::{self, MadeUpMethods};
use super::{Harness, State, host};
use crate::method::Description;
use crate::{Plugin, Role};
use stackglot_model::{
    self as model, Capture, Frame, GuestState, MethodId, Purpose, Snapshot, View,
};
use stackglot_resolve::resolve;
use std::sync::Arc;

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

    fn method(&self) -> model::Method {
        let Description { class, superclass, name, file, .. } = &self.description;
        let line = self.line.and_then(|line| u16::try_from(line).ok());
        model::Method {
            class: class.as_str().into(),
            superclass: superclass.as_deref().map(Arc::from),
            name: name.as_str().into(),
            file: file.as_deref().map(Arc::from),
            lines: line.map(|line| (0, line)).into_iter().collect(),
            ..model::Method::default()
        }
    }
}

fn text(Frame { function, line, unresolved }: &Frame) -> String {
    let owner = function.owner.as_ref().map(|owner| format!("{owner}#")).unwrap_or_default();
    let place = match (function.file.as_deref(), line) {
        (None, None) => String::new(),
        (Some(file), None) => format!(" ({file})"),
        (file, Some(line)) => format!(" ({}:{line})", file.unwrap_or_default()),
    };
    let notes = [
        (" [host]", &*function.lang != adapter::LANGUAGE && !unresolved),
        (" [unresolved]", *unresolved),
        (" [builtin]", function.builtin),
        (" [async]", function.is_async),
    ];
    let notes: String =
        notes.into_iter().filter_map(|(note, is_so)| is_so.then_some(note)).collect();
    format!("{owner}{}{place}{notes}", function.name)
}

impl<P: Plugin> Harness<P> {
    /// The role that the plugin gives to a frame's method.
    pub fn classify(&mut self, frame: &HostFrame) -> Role {
        self.instance().classify(frame.handle())
    }

    /// The frames that a user would see, innermost first, each as `OWNER#NAME (FILE:LINE)` less
    /// what is unknown, and then `[host]`, `[unresolved]`, `[builtin]` or `[async]` where that applies.
    ///
    /// They come from the agent's own resolver.
    pub fn show(&mut self, stack: &[HostFrame], state: &State) -> Vec<String> {
        let ids: Vec<_> = stack.iter().map(|frame| MethodId(frame.handle())).collect();
        let methods =
            MadeUpMethods(ids.iter().copied().zip(stack.iter().map(HostFrame::method)).collect());
        let frames = ids.iter().zip(stack).map(|(id, frame)| model::HostFrame::new(*id, frame.bci));
        let mut capture = Capture::of_frames(Arc::new(methods), frames.collect(), true);
        let snapshot = Snapshot(state.0.clone());
        capture.states.push(GuestState {
            guest: 0,
            purpose: Purpose::Frames,
            snapshot,
            error: None,
        });
        let resolve = || resolve(&self.resolver, &capture, View::Mixed, u32::MAX);
        adapter::lend(&mut self.instance, resolve).frames.iter().map(text).collect()
    }
}

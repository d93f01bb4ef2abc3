//! A configured plugin, with the roles that it has given.

use crate::stack::Edit;
use crate::{Config, FunctionId, Method, Plugin, Role, Stack, Value, host};
use std::cell::RefCell;

/// What `transform` needs to know of a method's role.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Meaning {
    Unseen,
    Foreign,
    Keep,
    Hide,
    Rename(FunctionId),
    NeedsMore(u32),
}

pub(crate) struct Instance<P> {
    pub(crate) plugin: P,
    /// By method.
    meanings: Vec<Meaning>,
    /// Kept for its capacity.
    needs_more: Vec<u32>,
}

impl<P: Plugin> Instance<P> {
    pub(crate) fn start(json: &str) -> Result<Self, String> {
        let mut plugin = P::default();
        let mut config = Config::new(json);
        plugin.configure(&mut config)?;
        config.reject_unknown_keys()?;
        Ok(Self { plugin, meanings: Vec::new(), needs_more: Vec::new() })
    }

    pub(crate) fn classify(&mut self, method: u32) -> Role {
        let role = self.plugin.classify(&Method::describe(method));
        let meaning = match &role {
            Role::Keep => Meaning::Keep,
            Role::Hide => Meaning::Hide,
            Role::Rename(rename) => Meaning::Rename(rename.function),
            Role::NeedsMore => Meaning::NeedsMore(0),
            Role::NeedsMoreTagged(tag) => Meaning::NeedsMore(*tag),
        };
        self.remember(method, meaning);
        role
    }

    pub(crate) fn transform(&mut self, frames: &[u64], state: &[u8]) -> Vec<Edit> {
        self.with_stack(frames, |plugin, stack| {
            plugin.transform(&stack, Value::new(state));
            stack.edits.into_inner()
        })
    }

    #[cfg(target_arch = "wasm32")]
    pub(crate) fn variables(&mut self, frames: &[u64], state: &[u8]) -> Vec<crate::Variable> {
        self.with_stack(frames, |plugin, stack| plugin.variables(&stack, Value::new(state)))
    }

    fn with_stack<R>(&mut self, frames: &[u64], call: impl FnOnce(&mut P, Stack) -> R) -> R {
        self.needs_more.clear();
        for (index, &frame) in frames.iter().enumerate() {
            let method = frame as u32;
            let meaning = match self.meanings.get(method as usize) {
                None | Some(Meaning::Unseen) => self.learn(method),
                Some(&meaning) => meaning,
            };
            if let Meaning::NeedsMore(_) = meaning {
                self.needs_more.push(index as u32);
            }
        }
        let stack = Stack {
            frames,
            meanings: &self.meanings,
            needs_more: &self.needs_more,
            edits: RefCell::new(Vec::with_capacity(self.needs_more.len())),
        };
        call(&mut self.plugin, stack)
    }

    /// The host remembers roles across instances, so this one may never have been asked.
    #[cold]
    fn learn(&mut self, method: u32) -> Meaning {
        if host::owns(method) {
            self.classify(method);
        } else {
            self.remember(method, Meaning::Foreign);
        }
        self.meanings[method as usize]
    }

    fn remember(&mut self, method: u32, meaning: Meaning) {
        let method = method as usize;
        if self.meanings.len() <= method {
            self.meanings.resize(method + 1, Meaning::Unseen);
        }
        self.meanings[method] = meaning;
    }
}

//! Presents a natively compiled plugin to the agent's resolver, as the sandbox does a Wasm one.

use super::host;
use crate::instance::Instance;
use crate::stack::{HIDE, KEEP, UNRESOLVED};
use crate::{Location, Plugin, Role};
use stackglot_model::{Frame, Function, Grants, HostFrame, Method, MethodId, Methods, Snapshot};
use stackglot_resolve::{self as agent, Edit, Failed, LocalsSettings, Manifest, Resolver, Show};
use std::any::Any;
use std::cell::RefCell;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::Arc;

/// The `lang` of every guest frame.
pub(super) const LANGUAGE: &str = "guest";

thread_local! {
    /// The resolver shares its plugins among threads, and an instance cannot leave its own.
    static LENT: RefCell<Option<Box<dyn Any>>> = RefCell::default();
}

pub(super) fn resolver<P: Plugin>() -> Resolver {
    let mut manifest = Manifest::default();
    // Each made-up frame says for itself whether it is owned.
    manifest.owns.classes = vec!["*".to_owned()].try_into().expect("it is a glob");
    let adapter: Arc<dyn agent::Plugin> = Arc::new(Adapter::<P>(manifest, PhantomData));
    Resolver::new([adapter], LocalsSettings::default())
}

/// Lets a resolver call `instance` during `call`.
pub(super) fn lend<P: Plugin, R>(
    instance: &mut Option<Instance<P>>,
    call: impl FnOnce() -> R,
) -> R {
    LENT.set(Some(Box::new(instance.take().expect("the plugin has panicked"))));
    let result = call();
    *instance = LENT.take().and_then(|lent| lent.downcast().ok()).map(|lent| *lent);
    result
}

/// The methods of one made-up stack. Their ids are the same in every stack.
pub(super) struct MadeUpMethods(pub(super) HashMap<MethodId, Method>);

impl Methods for MadeUpMethods {
    fn serial(&self) -> u64 {
        0
    }

    fn get(&self, id: MethodId) -> Option<&Method> {
        self.0.get(&id)
    }

    fn class_file(&self, id: MethodId) -> Option<Arc<[u8]>> {
        host::class_file(id.0).map(Arc::from)
    }
}

struct Adapter<P>(Manifest, PhantomData<fn() -> P>);

impl<P: Plugin> Adapter<P> {
    fn call<R>(call: impl FnOnce(&mut Instance<P>) -> R) -> Result<R, Failed> {
        LENT.with_borrow_mut(|lent| lent.as_mut()?.downcast_mut().map(call)).ok_or(Failed)
    }
}

impl<P: Plugin> agent::Plugin for Adapter<P> {
    fn manifest(&self) -> &Manifest {
        &self.0
    }

    fn grants(&self) -> Grants {
        Grants::named(&Grants::NAMES)
    }

    fn classify(&self, _: &Arc<dyn Methods>, method: MethodId) -> Result<agent::Role, Failed> {
        if !host::with(|host| host.methods[method.0 as usize].owned) {
            return Ok(agent::Role::Keep);
        }
        Ok(match Self::call(|instance| instance.classify(method.0))? {
            Role::Keep => agent::Role::Keep,
            Role::Hide => agent::Role::Hide,
            Role::NeedsMore | Role::NeedsMoreTagged(_) => agent::Role::NeedsMore,
            Role::Rename(rename) => agent::Role::Rename(agent::Renamed {
                function: function(rename.function.0),
                location: match rename.location {
                    Location::Host => agent::Location::Host,
                    Location::Caller => agent::Location::Caller,
                    Location::NoLine => agent::Location::NoLine,
                },
                forwards_to: rename.forwards_to,
            }),
        })
    }

    fn transform(
        &self,
        _: &Arc<dyn Methods>,
        frames: &[HostFrame],
        state: &Snapshot,
    ) -> Result<Vec<Edit>, Failed> {
        let frames: Vec<_> = frames.iter().map(|frame| frame.0).collect();
        let edit = |[index, handle, line]: [u32; 3]| {
            let line = (line > 0).then_some(line);
            let show = match handle {
                HIDE => Show::Nothing,
                KEEP => Show::Host,
                UNRESOLVED => Show::Unresolved,
                _ => Show::Guest(Frame { function: function(handle), line, unresolved: false }),
            };
            Edit { index: index as usize, show }
        };
        Ok(Self::call(|instance| instance.transform(&frames, &state.0))?
            .into_iter()
            .map(edit)
            .collect())
    }
}

fn function(handle: u32) -> Arc<Function> {
    host::with(|host| {
        let function = host.functions[handle as usize].borrowed();
        Arc::new(Function {
            lang: LANGUAGE.into(),
            name: function.name.into(),
            file: function.file.map(Arc::from),
            owner: function.owner.map(Arc::from),
            qualified: function.qualified.map(Arc::from),
            builtin: function.builtin,
            is_async: function.is_async,
            ..Default::default()
        })
    })
}

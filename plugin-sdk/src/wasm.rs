//! Joins the SDK to the WIT interface. Public only so that `plugin!` can reach it.

use crate::instance::Instance;
use crate::{Action, Event, Location, Plugin, Role, Trigger, Value};
use bindings::exports::stackglot::plugin::{
    classes, decider, exceptions, language, lifecycle, variables,
};
use std::any::Any;
use std::cell::RefCell;
use std::marker::PhantomData;
use std::panic::PanicHookInfo;

pub mod bindings {
    wit_bindgen::generate!({ path: "wit/v1", world: "plugin", pub_export_macro: true });
}

pub(crate) mod host {
    use super::bindings::stackglot::plugin::{events, host, symbols};
    use crate::method::Description;
    use crate::{Function, PeekedFrame};

    pub(crate) use events::{add, class, message, swap, thread_name};
    pub(crate) use host::log;
    pub(crate) use symbols::{class_file, class_file_beside, line_at, owns, read_static};

    pub(crate) fn describe(method: u32) -> Description {
        let symbols::Method { class, superclass, name, descriptor, file, access, has_lines } =
            symbols::describe(method);
        Description { class, superclass, name, descriptor, file, access, has_lines }
    }

    pub(crate) fn intern(function: Function) -> u32 {
        let handle = symbols::intern(&symbols::Function {
            name: function.name.to_owned(),
            file: function.file.map(str::to_owned),
            owner: function.owner.map(str::to_owned),
            builtin: function.builtin,
        });
        let handle = function.qualified.map_or(handle, |name| symbols::qualified(handle, name));
        let handle = function.language.map_or(handle, |name| symbols::in_language(handle, name));
        if function.is_async { symbols::as_async(handle) } else { handle }
    }

    pub(crate) fn frames() -> Vec<PeekedFrame> {
        let peeked = |events::Frame { lang, function, file, line }| PeekedFrame {
            lang,
            function,
            file,
            line,
        };
        events::frames().into_iter().map(peeked).collect()
    }
}

thread_local! {
    /// An `Instance<P>`; a static cannot be generic.
    static INSTANCE: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
}

pub struct Exports<P>(PhantomData<P>);

impl<P: Plugin> Exports<P> {
    fn with<R>(call: impl FnOnce(&mut Instance<P>) -> R) -> R {
        INSTANCE.with_borrow_mut(|instance| {
            let instance = instance.as_mut().and_then(|instance| instance.downcast_mut());
            call(instance.expect("the host configures a plugin first"))
        })
    }
}

/// A panic reaches the host only as a trap, so its message is sent ahead.
fn log_panic(panic: &PanicHookInfo) {
    let message = panic.payload_as_str().unwrap_or("no message");
    match panic.location() {
        Some(place) => crate::log!("panic: {message} at {}:{}", place.file(), place.line()),
        None => crate::log!("panic: {message}"),
    }
}

impl<P: Plugin> lifecycle::Guest for Exports<P> {
    fn configure(config: String) -> Result<(), String> {
        std::panic::set_hook(Box::new(log_panic));
        INSTANCE.set(Some(Box::new(Instance::<P>::start(&config)?)));
        Ok(())
    }
}

impl<P: Plugin> language::Guest for Exports<P> {
    fn classify(method: u32) -> language::Role {
        match Self::with(|instance| instance.classify(method)) {
            Role::Keep => language::Role::Keep,
            Role::Hide => language::Role::Hide,
            Role::NeedsMore | Role::NeedsMoreTagged(_) => language::Role::NeedsMore,
            Role::Rename(rename) => language::Role::Rename(language::Renamed {
                function: rename.function.0,
                location: match rename.location {
                    Location::Host => language::Location::Host,
                    Location::Caller => language::Location::Caller,
                    Location::NoLine => language::Location::NoLine,
                },
                forwards_to: rename.forwards_to,
            }),
        }
    }

    fn transform(frames: Vec<u64>, state: Vec<u8>) -> Vec<u32> {
        Self::with(|instance| instance.transform(&frames, &state)).into_flattened()
    }
}

impl<P: Plugin> variables::Guest for Exports<P> {
    fn variables(frames: Vec<u64>, state: Vec<u8>) -> Vec<variables::Variable> {
        let given = Self::with(|instance| instance.variables(&frames, &state)).into_iter();
        given
            .map(|crate::Variable { frame, nth, name, value }| variables::Variable {
                frame,
                nth,
                name,
                value,
            })
            .collect()
    }
}

impl<P: Plugin> exceptions::Guest for Exports<P> {
    fn name_exception(state: Vec<u8>) -> Option<exceptions::GuestException> {
        let named = Self::with(|instance| instance.plugin.name_exception(Value::new(&state)))?;
        let cause = |(class, message)| exceptions::Cause { class, message };
        Some(exceptions::GuestException {
            class: named.class,
            ancestors: named.ancestors,
            message: named.message,
            causes: named.causes.into_iter().map(cause).collect(),
        })
    }
}

impl<P: Plugin> classes::Guest for Exports<P> {
    fn name_class(state: Vec<u8>) -> Vec<String> {
        Self::with(|instance| instance.plugin.name_class(Value::new(&state)))
    }
}

impl<P: Plugin> decider::Guest for Exports<P> {
    fn decide(event: decider::Event) -> decider::Verdict {
        let decider::Event { trigger, site, time, size, leased, peeked } = event;
        let trigger = match trigger {
            decider::Trigger::Exception => Trigger::Exception,
            decider::Trigger::Cpu => Trigger::Cpu,
            decider::Trigger::Wall => Trigger::Wall,
            decider::Trigger::Alloc => Trigger::Alloc,
            decider::Trigger::Lock => Trigger::Lock,
            decider::Trigger::Mark => Trigger::Mark,
            decider::Trigger::JniError => Trigger::JniError,
        };
        let event = Event { trigger, site, nanos: time, size, leased, peeked };
        let verdict = Self::with(|instance| instance.plugin.decide(&event));
        let (action, depth) = match verdict.action {
            Action::Skip => (decider::Action::Skip, 0),
            Action::NotMine => (decider::Action::Skip, u32::MAX),
            Action::Capture(depth) => (decider::Action::Capture, depth),
            Action::Peek(depth) => (decider::Action::Peek, depth),
        };
        decider::Verdict {
            action,
            depth,
            lease_events: verdict.lease_events,
            lease_nanos: verdict.lease_nanos,
        }
    }
}

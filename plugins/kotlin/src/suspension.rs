//! Finds the place at which a continuation waits.
//!
//! Its `@DebugMetadata` has a line for each label, but that line may be an inlined one, and cannot
//! tell the inlined calls. So this finds the instruction that stores the label.

use crate::body::Body;
use crate::class::Class;
use crate::{Shown, prepare};
use stackglot_sdk::classfile::opcode::PUTFIELD;
use stackglot_sdk::classfile::{Element, Text, instructions};

/// A call that has suspended.
pub(crate) struct Suspension {
    /// The JVM class, method and line that made it.
    pub(crate) class: String,
    pub(crate) method: String,
    pub(crate) line: Option<u32>,
    pub(crate) frames: Vec<Shown>,
}

/// The class that has a continuation's code, unless it is a lambda, which has its own.
pub(crate) fn home(continuation: &Class) -> Option<String> {
    let file = &continuation.file;
    file.superclass.filter(|base| !base.0.ends_with(b"Lambda"))?;
    // The annotation of a copy names the original's class, and a shrinker may have removed it.
    let metadata = file.annotation("Lkotlin/coroutines/jvm/internal/DebugMetadata;");
    let metadata = metadata.filter(|_| !continuation.name.contains("$inlined$"));
    let is_outer =
        |text: &Text| file.name.0.strip_prefix(text.0).is_some_and(|rest| rest.starts_with(b"$"));
    let home = match metadata.as_ref().and_then(|metadata| metadata.get("c")) {
        Some(&Element::Text(class)) => class,
        _ => file.pool.texts().filter(is_outer).max_by_key(|text| text.0.len())?,
    };
    Some(home.decode().replace('/', "."))
}

pub(crate) fn find(home: &Class, continuation: &Class, label: i32) -> Option<Suspension> {
    let is_label = |index| {
        let field = home.file.pool.member(index);
        field.is_some_and(|field| field.class == continuation.file.name && field.name.is("label"))
    };
    let mut suspending = home.file.methods.iter().filter(|method| {
        method.name.is("invokeSuspend")
            || method.descriptor.0.ends_with(b"Lkotlin/coroutines/Continuation;)Ljava/lang/Object;")
    });
    let (method, code, bci) = suspending.find_map(|method| {
        let code = home.code(method)?;
        let mut pushed = None;
        let store = instructions(code.bytes).find(|next| {
            std::mem::replace(&mut pushed, next.pushed()) == Some(label)
                && next.opcode == PUTFIELD
                && next.constant().is_some_and(is_label)
        })?;
        Some((method, code, store.bci))
    })?;
    let body = Body::new(home, method, &code)?;
    Some(Suspension {
        class: home.name.clone(),
        method: method.name.decode().into(),
        line: body.line_at(bci).map(|line| line.raw),
        frames: prepare(&body.calls_at(bci), true).collect(),
    })
}

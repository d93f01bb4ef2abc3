//! Gets the class file of a loaded class.
//!
//! JVMTI shows class files only to a retransformation. A real one would pause the JVM and discard
//! compiled code, so this one is made to fail: the hook answers with the class's modifiers
//! changed, which the JVM refuses before it has changed anything. Other agents see that answer, so it
//! is otherwise the true class.

use crate::jni::Object;
use crate::{Jvm, hook};
use ristretto_classfile::{ClassAccessFlags, ClassFile};
use std::cell::RefCell;

/// The class that this thread is asking for, and the answer.
struct Request {
    class: String,
    bytes: Option<Vec<u8>>,
}

thread_local! {
    static REQUEST: RefCell<Option<Request>> = const { RefCell::new(None) };
}

pub(crate) fn read(jvm: &Jvm, class: Object<'_>) -> Option<Vec<u8>> {
    // Without the load hook nothing would make the retransformation fail.
    if !jvm.hooks.is_watching() {
        return None;
    }
    REQUEST.set(Some(Request { class: jvm.jvmti.class_name(class).ok()?, bytes: None }));
    jvm.jvmti.retransform(class).ok();
    REQUEST.take()?.bytes
}

/// If this retransformation is a request, keeps the bytes and gives the class that ends it.
pub(crate) fn intercept(name: &str, bytes: &[u8]) -> Option<Vec<u8>> {
    REQUEST.with_borrow_mut(|request| {
        request.as_mut().filter(|request| request.class == name)?.bytes = Some(bytes.to_vec());
        with_other_modifiers(bytes).or_else(|| hook::empty_class("stackglot/NotARedefinition").ok())
    })
}

fn with_other_modifiers(bytes: &[u8]) -> Option<Vec<u8>> {
    let (mut class, mut changed) = (ClassFile::from_slice(bytes).ok()?, Vec::new());
    class.access_flags.toggle(ClassAccessFlags::PUBLIC);
    class.to_bytes(&mut changed).ok().map(|()| changed)
}

//! The JVM, behind safe types. It knows no policy and no plugin.
//!
//! From the bottom up: `jni` and `jvmti`; `vm`, the connection; `classes`, `class_file`, `heap` and `walker`,
//! which read; `jvm`, which puts those together; `hook`; and `events`, by which the JVM calls the agent.
//!
//! Two rules hold throughout. No lock is held across a call into the JVM, since a debugger can
//! suspend a thread there. No application code is ever run.
#![allow(unsafe_code, reason = "this is the crate that talks to the JVM")]

mod class_file;
mod classes;
mod current_thread;
mod error;
pub mod events;
mod heap;
mod hook;
mod jni;
mod jvm;
mod jvmti;
mod liveness;
mod locals;
pub mod management;
mod memory;
mod stack_traces;
mod throwable;
mod transitions;
mod vm;
mod vm_structs;
mod walker;

pub use classes::ClassIndex;
pub use current_thread::CurrentThread;
pub use error::Error;
pub use events::{Listener, Occurrence, Triggers};
pub use heap::{
    Address, HeapContext, HeapObject, JniHeap, Miss, RawClasses, RawHeap, Reading, StillStack,
};
pub use hook::{HookId, HookKind, HookPoint, Switches, leave_out_hook_frames};
pub use jni::{Env, Global, Local, Object, ObjectMap, Weak};
pub use jvm::Jvm;
pub use jvmti::Jvmti;
pub use liveness::WeakObject;
pub use locals::NativeSlots;
pub use memory::SafeFetch;
pub use throwable::{NewThrowable, SoftObject};
pub use vm::{JavaThread, Vm};
pub use vm_structs::VMStructs;
pub use walker::{
    AsyncWalker, JvmtiStack, MethodCache, SyncWalk, VmThread, WalkCounts, Walker,
    continuation_entry,
};

//! JVMTI, JNI and the native stack walker, behind safe types. It knows no policy and no plugin.
//!
//! Two rules hold throughout. No lock is held across a call into the JVM, since a debugger can
//! suspend a thread there. No application code is ever run.
#![allow(unsafe_code, reason = "this is the crate that talks to the JVM")]

mod api;
mod class_file;
mod class_index;
mod classes;
mod events;
mod frame_locals;
mod heap;
mod here;
mod hook;
mod jni;
mod jvm;
mod jvmti;
mod kept;
mod lines;
mod live_frames;
pub mod management;
mod memory;
mod methods;
mod object_map;
mod peek;
mod raw_heap;
mod raw_locals;
mod render;
mod security;
mod source_map;
mod thread_stack;
mod threads;
mod throwable;
mod thrown;
mod traces;
mod transitions;
mod triggers;
mod vm_structs;
mod walker;

pub use api::{Api, Threads};
pub use events::Listener;
pub use heap::{HeapObject, JniHeap};
pub use here::Here;
pub use hook::{Point, PointId, Switches, leave_out_hook_frames};
pub use jni::{Env, Global, Local, Object};
pub use jvm::{Error, Jvm};
pub use jvmti::Jvmti;
pub use kept::KeptObject;
pub use memory::SafeFetch;
pub use object_map::ObjectMap;
pub use raw_heap::{Address, RawClasses, RawHeap};
pub use raw_locals::RawLocals;
pub use threads::JavaThread;
pub use throwable::{NewThrowable, WeakThrowable};
pub use triggers::{Occurrence, Triggers};
pub use vm_structs::VmFlags;
pub use walker::{AsyncWalker, JvmtiStack, MethodCache, SyncWalk, VmThread, WalkCounts, Walker};

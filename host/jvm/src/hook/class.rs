//! The class that hooks call, whose source is in `host/java/src/hooks`.

use std::ffi::CStr;

pub(super) const FILE: &[u8] =
    include_bytes!(concat!(env!("OUT_DIR"), "/java/lang/StackglotHook.class"));
pub(super) const NAME: &str = "java/lang/StackglotHook";
pub(super) const PARK_DESCRIPTOR: &str = "(Ljava/lang/Thread;Ljava/lang/Object;)V";
pub(super) const PICK_DESCRIPTOR: &CStr =
    c"([Ljava/lang/StackTraceElement;[JI)[Ljava/lang/StackTraceElement;";
pub(super) const NATIVE_METHODS: [(&CStr, &CStr); 4] = [
    (c"capture", c"(Ljava/lang/Object;Ljava/lang/Class;IILjava/lang/Thread;)Z"),
    (c"read", c"(Ljava/lang/Object;IILjava/lang/Thread;)V"),
    (c"take", c"(Ljava/lang/Object;ILjava/lang/Thread;)V"),
    (c"parked", c"(Ljava/lang/Thread;Ljava/lang/Object;)V"),
];

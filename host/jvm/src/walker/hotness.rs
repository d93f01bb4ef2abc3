//! Whether the JIT may have compiled a method, by HotSpot's own counters. Where they cannot be read, it may.

use super::{MethodCache, Walker};
use crate::Vm;
use stackglot_classfile::opcode::{ATHROW, INVOKESPECIAL};
use stackglot_model::HostFrame;
use stackglot_unwind::Memory;

/// An `InvocationCounter` of 64 calls at most, which is well below the first threshold.
const WARM_COUNTER: u32 = 128;
/// `MaxInlineSize`: a method of so many bytes is inlined even if it has never run.
const ALWAYS_INLINED: u16 = 35;

/// Offsets in a `Method` and its `MethodCounters`, and the flags that matter.
pub(super) struct Hotness {
    method_data: usize,
    counters: usize,
    counts: [usize; 2],
    compiles_everything: bool,
    throws_fast: bool,
}

impl Hotness {
    pub(super) fn find(vm: &Vm) -> Option<Self> {
        let structs = vm.structs()?;
        let offset = |name| structs.get(name).ok();
        Some(Self {
            method_data: offset("Method::_method_data")?,
            counters: offset("Method::_method_counters")?,
            counts: [
                offset("MethodCounters::_invocation_counter")?,
                offset("MethodCounters::_backedge_counter")?,
            ],
            compiles_everything: !structs.flag("UseInterpreter"),
            throws_fast: structs.flag("OmitStackTraceInFastThrow"),
        })
    }
}

impl Walker {
    /// `frame` is on the current thread's stack.
    fn method_of(
        &self,
        methods: &MethodCache,
        frame: HostFrame,
    ) -> Option<(&super::Native, &Hotness, usize)> {
        let native = self.native.as_ref()?;
        Some((native, self.hotness.as_ref()?, methods.address(frame.method())?))
    }

    /// Whether C2 may come to throw a preallocated exception where one has just been made. It does that only where
    /// the JVM itself throws, in a method that has a profile.
    pub(super) fn may_throw_fast(&self, methods: &MethodCache, frame: HostFrame) -> bool {
        let Ok(bci) = usize::try_from(frame.bci()) else { return false };
        let is_so = self.method_of(methods, frame).and_then(|(native, hotness, method)| {
            let (memory, code) =
                (&native.memory, native.layout.method.bytecode(&native.memory, method).ok()?);
            let is_explicit =
                matches!(memory.field::<[u8; 4]>(code, bci).ok()?, [INVOKESPECIAL, _, _, ATHROW]);
            Some(!is_explicit && memory.field::<usize>(method, hotness.method_data).ok()? != 0)
        });
        self.hotness.as_ref().is_none_or(|it| it.throws_fast) && is_so.unwrap_or(true)
    }

    /// Whether an interpreted frame may have been a compiled one. `may_be_inlined` says that of its caller.
    pub(super) fn may_be_deoptimised(
        &self,
        methods: &MethodCache,
        frame: HostFrame,
        may_be_inlined: bool,
    ) -> bool {
        let is_so = self.method_of(methods, frame).and_then(|(native, hotness, method)| {
            let (memory, layout) = (&native.memory, &native.layout.method);
            let counters: usize = memory.field(method, hotness.counters).ok()?;
            let is_warm = |count: &usize| {
                !memory.field::<u32>(counters, *count).is_ok_and(|it| it < WARM_COUNTER)
            };
            Some(
                hotness.compiles_everything
                    || memory.field::<usize>(method, hotness.method_data).ok()? != 0
                    || counters != 0 && hotness.counts.iter().any(is_warm)
                    || may_be_inlined
                        && layout.constant::<u16>(memory, method, layout.code_size).ok()?
                            <= ALWAYS_INLINED,
            )
        });
        is_so.unwrap_or(true)
    }
}

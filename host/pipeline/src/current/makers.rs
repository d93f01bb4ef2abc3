//! What the code that has made a throwable goes on to do with it, by its bytecode.

use super::probe::Probe;
use crate::event::EventThread;
use crate::rule_set::{PLUGIN_STACK, RuleSet};
use stackglot_classfile::opcode::{ATHROW, INVOKESPECIAL};
use stackglot_classfile::{ClassFile, Instruction, instructions};
use stackglot_model::{Code, HostFrame, Methods};

/// What a method does at and after one of its instructions.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    /// It has made a throwable there, and does not throw it at once.
    pub(super) keeps: bool,
    /// Its next instruction reads that one's trace.
    pub(super) reads_at_once: bool,
    /// Where it next throws anything.
    pub(super) next_throw: Option<u16>,
    /// It is not calling `getStackTrace` there.
    pub(super) is_no_read: bool,
    /// It calls `setStackTrace`, anywhere.
    pub(super) sets_trace: bool,
}

impl Usage {
    /// Code that cannot be read is taken to throw what it makes.
    pub(super) fn at(
        rules: &RuleSet,
        methods: &dyn Methods,
        frame: HostFrame,
        stack_room: usize,
    ) -> Self {
        let (known, key) = (&rules.reports.usages, (methods.serial(), frame));
        known.get(&key).unwrap_or_else(|| match stack_room < PLUGIN_STACK / 4 {
            true => Self::default(),
            false => known.insert(key, Self::read(methods, frame).unwrap_or_default()),
        })
    }

    #[cold]
    fn read(methods: &dyn Methods, frame: HostFrame) -> Option<Self> {
        let (method, bytes) = (methods.get(frame.method())?, methods.class_file(frame.method())?);
        let file = ClassFile::parse(&bytes)?;
        let code = file.code(file.method(&method.name, &method.descriptor)?)?;
        let calls = |it: &Instruction<'_>, name: &str| {
            it.is_call()
                && it
                    .constant()
                    .and_then(|it| file.pool.member(it))
                    .is_some_and(|it| it.name.is(name))
        };
        let mut rest = instructions(code.bytes).skip_while(|it| i32::from(it.bci) < frame.bci());
        let here = rest.next()?;
        let is_made = here.opcode == INVOKESPECIAL && calls(&here, "<init>");
        let mut rest =
            rest.filter(|it| it.opcode != stackglot_classfile::opcode::CHECKCAST).peekable();
        let next = *rest.peek()?;
        Some(Self {
            keeps: is_made && next.opcode != ATHROW,
            reads_at_once: is_made && calls(&next, "getStackTrace"),
            is_no_read: !calls(&here, "getStackTrace"),
            next_throw: rest.find(|it| it.opcode == ATHROW).map(|it| it.bci),
            sets_trace: instructions(code.bytes).any(|it| calls(&it, "setStackTrace")),
        })
    }
}

/// Whether a library has made the throwable only to keep or read the stack.
#[inline]
pub(super) fn only_holds_a_stack<T: EventThread>(probe: &mut Probe<'_, T>) -> bool {
    let (rules, class, event) = (probe.rules, probe.class, probe.event);
    if !(class.is_bare || class.is_general) || class.family.is_some() || event.throwable.is_none() {
        return false;
    }
    let Some(walk) = probe.walk() else { return false };
    walk.reach(1);
    let (scan, resolver) = (walk.scan(), &rules.resolver);
    scan.frames.first().is_some_and(|maker| {
        let usage = Usage::at(rules, scan.methods, *maker, event.thread.stack_room());
        let is_app = || {
            let identity =
                resolver.identify(scan.methods, &walk.roles(resolver), maker.method(), true);
            identity.is_some_and(|(_, code)| code == Code::App)
        };
        (usage.reads_at_once || class.is_bare && usage.keeps && usage.next_throw.is_none())
            && !is_app()
    })
}

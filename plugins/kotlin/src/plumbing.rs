//! Tells the code that no user has written, or wants to see.

use crate::class::{Class, Kind};
use crate::names;
use stackglot_sdk::classfile::opcode::INVOKESTATIC;
use stackglot_sdk::classfile::{Code, Instruction, Member, MethodInfo, access, instructions};

const RUNTIME: [&str; 10] = [
    "kotlin.jvm.internal.",
    "kotlin.reflect.jvm.internal.",
    "kotlin.coroutines.jvm.internal.",
    "kotlin.coroutines.intrinsics.",
    "kotlin.coroutines.SafeContinuation",
    "kotlinx.coroutines.internal.",
    "kotlinx.coroutines.intrinsics.",
    "kotlinx.coroutines.scheduling.",
    "kotlinx.coroutines.flow.internal.",
    "kotlinx.coroutines.DispatchedTaskKt",
];

/// Whether a class is part of the machinery behind calls, reflection and coroutines.
pub(crate) fn is_runtime(class: &str) -> bool {
    // In this package the top-level functions, such as `withContext`, are what users call. The
    // classes are jobs, dispatchers and event loops.
    let is_machinery = |name: &str| !name.contains('.') && !names::top_level(name).ends_with("Kt");
    RUNTIME.iter().any(|prefix| class.starts_with(prefix))
        || class.strip_prefix("kotlinx.coroutines.").is_some_and(is_machinery)
}

/// How much of a method stands for code in the source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Substance {
    Whole,
    /// It works out default arguments, and then passes the call on at this index.
    UpTo(u16),
    /// None, although it may have inlined what it passes the call to.
    Nothing,
}

pub(crate) fn substance(class: &Class, method: &MethodInfo, code: &Code) -> Substance {
    if is_adapter(class, method, code) {
        return Substance::Nothing;
    }
    let call = |instruction: Instruction| {
        let target = class.file.pool.member(instruction.constant()?)?;
        (!is_incidental(target)).then_some((instruction.bci, instruction.opcode, target))
    };
    let mut calls = instructions(code.bytes).filter(|next| next.is_call()).filter_map(call);
    let Some(first) = calls.next() else { return Substance::Whole };
    let later = calls.last();
    let (bci, opcode, target) = later.unwrap_or(first);

    let (name, callee) = (method.name.decode(), target.name.decode());
    let in_same_class = target.class == class.file.name;
    let supplies_defaults = method.access & access::SYNTHETIC != 0
        && match name.strip_suffix("$default") {
            Some(stem) => callee == stem || callee == name,
            None => name == "<init>" && callee == name && in_same_class,
        };
    if later.is_some() {
        return if supplies_defaults { Substance::UpTo(bci) } else { Substance::Whole };
    }

    let suffix = callee.strip_prefix(&*name);
    let to_static_twin =
        method.access & access::STATIC == 0 && opcode == INVOKESTATIC && in_same_class;
    // A line that starts only at the call is not that of an expression.
    let has_no_expression = code.lines.first().is_none_or(|&(start, _)| start >= bci);
    let passes_on = match suffix {
        // From a value class's box, or to the body of an open suspend function.
        Some(suffix) if to_static_twin && (callee.contains('-') || suffix == "$suspendImpl") => {
            true
        }
        // `@JvmOverloads`.
        Some("$default") => has_no_expression,
        Some("") if name == "<init>" => in_same_class && has_no_expression,
        // Delegation, `@JvmStatic`, and an interface's method that the class inherits.
        Some("") => {
            let is_of_data_class = ["toString", "hashCode", "equals"].contains(&&*name);
            (code.lines.is_empty() && !is_of_data_class)
                || (class.kind == Kind::Class && class.mentions(&name) == Some(false))
        }
        _ => {
            callee.strip_prefix("access$").and_then(|rest| rest.strip_suffix("$jd")) == Some(&name)
        }
    };
    if passes_on || supplies_defaults { Substance::Nothing } else { Substance::Whole }
}

/// Whether it only converts one kind of call into another.
fn is_adapter(class: &Class, method: &MethodInfo, code: &Code) -> bool {
    let name = method.name.0;
    let contains = |text: &[u8], part: &[u8]| text.windows(part.len()).any(|found| found == part);
    let continuation = class.extends("kotlin/coroutines/jvm/internal/");
    method.access & access::BRIDGE != 0
        || (method.access & access::SYNTHETIC != 0 && code.lines.is_empty())
        || name.starts_with(b"access$")
        || class.kind == Kind::Facade
        // A function that is used as a Java interface.
        || class.name.contains("$sam$")
        || code.variables.iter().any(|variable| variable.slot == 0 && variable.name.is("$tmp0"))
        || class.extends("kotlin/jvm/internal/").is_some_and(|base| contains(base, b"Reference"))
        // Only a suspend lambda has its code in its continuation.
        || continuation.is_some_and(|base| !base.ends_with(b"Lambda") || name != b"invokeSuspend")
}

/// Whether a call is a null check, a conversion, or the refusal of `super.f()` with defaults.
fn is_incidental(target: Member) -> bool {
    let (class, name) = (target.class.0, target.name.0);
    class == b"kotlin/jvm/internal/Intrinsics"
        || class == b"java/lang/UnsupportedOperationException"
        || name == b"box-impl"
        || name == b"unbox-impl"
}

//! Tells the hook class of one of a method's arguments, before the method does anything else.
//!
//! ```java
//! void dispatchUncaughtException(Throwable e) {
//!     StackglotHook.reads(e, POINT);    // added
//!     getUncaughtExceptionHandler().uncaughtException(this, e);
//! }
//! ```

use super::rewrite::Refusal;
use super::{HookId, HookKind, HookPoint, class};
use stackglot_classfile::opcode::*;
use stackglot_classfile::{Editor, access, parameters};

/// Hooks each overload whose receiver, or else one of whose parameters, is of the point's class of argument.
pub(super) fn add_hook(
    editor: &mut Editor<'_>,
    point: &HookPoint,
    id: HookId,
) -> Result<(), Refusal> {
    let (hook, argument) = match &point.kind {
        HookKind::Reported(argument) => ("reads", argument.as_str()),
        _ => ("takes", point.class.as_str()),
    };
    let reads = editor.pool.add_member(class::NAME, hook, "(Ljava/lang/Object;I)V")?;
    let (file, wanted) = (editor.class, format!("L{};", argument.replace('.', "/")));
    let mut outcome = Err(Refusal::NoMethod(point.method.clone()));
    for method in
        file.methods.iter().filter(|it| it.name.is(&point.method) && !it.name.0.starts_with(b"<"))
    {
        let (descriptor, has_receiver) =
            (method.descriptor.decode(), method.access & access::STATIC == 0);
        let slot = match parameters(&descriptor).position(|it| it == wanted) {
            _ if has_receiver && argument == point.class => Some(0),
            place => place.map(|place| {
                let slots = parameters(&descriptor)
                    .take(place)
                    .map(|it| 1 + usize::from(matches!(it, "J" | "D")));
                usize::from(has_receiver) + slots.sum::<usize>()
            }),
        };
        // The public ones all call the private one.
        let is_passed_on = id == HookId::PRINT_STACK_TRACE && method.access & access::PRIVATE == 0;
        if let (Some(slot), Some(code), false) =
            (slot.and_then(|it| u8::try_from(it).ok()), file.code(method), is_passed_on)
        {
            let call = [
                &[ALOAD, slot][..],
                &with_operand(SIPUSH, id.0),
                &with_operand(INVOKESTATIC, reads),
            ];
            editor.prepend(&code, &call.concat(), 2).ok_or(Refusal::Unreadable)?;
            outcome = Ok(());
        }
    }
    outcome
}

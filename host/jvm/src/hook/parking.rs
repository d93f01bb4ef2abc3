//! Tells the hook class when a thread is about to park on an object, and when it has woken.
//!
//! ```java
//! private static void setBlocker(Thread t, Object arg) {
//!     U.putReferenceOpaque(t, PARKBLOCKER, arg);
//!     StackglotHook.parks(t, arg);    // added
//! }
//! ```

use super::class;
use ristretto_classfile::ClassFile;
use ristretto_classfile::attributes::{Attribute, Instruction};

pub(super) const CLASS: &str = "java.util.concurrent.locks.LockSupport";
pub(super) const METHOD: &str = "setBlocker";

/// Refuses a method of any other shape than the one above.
pub(super) fn add_hook(file: &mut ClassFile<'_>) -> Result<(), String> {
    use Instruction::*;
    let text = |error: ristretto_classfile::Error| error.to_string();
    let (pool, descriptor) = (&mut file.constant_pool, &*class::PARK_DESCRIPTOR.to_string_lossy());
    let hook_class = pool.add_class(class::NAME).map_err(text)?;
    let parks = pool.add_method_ref(hook_class, class::PARKS, descriptor).map_err(text)?;

    let is = |index, wanted: &str| {
        pool.try_get_utf8(index).is_ok_and(|found| found.as_bytes() == wanted.as_bytes())
    };
    let named = file
        .methods
        .iter_mut()
        .filter(|method| is(method.name_index, METHOD) && is(method.descriptor_index, descriptor));
    match named.flat_map(|method| &mut method.attributes).next() {
        Some(Attribute::Code { code, .. })
            if matches!(
                code[..],
                [Getstatic(_), Aload_0, Getstatic(_), Aload_1, Invokevirtual(_), Return]
            ) =>
        {
            code.splice(5..5, [Aload_0, Aload_1, Invokestatic(parks)]);
        }
        _ => return Err(format!("`{METHOD}` is not as this agent knows it")),
    }
    Ok(())
}

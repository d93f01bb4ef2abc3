//! Keeps the class files that resolving a capture may ask for.

use crate::guest::Guest;
use crate::resolver::Resolver;
use crate::role::RoleTable;
use stackglot_model::{Capture, ClassFileHold, MethodId, Methods};

/// Holds those of the methods that no plugin has been asked about, and of the places whose variables are
/// not yet known, since their classes may be unloaded or redefined before the capture is resolved. With
/// no `roles`, no plugin will be asked.
#[inline]
pub fn hold_class_files(
    resolver: &Resolver,
    roles: Option<&RoleTable>,
    capture: &Capture,
) -> Option<ClassFileHold> {
    let (methods, mut wanted) = (&*capture.methods, Vec::new());
    if let Some(roles) = roles.filter(|_| resolver.reads_class_files) {
        let ids = capture.frames.iter().map(|frame| frame.method());
        let new = ids.filter(|id| roles.is_first_capture(*id));
        wanted.extend(new.filter(|id| is_read_by_a_plugin(&resolver.guests, methods, *id)));
    }
    if let Some(slots) = &capture.slots {
        let frames = slots.iter().filter_map(|(index, _)| capture.frames.get(*index));
        let new = frames.filter(|frame| !resolver.variables.knows(methods, **frame));
        wanted.extend(new.map(|frame| frame.method()));
    }
    if wanted.is_empty() { None } else { methods.hold_class_files(&wanted) }
}

#[cold]
fn is_read_by_a_plugin(guests: &[Guest], methods: &dyn Methods, id: MethodId) -> bool {
    let Some(method) = methods.get(id).filter(|method| !method.hidden) else { return false };
    guests.iter().any(|guest| guest.reads_class_files() && guest.manifest().owns.method(method))
}

//! Which class files the worker may ask for when it comes to a capture.

use crate::guests::Guest;
use crate::live::Live;
use crate::locals::Copied;
use crate::scan::Scan;
use stackglot_model::{ClassFileHold, Method, MethodId};

/// Holds those of the methods that no plugin has been asked about, and of the places whose variables are
/// not yet known. By then their classes may have been unloaded or redefined.
#[inline]
pub(crate) fn hold(live: &Live, scan: Scan<'_>, locals: Option<&Copied>) -> Option<ClassFileHold> {
    let mut wanted = Vec::new();
    if let Some(meanings) = scan.meanings.filter(|_| live.guests.read_class_files) {
        let methods = scan.frames.iter().map(|frame| frame.method());
        let new = methods.filter(|id| meanings.is_first_capture(*id));
        wanted.extend(new.filter(|id| is_read_by_a_plugin(live, scan, *id)));
    }
    if let Some(locals) = locals {
        let frames = locals.jvm.iter().filter_map(|(index, _)| scan.frames.get(*index));
        let new = frames.filter(|frame| !live.places.knows(scan.methods, **frame));
        wanted.extend(new.map(|frame| frame.method()));
    }
    if wanted.is_empty() { None } else { scan.methods.hold_class_files(&wanted) }
}

#[cold]
fn is_read_by_a_plugin(live: &Live, scan: Scan<'_>, id: MethodId) -> bool {
    let is_read = |method: &Method| {
        let reads = |guest: &Guest| {
            guest.reads_class_files() && guest.plugin.manifest().owns.method(method)
        };
        !method.hidden && live.guests.all.iter().any(reads)
    };
    scan.methods.get(id).is_some_and(is_read)
}

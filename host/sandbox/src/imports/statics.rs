//! The import that gives a plugin what its plan reads of a static field.

use super::State;
use stackglot_model::MethodId;

/// The most reads in one call whose time is not the plugin's own.
const MAX_FREE_READS: usize = 512;

/// The method is an owned one.
pub(super) fn read(state: &mut State, method: u32, field: &str) -> Option<Vec<u8>> {
    let registration = &state.registration;
    let plan = registration.manifest.static_field.as_ref().filter(|_| registration.grants.heap);
    // No field has a longer name.
    let plan = plan.filter(|_| field.len() <= u16::MAX.into())?;
    let read =
        || state.symbols.table()?.read_static(MethodId(method), [field, &plan.class], &plan.read);
    let call = state.call.get_or_insert_default();
    call.static_reads += 1;
    let snapshot = match call.stopwatch.as_mut().filter(|_| call.static_reads <= MAX_FREE_READS) {
        Some(stopwatch) => stopwatch.excluding(read),
        None => read(),
    };
    snapshot.map(|snapshot| snapshot.0)
}

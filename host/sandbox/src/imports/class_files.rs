//! The imports that give a plugin class files.

use super::State;
use crate::fault::Fault;
use foldhash::HashMap;
use stackglot_model::{Beside, Method, MethodId};
use std::sync::Arc;

/// The most class files that one call may make the JVM produce.
const MAX_CLASS_FILES: usize = 256;

/// What one call has been given.
pub(crate) type Asked = HashMap<Request, Option<Arc<[u8]>>>;

/// Never a bare name, since two loaders may each have a class of one name.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Request {
    Declaring(u32),
    Beside(Beside),
}

/// Only the first of equal requests is free, so a loop of them meets the time limit.
pub(super) fn fetch(state: &mut State, request: Option<Request>) -> Result<Option<Vec<u8>>, Fault> {
    if !(state.registration.manifest.class_files && state.registration.grants.class_files) {
        state.say(state.registration.refused("class-file", "class_files", "class-files"));
        return Ok(None);
    }
    let Some(request) = request else { return Ok(None) };
    let call = state.call.get_or_insert_default();
    if let Some(known) = call.class_files.get(&request) {
        return Ok(known.as_deref().map(Vec::from));
    }
    if call.class_files.len() == MAX_CLASS_FILES {
        return Err(Fault(format!(
            "it asked for more than {MAX_CLASS_FILES} class files in one call"
        )));
    }
    let is_owned = |class: &Method| state.registration.manifest.owns.method(class);
    let read = || match &request {
        Request::Declaring(handle) => state.symbols.table()?.class_file(MethodId(*handle)),
        Request::Beside(wanted) => state.symbols.table()?.class_file_beside(wanted, &is_owned),
    };
    let file = match &mut call.stopwatch {
        Some(stopwatch) => stopwatch.excluding(read),
        None => read(),
    };
    Ok(call.class_files.entry(request).or_insert(file).as_deref().map(Vec::from))
}

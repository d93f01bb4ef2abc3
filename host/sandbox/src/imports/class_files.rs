//! The imports that give a plugin class files.

use super::{Context, State};
use crate::fault::Fault;
use foldhash::HashMap;
use stackglot_model::{Beside, Method, MethodId};
use std::sync::Arc;
use wasmtime::Result;

/// The most class files that one call may make the JVM produce.
const MAX_CLASS_FILES: usize = 256;
/// No class has a longer name.
const MAX_NAME: usize = 65_535;

type File = Option<Arc<[u8]>>;

/// What one call has been given.
pub(crate) type Asked = HashMap<Request, File>;

/// Never a bare name, since two loaders may each have a class of one name.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Request {
    Declaring(u32),
    Beside(Beside),
}

pub(crate) fn of_method(mut context: Context<'_>, (handle,): (u32,)) -> Result<(File,)> {
    let state = context.data_mut();
    state.symbols()?;
    let is_owned = state.symbols.is_owned(handle, &state.registration.manifest.owns)?;
    Ok((if is_granted(state) && is_owned {
        fetch(state, Request::Declaring(handle))?
    } else {
        None
    },))
}

pub(crate) fn beside(mut context: Context<'_>, (class_id, name): (u64, String)) -> Result<(File,)> {
    let state = context.data_mut();
    state.symbols()?;
    if !is_granted(state) || name.len() > MAX_NAME {
        return Ok((None,));
    }
    Ok((fetch(state, Request::Beside(Beside { class_id, name }))?,))
}

fn is_granted(state: &State) -> bool {
    let is_granted =
        state.registration.manifest.class_files && state.registration.grants.class_files;
    if !is_granted {
        state.say(state.registration.refused("class-file", "class_files", "class-files"));
    }
    is_granted
}

/// Only the first of equal requests is free, so a loop of them meets the time limit.
fn fetch(state: &mut State, request: Request) -> Result<File, Fault> {
    let call = state.call.get_or_insert_default();
    if let Some(known) = call.class_files.get(&request) {
        return Ok(known.clone());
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
    call.class_files.insert(request, file.clone());
    Ok(file)
}

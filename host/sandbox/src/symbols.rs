//! The handles that one instance holds: methods that it was shown, and functions that it made.

use crate::abi;
use crate::fault::{Fault, check_name};
use foldhash::HashMap;
use stackglot_model::{Function, MAX_METHODS, Method, MethodId, Methods};
use stackglot_resolve::{Owns, check_word};
use std::sync::Arc;

/// An instance whose functions take more bytes than this is replaced. Handles cannot be taken back.
const MAX_FUNCTION_BYTES: usize = 8 << 20;
/// What the host spends on a function, beyond its text.
const FUNCTION_OVERHEAD: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    NotShown,
    Shown,
    Owned,
    Foreign,
}

#[derive(Default)]
pub(crate) struct Symbols {
    table: Option<Arc<dyn Methods>>,
    /// By method id.
    access: Vec<Access>,
    /// By handle.
    functions: Vec<Arc<Function>>,
    handles: HashMap<Arc<Function>, u32>,
    function_bytes: usize,
}

impl Symbols {
    /// Whether the instance's method handles mean the same in `table`.
    pub(crate) fn fits(&self, table: &dyn Methods) -> bool {
        self.table.as_ref().is_none_or(|ours| ours.serial() == table.serial())
    }

    pub(crate) fn is_full(&self) -> bool {
        self.function_bytes > MAX_FUNCTION_BYTES
    }

    /// Lets the instance use these methods of a table that [fits](Self::fits).
    pub(crate) fn show(
        &mut self,
        table: &Arc<dyn Methods>,
        ids: impl IntoIterator<Item = MethodId>,
    ) {
        self.table.get_or_insert_with(|| Arc::clone(table));
        for index in ids.into_iter().map(|id| id.0 as usize).filter(|&index| index < MAX_METHODS) {
            if index >= self.access.len() {
                self.access.resize(index + 1, Access::NotShown);
            }
            if self.access[index] == Access::NotShown {
                self.access[index] = Access::Shown;
            }
        }
    }

    pub(crate) fn table(&self) -> Option<&dyn Methods> {
        self.table.as_deref()
    }

    pub(crate) fn method(&self, handle: u32) -> Result<&Method, Fault> {
        let shown = self.access.get(handle as usize).is_some_and(|a| *a != Access::NotShown);
        let method = self.table().filter(|_| shown).and_then(|table| table.get(MethodId(handle)));
        method
            .ok_or_else(|| Fault(format!("it used method handle {handle}, which it was not given")))
    }

    pub(crate) fn is_owned(&mut self, handle: u32, owns: &Owns) -> Result<bool, Fault> {
        match self.access.get(handle as usize) {
            Some(Access::Owned) => Ok(true),
            Some(Access::Foreign) => Ok(false),
            _ => {
                let owned = owns.method(self.method(handle)?);
                self.access[handle as usize] = if owned { Access::Owned } else { Access::Foreign };
                Ok(owned)
            }
        }
    }

    pub(crate) fn function(&self, handle: u32) -> Result<&Arc<Function>, Fault> {
        let invented =
            || Fault(format!("it used function handle {handle}, which `intern` never gave"));
        self.functions.get(handle as usize).ok_or_else(invented)
    }

    /// Returns the handle, and how many bytes of text the host has newly taken on.
    pub(crate) fn intern(
        &mut self,
        lang: &Arc<str>,
        given: abi::Function,
    ) -> Result<(u32, usize), Fault> {
        let mut text = 0;
        for name in [Some(&given.name), given.file.as_ref(), given.owner.as_ref()].iter().flatten()
        {
            check_name(name)?;
            text += name.len();
        }
        let function = Function {
            lang: Arc::clone(lang),
            name: given.name.into(),
            file: given.file.map(Arc::from),
            owner: given.owner.map(Arc::from),
            builtin: given.builtin,
            ..Function::default()
        };
        self.add(function, text)
    }

    /// Like [`intern`](Self::intern), for a function as a suspended caller. Its text is shared.
    pub(crate) fn as_async(&mut self, handle: u32) -> Result<u32, Fault> {
        let function = Function { is_async: true, ..Function::clone(self.function(handle)?) };
        Ok(self.add(function, 0)?.0)
    }

    /// Likewise, in another language than the manifest's.
    pub(crate) fn in_language(&mut self, handle: u32, lang: &str) -> Result<u32, Fault> {
        check_word(lang).map_err(|why| Fault(format!("its language {why}")))?;
        let function = Function { lang: lang.into(), ..Function::clone(self.function(handle)?) };
        Ok(self.add(function, lang.len())?.0)
    }

    /// Likewise, with a qualified name.
    pub(crate) fn qualified(&mut self, handle: u32, name: &str) -> Result<u32, Fault> {
        check_name(name)?;
        let function =
            Function { qualified: Some(name.into()), ..Function::clone(self.function(handle)?) };
        Ok(self.add(function, name.len())?.0)
    }

    fn add(&mut self, function: Function, text: usize) -> Result<(u32, usize), Fault> {
        if let Some(&handle) = self.handles.get(&function) {
            return Ok((handle, 0));
        }
        // A full instance is replaced between calls; this bounds a single call, whatever its limits.
        if self.function_bytes > 2 * MAX_FUNCTION_BYTES {
            return Err(Fault::new("it made too many functions in one call"));
        }
        let handle = self.functions.len() as u32;
        let function = Arc::new(function);
        self.functions.push(Arc::clone(&function));
        self.handles.insert(function, handle);
        self.function_bytes += text + FUNCTION_OVERHEAD;
        Ok((handle, text))
    }
}

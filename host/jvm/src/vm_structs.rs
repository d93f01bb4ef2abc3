//! The tables in which HotSpot describes its own structures to debuggers.

use foldhash::HashMap;
use stackglot_unwind::Memory;
use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::MaybeUninit;

/// Field offsets and the addresses of static fields, by `Type::field`; sizes, by `Type`; and constants.
pub struct VMStructs {
    values: HashMap<(&'static [u8], &'static [u8]), usize>,
    library: usize,
    signal_handler: Option<usize>,
    columns: Columns,
}

/// Where the table of fields starts, and where the parts of an entry are.
#[derive(Clone, Copy)]
struct Columns {
    first: usize,
    owner: usize,
    field: usize,
    offset: usize,
}

/// The JVM's library, which is never unloaded.
struct Library(*mut c_void);

impl Library {
    fn containing(address: usize) -> Option<Self> {
        let mut info = MaybeUninit::<libc::Dl_info>::uninit();
        // SAFETY: `dladdr` fills `info` when it succeeds, and `RTLD_NOLOAD` runs no code.
        let handle = unsafe {
            if libc::dladdr(address as *const _, info.as_mut_ptr()) == 0 {
                return None;
            }
            libc::dlopen(info.assume_init().dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD)
        };
        (!handle.is_null()).then_some(Self(handle))
    }

    fn symbol(&self, name: &str) -> Option<usize> {
        let name = CString::new(name).ok()?;
        // SAFETY: the handle is open, and the name is a C string.
        Some(unsafe { libc::dlsym(self.0, name.as_ptr()) } as usize).filter(|address| *address != 0)
    }

    fn variable(&self, name: &str) -> Option<usize> {
        // SAFETY: every `gHotSpotVM` symbol is one word.
        Some(unsafe { *(self.symbol(&format!("gHotSpotVM{name}"))? as *const usize) })
    }

    /// The address of each entry of a table, and its text in a column, which is null at the end.
    fn entries(
        &self,
        table: &str,
        column: &str,
    ) -> Option<impl Iterator<Item = (usize, &'static [u8])>> {
        let first = self.variable(&format!("{table}s")).filter(|address| *address != 0)?;
        let stride = self.variable(&format!("{table}EntryArrayStride"))?;
        let name = self.variable(&format!("{table}Entry{column}Offset"))?;
        // SAFETY: each entry, the last included, has a name at that offset.
        let named = move |entry: usize| Some((entry, unsafe { text_at(entry + name) }?));
        Some((first..).step_by(stride).map_while(named))
    }
}

/// The address of something that the JVM's library exports.
pub(crate) fn jvm_symbol(address_in_jvm: usize, name: &str) -> Option<usize> {
    Library::containing(address_in_jvm)?.symbol(name)
}

/// # Safety
/// `address` holds null or a pointer to a static C string.
unsafe fn text_at(address: usize) -> Option<&'static [u8]> {
    // SAFETY: by the contract.
    unsafe {
        let text = *(address as *const *const c_char);
        (!text.is_null()).then(|| CStr::from_ptr(text).to_bytes())
    }
}

/// `Type::field` as its two parts.
fn key(name: &[u8]) -> (&[u8], &[u8]) {
    memchr::memmem::rfind(name, b"::").map_or((name, b""), |at| (&name[..at], &name[at + 2..]))
}

impl VMStructs {
    /// `None` if the library that holds `address_in_jvm` is not HotSpot.
    pub fn load(address_in_jvm: usize) -> Option<Self> {
        let library = Library::containing(address_in_jvm)?;
        let column = |name: &str| library.variable(&format!("StructEntry{name}Offset"));
        let (field, is_static) = (column("FieldName")?, column("IsStatic")?);
        let (offset, address) = (column("Offset")?, column("Address")?);
        let size = library.variable("TypeEntrySizeOffset")?;

        let mut values = HashMap::default();
        for (entry, owner) in library.entries("Struct", "TypeName")? {
            // SAFETY: the JVM has said where these columns are in an entry.
            unsafe {
                let value =
                    if *((entry + is_static) as *const i32) == 0 { offset } else { address };
                values.insert((owner, text_at(entry + field)?), *((entry + value) as *const usize));
            }
        }
        for (entry, name) in library.entries("Type", "TypeName")? {
            // SAFETY: likewise.
            values.insert((name, &b""[..]), unsafe { *((entry + size) as *const usize) });
        }
        let value = library.variable("IntConstantEntryValueOffset")?;
        for (entry, name) in library.entries("IntConstant", "Name")? {
            // SAFETY: likewise.
            values.insert(key(name), unsafe { *((entry + value) as *const i32) } as usize);
        }
        let value = library.variable("LongConstantEntryValueOffset")?;
        for (entry, name) in library.entries("LongConstant", "Name")? {
            // SAFETY: likewise.
            values.insert(key(name), unsafe { *((entry + value) as *const usize) });
        }
        let signal_handler = library.symbol("JVM_handle_linux_signal");
        let (first, owner) = (library.variable("Structs")?, column("TypeName")?);
        Some(Self {
            values,
            library: address_in_jvm,
            signal_handler,
            columns: Columns { first, owner, field, offset },
        })
    }

    /// The same before the agent is connected to the JVM.
    pub fn of_this_process() -> Option<Self> {
        // SAFETY: the name is a C string.
        Self::load(
            unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"gHotSpotVMStructs".as_ptr()) } as usize
        )
    }

    /// The address of the JVM's handler of faults.
    pub(crate) fn signal_handler(&self) -> Option<usize> {
        self.signal_handler
    }

    /// The offset of a field that only the JVM's table for JVMCI has. That is not exported, but has the
    /// same columns, and the linker puts it near the debuggers' table.
    pub(crate) fn jvmci_offset(
        &self,
        memory: impl Memory,
        owner: &CStr,
        field: &CStr,
    ) -> Option<usize> {
        const REACH: usize = 512 << 10;
        let Columns { first, owner: owner_at, field: field_at, offset } = self.columns;
        let is_text = |entry: usize, column: usize, text: &CStr| {
            let text = text.to_bytes_with_nul();
            // Only an address near the other names is followed, since each fault takes microseconds.
            let is_near = |address: &usize| address.abs_diff(first) < 64 << 20;
            let address = memory.field(entry, column).ok().filter(is_near);
            address.is_some_and(|address| memory.starts_with(address, text) == Ok(true))
        };
        let mapped = |entry: &usize| memory.read::<usize>(*entry).is_ok();
        let above = (first..first + REACH).step_by(8).take_while(mapped);
        let below = (first - REACH..first).step_by(8).rev().take_while(mapped);
        let is_it =
            |entry: &usize| is_text(*entry, field_at, field) && is_text(*entry, owner_at, owner);
        memory.field(above.chain(below).find(is_it)?, offset).ok()
    }

    /// The error names what is missing.
    pub fn get(&self, name: &'static str) -> Result<usize, &'static str> {
        self.values.get(&key(name.as_bytes())).copied().ok_or(name)
    }

    /// The size of a field's type.
    pub(crate) fn width(&self, name: &str) -> Option<usize> {
        let library = Library::containing(self.library)?;
        let kind = library.variable("StructEntryTypeStringOffset")?;
        let (owner, field) = key(name.as_bytes());
        let mut entries = library.entries("Struct", "TypeName")?;
        // SAFETY: the JVM has said where these columns are in an entry.
        let kind = unsafe {
            let is_it = |it: &(usize, &[u8])| {
                it.1 == owner && text_at(it.0 + self.columns.field) == Some(field)
            };
            text_at(entries.find(is_it)?.0 + kind)?
        };
        self.values.get(&(kind, &b""[..])).copied()
    }

    /// Whether the JVM runs with `--enable-preview`.
    pub(crate) fn has_previews(&self) -> bool {
        jvm_symbol(self.library, "JVM_IsPreviewEnabled").is_some_and(|function| {
            // SAFETY: it takes nothing, and only reads a flag.
            unsafe { std::mem::transmute::<usize, extern "C" fn() -> u8>(function)() != 0 }
        })
    }

    /// The value of a static field.
    ///
    /// # Safety
    /// The field is a `T`.
    pub(crate) unsafe fn value<T>(&self, name: &'static str) -> Result<T, &'static str> {
        // SAFETY: by the contract; the JVM has given its address.
        self.get(name).map(|address| unsafe { (address as *const T).read_volatile() })
    }

    /// The address of a `-XX` flag's value, and whether nobody has set it.
    fn find_flag(&self, wanted: &str) -> Option<(usize, bool)> {
        const ORIGIN_BITS: u32 = 0xf;
        let [size, name, value, traits] =
            ["JVMFlag", "JVMFlag::_name", "JVMFlag::_addr", "JVMFlag::_flags"]
                .map(|name| self.get(name).ok());
        // SAFETY: the JVM has said where its table of flags is, how long, and where its columns are.
        unsafe {
            let (first, count): (usize, usize) =
                (self.value("JVMFlag::flags").ok()?, self.value("JVMFlag::numFlags").ok()?);
            let (name, mut flags) = (name?, (first..).step_by(size?).take(count));
            let flag = flags.find(|flag| text_at(flag + name) == Some(wanted.as_bytes()))?;
            Some((
                *((flag + value?) as *const usize),
                *((flag + traits?) as *const u32) & ORIGIN_BITS == 0,
            ))
        }
    }

    /// The value of a flag that is a size.
    pub fn size_flag(&self, name: &str) -> Option<usize> {
        let (value, _) = self.find_flag(name)?;
        // SAFETY: the JVM has given the address, and no flag lies at the end of its library's data.
        Some(unsafe { (value as *const usize).read_unaligned() })
    }

    /// Whether the JVM has this boolean flag, and has it on.
    pub fn flag(&self, name: &str) -> bool {
        // SAFETY: every flag has at least one byte.
        self.find_flag(name).is_some_and(|(value, _)| unsafe { *(value as *const u8) != 0 })
    }

    /// Runs `work` with `ExplicitGCInvokesConcurrent` on, unless the user has chosen that it be off.
    pub(crate) fn with_concurrent_explicit_collections(&self, work: impl FnOnce()) {
        const FLAG: &str = "ExplicitGCInvokesConcurrent";
        match self.find_flag(FLAG) {
            Some(_) if self.flag(FLAG) => work(),
            Some((value, true)) => {
                // SAFETY: it is a boolean, which the collector reads anew for each request.
                let set = |on: u8| unsafe { (value as *mut u8).write_volatile(on) };
                set(1);
                work();
                set(0);
            }
            _ => {}
        }
    }

    /// Has the compilers say which method each instruction belongs to, unless the user has chosen.
    pub(crate) fn describe_every_instruction(&self) {
        if let Some((value, true)) = self.find_flag("DebugNonSafepoints") {
            // SAFETY: it is a boolean, which each compilation reads once as it starts.
            unsafe { (value as *mut u8).write_volatile(1) };
        }
    }
}

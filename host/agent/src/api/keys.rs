//! The numbers by which the Java API knows frames until it needs their names.
//!
//! A key is a generation in its top 16 bits, and then either a raw frame of that method table or, with
//! [`NAMED`], a place in that generation's list of finished frames.

use foldhash::HashMap;
use parking_lot::RwLock;
use stackglot_model::{Frame, Function, HostFrame, Methods};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

const GENERATION_SHIFT: u32 = 48;
const NAMED: u64 = 1 << 31;
/// How many generations of each kind can still be described, and a list's size in bytes.
const KEPT: usize = 4;
const MAX_LIST_BYTES: usize = 4 << 20;
/// What a frame takes beside its text.
const FRAME_BYTES: usize = 128;

#[derive(Default)]
pub(crate) struct Keys {
    newest_table: AtomicU64,
    tables: RwLock<VecDeque<Arc<dyn Methods>>>,
    named: RwLock<Named>,
}

#[derive(Default)]
struct Named {
    /// Of the newest list.
    keys: HashMap<Frame, u64>,
    bytes: usize,
    /// Newest first.
    lists: VecDeque<(u16, Vec<Frame>)>,
}

impl Keys {
    /// The key of each frame of a table, which `share` gives if it is new.
    #[inline]
    pub(crate) fn raw<F: FnOnce() -> Arc<dyn Methods>>(
        &self,
        table: &dyn Methods,
        share: F,
    ) -> impl Fn(&HostFrame) -> u64 + use<F> {
        let serial = table.serial();
        if serial != self.newest_table.load(Ordering::Acquire) {
            self.keep(share());
        }
        move |frame| frame.0 & ((1 << GENERATION_SHIFT) - 1) | serial << GENERATION_SHIFT
    }

    #[cold]
    fn keep(&self, table: Arc<dyn Methods>) {
        let (mut tables, serial) = (self.tables.write(), table.serial());
        if tables.iter().all(|kept| kept.serial() != serial) {
            tables.push_front(table);
            tables.truncate(KEPT);
        }
        self.newest_table.store(serial, Ordering::Release);
    }

    pub(crate) fn named(&self, frame: &Frame) -> u64 {
        if let Some(key) = self.named.read().keys.get(frame) {
            return *key;
        }
        let Named { keys, bytes, lists } = &mut *self.named.write();
        if lists.is_empty() || *bytes > MAX_LIST_BYTES {
            keys.clear();
            *bytes = 0;
            lists.push_front((
                lists.front().map_or(0, |(last, _)| last.wrapping_add(1)),
                Vec::new(),
            ));
            lists.truncate(KEPT);
        }
        let (generation, list) = &mut lists[0];
        let key = u64::from(*generation) << GENERATION_SHIFT | NAMED | list.len() as u64;
        *bytes += FRAME_BYTES
            + frame.function.name.len()
            + frame.function.file.as_deref().map_or(0, str::len);
        list.push(frame.clone());
        keys.insert(frame.clone(), key);
        key
    }

    /// `None` for a frame that the JVM hides.
    pub(crate) fn frame(&self, key: u64) -> Option<Frame> {
        let generation = (key >> GENERATION_SHIFT) as u16;
        let forgotten = || Frame {
            function: Function::java("<forgotten>".into(), None),
            line: None,
            unresolved: true,
        };
        if key & NAMED != 0 {
            let named = self.named.read();
            let list = named.lists.iter().find(|(kept, _)| *kept == generation);
            return list
                .and_then(|(_, list)| list.get((key % NAMED) as usize).cloned())
                .or_else(|| Some(forgotten()));
        }
        let (tables, raw) = (self.tables.read(), HostFrame(key));
        let table = tables.iter().find(|table| table.serial() as u16 == generation);
        let Some(method) = table.and_then(|table| table.get(raw.method())) else {
            return Some(forgotten());
        };
        // A native method's index of -1 has become one that no method reaches, and it has no lines.
        let line = method.line_at(raw.bci() & 0xffff);
        let stable =
            method.stable_name().map(|name| Function::java(name.into(), method.file.clone()));
        let function = stable.unwrap_or_else(|| method.function());
        (!method.hidden).then_some(Frame { function, line, unresolved: false })
    }
}

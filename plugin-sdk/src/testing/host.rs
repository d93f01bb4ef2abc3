//! The WIT interface's imports, answered from what the test made up.

use super::{HostFrame, TestEvent};
use crate::function::OwnedFunction;
use crate::method::Description;
use crate::{Function, PeekedFrame};
use std::cell::RefCell;
use std::collections::HashMap;

#[derive(Default)]
pub(super) struct Host {
    /// By method handle.
    pub(super) methods: Vec<HostFrame>,
    /// By function handle.
    pub(super) functions: Vec<OwnedFunction>,
    pub(super) event: TestEvent,
    pub(super) counters: HashMap<u64, i64>,
    pub(super) log: Vec<String>,
    pub(super) calls: u64,
}

thread_local! {
    static HOST: RefCell<Host> = RefCell::default();
}

pub(super) fn with<R>(action: impl FnOnce(&mut Host) -> R) -> R {
    HOST.with_borrow_mut(action)
}

fn call<R>(answer: impl FnOnce(&mut Host) -> R) -> R {
    with(|host| {
        host.calls += 1;
        answer(host)
    })
}

pub(crate) fn log(message: &str) {
    eprintln!("{message}");
    call(|host| host.log.push(message.to_owned()));
}

pub(crate) fn describe(method: u32) -> Description {
    call(|host| host.methods[method as usize].description.clone())
}

pub(crate) fn owns(method: u32) -> bool {
    call(|host| host.methods[method as usize].owned)
}

pub(crate) fn line_at(method: u32, _bci: i32) -> Option<u32> {
    call(|host| host.methods[method as usize].line)
}

pub(crate) fn class_file(method: u32) -> Option<Vec<u8>> {
    call(|host| host.methods[method as usize].class_file.clone())
}

/// A made-up class has no fields.
pub(crate) fn read_static(_method: u32, _field: &str) -> Option<Vec<u8>> {
    call(|_| None)
}

/// Any made-up frame's class is beside every class.
pub(crate) fn class_file_beside(_class_id: u64, name: &str) -> Option<Vec<u8>> {
    call(|host| {
        let mut named = host.methods.iter().filter(|m| m.owned && m.description.class == name);
        named.find_map(|method| method.class_file.clone())
    })
}

pub(crate) fn intern(function: Function) -> u32 {
    call(|host| {
        let known = host.functions.iter().position(|known| known.borrowed() == function);
        known.unwrap_or_else(|| {
            host.functions.push(function.owned());
            host.functions.len() - 1
        }) as u32
    })
}

pub(crate) fn class() -> Option<String> {
    call(|host| host.event.class.clone())
}

pub(crate) fn message() -> Option<String> {
    call(|host| host.event.message.clone())
}

pub(crate) fn thread_name() -> String {
    call(|host| host.event.thread.clone())
}

pub(crate) fn frames() -> Vec<PeekedFrame> {
    call(|host| host.event.frames.clone())
}

pub(crate) fn add(key: u64, amount: i64) -> i64 {
    call(|host| {
        let counter = host.counters.entry(key).or_default();
        *counter = counter.wrapping_add(amount);
        *counter
    })
}

pub(crate) fn swap(key: u64, value: i64) -> i64 {
    call(|host| host.counters.insert(key, value).unwrap_or(0))
}

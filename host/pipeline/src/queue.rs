//! The bounded queue from application threads to the worker. A producer never waits.

use crate::frames::SPARES;
use crate::job::Job;
use crossbeam_queue::{ArrayQueue, SegQueue};
use crossbeam_utils::CachePadded;
use smallvec::SmallVec;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::Instant;

/// The most memory that waiting captures hold.
const MAX_BYTES: usize = 64 << 20;
/// Past this, the rest is kept for sites that have sent little.
const CROWDED_BYTES: usize = MAX_BYTES / 2;
/// What each site may still send while the queue is crowded.
const CROWDED_ALLOWANCE: u32 = 4;
const SITE_BUCKETS: usize = 4096;
/// A backlog of this size wakes the worker early.
const WAKING_BYTES: usize = 1 << 20;

pub(crate) struct Queue {
    /// Boxed, so that the queue's own blocks are small enough for the allocator's fast path.
    jobs: SegQueue<(Box<Option<Waiting>>, usize)>,
    /// Empty boxes, on their way back.
    spares: ArrayQueue<Box<Option<Waiting>>>,
    /// Of the captures that are waiting, or that the worker has not released yet.
    bytes: CachePadded<AtomicUsize>,
    sent_while_crowded: Box<[AtomicU32]>,
    worker: OnceLock<Thread>,
    is_parked: AtomicBool,
    has_overflowed: AtomicBool,
}

/// A job, with its text apart. Memory that another thread will free is slow, and short text needs none.
struct Waiting {
    job: Job,
    thread_name: Text,
    message: Option<Text>,
}

type Text = SmallVec<[u8; 32]>;

#[inline]
fn pack(text: String) -> Text {
    if text.len() <= 32 { text.as_bytes().into() } else { text.into_bytes().into() }
}

fn unpack(text: Text) -> String {
    String::from_utf8(text.into_vec()).unwrap_or_default()
}

impl Queue {
    pub(crate) fn new() -> Self {
        Self {
            jobs: SegQueue::new(),
            spares: ArrayQueue::new(SPARES),
            bytes: CachePadded::default(),
            sent_while_crowded: (0..SITE_BUCKETS).map(|_| AtomicU32::new(0)).collect(),
            worker: OnceLock::new(),
            is_parked: AtomicBool::new(false),
            has_overflowed: AtomicBool::new(false),
        }
    }

    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Acquire)
    }

    /// Asked before the stack is walked, so that a storm which outruns the worker costs little.
    #[inline]
    pub(crate) fn has_room(&self, site: impl FnOnce() -> u64) -> bool {
        match self.bytes() {
            ..CROWDED_BYTES => true,
            MAX_BYTES.. => false,
            _ => {
                let sent = &self.sent_while_crowded[site() as usize % SITE_BUCKETS];
                sent.load(Ordering::Relaxed) < CROWDED_ALLOWANCE
                    && sent.fetch_add(1, Ordering::Relaxed) < CROWDED_ALLOWANCE
            }
        }
    }

    #[inline]
    pub(crate) fn push(&self, mut job: Job) {
        job.capture.shrink();
        let size = job.bytes();
        let before = self.bytes.fetch_add(size, Ordering::SeqCst);
        let mut boxed = self.spares.pop().unwrap_or_default();
        let thread_name = pack(std::mem::take(&mut job.capture.thread.name));
        let message = job.capture.message.take().map(pack);
        *boxed = Some(Waiting { job, thread_name, message });
        self.jobs.push((boxed, size));
        // A worker that has had work lately looks again by itself, which saves a system call.
        if (self.is_parked.load(Ordering::SeqCst) && self.is_parked.swap(false, Ordering::SeqCst))
            || (before..before + size).contains(&WAKING_BYTES)
        {
            self.wake_worker();
        }
    }

    pub(crate) fn note_overflow(&self) {
        if !self.has_overflowed() {
            self.has_overflowed.store(true, Ordering::Relaxed);
        }
    }

    pub(crate) fn has_overflowed(&self) -> bool {
        self.has_overflowed.load(Ordering::Relaxed)
    }

    /// The job's size stays counted until it is released.
    pub(crate) fn pop(&self) -> Option<(Job, usize)> {
        let (mut boxed, size) = self.jobs.pop()?;
        let Waiting { mut job, thread_name, message } = boxed.take()?;
        (job.capture.thread.name, job.capture.message) = (unpack(thread_name), message.map(unpack));
        self.spares.push(boxed).ok();
        Some((job, size))
    }

    pub(crate) fn release(&self, size: usize) {
        let before = self.bytes.fetch_sub(size, Ordering::AcqRel);
        if before >= CROWDED_BYTES && before - size < CROWDED_BYTES {
            self.sent_while_crowded.iter().for_each(|sent| sent.store(0, Ordering::Relaxed));
        }
    }

    pub(crate) fn set_worker(&self, worker: Thread) {
        self.worker.set(worker).ok();
    }

    pub(crate) fn wake_worker(&self) {
        self.worker.get().inspect(|worker| worker.unpark());
    }

    /// Puts the worker to sleep until there is something to do, or a deadline.
    pub(crate) fn park(&self, until: Option<Instant>) {
        while self.spares.pop().is_some() {}
        self.is_parked.store(true, Ordering::SeqCst);
        if self.bytes.load(Ordering::SeqCst) == 0 {
            match until {
                Some(until) => {
                    thread::park_timeout(until.saturating_duration_since(Instant::now()))
                }
                None => thread::park(),
            }
        }
        self.is_parked.store(false, Ordering::SeqCst);
    }
}

//! A language plugin that is awake.

use crate::manifest::Manifest;
use crate::plugin::Plugin;
use stackglot_model::Purpose;
use stackglot_plan::{Plan, Read, Remembered};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A language plugin that is awake.
pub struct Guest {
    /// The plugin.
    pub plugin: Arc<dyn Plugin>,
    /// Its name, for records to share.
    pub name: Arc<str>,
    /// Each of its frames that needs more stands for one element of a list.
    pub has_pairs: bool,
    /// Its plan pairs frames with records, and it has never given one record two frames.
    keeps_pairs: AtomicBool,
    has_had_plan_error: AtomicBool,
    /// What its reads with `once` have copied.
    pub(crate) remembered: Option<Arc<Remembered>>,
}

/// Whether a capture of another thread may lack it.
pub(crate) fn is_optional(read: &Read) -> bool {
    read.frame.is_some() || read.exception.is_some()
}

impl Guest {
    pub(crate) fn new(plugin: Arc<dyn Plugin>) -> Self {
        let name = plugin.manifest().name.as_str().into();
        let Manifest { read, owners, variables, whole_stacks, .. } = plugin.manifest();
        let is_paired = read.values().any(Read::has_pairs);
        let has_pairs = is_paired && !whole_stacks;
        // Its rows are found by their places in the snapshot, which lacks the reads that are not granted.
        let keeps_pairs = (is_paired && !read.values().any(is_optional)).into();
        let has_once =
            [read, owners, variables].into_iter().flat_map(Plan::values).any(Read::has_once);
        let remembered = has_once.then(Arc::default);
        Self {
            plugin,
            name,
            has_pairs,
            keeps_pairs,
            remembered,
            has_had_plan_error: AtomicBool::new(false),
        }
    }

    #[inline]
    pub(crate) fn keeps_pairs(&self) -> bool {
        self.keeps_pairs.load(Ordering::Relaxed) && !self.plugin.is_set_aside()
    }

    pub(crate) fn stop_keeping_pairs(&self) {
        self.keeps_pairs.store(false, Ordering::Relaxed);
    }

    /// What it declares.
    #[inline]
    pub fn manifest(&self) -> &Manifest {
        self.plugin.manifest()
    }

    /// Whether application threads read the heap, and pass over throwables, as its manifest asks.
    #[inline]
    pub fn may_read_heap(&self) -> bool {
        self.plugin.grants().heap && !self.plugin.is_set_aside()
    }

    /// True once, so that the user is told of one error of its read plans and no more.
    pub fn is_first_plan_error(&self) -> bool {
        !self.has_had_plan_error.swap(true, Ordering::Relaxed)
    }

    pub(crate) fn reads_class_files(&self) -> bool {
        self.manifest().class_files && self.plugin.grants().class_files
    }

    /// The plans of its manifest, less the reads that it is not granted.
    pub(crate) fn plans(&self, forbids_locals: bool) -> Vec<(Purpose, Plan)> {
        let (Manifest { read, owners, variables, .. }, mut plans) = (self.manifest(), Vec::new());
        let has_locals = self.plugin.grants().locals;
        if !read.is_empty() {
            let mut read = read.clone();
            read.retain(|read| (has_locals && !forbids_locals) || read.frame.is_none());
            plans.extend([(Purpose::Frames, read.clone()), (Purpose::Site, read)]);
        }
        if !owners.is_empty() {
            plans.push((Purpose::Owners, owners.clone()));
        }
        if !variables.is_empty() && has_locals && !forbids_locals {
            plans.push((Purpose::Variables, variables.clone()));
        }
        plans
    }
}

//! Picks the virtual threads whose wall time one tick samples. They are found in the JDK's own sets, by reading
//! fields, so no Java code runs and the work does not grow with their number.

use stackglot_jvm::{HeapObject, JniHeap};
use stackglot_plan::Heap;

/// The threads that no executor has started.
const OF_THE_ROOT: &str =
    "jdk.internal.vm.ThreadContainers$RootContainer$TrackingRootContainer.VTHREADS";
/// Weak references to the executors.
const CONTAINERS: &str = "jdk.internal.vm.ThreadContainers.CONTAINER_REGISTRY";

/// About how many threads one tick picks, and the most if their number has just leapt.
const PICKS: u64 = 32;
const MAX_PICKS: usize = 256;
/// The most bins that one tick looks at: of threads, and of executors.
const MAX_BINS: u64 = 1024;
const MAX_CONTAINER_BINS: u64 = 128;
const MAX_IN_A_BIN: usize = 64;

/// It takes every so many bins of the sets, from a random one on.
#[derive(Default)]
pub(crate) struct Picker {
    /// How many threads there seemed to be at the last tick.
    threads: u64,
}

impl Picker {
    /// Each with the number of threads that it stands for.
    pub(crate) fn pick<'a>(&mut self, heap: &JniHeap<'a>) -> Vec<(HeapObject<'a>, u64)> {
        let table_in = |field| table(heap, heap.statics(field)?.first()?);
        let mut tables = Vec::from_iter(table_in(OF_THE_ROOT).map(|table| (table, 1)));
        if let Some(registry) = table_in(CONTAINERS) {
            let stride = (heap.length(Some(&registry)) as u64).div_ceil(MAX_CONTAINER_BINS).max(1);
            let containers =
                keys(heap, &registry, stride).filter_map(|it| heap.reference(&it, "referent"));
            let set = |it| {
                heap.reference(&it, "threads").or_else(|| heap.reference(&it, "virtualThreads"))
            };
            tables.extend(containers.filter_map(|it| Some((table(heap, &set(it)?)?, stride))));
        }
        let bins: u64 = tables.iter().map(|(table, _)| heap.length(Some(table)) as u64).sum();
        let stride = bins.div_ceil(MAX_BINS).max(self.threads.div_ceil(PICKS)).max(1);
        let all = tables.iter().flat_map(|(table, share)| {
            keys(heap, table, stride).map(move |thread| (thread, share * stride))
        });
        let picked = Vec::from_iter(all.take(MAX_PICKS));
        self.threads = picked.len() as u64 * stride;
        picked
    }
}

/// That of a `ConcurrentHashMap`'s set of keys.
fn table<'a>(heap: &JniHeap<'a>, set: &HeapObject<'a>) -> Option<HeapObject<'a>> {
    heap.reference(&heap.reference(set, "map")?, "table")
}

fn keys<'a>(
    heap: &JniHeap<'a>,
    table: &HeapObject<'a>,
    stride: u64,
) -> impl Iterator<Item = HeapObject<'a>> {
    let bins = (fastrand::u64(..stride)..heap.length(Some(table)) as u64).step_by(stride as usize);
    bins.filter_map(|bin| heap.element(table, bin as u32).into_object()).flat_map(|head| {
        // A bin that has become a tree has its list there.
        let first = heap.reference(&head, "first").unwrap_or(head);
        let nodes = std::iter::successors(Some(first), |node| heap.reference(node, "next"));
        nodes.take(MAX_IN_A_BIN).filter_map(|node| heap.reference(&node, "key"))
    })
}

//! The first elements of the JDK's collections, in the order of their iterators, from their fields.
//!
//! Another thread may be changing one, so every loop is bounded and a missing part ends it.

use stackglot_plan::{Heap, Shape, Value};
use std::iter::successors;

/// How many slots of a hash table are looked at.
const MAX_SLOTS: u32 = 4096;
const MAX_WRAPPERS: u32 = 4;

type Entry<O> = [Value<O>; 2];

/// What a collection holds. The flag says that it has more.
pub enum Contents<O> {
    /// Of a list, a set or a queue.
    Elements(Vec<Value<O>>, bool),
    /// Of a map.
    Entries(Vec<Entry<O>>, bool),
}

/// At most `max` elements. `None` for an object that is none of the collections that are known.
pub fn contents<H: Heap>(heap: &H, object: &H::Object, max: usize) -> Option<Contents<H::Object>> {
    Reader { heap, max }.read(object, MAX_WRAPPERS)
}

struct Reader<'h, H> {
    heap: &'h H,
    max: usize,
}

impl<H: Heap> Reader<'_, H> {
    fn read(&self, it: &H::Object, wrappers: u32) -> Option<Contents<H::Object>> {
        let heap = self.heap;
        let is = |class: &str| heap.is_instance(it, &format!("java.util.{class}"));
        let (link, number) =
            (|name| heap.reference(it, name), |name| heap.integer(it, name)?.try_into().ok());
        let inner = |name| self.read(&link(name)?, wrappers.checked_sub(1)?);
        let keys = |name| match inner(name)? {
            Contents::Entries(all, has_more) => {
                Some(Contents::Elements(all.into_iter().map(|[key, _]| key).collect(), has_more))
            }
            Contents::Elements(..) => None,
        };
        // Most objects are none of them.
        let families =
            ["AbstractCollection", "AbstractMap", "Hashtable", "concurrent.CopyOnWriteArrayList"];
        if !families.into_iter().any(is) {
            let wrappers = [
                ("UnmodifiableCollection", "c"),
                ("SynchronizedCollection", "c"),
                ("UnmodifiableMap", "m"),
                ("SynchronizedMap", "m"),
            ];
            return inner(
                wrappers.into_iter().find(|(class, _)| is(&format!("Collections${class}")))?.1,
            );
        }
        let pair = |node: H::Object, value| [heap.field(&node, "key"), heap.field(&node, value)];
        if is("ArrayList") || is("Vector") {
            let count = number("size").or_else(|| number("elementCount"))?;
            self.elements(self.slots(link("elementData")).take(count))
        } else if is("Arrays$ArrayList") {
            self.elements(self.slots(link("a")))
        } else if is("concurrent.CopyOnWriteArrayList") {
            self.elements(self.slots(link("array")))
        } else if is("ImmutableCollections$ListN") {
            self.elements(self.slots(link("elements")))
        } else if is("ImmutableCollections$SetN") {
            self.elements(self.objects(link("elements")).map(Value::Object))
        } else if is("PriorityQueue") {
            self.elements(self.slots(link("queue")).take(number("size")?))
        } else if is("ImmutableCollections$List12") || is("ImmutableCollections$Set12") {
            // A bare `Object` stands for no second element.
            let second = link("e1").filter(|it| !self.is_exactly(it, "java.lang.Object"));
            self.elements(link("e0").into_iter().chain(second).map(Value::Object))
        } else if is("Collections$SingletonList") || is("Collections$SingletonSet") {
            self.elements([heap.field(it, "element")].into_iter())
        } else if is("Collections$EmptyList") || is("Collections$EmptySet") {
            self.elements([].into_iter())
        } else if is("LinkedList") {
            self.elements(self.chain(link("first"), "next").map(|node| heap.field(&node, "item")))
        } else if is("ArrayDeque") {
            let (array, head): (_, usize) = (link("elements")?, number("head")?);
            let Shape::Array(length @ 1..) = heap.shape(&array) else { return None };
            let slots = (0..length)
                .map(|at| heap.element(&array, ((head + at as usize) % length as usize) as u32));
            self.elements(slots.take_while(|it| matches!(it, Value::Object(_))))
        } else if is("HashSet") || is("concurrent.ConcurrentHashMap$KeySetView") {
            keys("map")
        } else if is("TreeSet") || is("Collections$SetFromMap") {
            keys("m")
        } else if is("RegularEnumSet") {
            let (bits, all) =
                (heap.integer(it, "elements")?, self.slots(link("universe")).zip(0..64));
            self.elements(all.filter(|(_, bit)| bits >> bit & 1 == 1).map(|(value, _)| value))
        } else if is("LinkedHashMap") {
            self.entries(
                self.chain(link("head"), "after").map(|node| pair(node, "value")),
                number("size"),
            )
        } else if is("Properties") && link("map").is_some() {
            inner("map")
        } else if is("HashMap") || is("Hashtable") {
            let nodes =
                self.objects(link("table")).flat_map(|first| self.chain(Some(first), "next"));
            self.entries(
                nodes.map(|node| pair(node, "value")),
                number("size").or_else(|| number("count")),
            )
        } else if is("concurrent.ConcurrentHashMap") {
            let first = |bin| heap.reference(&bin, "first").or(Some(bin));
            let nodes = self.objects(link("table")).flat_map(|bin| self.chain(first(bin), "next"));
            let entries = nodes
                .map(|node| pair(node, "val"))
                .filter(|[key, _]| matches!(key, Value::Object(_)));
            self.entries(entries, number("baseCount"))
        } else if is("TreeMap") {
            let (mut path, mut next) = (Vec::new(), link("root"));
            let nodes = std::iter::from_fn(|| {
                path.extend(self.chain(next.take(), "left").take(64));
                path.pop().inspect(|node| next = heap.reference(node, "right"))
            });
            self.entries(nodes.map(|node| pair(node, "value")), number("size"))
        } else if is("EnumMap") {
            let all = self.slots(link("keyUniverse")).zip(self.slots(link("vals")));
            let unmasked = |value| match value {
                Value::Object(it) if self.is_exactly(&it, "java.util.EnumMap$1") => Value::Null,
                value => value,
            };
            self.entries(
                all.filter(|(_, it)| matches!(it, Value::Object(_)))
                    .map(|(key, it)| [key, unmasked(it)]),
                None,
            )
        } else if is("ImmutableCollections$MapN") {
            let mut objects = self.objects(link("table")).map(Value::Object);
            self.entries(
                std::iter::from_fn(|| Some([objects.next()?, objects.next()?])),
                number("size"),
            )
        } else if is("ImmutableCollections$Map1") {
            self.entries([["k0", "v0"].map(|name| heap.field(it, name))].into_iter(), None)
        } else if is("Collections$SingletonMap") {
            self.entries([["k", "v"].map(|name| heap.field(it, name))].into_iter(), None)
        } else {
            is("Collections$EmptyMap").then(|| Contents::Entries(Vec::new(), false))
        }
    }

    fn is_exactly(&self, object: &H::Object, class: &str) -> bool {
        let mut name = Vec::new();
        self.heap.append_class_name(object, &mut name);
        name == class.as_bytes()
    }

    fn slots(&self, array: Option<H::Object>) -> impl Iterator<Item = Value<H::Object>> {
        let slot = move |index| {
            Some(self.heap.element(array.as_ref()?, index))
                .filter(|it| !matches!(it, Value::Missing))
        };
        (0..MAX_SLOTS).map_while(slot)
    }

    fn objects(&self, array: Option<H::Object>) -> impl Iterator<Item = H::Object> {
        self.slots(array).filter_map(Value::into_object)
    }

    fn chain(
        &self,
        first: Option<H::Object>,
        next: &'static str,
    ) -> impl Iterator<Item = H::Object> {
        successors(first, move |node| self.heap.reference(node, next)).take(MAX_SLOTS as usize)
    }

    fn elements(
        &self,
        mut all: impl Iterator<Item = Value<H::Object>>,
    ) -> Option<Contents<H::Object>> {
        Some(Contents::Elements(all.by_ref().take(self.max).collect(), all.next().is_some()))
    }

    /// `size` is what the map says of itself, since only the start of a large table is looked at.
    fn entries(
        &self,
        mut all: impl Iterator<Item = Entry<H::Object>>,
        size: Option<usize>,
    ) -> Option<Contents<H::Object>> {
        let first: Vec<_> = all.by_ref().take(self.max).collect();
        let has_more = size.is_some_and(|size| size > first.len()) || all.next().is_some();
        Some(Contents::Entries(first, has_more))
    }
}

//! Read plans over a made-up heap.

use stackglot_model::{PlanError, Purpose};
use stackglot_plan::*;
use std::ops::Range;

#[derive(Clone)]
enum Slot {
    Null,
    Int(i64),
    Ref(usize),
}

enum Object {
    Plain(Vec<(&'static str, Slot)>),
    Array(Vec<Slot>),
    Bytes(&'static [u8]),
    Text(&'static str),
}

/// Object 0 is the thread local.
struct Toy(Vec<Object>);

fn value(slot: Option<&Slot>) -> Value<usize> {
    match slot {
        None => Value::Missing,
        Some(Slot::Null) => Value::Null,
        Some(Slot::Int(number)) => Value::Int(*number),
        Some(Slot::Ref(object)) => Value::Object(*object),
    }
}

impl Heap for Toy {
    type Object = usize;

    fn thread(&self) -> Option<usize> {
        None
    }

    fn thread_locals(&self, _: &str) -> Option<Roots<usize>> {
        Some(vec![0].into())
    }

    fn epoch(&self) -> Option<u64> {
        Some(0)
    }

    fn field(&self, object: &usize, name: &str) -> Value<usize> {
        let Object::Plain(fields) = &self.0[*object] else { return Value::Missing };
        value(fields.iter().find(|(field, _)| *field == name).map(|(_, slot)| slot))
    }

    fn element(&self, array: &usize, index: u32) -> Value<usize> {
        let Object::Array(slots) = &self.0[*array] else { return Value::Missing };
        value(slots.get(index as usize))
    }

    fn shape(&self, object: &usize) -> Shape {
        match &self.0[*object] {
            Object::Plain(_) => Shape::Plain,
            Object::Array(slots) => Shape::Array(slots.len() as u32),
            Object::Bytes(bytes) => Shape::Bytes(bytes.len() as u32),
            Object::Text(_) => Shape::Text,
        }
    }

    fn address(&self, object: &usize) -> Option<usize> {
        Some(8 + object)
    }

    fn same(&self, a: &usize, b: &usize) -> bool {
        a == b
    }

    fn is_instance(&self, _: &usize, class: &str) -> bool {
        class == "Toy"
    }

    fn line_at(&self, _: &usize, index: u32) -> Option<u32> {
        Some(100 + index)
    }

    fn identity(&self, object: &usize) -> Option<u32> {
        Some(*object as u32)
    }

    fn class_id(&self, _: &usize) -> Option<i64> {
        Some(7)
    }

    fn append_class_name(&self, _: &usize, out: &mut Vec<u8>) {
        out.extend(b"Toy");
    }

    fn append_text(&self, text: &usize, max: u32, out: &mut Vec<u8>) -> bool {
        let Object::Text(text) = &self.0[*text] else { panic!("not text") };
        out.extend(text.bytes().take(max as usize));
        text.len() > max as usize
    }

    fn append_bytes(&self, array: &usize, range: Range<u32>, out: &mut Vec<u8>) {
        let Object::Bytes(bytes) = &self.0[*array] else { panic!("not bytes") };
        out.extend(&bytes[range.start as usize..range.end as usize]);
    }
}

/// Decodes by the table in `snapshot.rs`, into a short notation in which `~` marks a cut.
fn show(bytes: &mut &[u8]) -> String {
    let mut take = |count: usize| bytes.split_off(..count).unwrap();
    let tag = take(1)[0];
    match tag {
        0 => return "missing".into(),
        1 => return "null".into(),
        2 => return i64::from_le_bytes(take(8).try_into().unwrap()).to_string(),
        _ => {}
    }
    let size = u32::from_le_bytes(take(4).try_into().unwrap());
    let mut body = take(size as usize);
    let mut parts = Vec::new();
    while matches!(tag & 0x7f, 7 | 8) && !body.is_empty() {
        if tag == 8 {
            body = &body[1 + body[0] as usize..];
        }
        parts.push(show(&mut body));
    }
    let text = match tag & 0x7f {
        7 => format!("[{}]", parts.join(" ")),
        8 => parts.join(","),
        _ => String::from_utf8_lossy(body).into_owned(),
    };
    if tag & 0x80 == 0 { text } else { text + "~" }
}

fn run(heap: &Toy, read: &str, extent: Extent) -> (String, Option<PlanError>) {
    let plan: Plan = toml::from_str(&format!("[it]\nthread_local = 'Toy'\n{read}")).unwrap();
    let (snapshot, error) = copy(heap, &plan, None, extent);
    (show(&mut snapshot.0.as_slice()), error)
}

fn sample() -> Toy {
    use Slot::{Int, Null, Ref};
    Toy(vec![
        Object::Plain(vec![
            ("items", Ref(1)),
            ("top", Int(1)),
            ("bottom", Int(-1)),
            ("name", Ref(2)),
            ("code", Ref(3)),
            ("none", Null),
        ]),
        Object::Array(vec![Int(10), Ref(2), Ref(0)]),
        Object::Text("hello"),
        Object::Bytes(b"abcdef"),
    ])
}

#[test]
fn paths_and_slices_copy_what_they_name() {
    for (read, expected) in [
        ("path = 'name'", "hello"),
        ("path = 'name'\nmax = 2", "he~"),
        ("path = 'label|name'", "hello"),
        ("path = 'none.x|name'", "null"),
        ("all = true\npath = 'name'", "[hello]"),
        ("path = 'label'", "missing"),
        ("path = 'items.2.@class'", "Toy"),
        ("path = 'name.@class-id'", "7"),
        ("path = 'name.@id'", "2"),
        ("path = 'label ?? none.x ?? name'", "hello"),
        ("path = 'label ?? none'", "null"),
        ("slice = { array = 'code', start = 'top+2', last = 'bottom + 5' }", "de"),
        ("slice = { array = 'code', start = 'top-1', length = 1 }", "a"),
        ("path = 'items'\nseek = { by = '2', until = 'name' }\nfields = { n = 'top' }", "1"),
        ("seek = { by = 'items.2', until = 'none' }", "null"),
        ("line = { text = 'name', offset = ['top', 'bottom'], mask = 3 }", "104"),
        ("line = { text = 'none', offset = ['top'] }", "missing"),
        ("path = 'items'", "[10 hello Toy]"),
        ("slice = { array = 'items', last = 'top', reverse = true }", "[hello 10]"),
        ("slice = { array = 'items', last = 'bottom' }", "[]"),
        ("slice = { array = 'items', length = 4 }", "missing"),
        ("slice = { array = 'items' }\nmax = 1", "[10]~"),
        ("slice = { array = 'code', start = 'top', length = 2 }", "bc"),
        ("fields = { a = 'top', b = { path = 'items.1' } }", "1,hello"),
    ] {
        assert_eq!(run(&sample(), read, Extent::Whole), (expected.into(), None), "{read}");
    }
}

#[test]
fn a_distinct_slice_lists_a_run_of_one_object_once() {
    let slots = [1, 1, 1, 2, 2, 1].map(Slot::Ref);
    let heap = Toy(vec![Object::Array(slots.into()), Object::Text("a"), Object::Text("b")]);
    assert_eq!(run(&heap, "slice = { distinct = true }\nmax = 3", Extent::Whole).0, "[a b a]");
}

#[test]
fn a_chain_goes_on_from_each_element_of_a_branch() {
    let link = |n, next| Object::Plain(vec![("n", Slot::Int(n)), ("next", next)]);
    let fork = Object::Plain(vec![("n", Slot::Int(1)), ("all", Slot::Ref(2))]);
    let heap = Toy(vec![
        link(0, Slot::Ref(1)),
        fork,
        Object::Array(vec![Slot::Ref(3), Slot::Ref(4)]),
        link(3, Slot::Null),
        link(4, Slot::Ref(1)),
    ]);
    let read = "chain = 'next'\nbranch = { array = 'all', reverse = true }\nfields.n = 'n'";
    assert_eq!(run(&heap, read, Extent::Whole), ("[0 1 4 1 3]".to_owned(), None));
}

#[test]
fn what_is_read_once_is_a_key_to_its_first_copy() {
    let remembered = std::sync::Arc::new(Remembered::default());
    let reads =
        toml::from_str("it = { thread_local = 'Toy', path = 'name', once = true }").unwrap();
    let plan = GuestPlan {
        guest: 0,
        purpose: Purpose::Frames,
        reads,
        remembered: Some(remembered.clone()),
    };
    let first = plan.read(&sample(), None, None, None).snapshot;
    let mut changed = sample();
    changed.0[2] = Object::Text("later");
    let mut second = plan.read(&changed, None, None, None).snapshot;
    assert_eq!(first, second);
    remembered.complete(&mut second);
    let copies = second.root().unwrap().get("@once").unwrap();
    assert_eq!(show(&mut copies.items().nth(1).unwrap().bytes()), "hello");
}

#[test]
fn parts_and_numbers_are_written_out() {
    let parts = toml::from_str("text = { path = 'b|c', max = 3 }\nloop.use = 'loop'").unwrap();
    let expand = |text| {
        let mut plan: Plan = toml::from_str(text).unwrap();
        Parts::new(&parts).expand(&mut plan).map(|()| toml::to_string(&plan).unwrap())
    };
    let expected = "[v1]\npath = \"a1.b|a1.c\"\nmax = 3\n\n[v2]\npath = \"a2.b|a2.c\"\nmax = 3\n";
    assert_eq!(
        expand("'v#' = { numbered = [1, 2], path = 'a#', use = 'text' }").unwrap(),
        expected
    );
    assert!(expand("it.use = 'loop'").unwrap_err().contains("uses itself"));
    assert!(expand("it.use = 'txt'").unwrap_err().contains("no table [parts.txt]"));
}

#[test]
fn the_top_extent_takes_what_tells_sites_apart() {
    assert_eq!(run(&sample(), "path = 'items'", Extent::Top).0, "[10]~");
    assert_eq!(run(&sample(), "path = 'items'\ntop = 2", Extent::Top).0, "[10 hello]~");
    assert_eq!(run(&sample(), "path = 'items'\npaired = true", Extent::Rows(2)).0, "[10 hello]~");
    assert!(!run(&sample(), "path = 'items'", Extent::Rows(2)).0.ends_with('~'));
    assert_eq!(run(&sample(), "path = 'name.@id'", Extent::Top).0, "0");
}

#[test]
fn a_value_of_another_type_is_missing_and_reported() {
    for read in [
        "path = 'top.x'",
        "path = 'top'\nchain = 'x'",
        "slice = { array = 'name' }",
        "slice = { array = 'items', last = 'name' }",
    ] {
        let expected = ("missing".into(), Some(PlanError::WrongType));
        assert_eq!(run(&sample(), read, Extent::Whole), expected, "{read}");
    }
}

#[test]
fn a_chain_lists_each_link_once_whatever_the_shape_of_its_loop() {
    for length in 1..20 {
        for back_to in (0..length).map(Some).chain([None]) {
            let link = |index: usize| {
                let next = if index + 1 < length { Some(index + 1) } else { back_to };
                let next = next.map_or(Slot::Null, Slot::Ref);
                Object::Plain(vec![("n", Slot::Int(index as i64)), ("next", next)])
            };
            let heap = Toy((0..length).map(link).collect());
            let numbers: Vec<_> = (0..length).map(|n| n.to_string()).collect();
            let expected = format!("[{}]{}", numbers.join(" "), back_to.map_or("", |_| "~"));
            let found = run(&heap, "chain = 'next'\nfields = { n = 'n' }", Extent::Whole);
            assert_eq!(found, (expected, back_to.map(|_| PlanError::Cycle)));
        }
    }
}

#[test]
fn nested_lists_stop_at_the_limits() {
    let heap = Toy(vec![Object::Array(vec![Slot::Ref(0); 10_000])]);
    let (text, error) =
        run(&heap, "slice = {}\nfields.a = { slice = {}, fields.b.slice = {} }", Extent::Whole);
    assert_eq!(error, Some(PlanError::TooMuch));
    assert!(text.ends_with('~') && text.len() < MAX_SNAPSHOT);
}

#[test]
fn a_guests_plans_give_state_that_says_whose_it_is_and_what_went_wrong() {
    let plan = |guest, purpose, read: &str| GuestPlan {
        guest,
        purpose,
        reads: toml::from_str(&format!("[it]\n{read}")).unwrap(),
        remembered: None,
    };
    let items = "slice = { array = 'items' }\ntop = 1";
    let plans = [
        plan(0, Purpose::Frames, items),
        plan(0, Purpose::Site, items),
        plan(1, Purpose::Frames, "slice = { array = 'name' }"),
    ];
    let states = plans.iter().map(|plan| plan.read(&sample(), Some(&0), None, None));
    let states: Vec<_> =
        states.map(|it| (it.guest, show(&mut it.snapshot.0.as_slice()), it.error)).collect();
    let expected = [
        (0, "[10 hello Toy]", None),
        (0, "[10]~", None),
        (1, "missing", Some(PlanError::WrongType)),
    ];
    assert_eq!(states, expected.map(|(guest, text, error)| (guest, text.to_owned(), error)));
}

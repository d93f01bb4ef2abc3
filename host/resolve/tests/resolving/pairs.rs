//! What is remembered of paired records, and of whole stacks, against the plugin's own answers.

use crate::fakes::{capture, text};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use stackglot_model::{
    Block, Capture, Frame, Function, Grants, GuestState, HostFrame, MethodId, Methods, Purpose,
    Snapshot, View,
};
use stackglot_resolve::{
    Edit, Failed, LocalsSettings, Manifest, Plugin, Resolver, Role, Show, resolve,
};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Each `interpret` frame shows its record's line, and an `unreadable` one has no record.
struct Lines {
    manifest: Manifest,
    transforms: AtomicU64,
    /// It adds its count of calls to each line.
    is_fickle: bool,
}

impl Plugin for Lines {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn grants(&self) -> Grants {
        Grants { heap: true, ..Grants::default() }
    }

    fn classify(&self, methods: &Arc<dyn Methods>, method: MethodId) -> Result<Role, Failed> {
        Ok(if &*methods.get(method).unwrap().name == "hide" { Role::Hide } else { Role::NeedsMore })
    }

    fn transform(
        &self,
        methods: &Arc<dyn Methods>,
        frames: &[HostFrame],
        state: &Snapshot,
    ) -> Result<Vec<Edit>, Failed> {
        let drift = self.transforms.fetch_add(1, Relaxed) as u32 * u32::from(self.is_fickle);
        let (mut rows, mut edits) =
            (state.root().unwrap().fields().next().unwrap().items(), Vec::new());
        for (index, frame) in frames.iter().enumerate() {
            let show = match &*methods.get(frame.method()).unwrap().name {
                "unreadable" => Show::Nothing,
                "interpret" => {
                    let Some(row) = rows.next() else { return Ok(Vec::new()) };
                    let line = u32::from(row.fields().next().unwrap().bytes()[1]) + drift;
                    let function = Function::java("f".into(), None);
                    Show::Guest(Frame { function, line: Some(line), unresolved: false })
                }
                _ => continue,
            };
            edits.push(Edit { index, show });
        }
        Ok(if rows.next().is_some() { Vec::new() } else { edits })
    }
}

fn start(is_fickle: bool) -> (Arc<Lines>, Resolver) {
    let manifest = "name = 'toy'\nlanguage = 'toy'\nowns.classes = ['toy.*']\n\
        read.calls = { thread_local = 'toy.State', chain = 'next', paired = true, fields = { line = 'line', own = '@id' } }";
    let manifest = Manifest::parse(manifest).unwrap();
    let plugin = Arc::new(Lines { manifest, transforms: AtomicU64::new(0), is_fickle });
    (plugin.clone(), Resolver::new([plugin as Arc<dyn Plugin>], LocalsSettings::default()))
}

fn with_lines(stack: &str, lines: &[u8]) -> Capture {
    static IDENTITY: AtomicU64 = AtomicU64::new(0);
    let mut snapshot = Snapshot::default();
    let root = snapshot.open(Block::Record);
    snapshot.field_name("calls");
    let list = snapshot.open(Block::List);
    for line in lines {
        let row = snapshot.open(Block::Record);
        for (name, value) in
            [("line", (*line).into()), ("own", IDENTITY.fetch_add(1, Relaxed) as i64)]
        {
            snapshot.field_name(name);
            snapshot.int(value);
        }
        snapshot.close(row, false);
    }
    snapshot.close(list, false);
    snapshot.close(root, false);
    let state = GuestState { guest: 0, purpose: Purpose::Frames, snapshot, error: None };
    Capture { states: vec![state], ..capture(stack) }
}

fn show(resolver: &Resolver, capture: &Capture) -> String {
    text(&resolve(resolver, capture, View::Mixed, u32::MAX).frames)
}

#[test]
fn known_lines_in_a_new_stack_take_no_call_unless_the_counts_differ() {
    let (plugin, resolver) = start(false);
    let calls = |count| "hide hide interpret hide hide unreadable ".repeat(count) + "hide";
    assert_eq!(show(&resolver, &with_lines(&calls(2), &[1, 2])), "f:1 f:2");
    assert_eq!(show(&resolver, &with_lines(&calls(4), &[2, 2, 1, 2])), "f:2 f:2 f:1 f:2");
    assert_eq!(plugin.transforms.load(Relaxed), 1);
    for lines in [&[1, 2][..], &[]] {
        assert_eq!(show(&resolver, &with_lines(&calls(1), lines)), "interpret:10? unreadable:11?");
    }
}

#[test]
fn a_plugin_that_gives_one_record_two_frames_is_always_asked() {
    let (_, resolver) = start(true);
    let shown = [&[1, 2], &[1, 3], &[1, 2]]
        .map(|it| show(&resolver, &with_lines("interpret interpret", it)));
    assert_eq!(shown, ["f:1 f:2", "f:2 f:4", "f:3 f:4"]);
}

#[test]
fn a_stack_that_keeps_coming_is_shared_and_still_has_each_view_and_depth() {
    let ((_, resolver), capture) = (start(false), with_lines("interpret main interpret", &[1, 2]));
    let whole = [(); 3].map(|()| resolve(&resolver, &capture, View::Mixed, 9).frames);
    assert!(whole[2].id().is_some() && whole[2].id() == whole[1].id());
    let top = resolve(&resolver, &capture, View::Mixed, 2);
    assert_eq!((&*text(&top.frames), top.truncated), ("f:1 main:1", true));
    assert_eq!(text(&resolve(&resolver, &capture, View::Guest, 9).frames), "f:1 f:2");
    assert_eq!(show(&resolver, &capture), "f:1 main:1 f:2");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: RngSeed::Fixed(16),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_has_come_before_changes_no_answer(
        stacks in prop::collection::vec(
            (
                prop::collection::vec(prop::sample::select(vec!["interpret", "unreadable", "hide"]), 0..5),
                prop::collection::vec(1..3_u8, 0..3),
            ),
            60,
        ),
    ) {
        let (_, resolver) = start(false);
        let (plugin, _) = start(false);
        for (names, lines) in stacks {
            let capture = with_lines(&names.join(" "), &lines);
            let fresh = Resolver::new([plugin.clone() as Arc<dyn Plugin>], LocalsSettings::default());
            prop_assert_eq!(show(&resolver, &capture), show(&fresh, &capture));
        }
    }
}

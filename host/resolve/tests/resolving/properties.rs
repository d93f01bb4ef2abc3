//! Every shortcut agrees with resolving the whole stack.

use crate::fakes::{METHODS, Toy, capture, resolver};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use stackglot_model::{Capture, View};
use stackglot_resolve::{Plugin, Recording, Scan, resolve};
use std::sync::Arc;

fn stacks() -> impl Strategy<Value = String> {
    let names = METHODS.map(|method| method.rsplit('.').next().unwrap()).to_vec();
    prop::collection::vec(prop::sample::select(names), 0..12).prop_map(|names| names.join(" "))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(13),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_walk_that_stops_early_gives_the_same_frames(
        stack in stacks(),
        known in stacks(),
        view in prop::sample::select(vec![View::Mixed, View::Guest, View::Host]),
        depth in 0..4_u32,
    ) {
        let (resolver, whole) = (resolver(&[&Toy::new("toy", 0)]), capture(&stack));
        let roles = resolver.roles(&*whole.methods);
        resolver.classify(&roles, &capture(&known));
        let scan = Scan { frames: &whole.frames, methods: &*whole.methods, roles: Some(&roles) };
        if let Some(count) = scan.covering(view, depth) {
            let part = Capture { frames: whole.frames[..count].into(), ..whole.clone() };
            let [part, whole] = [&part, &whole].map(|it| resolve(&resolver, it, view, depth));
            prop_assert!(whole.truncated);
            prop_assert_eq!(part.frames, whole.frames);
        }
    }

    #[test]
    fn the_first_guest_frame_is_that_of_the_guest_view(stack in stacks()) {
        let (resolver, capture) = (resolver(&[&Toy::new("toy", 0)]), capture(&stack));
        let first = resolve(&resolver, &capture, View::Guest, 1).frames;
        let roles = resolver.roles(&*capture.methods);
        let scan = Scan { frames: &capture.frames, methods: &*capture.methods, roles: Some(&roles) };
        match scan.first_guest(0, &resolver.guests) {
            Some(known) => prop_assert_eq!(known, first.last().cloned()),
            None => prop_assert!(!stack.starts_with("rename")),
        }
    }

    #[test]
    fn a_recording_replays_as_its_capture_resolves(stack in stacks()) {
        let (toy, capture) = (Toy::new("toy", 0), capture(&stack));
        let resolver = resolver(&[&toy]);
        let line = serde_json::to_string(&Recording::new(&resolver, &capture, "Boom")).unwrap();
        let (_, replayed) = Recording::parse(&line).unwrap().replay(&[toy as Arc<dyn Plugin>]);
        let resolved = resolve(&resolver, &capture, View::Mixed, u32::MAX);
        prop_assert_eq!((replayed.frames, replayed.failed), (resolved.frames, resolved.failed));
    }
}

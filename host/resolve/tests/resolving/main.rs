//! The resolver, with made-up plugins and stacks.

mod fakes;
mod pairs;
mod properties;

use fakes::{Toy, capture, resolver, state, text};
use stackglot_model::locals::Local;
use stackglot_model::{Capture, Context, Frame, Function, Lock, LockState, Purpose, View};
use stackglot_resolve::{Plugin, Resolution, resolve};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

fn show_with(toy: &Arc<Toy>, capture: &Capture, view: View) -> String {
    text(&resolve(&resolver(&[toy]), capture, view, u32::MAX).frames)
}

fn show(stack: &str) -> String {
    show_with(&Toy::new("toy", 0), &capture(stack), View::Mixed)
}

#[test]
fn each_view_shows_its_own_frames() {
    let (toy, capture) = (Toy::new("toy", 0), capture("keep hide rename lambda interpret main"));
    assert_eq!(show_with(&toy, &capture, View::Host), "keep:5 hide:6 rename:7 interpret:10 main:1");
    assert_eq!(toy.calls(), 0);
    let guest = "f@a.toy:7 inner@b.toy:70 outer@b.toy:80";
    assert_eq!(show_with(&toy, &capture, View::Guest), guest);
    assert_eq!(show_with(&toy, &capture, View::Mixed), format!("keep:5 {guest} main:1"));
}

#[test]
fn a_builtin_has_its_callers_location_but_not_across_an_unresolved_frame() {
    assert_eq!(show("builtin builtin main rename"), "map@a.toy:7 map@a.toy:7 main:1 f@a.toy:7");
    assert_eq!(show("builtin interpret"), "map@b.toy:70 inner@b.toy:70 outer@b.toy:80");
    assert_eq!(show("builtin unreadable rename"), "map unreadable:11? f@a.toy:7");
}

#[test]
fn a_frame_that_only_passes_a_call_on_is_hidden() {
    assert_eq!(show("rename forward"), "f@a.toy:7");
    assert_eq!(show("main forward"), "main:1 g@a.toy");
    assert_eq!(show("keep invoke invoke hide invoke main"), "keep:5 invoke:3 main:1");
    assert_eq!(show("hide call keep call main"), "keep:5 call:4 main:1");
}

#[test]
fn a_plugin_is_asked_once_for_each_method_and_once_for_each_capture_that_needs_more() {
    let toy = Toy::new("toy", 0);
    let (resolver, compiled) = (resolver(&[&toy]), capture("rename hide rename main"));
    (0..3).for_each(|_| drop(resolve(&resolver, &compiled, View::Mixed, 9)));
    assert_eq!(toy.calls(), 2);

    let interpreted = capture("interpret hide");
    let roles = resolver.roles(&*interpreted.methods);
    let mut resolution = Resolution::new(&resolver, &roles, &interpreted);
    assert_eq!(resolution.frames(View::Guest).len(), 2);
    assert_eq!(text(&resolution.resolve(View::Mixed, 1).frames), "inner@b.toy:70");
    assert_eq!(toy.calls(), 4);
}

#[test]
fn frames_that_a_plugin_cannot_name_are_unresolved_and_never_guessed() {
    assert_eq!(show("fail rename"), "fail:12? f@a.toy:7");
    let (toy, stack) = (Toy::new("toy", 0), capture("interpret hide rename main"));
    let stateless = Capture { states: Vec::new(), ..stack.clone() };
    assert_eq!(show_with(&toy, &stateless, View::Guest), "interpret:10? f@a.toy:7");

    toy.fails_to_transform.store(true, Relaxed);
    let resolved = resolve(&resolver(&[&toy]), &stack, View::Mixed, 9);
    assert_eq!(text(&resolved.frames), "interpret:10? hide:6? rename:7? main:1");
    assert!(resolved.failed && resolved.guests.is_empty());
    toy.is_set_aside.store(true, Relaxed);
    assert_eq!(show_with(&toy, &capture("rename"), View::Guest), "rename:7?");
}

#[test]
fn the_plugin_with_the_higher_priority_takes_a_method() {
    let resolver = resolver(&[&Toy::new("low", 0), &Toy::new("high", 1)]);
    let resolved = resolve(&resolver, &capture("rename"), View::Mixed, 9);
    assert_eq!((&*resolved.frames[0].function.lang, &*resolved.guests), ("high", &[0][..]));
}

#[test]
fn a_stack_is_truncated_by_the_depth_or_by_its_walk() {
    let (resolver, whole) = (resolver(&[&Toy::new("toy", 0)]), capture("rename hide main"));
    let is_truncated = |capture, depth| resolve(&resolver, capture, View::Mixed, depth).truncated;
    let cut = Capture { is_whole: false, ..whole.clone() };
    assert_eq!(
        [is_truncated(&whole, 1), is_truncated(&whole, 2), is_truncated(&cut, 9)],
        [true, false, true]
    );
}

#[test]
fn contexts_go_above_the_frames_that_pushed_them() {
    let function = Function::java("job".into(), None);
    let frames = vec![Frame { function, line: None, unresolved: false }];
    let contexts = vec![(1, Arc::new(Context { frames, anchor: None }))];
    let (toy, capture) = (Toy::new("toy", 0), Capture { contexts, ..capture("keep main") });
    assert_eq!(show_with(&toy, &capture, View::Mixed), "keep:5 job main:1");
    assert_eq!(show_with(&toy, &capture, View::Host), "keep:5 main:1");
}

#[test]
fn a_hidden_frames_lock_goes_to_its_nearest_shown_caller() {
    let lock = Lock { state: LockState::Held, class: "Queue".into(), id: 1, owner: None };
    let capture =
        Capture { locks: vec![(1, lock.clone())], ..capture("interpret hide rename main") };
    let locks =
        |depth| resolve(&resolver(&[&Toy::new("toy", 0)]), &capture, View::Mixed, depth).locks;
    assert_eq!([locks(3), locks(2)], [vec![(2, lock)], vec![]]);
}

#[test]
fn guest_variables_go_to_their_frames_with_inner_scopes_and_secrets_applied() {
    let (resolver, mut capture) = (resolver(&[&Toy::new("toy", 0)]), capture("interpret main"));
    capture.slots = Some(Arc::default());
    capture.states.push(state(Purpose::Variables));
    let roles = resolver.roles(&*capture.methods);
    let mut resolution = Resolution::new(&resolver, &roles, &capture);
    let mut resolved = resolution.resolve(View::Mixed, 9);
    resolution.add_locals(&mut resolved, &|name| name == "key");
    let inner = vec![("x".into(), Local::Value("2".into())), ("key".into(), Local::Redacted)];
    let outer = vec![("y".into(), Local::Unavailable)];
    assert_eq!(
        resolved.locals,
        [Ok(inner), Ok(outer), Err(stackglot_model::locals::NoLocals::NotRead)]
    );
}

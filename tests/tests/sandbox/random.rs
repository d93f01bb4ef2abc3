//! Plugins whose answers are sound ones with random damage.

use crate::toy::{In, Toy};
use crate::{alphabet, functions, policy};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use stackglot_fuzz::cases;
use stackglot_fuzz::strategy::one_of;
use stackglot_tests::{Scene, eventually};

const THROWS: usize = 8;
/// Every other letter, so that each owned frame lies between two that must stay.
const OWNED: &str = "bdfhjlnprtvx";
/// Handles, tags and sizes, then the toy's addresses, and the end of its memory.
const WORDS: [i32; 16] =
    [0, 1, 2, 3, 4, 27, -1, -2, -3, i32::MAX, i32::MIN, 1024, 4096, 4097, 0x1F_FFFC, 0x20_0000];

/// Which words of an answer are replaced, and by what.
type Damage = Vec<(Index, i32)>;

const DECIDERS: usize = 12;

/// Code that leaves a damaged copy of `result` at address 0, and of `items` at 4096.
fn answer(damage: &Damage, result: &[i32], items: &[i32]) -> String {
    let mut stores: Vec<(i32, i32)> = (0..)
        .step_by(4)
        .zip(result.to_vec())
        .chain((4096..).step_by(4).zip(items.to_vec()))
        .collect();
    damage.iter().for_each(|(at, word)| at.get_mut(&mut stores).1 = *word);
    let store = |(at, word)| format!("(i32.store (i32.const {at}) (i32.const {word}))");
    stores.into_iter().map(store).collect()
}

fn export(name: &str, parameters: &str, code: &str) -> String {
    format!(
        r#"(func (export "stackglot:plugin/{name}") (param {parameters}) (result i32) {code} (i32.const 0))"#
    )
}

/// Function 0 is the toy's text, and a string of two bytes is at 1024.
fn language(name: &str, letter: char, function: u8, damage: &Damage) -> Toy {
    let (toy, frame) = (Toy::language(name, &letter.to_string()), letter as i32 - 'a' as i32);
    let interned = |code: String| format!("(drop (call $text)) {code}");
    match function {
        0 => toy.with(In::Classify, &interned(answer(damage, &[2, 0, 1, 4096, 1], &[1024, 2]))),
        1 => {
            let triples = [frame, 0, 7, frame, -3, 0];
            toy.with(In::Transform, &interned(answer(damage, &[4096, 6], &triples)))
        }
        _ => {
            let code = answer(damage, &[4096, 1], &[frame, 0, 1024, 2, 1, 1024, 2]);
            toy.declares("variables.it = { thread_local = 'Alphabet$State', path = 'number' }")
                .with(In::Items, &export("variables@1.0.0#variables", "i32 i32 i32 i32", &code))
        }
    }
}

fn namer(damage: &Damage) -> Toy {
    let code = answer(damage, &[1, 1024, 2, 4096, 1, 1, 1024, 2, 4096, 1], &[1024, 2, 1, 1024, 2]);
    Toy::language("namer", "")
        .declares("owns.classes = ['Alphabet$Failure']")
        .declares("exceptions = [{ class = 'Alphabet$Failure', complete = '<init>' }]")
        .with(In::Items, &export("exceptions@1.0.0#name-exception", "i32 i32", &code))
}

fn scene(namer: Toy, languages: &[(u8, Damage)], deciders: &[Damage]) -> Scene {
    let mut toys = vec![namer];
    for (index, (letter, (function, damage))) in OWNED.chars().cycle().zip(languages).enumerate() {
        toys.push(language(&format!("language-{index}"), letter, *function, damage));
    }
    let grant = |toy: &Toy| format!("[plugin.{}]\nallow = ['heap', 'locals']\n", toy.name);
    let mut tables: String = toys.iter().map(grant).collect();
    for (index, damage) in deciders.iter().enumerate() {
        let name = format!("decider-{index}");
        let verdict = answer(damage, &[1, 4, 2, 0, 1000, 0], &[]);
        toys.push(Toy::decider(&name).with(In::Decide, &verdict));
        tables += &format!(
            "[[policy]]\nname = '{name}'\non = 'exception'\nclass = 'Alphabet$Failure'\n\
             decide = '{name}'\nto = 'out'\n"
        );
    }
    let scene = Scene::with_policy(&policy(&format!("locals = true\n{tables}")));
    toys.iter().for_each(|toy| toy.install(&scene));
    scene
}

#[test]
fn no_answer_harms_the_jvm_or_a_frame_of_another_owner() {
    let kept = ('a'..='z').filter(|letter| !OWNED.contains(*letter));
    let kept: Vec<_> = kept.map(|letter| format!("Alphabet.{letter}")).collect();
    let damage = || vec((any::<Index>(), one_of(&WORDS)), 0..3);
    let input = (
        damage(),
        vec((0..3_u8, damage()), 3 * OWNED.len()),
        vec(damage(), DECIDERS),
        one_of(&[17, 25]),
    );
    let mixed = cases(2, input, |(names, languages, deciders, jdk)| {
        let scene = scene(namer(&names), &languages, &deciders);
        let mut jvm = alphabet(&scene, jdk, &["-Xcheck:jni"]);
        assert_eq!(jvm.ask(&format!("throw {THROWS} random")), format!("caught {THROWS}"));
        let records = eventually("every record", || {
            let mut records = scene.records();
            records.retain(|record| record["policy"] == "test");
            (records.len() == THROWS).then_some(records)
        });
        let finished = jvm.finish().success();
        assert_eq!(finished.stdout, format!("caught {THROWS}\n"));
        assert!(!finished.stderr.contains("panic"), "{}", finished.stderr);
        for mut shown in records.iter().map(functions) {
            shown.retain(|function| kept.iter().any(|name| name == function));
            assert_eq!(shown, kept);
        }
        let plugins = scene.status()["plugins"].as_object().unwrap().clone();
        let called = plugins.values().filter(|plugin| plugin["calls"] != 0);
        let set_aside: Vec<_> = called.map(|plugin| plugin["set_aside"] == true).collect();
        set_aside.contains(&true) && set_aside.contains(&false)
    });
    assert!(mixed > 0.9, "a case has both sound and unsound answers");
}

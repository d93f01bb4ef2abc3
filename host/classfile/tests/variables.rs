//! Variables of what javac writes, of code that it never would, and of damaged classes.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{RngSeed, TestRunner};
use stackglot_classfile::variables::{lines, variables_at};
use std::cell::Cell;
use std::process::Command;

const KINDS: (&str, &str) = ("kinds", "(ZBCSJFD[[I)J");
const BRANCHES: (&str, &str) = ("branches", "(I)I");
const HANDLER: (&str, &str) = ("handler", "(III)I");
const LOOP: (&str, &str) = ("loop", "(III)I");
const METHODS: [(&str, &str); 4] = [KINDS, BRANCHES, HANDLER, LOOP];

/// `Sample`, and what `javap` says of it.
struct Compiled {
    class: Vec<u8>,
    listing: String,
}

impl Compiled {
    fn with(flag: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/Sample.java");
        let mut javac = Command::new("javac");
        javac.args([flag, "-encoding", "UTF-8", source, "-d"]).arg(folder.path());
        assert!(javac.status().unwrap().success());
        let class = folder.path().join("Sample.class");
        let listing = Command::new("javap").arg("-c").arg(&class).output().unwrap().stdout;
        Self { class: std::fs::read(class).unwrap(), listing: String::from_utf8(listing).unwrap() }
    }

    fn stop_in(&self, method: &str) -> u16 {
        let (_, code) = self.listing.split_once(&format!(" {method}(")).unwrap();
        let call = code.lines().find(|line| line.contains("Method stop:")).unwrap();
        call.split(':').next().unwrap().trim().parse().unwrap()
    }

    fn at(&self, method: (&str, &str)) -> String {
        listed(&self.class, method, self.stop_in(method.0)).unwrap()
    }
}

/// `NAME@SLOT:KIND` for each variable, with `!` if it is live.
fn listed(class: &[u8], (name, descriptor): (&str, &str), bci: u16) -> Option<String> {
    let variables = variables_at(class, name, descriptor, bci)?.into_iter().map(|it| {
        format!("{}@{}:{:?}{}", it.name, it.slot, it.kind, if it.is_live { "!" } else { "" })
    });
    Some(variables.collect::<Vec<_>>().join(" "))
}

/// A class with the one method `static void m(int)`. A handler is start, end, target and class.
fn class_with(code: &[u8], max_locals: u16, handlers: &[[u16; 4]]) -> Vec<u8> {
    let words = |words: &[u16]| words.iter().flat_map(|it| it.to_be_bytes()).collect::<Vec<_>>();
    let block = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
    let body = [
        words(&[2, max_locals]),
        block(code),
        words(&[handlers.len() as u16]),
        words(handlers.as_flattened()),
        words(&[0]),
    ];
    let pool = b"\x01\0\x01m\x01\0\x04(I)V\x01\0\x04Code\x07\0\x01".to_vec();
    let members = words(&[0, 4, 0, 0, 0, 1, 8, 1, 2, 1, 3]);
    [words(&[0xCAFE, 0xBABE, 0, 49, 5]), pool, members, block(&body.concat()), words(&[0])].concat()
}

fn built(code: &[u8], handlers: &[[u16; 4]], bci: u16) -> Option<String> {
    listed(&class_with(code, 400, handlers), ("m", "(I)V"), bci)
}

#[test]
fn a_table_gives_the_variables_in_scope() {
    let sample = Compiled::with("-g");
    assert_eq!(
        sample.at(KINDS),
        "this@0:Reference z@1:Boolean b@2:Byte c@3:Char s@4:Short j@5:Long! f@7:Float d@8:Double \
         größe@10:Reference text@11:Reference!"
    );
    assert_eq!(sample.at(BRANCHES), "n@0:Int!");
    assert_eq!(sample.at(HANDLER), "caught@0:Int! overwritten@1:Int counter@2:Int");
    assert_eq!(sample.at(LOOP), "dense@0:Int! sparse@1:Int! unused@2:Int i@3:Int!");

    assert_eq!(listed(&sample.class, LOOP, sample.stop_in("loop") + 1), None);
    assert_eq!(listed(&sample.class, LOOP, u16::MAX), None);
    assert_eq!(listed(&sample.class, ("loop", "()V"), 0), None);
}

#[test]
fn without_a_table_only_slots_of_one_sure_type_are_given() {
    let sample = Compiled::with("-g:none");
    assert_eq!(
        sample.at(KINDS),
        "this@0:Reference arg0@1:Boolean arg1@2:Byte arg2@3:Char arg3@4:Short arg4@5:Long! \
         arg5@7:Float arg6@8:Double arg7@10:Reference slot11@11:Reference!"
    );
    assert_eq!(sample.at(BRANCHES), "arg0@0:Int!");
    assert_eq!(sample.at(LOOP), "arg0@0:Int! arg1@1:Int! arg2@2:Int slot3@3:Int!");
}

#[test]
fn method_parameters_name_the_parameters() {
    let sample = Compiled::with("-parameters");
    assert_eq!(sample.at(LOOP), "dense@0:Int! sparse@1:Int! unused@2:Int slot3@3:Int!");
}

#[test]
fn lines_have_byte_offsets() {
    let sample = Compiled::with("-g");
    let first = include_str!("Sample.java").lines().position(|line| line.contains("String text"));
    let first = first.unwrap() as u16 + 1;
    let expected = vec![(0, first), (4, first + 1), (7, first + 2)];
    assert_eq!(lines(&sample.class, KINDS.0, KINDS.1), Some(expected));
    assert_eq!(lines(&sample.class, "absent", "()V"), None);
    assert_eq!(lines(&class_with(&[177], 1, &[]), "m", "(I)V"), Some(Vec::new()));
}

#[test]
fn a_store_changes_the_type_and_destroys_what_it_overlaps() {
    // fconst_0 fstore_0, lconst_0 lstore_1, iconst_0 istore_2, dconst_0 dstore_1, return
    let code = [11, 67, 9, 64, 3, 61, 14, 72, 177];
    assert_eq!(built(&code, &[], 1).unwrap(), "arg0@0:Int");
    assert_eq!(built(&code, &[], 4).unwrap(), "slot0@0:Float slot1@1:Long");
    assert_eq!(built(&code, &[], 6).unwrap(), "slot0@0:Float slot2@2:Int");
    assert_eq!(built(&code, &[], 8).unwrap(), "slot0@0:Float slot1@1:Double");
}

#[test]
fn wide_instructions_reach_high_slots() {
    // iconst_0, istore 300, invokestatic, iinc 300 1, iload 300, return
    let code = [3, 196, 54, 1, 44, 184, 0, 1, 196, 132, 1, 44, 0, 1, 196, 21, 1, 44, 177];
    assert_eq!(built(&code, &[], 5).unwrap(), "arg0@0:Int slot300@300:Int!");
}

#[test]
fn a_handler_sees_only_what_is_set_throughout_its_range() {
    // iconst_0 istore_1, return, athrow
    let code = [3, 60, 177, 191];
    assert_eq!(built(&code, &[[0, 3, 3, 0]], 3).unwrap(), "arg0@0:Int");
    assert_eq!(built(&code, &[[2, 3, 3, 0]], 3).unwrap(), "arg0@0:Int slot1@1:Int");
}

#[test]
fn a_handler_behind_one_that_catches_all_keeps_nothing_live() {
    // invokestatic return, athrow, iload_0 return
    let code = [184, 0, 1, 177, 191, 26, 177];
    assert_eq!(built(&code, &[[0, 3, 4, 9], [0, 3, 5, 0]], 0).unwrap(), "arg0@0:Int!");
    assert_eq!(built(&code, &[[0, 3, 4, 0], [0, 3, 5, 0]], 0).unwrap(), "arg0@0:Int");
}

#[test]
fn nothing_is_live_outside_a_call() {
    // invokestatic, idiv, iload_0 return
    let code = [184, 0, 1, 108, 26, 177];
    assert_eq!(built(&code, &[], 0).unwrap(), "arg0@0:Int!");
    assert_eq!(built(&code, &[], 3).unwrap(), "arg0@0:Int");
}

#[test]
fn subroutines_and_stray_jumps_get_no_answer() {
    // jsr, return, astore_1, ret 1
    assert_eq!(built(&[168, 0, 4, 177, 76, 169, 1], &[], 3), None);
    // A goto into itself, and code that runs off its end.
    assert_eq!(built(&[167, 0, 1], &[], 0), None);
    assert_eq!(built(&[0], &[], 0), None);
}

#[test]
fn a_method_that_would_take_too_long_gets_no_answer() {
    let code = [vec![0; 60_000], vec![177]].concat();
    assert_eq!(built(&code, &vec![[0, 60_000, 0, 1]; 60_000], 0), None);
    assert_eq!(listed(&class_with(&code, u16::MAX, &[]), ("m", "(I)V"), 60_000), None);
}

#[test]
fn damaged_classes_never_panic() {
    let sample = Compiled::with("-g");
    let stops = METHODS.map(|method| (method, sample.stop_in(method.0)));
    let damage = prop::collection::vec(any::<(Index, u8)>(), 1..=4);
    let cases = (damage, prop::option::weighted(0.1, any::<Index>()));
    let answers = Cell::new(0);
    let config = ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..Default::default()
    };
    let outcome = TestRunner::new(config).run(&cases, |(damage, end)| {
        let mut class = sample.class.clone();
        damage.iter().for_each(|(at, byte)| *at.get_mut(&mut class) = *byte);
        class.truncate(end.map_or(usize::MAX, |end| end.index(class.len())));
        let answered = stops.iter().filter_map(|&(method, bci)| listed(&class, method, bci));
        answers.set(answers.get() + answered.count());
        Ok(())
    });
    outcome.unwrap();
    assert!((1000..15_000).contains(&answers.get()), "{answers:?} answers");
}

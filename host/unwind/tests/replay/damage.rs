//! A walk can meet any memory: a thread may move on, and a class be unloaded, while it is read.

use crate::recording::{Stack, Target, Walker, Words};
use crate::{PLATFORM, Replay, STEPS, VIRTUAL};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use stackglot_model::WalkEnd;
use std::cell::{Cell, RefCell};

/// A hundred times what any recorded walk needs.
const MAX_READS: usize = 2_000_000;

#[derive(Clone, Debug)]
enum Damage {
    Set(usize),
    Flip(u32),
    Move(i8),
    /// The value of another word that the walk reads.
    Copy(Index),
}

impl Damage {
    fn any() -> impl Strategy<Value = Self> {
        prop_oneof![
            prop_oneof![any::<usize>(), 0..80_usize, usize::MAX - 80..].prop_map(Self::Set),
            (0..usize::BITS).prop_map(Self::Flip),
            any::<i8>().prop_map(Self::Move),
            any::<Index>().prop_map(Self::Copy),
        ]
    }

    fn of(&self, value: usize, words: &[(usize, usize)]) -> usize {
        match self {
            Self::Set(value) => *value,
            Self::Flip(bit) => value ^ 1 << bit,
            Self::Move(words) => value.wrapping_add_signed(isize::from(*words) * 8),
            Self::Copy(index) => index.get(words).1,
        }
    }
}

/// The addresses and values that `work` reads of one stack's memory, in order of address.
fn words_read(replay: &Replay, time: usize, work: impl FnOnce(Words<'_>)) -> Vec<(usize, usize)> {
    let words = RefCell::new(Vec::new());
    work(Words(&|at| replay.word(time, at).inspect(|value| words.borrow_mut().push((at, *value)))));
    let mut words = words.into_inner();
    words.sort_unstable();
    words.dedup();
    words
}

/// Runs `work` on damaged memory. Near a word that was read, any other has some value too.
fn with_damage(
    replay: &Replay,
    time: usize,
    words: &[(usize, usize)],
    damage: &[(Index, Damage)],
    work: impl FnOnce(Words<'_>),
) {
    let change = |(index, damage): &(Index, Damage)| {
        let (address, value) = *index.get(words);
        (address, damage.of(value, words))
    };
    let (changes, reads) = (Vec::from_iter(damage.iter().map(change)), Cell::new(0));
    work(Words(&|at| {
        assert!(reads.replace(reads.get() + 1) < MAX_READS, "the walk does not end");
        let changed = changes.iter().find(|(address, _)| *address == at).map(|(_, value)| *value);
        changed.or_else(|| replay.word(time, at)).or_else(|| {
            let page = words.binary_search_by_key(&(at / 4096), |(address, _)| address / 4096);
            page.ok().map(|_| words[at / 8 % words.len()].1)
        })
    }));
}

fn walk_every_way(memory: Words<'_>, layout: &Target, stack: &Stack) {
    let mut walker = Walker::default();
    walker.walk_async(memory, layout, stack);
    walker.walk_in_steps(memory, layout, stack, 0);
    walker.walk_async(memory, layout, stack);
    walker.count_slots(memory, layout, stack);
}

fn damages(most: usize) -> impl Strategy<Value = Vec<(Index, Damage)>> {
    prop::collection::vec((any::<Index>(), Damage::any()), 1..most)
}

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` ask for a longer run, or another.
fn config(cases: u32) -> ProptestConfig {
    let usual = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    let is_chosen = std::env::var_os("PROPTEST_CASES").is_some();
    if is_chosen { usual } else { ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), ..usual } }
}

proptest! {
    #![proptest_config(config(64))]

    #[test]
    fn a_word_that_cannot_be_read_gives_an_error_and_no_other_stack(name in select([&PLATFORM[..], &VIRTUAL].concat()), time: Index, lost: Index) {
        let replay = Replay::get(name);
        let time = time.index(replay.recording.stacks.len());
        let stack = &replay.recording.stacks[time];
        let walk = |memory: Words<'_>| Walker::default().walk_async(memory, replay.layout(), stack);
        let lost = lost.get(&words_read(replay, time, |memory| drop(walk(memory)))).0;
        let walked = walk(Words(&|at| replay.word(time, at).filter(|_| at != lost)));
        prop_assert!(stack.expected.starts_with(&walked.frames));
        prop_assert!(walked.frames == stack.expected || matches!(walked.end, WalkEnd::Fault | WalkEnd::NoMethodId));
    }

    #[test]
    fn a_walk_of_damaged_frames_ends(name in select([&PLATFORM[..], &VIRTUAL].concat()), time: Index, damage in damages(4)) {
        let replay = Replay::get(name);
        let time = time.index(replay.recording.stacks.len());
        let walk = |memory: Words<'_>| walk_every_way(memory, replay.layout(), &replay.recording.stacks[time]);
        with_damage(replay, time, &words_read(replay, time, walk), &damage, walk);
    }

    #[test]
    fn a_walk_from_damaged_registers_ends(name in select(&STEPS), time: Index, damage in damages(4), register: Index, its_damage in Damage::any()) {
        let replay = Replay::get(name);
        let time = time.index(replay.recording.stacks.len());
        let mut stack = replay.recording.stacks[time].clone();
        let words = words_read(replay, time, |memory| walk_every_way(memory, replay.layout(), &stack));
        let value = register.get_mut(&mut stack.registers);
        *value = its_damage.of(*value as usize, &words) as u64;
        with_damage(replay, time, &words, &damage, |memory| walk_every_way(memory, replay.layout(), &stack));
    }
}

proptest! {
    #![proptest_config(config(4))]

    #[test]
    fn a_damaged_layout_is_refused_or_its_walks_end(name in select(&STEPS), time: Index, damage in damages(64)) {
        let replay = Replay::get(name);
        let time = time.index(replay.recording.stacks.len());
        with_damage(replay, time, &replay.recording.words, &damage, |memory| {
            if let Ok(layout) = replay.find_layout(memory) {
                walk_every_way(memory, &layout, &replay.recording.stacks[time]);
            }
        });
    }
}

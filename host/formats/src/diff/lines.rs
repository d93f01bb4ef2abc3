//! Finds where a function's lines have gone, since an edit moves those below it.
//!
//! There is no source to compare. So the lines are shifted, in as few blocks as will do, to where their sizes
//! and what they call fit best.

use super::noise::{Noise, Sizes};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// Shifts are tried between so many of the hottest lines of each side.
const HOTTEST: usize = 6;
/// In squared standard deviations: what a shift of the whole function must gain, and one of a part.
const WHOLE_SHIFT: f64 = 4.0;
const PART_SHIFT: f64 = 8.0;
/// Likewise: what two lines gain by calling the same function, or lose by calling different ones.
const SAME_CALLEE: f64 = 16.0;
/// By how many samples a callee must lead.
const SURE_LEAD: u64 = 4;

/// The function that a line calls in most of its samples, by a majority vote.
#[derive(Clone, Default)]
pub(super) struct Callee {
    name: Arc<str>,
    lead: u64,
}

impl Callee {
    pub(super) fn vote(&mut self, name: &Arc<str>, votes: u64) {
        if self.name == *name {
            self.lead = self.lead.saturating_add(votes);
        } else if votes > self.lead {
            *self = Self { name: name.clone(), lead: votes - self.lead };
        } else {
            self.lead -= votes;
        }
    }
}

/// One line number, before and after.
#[derive(Default)]
pub(super) struct Line {
    pub(super) sizes: Sizes,
    callees: [Callee; 2],
}

impl Line {
    pub(super) fn add(&mut self, sizes: Sizes, callees: &[Callee; 2]) {
        for side in [0, 1] {
            self.sizes[side] = self.sizes[side].saturating_add(sizes[side]);
            self.callees[side].vote(&callees[side].name, callees[side].lead);
        }
    }
}

/// The sizes by line, with each earlier line under its later number.
pub(super) fn align(lines: &BTreeMap<u32, Line>, noise: Noise) -> BTreeMap<i64, Sizes> {
    let callee = |line: i64, side: usize| {
        let callee = &lines.get(&line.try_into().ok()?)?.callees[side];
        (callee.lead >= SURE_LEAD).then_some(&callee.name)
    };
    let [before, after] = [0, 1].map(|side| {
        let sizes = lines.iter().map(|(line, it)| (i64::from(*line), it.sizes[side]));
        BTreeMap::from_iter(sizes.filter(|(_, size)| *size > 0))
    });
    let hottest = |sizes: &BTreeMap<i64, u64>| {
        let mut all = Vec::from_iter(sizes.keys().copied());
        all.sort_by_key(|line| Reverse(sizes[line]));
        all.truncate(HOTTEST);
        all
    };
    let (from, to) = (hottest(&before), hottest(&after));
    let shifts = from.iter().flat_map(|from| to.iter().map(move |to| to - from));
    let shifts = Vec::from_iter(BTreeSet::from_iter(shifts.chain([0])));

    // For each line and shift: the least misfit so far, and the shift of the line before.
    let mut steps: Vec<Vec<(f64, usize)>> = Vec::new();
    let mut last_line = 0;
    for (&line, &size) in &before {
        let step = shifts.iter().map(|&shift| {
            let later = after.get(&(line + shift)).copied().unwrap_or(0);
            let misfit = noise.strength([size, later]).powi(2) - noise.strength([0, later]).powi(2);
            let misfit = match callee(line, 0).zip(callee(line + shift, 1)) {
                Some((before, after)) if before == after => misfit - SAME_CALLEE,
                Some(_) => misfit.max(0.0) + SAME_CALLEE,
                None => misfit,
            };
            let ways = steps.last().into_iter().flatten().zip(&shifts).enumerate();
            let ways = ways.filter(|(_, (_, earlier))| last_line + **earlier < line + shift);
            let ways = ways.map(|(at, ((sum, _), earlier))| {
                (sum + if *earlier == shift { 0.0 } else { PART_SHIFT }, at)
            });
            let start = (if shift == 0 { 0.0 } else { WHOLE_SHIFT }, 0);
            let (sum, at) = ways.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or(start);
            (if line + shift > 0 { sum + misfit } else { f64::INFINITY }, at)
        });
        steps.push(step.collect());
        last_line = line;
    }

    let mut aligned = BTreeMap::from_iter(after.iter().map(|(line, size)| (*line, [0, *size])));
    let sum = |at: &usize| steps.last().map_or(0.0, |last| last[*at].0);
    let mut at = (0..shifts.len()).min_by(|a, b| sum(a).total_cmp(&sum(b))).unwrap_or(0);
    for ((line, size), step) in before.iter().zip(&steps).rev() {
        aligned.entry(line + shifts[at]).or_default()[0] = *size;
        at = step[at].1;
    }
    aligned
}

#[cfg(test)]
mod tests {
    use super::*;

    fn aligned(before: &[(u32, u64)], after: &[(u32, u64)]) -> Vec<(i64, Sizes)> {
        let mut lines = BTreeMap::<u32, Line>::new();
        for (side, sizes) in [before, after].into_iter().enumerate() {
            sizes
                .iter()
                .for_each(|(line, size)| lines.entry(*line).or_default().sizes[side] = *size);
        }
        align(&lines, Noise { unit: 1.0, factor: 1.0 }).into_iter().collect()
    }

    #[test]
    fn a_new_line_as_large_as_the_one_that_it_pushes_down_is_told_by_its_callee() {
        let mut lines = BTreeMap::<u32, Line>::new();
        for (side, line, size, callee) in
            [(0, 2, 95, "match?"), (1, 1, 89, "upcase"), (1, 3, 61, "match?")]
        {
            let line = lines.entry(line).or_default();
            line.sizes[side] = size;
            line.callees[side].vote(&callee.into(), size);
        }
        let aligned = Vec::from_iter(align(&lines, Noise { unit: 1.0, factor: 1.0 }));
        assert_eq!(aligned, [(1, [0, 89]), (3, [95, 61])]);
    }

    #[test]
    fn lines_follow_an_insertion_and_a_move_and_stay_when_one_only_grows() {
        let before = [(10, 100), (11, 300), (14, 50)];
        let inserted = aligned(&before, &[(10, 104), (11, 90), (12, 290), (15, 55)]);
        assert_eq!(inserted, [(10, [100, 104]), (11, [0, 90]), (12, [300, 290]), (15, [50, 55])]);
        let moved = aligned(&before, &[(30, 100), (31, 400), (34, 50)]);
        assert_eq!(moved, [(30, [100, 100]), (31, [300, 400]), (34, [50, 50])]);
        let grown = aligned(&before, &[(10, 200), (11, 300), (14, 50)]);
        assert_eq!(grown, [(10, [100, 200]), (11, [300, 300]), (14, [50, 50])]);
    }
}

//! Finds where a function's lines have gone, since an edit moves those below it.
//!
//! There is no source to compare. So the lines are shifted, in as few blocks as will do, to where the sizes fit best.

use super::noise::{Noise, Sizes};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// Shifts are tried between so many of the hottest lines of each side.
const HOTTEST: usize = 6;
/// In squared standard deviations: what a shift of the whole function must gain, and one of a part.
const WHOLE_SHIFT: f64 = 4.0;
const PART_SHIFT: f64 = 8.0;

/// The sizes by line, with each earlier line under its later number.
pub(super) fn align(lines: &BTreeMap<u32, Sizes>, noise: Noise) -> BTreeMap<i64, Sizes> {
    let [before, after] = [0, 1].map(|side| {
        let sizes = lines.iter().map(|(line, sizes)| (i64::from(*line), sizes[side]));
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
        let mut lines = BTreeMap::<u32, Sizes>::new();
        for (side, sizes) in [before, after].into_iter().enumerate() {
            sizes.iter().for_each(|(line, size)| lines.entry(*line).or_default()[side] = *size);
        }
        align(&lines, Noise { unit: 1.0, factor: 1.0 }).into_iter().collect()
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

//! Tells a change from chance, and from a run that was only longer or on a slower machine.

use std::cmp::Reverse;

/// A change of so many standard deviations is taken for a real one.
const SURE: f64 = 2.0;
/// In finding what most functions have in common, one that is further off than this counts as changed.
const OUTLIER: f64 = 3.0;
/// In squared standard deviations: what a common factor must gain. One changed function cannot give as much.
const TREND: f64 = 12.0;
/// The factors of so many of the largest functions are tried.
const CANDIDATES: usize = 16;

/// A size before and after.
pub(super) type Sizes = [u64; 2];

/// What sizes differ by when nothing has changed.
#[derive(Clone, Copy)]
pub(super) struct Noise {
    /// The size of one sample.
    pub(super) unit: f64,
    /// What an unchanged function's size has been multiplied by.
    pub(super) factor: f64,
}

impl Noise {
    /// With the factor that most of these functions have, if that is surely not 1.
    pub(super) fn fit(unit: f64, mut functions: Vec<Sizes>) -> Self {
        functions.retain(|sizes| !sizes.contains(&0));
        functions.sort_by_key(|[before, after]| Reverse(before.saturating_add(*after)));
        let of = |[before, after]: [f64; 2]| Self { unit, factor: after / before };
        let refined = |first: &Sizes| {
            let rough = of(first.map(|size| size as f64));
            let alike = functions.iter().filter(|sizes| rough.strength(**sizes) < OUTLIER);
            of(alike.fold([0.0; 2], |sum, sizes| [0, 1].map(|side| sum[side] + sizes[side] as f64)))
        };
        // The one that has changed may be most of the profile, so each counts the same.
        let misfit = |noise: Self| -> f64 {
            functions.iter().map(|sizes| noise.strength(*sizes).min(OUTLIER).powi(2)).sum()
        };
        let trends =
            functions.iter().take(CANDIDATES).map(refined).map(|it| (misfit(it) + TREND, it));
        let level = of([1.0; 2]);
        let all = [(misfit(level), level)].into_iter().chain(trends);
        all.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(level, |(_, noise)| noise)
    }

    pub(super) fn change(self, [before, after]: Sizes) -> f64 {
        after as f64 - self.factor * before as f64
    }

    /// How large a change chance alone can give.
    pub(super) fn margin(self, [before, after]: Sizes) -> f64 {
        SURE * (self.unit * (after as f64 + self.factor.powi(2) * before as f64)).sqrt()
    }

    /// The change, in standard deviations.
    pub(super) fn strength(self, sizes: Sizes) -> f64 {
        SURE * self.change(sizes).abs() / self.margin(sizes).max(f64::MIN_POSITIVE)
    }

    /// Higher for a larger change that is sure. The rest follow, the likeliest first.
    pub(super) fn rank(self, sizes: Sizes) -> f64 {
        match self.change(sizes).abs() - self.margin(sizes) {
            sure @ 0.0.. if sizes != [0; 2] => sure,
            _ => self.strength(sizes) - SURE,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_longer_run_is_scaled_and_a_change_of_the_largest_function_is_not() {
        let factor = |functions: &[Sizes]| Noise::fit(1.0, functions.to_vec()).factor;
        assert_eq!(factor(&[[9000, 10_800], [500, 510], [300, 290], [200, 205]]), 1.0);
        assert_eq!(factor(&[[3000, 3000], [1000, 2000]]), 1.0);
        assert_eq!(factor(&[[900, 1800], [500, 1500], [300, 600], [200, 400], [100, 200]]), 2.0);
        assert_eq!(factor(&[[0, 700], [0, 800], [0, 900]]), 1.0);
    }
}

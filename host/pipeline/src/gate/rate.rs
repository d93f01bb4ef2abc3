//! A ceiling on captures that sites share fairly.
//!
//! Time is cut into periods, counted from the first event. A site's first capture in a period may
//! use any of the allowance. Its later ones leave a reserve for sites yet to come, and stop at an
//! equal share among the sites that were turned down in the period before.

use stackglot_policy::Rate;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// The reserve starts as this part of the allowance, and shrinks to one as the period passes.
const RESERVE_DIVISOR: u64 = 5;

pub(crate) struct Limiter {
    pub(crate) rate: Rate,
    origin: OnceLock<u64>,
    used: PeriodCount,
    /// How many sites were turned down, in even and in odd periods.
    busy: [PeriodCount; 2],
}

/// What one site has had of the allowance.
#[derive(Default)]
pub(crate) struct Share {
    used: PeriodCount,
    /// The last periods, even and odd, in which it was turned down.
    refused: [AtomicU32; 2],
}

/// A count that starts again in each period.
#[derive(Default)]
struct PeriodCount(AtomicU64);

impl PeriodCount {
    fn period(&self) -> u32 {
        (self.0.load(Relaxed) >> 32) as u32
    }

    fn get(&self, period: u32) -> u64 {
        let word = self.0.load(Relaxed);
        if (word >> 32) as u32 == period { word & u64::from(u32::MAX) } else { 0 }
    }

    /// Counts one more if that stays within `limit`. What a period took past `allowance` is owed
    /// by the next.
    fn take(&self, period: u32, limit: u64, allowance: u64) -> bool {
        let update = |word: u64| {
            let (then, count) = ((word >> 32) as u32, word & u64::from(u32::MAX));
            let count = match period.saturating_sub(then) {
                0 => count,
                1 => count.saturating_sub(allowance),
                _ => 0,
            };
            (count < limit).then(|| u64::from(period.max(then)) << 32 | (count + 1))
        };
        self.0.fetch_update(Relaxed, Relaxed, update).is_ok()
    }

    fn add(&self, period: u32) {
        self.take(period, u32::MAX.into(), u64::MAX);
    }
}

impl Limiter {
    pub(crate) fn new(rate: Rate) -> Self {
        let (origin, used, busy) = Default::default();
        Self { rate, origin, used, busy }
    }

    /// Whether a site may have a record at `now` nanoseconds. One that has had none yet comes first.
    pub(crate) fn admit(&self, site: &Share, now: u64, is_new: bool) -> bool {
        let length = u64::try_from(self.rate.period.as_nanos()).unwrap_or(u64::MAX);
        let elapsed = now.saturating_sub(*self.origin.get_or_init(|| now));
        // Periods start at 2, so that 0 is neither this one nor the one before.
        let period = ((elapsed / length) as u32).wrapping_add(2).max(self.used.period());
        let before = period.wrapping_sub(1);
        let (this_side, other_side) = (period as usize % 2, before as usize % 2);
        let allowance = u64::from(self.rate.count);

        let used = site.used.get(period);
        let is_quiet = is_new
            || used == 0
                && site.refused[other_side].load(Relaxed) != before
                && site.refused[this_side].load(Relaxed) != period;
        let limit = if allowance == 1 {
            // There is nothing to reserve, so during a storm a quiet site borrows from the next period.
            1 + u64::from(is_quiet && self.busy[this_side].get(period) > 0)
        } else if is_quiet {
            allowance
        } else if used < allowance.div_ceil(self.busy[other_side].get(before).max(1)) {
            let left = 1.0 - (elapsed % length) as f64 / length as f64;
            allowance - (((allowance / RESERVE_DIVISOR) as f64 * left) as u64).max(1)
        } else {
            0
        };

        if self.used.take(period, limit, allowance) {
            site.used.add(period);
            return true;
        }
        let refused = &site.refused[this_side];
        if !is_new && refused.load(Relaxed) != period && refused.swap(period, Relaxed) != period {
            self.busy[this_side].add(period);
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    const SECOND: u64 = 1_000_000_000;

    /// Runs ten seconds in which each site fires every so many ticks of 100 µs, and gives each
    /// one's weights.
    fn run<const N: usize>(count: u32, every: [u64; N]) -> [Vec<u64>; N] {
        let limiter = Limiter::new(Rate { count, period: Duration::from_secs(1) });
        let mut weights = [const { Vec::new() }; N];
        let mut sites = [(); N].map(|()| (Share::default(), 0));
        for tick in 1..=100_000 {
            for (site, _) in every.iter().enumerate().filter(|(_, every)| tick % **every == 0) {
                let (share, owed) = &mut sites[site];
                *owed += 1;
                if limiter.admit(share, tick * SECOND / 10_000, weights[site].is_empty()) {
                    weights[site].push(std::mem::take(owed));
                }
            }
        }
        weights
    }

    #[test]
    fn a_storm_gets_nearly_all_of_the_rate_and_its_weights_add_up() {
        let [storm] = run(100, [1]);
        assert!((950..=1000).contains(&storm.len()), "{}", storm.len());
        assert!((99_000..=100_000).contains(&storm.iter().sum::<u64>()));
    }

    #[test]
    fn a_rare_site_gets_through_a_storm_at_any_rate() {
        for count in [1, 2, 3, 10, 100, 5000] {
            let [storm, rare] = run(count, [1, 23_456]);
            assert_eq!(rare, [1; 4], "{count}");
            assert!(storm.len() + rare.len() <= 10 * count as usize + 1, "{count}");
        }
    }

    #[test]
    fn two_storms_share_equally_whatever_their_strength() {
        let [strong, weak] = run(100, [1, 50]);
        assert!(weak.len() > 380 && strong.len() + weak.len() <= 1000, "{}", weak.len());
    }

    #[test]
    fn nothing_is_turned_down_below_the_rate() {
        assert_eq!(run(100, [125]), [vec![1; 800]]);
    }
}

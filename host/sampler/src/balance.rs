//! The CPU time of threads that have ended, less what their samples stand for.

/// A short thread is often gone before its first sample. Chance also gives some threads more than they used,
/// which is set against that.
#[derive(Default)]
pub(crate) struct CpuBalance(i64);

impl CpuBalance {
    /// Adds a thread, and gives the nanoseconds to report for it with no stack, in whole intervals.
    pub(crate) fn add(&mut self, used: u64, sampled: u64, interval: u64) -> u64 {
        let unsampled = used.cast_signed() - sampled.cast_signed();
        self.0 += unsampled;
        let [own, total] = [unsampled, self.0].map(|time| time.max(0).cast_unsigned());
        let reported = own.div_ceil(interval).min(total / interval) * interval;
        self.0 -= reported.cast_signed();
        reported
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn what_chance_gave_one_thread_is_not_reported_again_for_others() {
        let mut balance = CpuBalance::default();
        let threads = [(2, 10), (4, 0), (4, 0), (4, 0), (7, 0), (35, 10)];
        assert_eq!(
            threads.map(|(used, sampled)| balance.add(used, sampled, 10)),
            [0, 0, 0, 0, 10, 20]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_thread_is_overcharged_and_less_than_an_interval_stays_unreported(
            threads in prop::collection::vec((0..500_u64, 0..4_u64), 1..50),
            interval in 1..200_u64,
        ) {
            let (mut balance, mut all_used, mut all_charged) = (CpuBalance::default(), 0, 0);
            for (used, samples) in threads {
                let sampled = samples * interval;
                let reported = balance.add(used, sampled, interval);
                all_used += used;
                all_charged += sampled + reported;
                prop_assert!(all_used < all_charged + interval);
                prop_assert!(reported == 0 || (all_charged <= all_used && sampled + reported < used + interval));
            }
        }
    }
}

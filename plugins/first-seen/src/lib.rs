//! Captures the first few events of each site in full, and after that a shallow one whenever the
//! site's count has doubled or an interval has passed. Leases answer everything in between.

use stackglot_sdk::{Config, Event, Plugin, Verdict};
use std::time::Duration;

/// The lowest count at which a doubling is reported.
const FIRST_MILESTONE: u64 = 16;

struct FirstSeen {
    per_site: u32,
    /// Of the later captures.
    depth: u32,
    interval: Duration,
    /// A site with no capture for this long is new again.
    forget_after: Duration,
}

impl Default for FirstSeen {
    fn default() -> Self {
        Self {
            per_site: 3,
            depth: 8,
            interval: Duration::from_secs(60),
            forget_after: Duration::from_secs(3600),
        }
    }
}

impl Plugin for FirstSeen {
    fn configure(&mut self, config: &mut Config) -> Result<(), String> {
        config.read("per_site", &mut self.per_site)?;
        config.read("depth", &mut self.depth)?;
        read_duration(config, "interval", &mut self.interval)?;
        self.forget_after = self.forget_after.max(self.interval.saturating_mul(2));
        read_duration(config, "forget_after", &mut self.forget_after)?;
        if self.depth == 0 {
            return Err("`depth` must be at least 1".to_owned());
        }
        if self.forget_after <= self.interval {
            return Err("`forget_after` must be longer than `interval`".to_owned());
        }
        Ok(())
    }

    fn decide(&mut self, event: &Event) -> Verdict {
        let (seen, captured_at) = (event.counter(event.site()), event.counter(!event.site()));
        // 0 stands for a site that has had no capture.
        let now = (event.time().as_nanos() as i64).max(1);
        let fresh = event.leased() + 1;
        let count = seen.add(fresh as i64) as u64;
        if count <= self.per_site.into() {
            captured_at.swap(now);
            return Verdict::capture();
        }
        if count >= milestone_after(count - fresh) {
            captured_at.swap(now);
            return Verdict::capture_top(self.depth);
        }

        let last = captured_at.get();
        if last == 0 {
            // The first capture is under way on another thread, or the host has forgotten it.
            captured_at.swap(now);
            return Verdict::skip();
        }
        let waited = Duration::from_nanos((now - last).max(0) as u64);
        if waited < self.interval {
            return match u32::try_from(milestone_after(count) - count - 1).unwrap_or(u32::MAX) {
                0 => Verdict::skip(),
                events => Verdict::skip().lease_events(events).lease_time(self.interval - waited),
            };
        }
        if captured_at.swap(now) != last {
            // Another thread has just taken this capture.
            return Verdict::skip();
        }
        if waited >= self.forget_after && self.per_site > 0 {
            seen.swap(1);
            return Verdict::capture();
        }
        Verdict::capture_top(self.depth)
    }
}

fn milestone_after(count: u64) -> u64 {
    (count + 1).next_power_of_two().max(FIRST_MILESTONE)
}

fn read_duration(config: &mut Config, key: &str, setting: &mut Duration) -> Result<(), String> {
    if let Some(text) = config.get::<String>(key)? {
        let time = humantime::parse_duration(&text).ok().filter(|time| !time.is_zero());
        *setting =
            time.ok_or_else(|| format!("`{key}` must be a time such as \"30s\" or \"1h\""))?;
    }
    Ok(())
}

stackglot_sdk::plugin!(FirstSeen);

#[cfg(test)]
mod tests {
    use super::*;
    use stackglot_sdk::testing::{Harness, TestEvent};

    /// The depth and weight of each capture.
    fn offer(plugin: &mut Harness<FirstSeen>, site: u64, second: u64, n: u64) -> Vec<(u32, u64)> {
        let event = TestEvent::at(Duration::from_secs(second)).site(site);
        (0..n).filter_map(|_| plugin.offer(&event)).map(|got| (got.depth, got.weight)).collect()
    }

    #[test]
    fn a_site_is_full_at_first_and_then_shallow_at_each_doubling() {
        let mut plugin = Harness::new();
        let expected = [(0, 1), (0, 1), (0, 1), (8, 13), (8, 16), (8, 32)];
        assert_eq!(offer(&mut plugin, 1, 0, 100), expected);
        assert_eq!(offer(&mut plugin, 2, 0, 100), expected);
    }

    #[test]
    fn leases_answer_a_flood() {
        let mut plugin = Harness::new();
        let weights: u64 = offer(&mut plugin, 1, 5, 1 << 17).iter().map(|got| got.1).sum();
        assert_eq!(weights, 1 << 17);
        assert!(plugin.verdicts() < 40, "{}", plugin.verdicts());
    }

    #[test]
    fn a_slow_site_is_reported_each_interval_and_a_silent_one_is_new_again() {
        let config = r#"{"per_site":1,"depth":2,"interval":"10s","forget_after":"1m"}"#;
        let mut plugin = Harness::with_config(config).unwrap();
        assert_eq!(offer(&mut plugin, 1, 100, 5), [(0, 1)]);
        assert_eq!(offer(&mut plugin, 1, 109, 1), []);
        assert_eq!(offer(&mut plugin, 1, 110, 3), [(2, 6)]);
        assert_eq!(offer(&mut plugin, 1, 170, 3), [(0, 3)]);
    }

    #[test]
    fn bad_settings_are_named() {
        for (config, reason) in [
            (r#"{"per_sight":1}"#, "unknown key `per_sight`; the keys are `per_site`, `depth`"),
            (r#"{"per_site":-1}"#, "`per_site`: invalid value"),
            (r#"{"depth":0}"#, "`depth` must be at least 1"),
            (r#"{"interval":"soon"}"#, "`interval` must be a time"),
            (r#"{"forget_after":"1s"}"#, "longer than `interval`"),
        ] {
            let error = Harness::<FirstSeen>::with_config(config).err().unwrap();
            assert!(error.contains(reason), "{error}");
        }
    }
}

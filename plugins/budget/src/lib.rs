//! Captures a steady number of events a second, whatever their rate.
//!
//! The next capture is chosen by a count of events, not by the clock. Taking the first event after
//! each tick would favour those that follow a pause, and so give one site another's weight. The
//! count is jittered, so that it cannot fall into step with a loop in the application.

use stackglot_sdk::{Config, Event, Plugin, Verdict};
use std::time::Duration;

const SECOND: i64 = 1_000_000_000;
/// The shortest time over which a rate is judged, when there is no earlier second to go by.
const GLANCE: i64 = 1_000_000;
/// After this many average gaps between captures, the rate has fallen: stop counting, and capture.
const PATIENCE: i64 = 3;

// The counters. A window is one second, from the first event after the last window.
const WINDOW_START: u64 = 0;
const WINDOW_EVENTS: u64 = 1;
const WINDOW_CAPTURES: u64 = 2;
/// Events a second in the last window.
const LAST_RATE: u64 = 3;
const CAPTURED_AT: u64 = 4;
const SINCE_CAPTURE: u64 = 5;
/// The value of `SINCE_CAPTURE` at which to capture.
const STRIDE: u64 = 6;

struct Budget {
    per_second: i64,
}

impl Default for Budget {
    fn default() -> Self {
        Self { per_second: 10 }
    }
}

struct Window {
    elapsed: i64,
    events: i64,
}

impl Window {
    /// Counts `fresh` events, of which the last may start a new window.
    fn advance(event: &Event, now: i64, fresh: i64) -> Self {
        let (start, events) = (event.counter(WINDOW_START), event.counter(WINDOW_EVENTS));
        let started = start.get();
        let window = Self { elapsed: (now - started).max(0), events: events.add(fresh) };
        if window.elapsed < SECOND {
            return window;
        }
        // Of the threads that see a window end, one starts the next.
        if start.swap(now) == started {
            let rate = (events.swap(1) - 1) as f64 * SECOND as f64 / window.elapsed as f64;
            event.counter(LAST_RATE).swap(rate as i64);
            event.counter(WINDOW_CAPTURES).swap(0);
        }
        Self { elapsed: 0, events: 1 }
    }
}

impl Budget {
    fn gap(&self) -> i64 {
        SECOND / self.per_second
    }

    /// The average stride that spreads the captures that are left over the rest of the window.
    fn stride(&self, window: &Window, captures: i64, last_rate: i64) -> f64 {
        let busy = last_rate > self.per_second;
        if !busy && window.events * 2 <= self.per_second {
            return 1.0;
        }
        let judged_over = window.elapsed.max(if busy { self.gap() } else { GLANCE });
        let per_nano = (window.events as f64 / judged_over as f64).max(last_rate as f64 / 1e9);
        let nanos_left = SECOND - window.elapsed + self.gap() / 2;
        per_nano * nanos_left as f64 / (self.per_second - captures + 1) as f64
    }
}

/// Between a half and one and a half times a stride, rounded. Short strides stay at 1.
fn jitter(stride: f64, seed: i64) -> i64 {
    if stride < 1.5 {
        return 1;
    }
    let mix = |bits: u64| (bits ^ bits >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let fraction = mix(mix(seed as u64)) as f64 / u64::MAX as f64;
    (stride * (0.5 + fraction) + 0.5) as i64
}

fn nanos(count: i64) -> Duration {
    Duration::from_nanos(count.max(1) as u64)
}

impl Plugin for Budget {
    fn configure(&mut self, config: &mut Config) -> Result<(), String> {
        config.read("per_second", &mut self.per_second)?;
        if !(1..=1_000_000).contains(&self.per_second) {
            return Err("`per_second` must be from 1 to 1000000".to_owned());
        }
        Ok(())
    }

    fn decide(&mut self, event: &Event) -> Verdict {
        let now = event.time().as_nanos() as i64;
        let fresh = event.leased() as i64 + 1;
        let window = Window::advance(event, now, fresh);

        let since_capture = event.counter(SINCE_CAPTURE);
        let counted = since_capture.add(fresh);
        let to_go = event.counter(STRIDE).get() - counted;
        let patience = event.counter(CAPTURED_AT).get() + PATIENCE * self.gap() - now;
        if to_go > 0 && patience > 0 {
            return match u32::try_from(to_go - 1).unwrap_or(u32::MAX) {
                0 => Verdict::skip(),
                events => Verdict::skip().lease_events(events).lease_time(nanos(patience)),
            };
        }
        if since_capture.swap(0) < counted && counted > fresh {
            // Another thread has just taken this capture.
            return Verdict::skip();
        }

        let captures = event.counter(WINDOW_CAPTURES).add(1);
        if captures > self.per_second {
            event.counter(STRIDE).swap(1);
            return Verdict::skip().lease_time(nanos(SECOND - window.elapsed));
        }
        let stride = self.stride(&window, captures, event.counter(LAST_RATE).get());
        event.counter(STRIDE).swap(jitter(stride, now));
        event.counter(CAPTURED_AT).swap(now);
        Verdict::capture()
    }
}

stackglot_sdk::plugin!(Budget);

#[cfg(test)]
mod tests {
    use super::*;
    use stackglot_sdk::testing::{Harness, TestEvent};

    fn budget(per_second: u32) -> Harness<Budget> {
        Harness::with_config(&format!(r#"{{"per_second":{per_second}}}"#)).unwrap()
    }

    fn weight(plugin: &mut Harness<Budget>, time: i64) -> Option<u64> {
        plugin.offer(&TestEvent::at(nanos(1000 * SECOND + time))).map(|captured| captured.weight)
    }

    /// The weights of the captures in one second of evenly spaced events.
    fn second(plugin: &mut Harness<Budget>, second: i64, rate: i64) -> Vec<u64> {
        (0..rate).filter_map(|i| weight(plugin, second * SECOND + i * SECOND / rate)).collect()
    }

    #[test]
    fn everything_under_the_budget_is_captured() {
        let mut plugin = budget(20);
        for at in 0..5 {
            assert_eq!(second(&mut plugin, at, 15), [1; 15]);
        }
        assert!((0..10).all(|i| weight(&mut plugin, 60 * SECOND + i) == Some(1)));
    }

    #[test]
    fn captures_stay_steady_and_weights_add_up_as_the_rate_changes() {
        let mut plugin = budget(20);
        let (mut events, mut weights, mut at) = (0, 0, 0);
        for rate in [50_000, 100, 100_000, 2000, 40] {
            for settled in [false, false, false, true, true] {
                let captures = second(&mut plugin, at, rate);
                let expected = if settled { 16..=24 } else { 5..=40 };
                assert!(expected.contains(&captures.len()), "{rate}/s: {}", captures.len());
                weights += captures.iter().sum::<u64>();
                events += rate as u64;
                at += 1;
            }
        }
        assert!(events - weights < 10, "{weights} of {events}");
        assert!(plugin.verdicts() < 1500, "{}", plugin.verdicts());
    }

    #[test]
    fn the_first_event_after_a_pause_is_not_favoured() {
        let mut plugin = budget(50);
        let mut by_place = [0; 10];
        for burst in 0..30_000 {
            for (place, total) in by_place.iter_mut().enumerate() {
                *total += weight(&mut plugin, burst * 1_000_000 + place as i64).unwrap_or(0);
            }
        }
        assert!(by_place.iter().all(|total| (20_000..40_000).contains(total)), "{by_place:?}");
    }

    #[test]
    fn a_budget_of_nothing_is_rejected() {
        let error = Harness::<Budget>::with_config(r#"{"per_second":0}"#).err().unwrap();
        assert!(error.contains("`per_second` must be from 1"), "{error}");
    }
}

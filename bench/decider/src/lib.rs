//! Counts each event that it is asked about, and skips it.

use stackglot_sdk::{Config, Event, Plugin, Verdict, plugin};

#[derive(Default)]
struct Counting {
    lease: u32,
}

impl Plugin for Counting {
    fn configure(&mut self, config: &mut Config) -> Result<(), String> {
        config.read("lease", &mut self.lease)
    }

    fn decide(&mut self, event: &Event) -> Verdict {
        event.counter(0).add(1);
        Verdict::skip().lease_events(self.lease)
    }
}

plugin!(Counting);

//! Keeps each JVM's last snapshot of `live`, since a later one has the earlier one's objects again.

use stackglot_model::{Frame, Record, Trigger};
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

/// About how many bytes the records may take.
const MAX_BYTES: usize = 96 << 20;

/// The records of `live` that have been read. Those of one snapshot have one time.
#[derive(Default)]
pub struct LastSnapshots {
    /// By the JVM's start and process id, and the policy.
    records: BTreeMap<(u64, u32, Arc<str>), Vec<Record>>,
    bytes: usize,
}

fn footprint(record: &Record) -> usize {
    size_of::<Record>() + record.frames.len() * size_of::<Frame>()
}

impl LastSnapshots {
    /// Takes a record that a later one may replace. Gives any other back.
    pub fn hold(&mut self, record: Record) -> io::Result<Option<Record>> {
        let Some(started) = record.started.filter(|_| record.trigger == Trigger::Live) else {
            return Ok(Some(record));
        };
        let held = self.records.entry((started, record.pid, record.policy.clone())).or_default();
        match held.first().map(|first| first.time) {
            Some(time) if time > record.time => return Ok(None),
            Some(time) if time < record.time => {
                self.bytes -= held.drain(..).map(|old| footprint(&old)).sum::<usize>();
            }
            _ => {}
        }
        self.bytes += footprint(&record);
        held.push(record);
        if self.bytes > MAX_BYTES {
            let limit = MAX_BYTES >> 20;
            let why = format!(
                "the JVMs' snapshots of `live` take more than {limit} MiB; name fewer files"
            );
            return Err(io::Error::other(why));
        }
        Ok(None)
    }

    /// Those that none has replaced.
    pub fn finish(self) -> impl Iterator<Item = Record> {
        self.records.into_values().flatten()
    }
}

//! JDK Flight Recorder files. One is a row of chunks, each of which describes itself.

mod bytes;
mod constants;
mod metadata;

use crate::profile::{Span, signed, subject};
use bytes::Bytes;
use constants::{Constants, NONE};
use metadata::Type;
use stackglot_model::{Escaped, Record, ThreadState, Trigger};
use std::io::{self, Write};
use std::time::{Duration, UNIX_EPOCH};

const HEADER_SIZE: usize = 68;
/// Viewers count events, so a record is repeated for its weight, up to these many times. Where
/// the event has a field for it, the last one stands for the rest. Readers allow none in the JDK's
/// samples and waits, so their rest is an event of its own.
const MAX_CPU_REPEATS: u64 = 100_000;
const MAX_REPEATS: u64 = 1000;
const MAX_INT: u64 = i32::MAX as u64;
/// A time or a time span that is not known.
const NOT_KNOWN: u64 = i64::MIN.cast_unsigned();

/// Its ticks are nanoseconds since 1970.
pub(crate) struct Chunk {
    place: u64,
    events: Vec<u8>,
    constants: Constants,
    span: Span,
    /// About how much memory it takes when it is full.
    capacity: usize,
    is_full: bool,
    /// Where the events of `live` start, while they are there for one write.
    live_start: Option<usize>,
}

impl Chunk {
    /// The chunk with this place in its file, from 0.
    pub(crate) fn new(place: u64, capacity: usize) -> Self {
        let (events, span, is_full, live_start) = Default::default();
        Self {
            place,
            events,
            constants: Constants::new(place),
            span,
            capacity,
            is_full,
            live_start,
        }
    }

    pub(crate) fn begin_live(&mut self) {
        self.live_start = Some(self.events.len());
    }

    pub(crate) fn forget_live(&mut self) {
        match self.live_start.take() {
            // No other event will come to fill it, so their constants must not pile up.
            Some(0) => *self = Self::new(self.place, self.capacity),
            start => self.events.truncate(start.unwrap_or(usize::MAX)),
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.is_full
    }

    pub(crate) fn add(&mut self, record: &Record) {
        let time = signed(record.time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos());
        self.span.include(UNIX_EPOCH + Duration::from_nanos(time));
        let constants = &mut self.constants;
        let (thread, stack) = (constants.thread(&record.thread), constants.stack(record));
        let has_class = record.trigger.is_of_objects() || record.trigger.is_of_exceptions();
        let class =
            subject(record).filter(|_| has_class).map_or(NONE, |name| constants.class(name));
        let state = match record.trigger {
            Trigger::Cpu => constants.state(None),
            _ => constants.state(record.thread.state.or(Some(ThreadState::Runnable))),
        };
        let start = |of: Type| Bytes::of(&[of as u64, time, thread, stack]);
        let (weight, value) = (record.weight, signed(record.value.unwrap_or(0)));
        match record.trigger {
            Trigger::Cpu => {
                let event = start(Type::ExecutionSample).numbers(&[state]).sized();
                self.events.extend(event.repeat(weight.min(MAX_CPU_REPEATS) as usize));
                self.add_rest(&start(Type::Rest), record, MAX_CPU_REPEATS);
            }
            Trigger::Wall => {
                self.add_weighted(
                    start(Type::WallClockSample).numbers(&[state]),
                    weight.min(MAX_INT),
                );
                self.add_rest(&start(Type::Rest), record, MAX_INT);
            }
            Trigger::Live => {
                self.events.extend(start(Type::LiveObject).numbers(&[class, value, time]).sized());
            }
            Trigger::Alloc => {
                self.events.extend(start(Type::AllocationSample).numbers(&[class, value]).sized());
            }
            Trigger::Lock => {
                self.add_waits(record, time, [thread, stack, class]);
                self.add_rest(&start(Type::Rest), record, MAX_REPEATS);
            }
            Trigger::Exception | Trigger::Error => {
                let of = if record.trigger == Trigger::Error {
                    Type::ErrorReport
                } else {
                    Type::ExceptionThrow
                };
                let message = record.exception.as_ref().and_then(|e| e.message.as_deref());
                let mut event = Bytes::of(&[of as u64, time, 0, thread, stack]);
                self.add_weighted(
                    event.string(harmless(message).as_deref()).numbers(&[class]),
                    weight,
                );
            }
            Trigger::Mark | Trigger::JniError => {
                let of = if record.trigger == Trigger::Mark { Type::Mark } else { Type::JniError };
                self.add_weighted(start(of).string(harmless(subject(record)).as_deref()), weight);
            }
            Trigger::Dump => self.events.extend(start(Type::ThreadDump).numbers(&[state]).sized()),
        }
        let bytes = self.events.len() + self.constants.bytes();
        self.is_full |= self.live_start.is_none() && bytes >= self.capacity;
    }

    /// For the events of a record beyond the `written` ones.
    fn add_rest(&mut self, start: &Bytes, record: &Record, written: u64) {
        if let Some(rest @ 1..) = record.weight.checked_sub(written) {
            let mut event = Bytes(start.0.clone());
            event.string(Some(record.trigger.name())).numbers(&[signed(rest)]);
            self.events.extend(event.sized());
        }
    }

    /// For events that end in the number of events that they stand for. A long one is repeated less.
    fn add_weighted(&mut self, start: &Bytes, weight: u64) {
        let event = |weight| Bytes(start.0.clone()).numbers(&[signed(weight)]).sized();
        let most = MAX_REPEATS.min((1 << 20) / start.0.len() as u64);
        let singles = weight.min(most).saturating_sub(1);
        self.events.extend(event(1).repeat(singles as usize));
        self.events.extend(event(weight - singles));
    }

    /// A record's time is the end of its wait.
    fn add_waits(&mut self, record: &Record, end: u64, keys: [u64; 3]) {
        let (of, rest): (_, &[u64]) = match is_park(record) {
            true => (Type::ThreadPark, &[NOT_KNOWN, NOT_KNOWN, 0]),
            false => (Type::MonitorEnter, &[NONE, 0]),
        };
        let (total, count) =
            (signed(record.value.unwrap_or(0)), record.weight.clamp(1, MAX_REPEATS));
        for index in 0..count {
            let wait = total / count + u64::from(index < total % count);
            let start = end.saturating_sub(wait);
            self.span.include(UNIX_EPOCH + Duration::from_nanos(start));
            let mut event = Bytes::of(&[of as u64, start, wait]);
            self.events.extend(event.numbers(&keys).numbers(rest).sized());
        }
    }

    pub(crate) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let (first, last) = self.span.0.unwrap_or_default();
        // JMC skips a chunk that starts at the same nanosecond as another.
        let start = signed(first.as_nanos() + u128::from(self.place));
        let duration = signed((last - first).as_nanos());
        let constants = self.constants.event(start);
        let metadata = metadata::event(start);

        let constants_at = (HEADER_SIZE + self.events.len()) as u64;
        let metadata_at = constants_at + constants.len() as u64;
        let size = metadata_at + metadata.len() as u64;
        // Version 2.0.
        out.write_all(b"FLR\0\0\x02\0\0")?;
        for number in [size, constants_at, metadata_at, start, duration, start, 1_000_000_000] {
            out.write_all(&number.to_be_bytes())?;
        }
        // The chunk is finished, and its integers are compressed.
        out.write_all(&[0, 0, 0, 1])?;
        [&self.events, &constants, &metadata].into_iter().try_for_each(|part| out.write_all(part))
    }
}

fn harmless(text: Option<&str>) -> Option<String> {
    text.map(|text| Escaped(text).to_string())
}

fn is_park(record: &Record) -> bool {
    match record.thread.state {
        Some(ThreadState::Blocked) => false,
        Some(ThreadState::Waiting | ThreadState::TimedWaiting) => true,
        _ => record.class.as_ref().is_some_and(|c| c.starts_with("java.util.concurrent.locks.")),
    }
}

//! A sink that sends: it gathers records into requests, which a thread of its own encodes and delivers.

mod body;
mod client;
mod health;
mod outbox;
mod protocol;

use crate::live::{LiveSet, LiveSets};
use body::Contents;
use health::Health;
use outbox::Outbox;
use stackglot_formats::PrintedForms;
use stackglot_model::Record;
use stackglot_policy::{Endpoint, Signal, Sink};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

/// How long a log record waits for others.
const LOG_DELAY: Duration = Duration::from_secs(1);
/// The most records in one request, however few stacks they have.
const MAX_RECORDS: usize = 1 << 15;

/// Stands for a record that is on its way.
pub trait Receipt: Send + Sync {
    /// No receiver has taken it. Any thread may say so, any number of times.
    fn lose(&self);
}

type Receipts = Vec<Arc<dyn Receipt>>;

/// Sends one sink's records. No method but [`wait`](Self::wait) waits for the network. What has not been sent when it
/// is dropped is lost.
pub struct Exporter {
    name: String,
    sink: Arc<Sink>,
    followed: usize,
    channels: Vec<Channel>,
    live: LiveSets,
}

/// One signal.
struct Channel {
    signal: Signal,
    outbox: Outbox,
    batch: Option<Batch>,
}

/// The records of a request that is still to be made.
struct Batch {
    contents: Contents,
    receipts: Receipts,
    due: Instant,
}

fn endpoints(sink: &Sink) -> impl Iterator<Item = &Endpoint> {
    sink.remote.iter().flat_map(|remote| &remote.endpoints)
}

impl Exporter {
    /// It starts no thread and opens no connection until there is something to send.
    pub fn new(name: &str, sink: &Sink) -> Self {
        let health = Arc::new(Health::new(name));
        let channel = |endpoint: &Endpoint| Channel {
            signal: endpoint.signal,
            outbox: Outbox::new(endpoint, health.clone()),
            batch: None,
        };
        let channels = endpoints(sink).map(channel).collect();
        Self {
            name: name.into(),
            sink: Arc::new(sink.clone()),
            followed: 0,
            channels,
            live: LiveSets::default(),
        }
    }

    /// A sink is its name and its URLs. Its other keys can change while it is open.
    pub fn is_for(&self, name: &str, sink: &Sink) -> bool {
        let urls = |sink| endpoints(sink).map(|it| (it.signal, &it.url));
        self.name == name && urls(&self.sink).eq(urls(sink))
    }

    /// [Adjusts](Self::adjust) it, unless this very `sink` came last. Comparing two takes too long for each record.
    #[inline]
    pub fn follow(&mut self, sink: &Sink) {
        let address = std::ptr::from_ref(sink).addr();
        if std::mem::replace(&mut self.followed, address) != address {
            self.adjust(sink);
        }
    }

    /// Takes on the other keys of `sink`, and is in no hurry.
    pub fn adjust(&mut self, sink: &Sink) {
        if *self.sink != *sink {
            self.send_batches();
            self.sink = Arc::new(sink.clone());
        }
        self.channels.iter().zip(endpoints(sink)).for_each(|(it, to)| it.outbox.adjust(to));
    }

    /// Adds a record to each signal that takes it.
    pub fn push(&mut self, record: &Record, forms: &Arc<PrintedForms>, receipt: &Arc<dyn Receipt>) {
        for channel in self.channels.iter_mut().filter(|it| it.signal.takes(record.trigger)) {
            if channel.outbox.admits() {
                channel.batch(&self.sink).receipts.push(receipt.clone());
                channel.add(record, Some(forms), &self.sink);
            } else {
                receipt.lose();
            }
        }
    }

    /// Takes a policy's live objects. Each profile has the latest ones.
    pub fn set_live(&mut self, policy: &Arc<str>, set: LiveSet) {
        self.live.replace(policy, set);
        self.expect_live();
    }

    fn expect_live(&mut self) {
        let profiles = self.channels.iter_mut().find(|it| it.signal == Signal::Profiles);
        profiles.filter(|_| !self.live.is_empty()).map(|it| it.batch(&self.sink));
    }

    /// When [`tick`](Self::tick) next has work.
    pub fn due(&self) -> Option<Instant> {
        self.channels.iter().filter_map(|it| Some(it.batch.as_ref()?.due)).min()
    }

    /// Hands over the requests that are due by `now`.
    pub fn tick(&mut self, now: Instant) {
        if self.due().is_some_and(|due| due <= now) {
            self.send_those(|batch| batch.due <= now);
            self.expect_live();
        }
    }

    fn send_batches(&mut self) {
        self.send_those(|_| true);
    }

    fn send_those(&mut self, is_due: impl Fn(&Batch) -> bool) {
        for channel in self.channels.iter_mut().filter(|it| it.batch.as_ref().is_some_and(&is_due))
        {
            if channel.signal == Signal::Profiles {
                let time = SystemTime::now();
                self.live
                    .records()
                    .for_each(|it| channel.add(&Record { time, ..it }, None, &self.sink));
            }
            channel.send();
        }
    }

    /// Hands over all that it has gathered. What cannot be sent by `deadline` is not tried again.
    pub fn hurry(&mut self, deadline: Instant) {
        self.channels.iter().for_each(|channel| channel.outbox.hurry(deadline));
        self.send_batches();
    }

    /// Until nothing is left to send, or until `deadline`.
    pub fn wait(&self, deadline: Instant) {
        self.channels.iter().for_each(|channel| channel.outbox.wait(deadline));
    }
}

impl Channel {
    fn batch(&mut self, sink: &Arc<Sink>) -> &mut Batch {
        self.batch.get_or_insert_with(|| {
            let delay = if self.signal == Signal::Profiles {
                sink.flush
            } else {
                sink.flush.min(LOG_DELAY)
            };
            let contents = Contents::new(self.signal, sink.clone());
            Batch { contents, receipts: Vec::new(), due: Instant::now() + delay }
        })
    }

    fn add(&mut self, record: &Record, forms: Option<&Arc<PrintedForms>>, sink: &Arc<Sink>) {
        let Batch { contents, receipts, .. } = self.batch(sink);
        if contents.add(record, forms) || receipts.len() >= MAX_RECORDS {
            self.send();
        }
    }

    fn send(&mut self) {
        if let Some(batch) = self.batch.take().filter(|it| !it.contents.is_empty()) {
            self.outbox.push(batch.contents, batch.receipts);
        }
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.batch.iter().flat_map(|batch| &batch.receipts).for_each(|it| it.lose());
    }
}

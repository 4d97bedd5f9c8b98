//! Telling listeners, the log and the metrics what has happened.

use std::sync::OnceLock;

use scheduled_cron::keys::quoted;

use super::{Executor, skip_log::SkipLog};
use crate::{
    Context, Listener, Outcome, Run, Skip, SkipReason,
    engine::{Event, LaneId, Record},
    handler::{Handler, Handlers},
    log::{harmless, one_line, say},
    time::{self, Nanos},
};

pub(crate) struct Reporter {
    listeners: Chain,
    skip_log: SkipLog,
    #[cfg(feature = "metrics")]
    metrics: crate::metrics::Metrics,
}

/// A list that grows, and is read with no lock.
#[derive(Default)]
struct Chain(OnceLock<Box<(Box<dyn Listener>, Chain)>>);

impl Chain {
    #[inline]
    fn iter(&self) -> impl Iterator<Item = &dyn Listener> {
        std::iter::successors(self.0.get(), |link| link.1.0.get()).map(|link| &*link.0)
    }

    fn is_empty(&self) -> bool {
        self.0.get().is_none()
    }

    fn push(&self, listener: Box<dyn Listener>) {
        let (mut end, mut link) = (self, Box::new((listener, Self::default())));
        while let Err(refused) = end.0.set(link) {
            (end, link) = (&end.0.wait().1, refused);
        }
    }
}

impl Reporter {
    #[cfg_attr(not(feature = "metrics"), allow(unused_variables))]
    pub fn new(listeners: Vec<Box<dyn Listener>>, handlers: &Handlers) -> Self {
        let chain = Chain::default();
        listeners.into_iter().for_each(|listener| chain.push(listener));
        Self {
            listeners: chain,
            skip_log: SkipLog::default(),
            #[cfg(feature = "metrics")]
            metrics: crate::metrics::Metrics::new(handlers),
        }
    }

    pub fn add_listener(&self, listener: Box<dyn Listener>) {
        self.listeners.push(listener);
    }

    pub fn hears_successes(&self) -> bool {
        !self.listeners.is_empty() || cfg!(feature = "metrics")
    }

    #[inline]
    pub(super) fn vetoes(&self, context: &Context) -> bool {
        self.listeners.iter().any(|listener| harmless("a listener", || listener.veto(context)))
    }

    #[inline]
    pub(super) fn fired(&self, context: &Context) {
        self.tell(|listener| listener.fired(context));
    }

    fn tell(&self, call: impl Fn(&dyn Listener)) {
        self.listeners.iter().for_each(|listener| harmless("a listener", || call(listener)));
    }

    pub(super) fn report(&self, event: Event<Handler>, executor: &Executor) {
        let pool = |lane: LaneId| executor.benches[lane.index()].pool.as_str();
        // A subscriber, a recorder and a closure's `Drop` are user code too.
        harmless("reporting an event", || match event {
            Event::Finished { record, handler, retry_in, node } => {
                self.finished(&record, pool(record.lane), node.as_deref(), handler, retry_in)
            }
            Event::Skipped { skip, handler } => self.skipped(&skip, handler),
            Event::Starved { holder, held_for, waiting, lane } => {
                let waiting: Vec<String> = waiting.iter().map(|id| quoted(id)).collect();
                let fix = match lane.counter() {
                    LaneId::SHARED => {
                        "raise `pool_size`, or give the job a `pool` of its own or `async`".to_owned()
                    }
                    LaneId::TASK_THREADS => "raise `async_pool_size`".to_owned(),
                    _ => format!("raise the size of pool {}", quoted(pool(lane))),
                };
                let held_for = time::in_words(held_for - held_for % 100_000_000);
                say!(
                    WARN,
                    job = holder.as_str(),
                    "job {} has held a thread for {held_for} and none is free, which delays {}; {fix}",
                    quoted(&holder),
                    waiting.join(", ")
                );
            }
            Event::NoThread { lane, error } => {
                say!(ERROR, "pool {} {error}; it will try again", quoted(pool(lane)))
            }
            Event::Ended(id) => {
                say!(INFO, job = id.as_str(), "job {} has no slot left", quoted(&id))
            }
            Event::GuestsLeft(count) => say!(
                ERROR,
                "{count} batch executions outlasted `shutdown_timeout`; launch them again to go on"
            ),
            Event::Discarded(handler) => drop(handler),
        });
    }

    #[cfg_attr(not(feature = "metrics"), allow(unused_variables))]
    fn finished(
        &self,
        record: &Record,
        pool: &str,
        node: Option<&str>,
        handler: Option<&'static str>,
        retry_in: Option<Nanos>,
    ) {
        #[cfg(feature = "metrics")]
        self.metrics.run(record, handler);
        if !record.outcome.is_success() {
            let (job, slot) = (record.id.as_str(), time::timestamp(record.slot));
            let what = format!(
                "job {} (slot {slot}, attempt {}) {}",
                quoted(job),
                record.attempt,
                one_line(&record.outcome)
            );
            match retry_in {
                Some(0) => say!(WARN, job = job, "{what}; it will run again"),
                Some(wait) => {
                    say!(WARN, job = job, "{what}; the next attempt is in {}", time::in_words(wait))
                }
                None if record.outcome == Outcome::Cancelled => say!(WARN, job = job, "{what}"),
                None => say!(ERROR, job = job, "{what}"),
            }
        }
        if !self.listeners.is_empty() {
            let run = Run { node: node.map(str::to_owned), ..record.to_run(pool) };
            self.tell(|listener| listener.completed(&run));
        }
    }

    #[cfg_attr(not(feature = "metrics"), allow(unused_variables))]
    fn skipped(&self, skip: &Skip, handler: Option<&'static str>) {
        #[cfg(feature = "metrics")]
        self.metrics.skip(skip, handler);
        self.skip_log.note(skip, handler);
        self.tell(|listener| {
            if skip.reason == SkipReason::Misfired { listener.misfired(skip) } else { listener.skipped(skip) }
        });
    }
}

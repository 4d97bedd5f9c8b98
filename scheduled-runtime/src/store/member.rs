//! This node, as the store's threads know it.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, AtomicUsize, Ordering},
        mpsc,
    },
};

use smol_str::SmolStr;

use super::format::Spec;
use crate::{
    Result, Trigger,
    config::Settings,
    engine::{Event, LaneId, Rules},
    executor::{Executor, Hold},
    handler::Handler,
    options::Options,
    sql, system,
    time::{self, Nanos, SECOND},
};

type ParsedSpec = (Vec<Trigger>, Arc<Options>);

pub(super) struct Member {
    pub token: i64,
    pub name: SmolStr,
    pub rules: Rules,
    pub lease: Nanos,
    pub history_limit: usize,
    pub history_max_age: Nanos,
    /// Those that are not `local`.
    pub handlers: BTreeMap<&'static str, (Handler, Options)>,
    pub pools: Vec<(SmolStr, LaneId)>,
    pub is_up: AtomicBool,
    pub has_left: AtomicBool,
    /// A job may be due, or a run cancelled, that the claiming thread does not know of.
    pub has_news: AtomicBool,
    /// Wakes the claiming thread.
    bell: mpsc::SyncSender<()>,
    executor: Weak<Executor>,
    specs: Mutex<HashMap<String, ParsedSpec>>,
    reports: mpsc::Sender<(Vec<Event<Handler>>, Hold)>,
    unreported: Arc<AtomicUsize>,
}

impl Member {
    pub fn new(settings: &Settings, executor: &Arc<Executor>, bell: mpsc::SyncSender<()>) -> Result<Self> {
        // Listeners get a thread of their own: a slow one must not hold up the renewal of leases,
        // and one that calls the scheduler must not wait for the thread that it is on.
        let (reports, inbox) = mpsc::channel::<(Vec<Event<Handler>>, Hold)>();
        let unreported = Arc::<AtomicUsize>::default();
        let count = Arc::clone(&unreported);
        let deliver = move || {
            for (events, hold) in inbox {
                let delivered = events.len();
                hold.executor().change(|engine, _| engine.events.extend(events));
                count.fetch_sub(delivered, Ordering::Relaxed);
            }
        };
        system::spawn("scheduled-report", deliver)?;

        let own_name = || format!("{}:{}", gethostname::gethostname().to_string_lossy(), std::process::id());
        let pools = executor.read(|engine, _| {
            engine
                .lanes()
                .filter(|(lane, ..)| *lane == lane.counter())
                .map(|(lane, name, _)| (name.clone(), lane))
                .collect()
        });
        Ok(Self {
            token: sql::new_token(),
            name: settings.node_name.clone().unwrap_or_else(own_name).into(),
            // All nodes must draw the same jitter for a slot.
            rules: Rules { jitter_seed: 0, ..executor.rules.clone() },
            lease: time::length(settings.lease),
            history_limit: settings.history_limit,
            history_max_age: time::length(settings.history_max_age),
            handlers: executor
                .handlers
                .0
                .iter()
                .filter(|(_, (_, options))| !options.local)
                .map(|(name, handler)| (*name, handler.clone()))
                .collect(),
            pools,
            is_up: AtomicBool::new(true),
            has_left: AtomicBool::new(false),
            has_news: AtomicBool::new(true),
            bell,
            executor: Arc::downgrade(executor),
            specs: Mutex::default(),
            reports,
            unreported,
        })
    }

    /// How often the store is looked at when nothing prompts it.
    pub fn poll_interval(&self) -> Nanos {
        (self.lease / 6).min(SECOND / 2)
    }

    /// The options that a spec's keys are laid over.
    pub fn base_options(&self, handler: &str, is_declared: bool) -> Options {
        self.handlers
            .get(handler)
            .filter(|_| !is_declared)
            .map(|(_, options)| options.clone())
            .unwrap_or_default()
    }

    /// Each run reads its job's spec twice, and many jobs have the same one.
    pub fn read_spec(&self, spec: &str, handler: &str, is_declared: bool) -> Result<ParsedSpec, String> {
        const MOST_KEPT: usize = 2048;
        let key = [spec, if is_declared { "" } else { handler }].concat();
        let mut specs = system::lock(&self.specs);
        if let Some(parsed) = specs.get(&key) {
            return Ok(parsed.clone());
        }
        let (triggers, options) = Spec::read(spec, &self.base_options(handler, is_declared))?;
        if specs.len() == MOST_KEPT {
            specs.clear();
        }
        Ok(specs.entry(key).or_insert((triggers, Arc::new(options))).clone())
    }

    pub fn handler_name(&self, handler: &str) -> Option<&'static str> {
        self.handlers.get_key_value(handler).map(|(name, _)| *name)
    }

    pub fn report(&self, events: Vec<Event<Handler>>) {
        if let Some(executor) = self.executor.upgrade().filter(|_| !events.is_empty()) {
            self.unreported.fetch_add(events.len(), Ordering::Relaxed);
            drop(self.reports.send((events, Hold::new(&executor))));
        }
    }

    /// Claims wait while this holds, which bounds the queue of reports.
    pub fn listeners_lag(&self) -> bool {
        self.unreported.load(Ordering::Relaxed) > 20_000
    }

    pub fn announce_news(&self) {
        self.has_news.store(true, Ordering::SeqCst);
        self.ring();
    }

    pub fn ring(&self) {
        // A ring that has not been heard yet will do.
        let _ = self.bell.try_send(());
    }
}

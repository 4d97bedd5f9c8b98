//! This node's figures as Prometheus text.

use std::sync::Arc;

use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, IntGauge, Opts, Registry, TextEncoder};

use crate::{Listener, Outcome, Run, Scheduler, Skip, SkipReason};

const SECONDS: [f64; 12] = [0.001, 0.005, 0.025, 0.1, 0.5, 1.0, 5.0, 30.0, 120.0, 600.0, 3600.0, 21_600.0];

pub(super) struct Metrics {
    registry: Registry,
    healthy: IntGauge,
    runs: IntCounterVec,
    skips: IntCounterVec,
    duration: HistogramVec,
    lateness: HistogramVec,
}

impl Default for Metrics {
    fn default() -> Self {
        let build = || {
            let registry = Registry::new();
            let counter = |name, help, label| IntCounterVec::new(Opts::new(name, help), &["name", label]);
            let histogram = |name, help| {
                HistogramVec::new(HistogramOpts::new(name, help).buckets(SECONDS.to_vec()), &["name"])
            };
            let healthy = IntGauge::new("scheduled_healthy", "Whether the scheduler and its store are up")?;
            let runs = counter("scheduled_runs_total", "Attempts that have ended on this node", "outcome")?;
            let skips = counter("scheduled_skips_total", "Slots that this node gave no run", "reason")?;
            let duration = histogram("scheduled_run_duration_seconds", "How long attempts took")?;
            let lateness =
                histogram("scheduled_run_lateness_seconds", "How long after they were due attempts began")?;
            registry.register(Box::new(healthy.clone()))?;
            [&runs, &skips]
                .into_iter()
                .try_for_each(|counter| registry.register(Box::new(counter.clone())))?;
            [&duration, &lateness]
                .into_iter()
                .try_for_each(|histogram| registry.register(Box::new(histogram.clone())))?;
            prometheus::Result::Ok(Self { registry, healthy, runs, skips, duration, lateness })
        };
        build().expect("the names are valid and distinct")
    }
}

impl Metrics {
    pub fn text(&self, is_healthy: bool) -> String {
        self.healthy.set(is_healthy.into());
        TextEncoder::new()
            .encode_to_string(&self.registry.gather())
            .expect("gathered families are never empty")
    }
}

/// Declared jobs have series of their own, and all added ones share one, however many they are.
pub(super) struct Counter {
    metrics: Arc<Metrics>,
    declared: Vec<&'static str>,
}

const ADDED: &str = "(added)";

impl Counter {
    pub fn new(metrics: &Arc<Metrics>, scheduler: &Scheduler) -> Self {
        let declared = scheduler.handlers();
        for name in declared.iter().chain(&[ADDED]) {
            for outcome in Outcome::NAMES {
                metrics.runs.with_label_values(&[name, outcome]);
            }
            for reason in SkipReason::UNWANTED {
                metrics.skips.with_label_values(&[name, reason.as_str()]);
            }
        }
        Self { metrics: Arc::clone(metrics), declared }
    }

    fn name<'a>(&self, id: &'a str) -> &'a str {
        if self.declared.binary_search(&id).is_ok() { id } else { ADDED }
    }
}

impl Listener for Counter {
    fn completed(&self, run: &Run) {
        let name = self.name(&run.job_id);
        self.metrics.runs.with_label_values(&[name, run.outcome.as_str()]).inc();
        self.metrics.duration.with_label_values(&[name]).observe(run.duration().as_secs_f64());
        self.metrics.lateness.with_label_values(&[name]).observe(run.lateness.as_secs_f64());
    }

    fn misfired(&self, skip: &Skip) {
        self.skipped(skip);
    }

    fn skipped(&self, skip: &Skip) {
        self.metrics
            .skips
            .with_label_values(&[self.name(&skip.job_id), skip.reason.as_str()])
            .inc_by(skip.count);
    }
}

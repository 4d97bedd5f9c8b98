//! Figures for the `metrics` crate. They are labelled by handler, of which a program has only so
//! many, and never by job id.

use metrics::{Unit, counter, describe_counter, describe_histogram, histogram};

use crate::{Outcome, Skip, SkipReason, engine::Record, handler::Handlers, time};

const CLOSURE: &str = "(closure)";

pub(crate) struct Metrics;

impl Metrics {
    pub fn new(handlers: &Handlers) -> Self {
        describe_counter!("scheduled_runs_total", "Attempts that have ended, by outcome");
        describe_counter!("scheduled_skips_total", "Slots that got no run, by reason");
        describe_histogram!("scheduled_run_duration_seconds", Unit::Seconds, "How long attempts took");
        describe_histogram!(
            "scheduled_run_lateness_seconds",
            Unit::Seconds,
            "How long after they were due attempts began"
        );
        for &handler in handlers.0.keys() {
            for outcome in Outcome::NAMES {
                counter!("scheduled_runs_total", "handler" => handler, "outcome" => outcome).increment(0);
            }
            for reason in SkipReason::UNWANTED {
                counter!("scheduled_skips_total", "handler" => handler, "reason" => reason.as_str())
                    .increment(0);
            }
        }
        Self
    }

    pub fn run(&self, record: &Record, handler: Option<&'static str>) {
        let handler = handler.unwrap_or(CLOSURE);
        counter!("scheduled_runs_total", "handler" => handler, "outcome" => record.outcome.as_str())
            .increment(1);
        histogram!("scheduled_run_duration_seconds", "handler" => handler)
            .record(time::duration(record.finished - record.started));
        histogram!("scheduled_run_lateness_seconds", "handler" => handler)
            .record(time::duration(record.lateness));
    }

    pub fn skip(&self, skip: &Skip, handler: Option<&'static str>) {
        counter!("scheduled_skips_total", "handler" => handler.unwrap_or(CLOSURE), "reason" => skip.reason.as_str()).increment(skip.count);
    }
}

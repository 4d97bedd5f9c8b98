//! What the API says. Times are RFC 3339, in UTC.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use crate::JobStatus;

#[derive(Serialize, ToSchema)]
pub(super) struct Job {
    id: String,
    /// Null for a closure.
    handler: Option<String>,
    /// All triggers in words.
    schedule: String,
    /// Each trigger's keys.
    triggers: Vec<BTreeMap<String, String>>,
    #[schema(value_type = Option<String>, format = DateTime)]
    next_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    retry_at: Option<Timestamp>,
    paused: bool,
    /// Runs left to start, if they are counted.
    remaining: Option<u32>,
    /// In a list, data over 4 KiB is left out.
    data: serde_json::Value,
    running: u32,
    runs: u64,
    failures: u64,
    skips: u64,
    #[schema(value_type = Option<String>, format = DateTime)]
    last_finished_at: Option<Timestamp>,
    last_outcome: Option<&'static str>,
    last_error: Option<String>,
    declared: bool,
    stored: bool,
    /// No living node can run it.
    orphaned: bool,
}

impl From<JobStatus> for Job {
    fn from(job: JobStatus) -> Self {
        let keys = |trigger: &crate::Trigger| {
            trigger.keys().into_iter().map(|(name, text)| (name.to_owned(), text)).collect()
        };
        Self {
            schedule: job.schedule(),
            triggers: job.triggers.iter().map(keys).collect(),
            last_outcome: job.last_outcome.as_ref().map(crate::Outcome::as_str),
            last_error: job.last_outcome.as_ref().and_then(|outcome| Some(outcome.failure()?.to_string())),
            id: job.id,
            handler: job.handler,
            next_at: job.next_at,
            retry_at: job.retry_at,
            paused: job.paused,
            remaining: job.remaining,
            data: job.data.unwrap_or_default(),
            running: job.running,
            runs: job.runs,
            failures: job.failures,
            skips: job.skips,
            last_finished_at: job.last_finished_at,
            declared: job.declared,
            stored: job.stored,
            orphaned: job.orphaned,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Jobs {
    pub jobs: Vec<Job>,
    /// The `after` of the next page, if there is one.
    pub next: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Run {
    job_id: String,
    #[schema(value_type = String, format = DateTime)]
    scheduled_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    started_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    finished_at: Timestamp,
    lateness_ms: f64,
    attempt: u32,
    /// `succeeded`, `failed`, `panicked`, `timed_out`, `cancelled` or `interrupted`.
    outcome: &'static str,
    /// With its causes.
    error: Option<String>,
    manual: bool,
    pool: String,
    node: Option<String>,
}

impl From<crate::Run> for Run {
    fn from(run: crate::Run) -> Self {
        let crate::Run {
            job_id,
            scheduled_at,
            started_at,
            finished_at,
            lateness,
            attempt,
            outcome,
            manual,
            pool,
            node,
        } = run;
        let (lateness_ms, error) = (lateness.as_secs_f64() * 1e3, outcome.failure().map(ToString::to_string));
        Self {
            job_id,
            scheduled_at,
            started_at,
            finished_at,
            lateness_ms,
            attempt,
            outcome: outcome.as_str(),
            error,
            manual,
            pool,
            node,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Runs {
    pub runs: Vec<Run>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Node {
    name: String,
    #[schema(value_type = String, format = DateTime)]
    started_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    seen_at: Timestamp,
    alive: bool,
    handlers: Vec<String>,
    pools: Vec<String>,
}

impl From<crate::Node> for Node {
    fn from(crate::Node { name, started_at, seen_at, alive, handlers, pools }: crate::Node) -> Self {
        Self { name, started_at, seen_at, alive, handlers, pools }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Nodes {
    pub nodes: Vec<Node>,
}

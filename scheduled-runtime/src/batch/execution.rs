//! What the repository keeps. The JSON of these types is stored format: add fields, and never change one.

use std::{collections::BTreeMap, fmt};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Checkpoint;

pub(super) const SLOT: &str = "slot";
pub(super) const RUN_ID: &str = "run_id";

/// What a launch is given. A job's name and its identifying parameters make an instance, which
/// completes at most once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameters {
    identifying: BTreeMap<String, String>,
    extra: BTreeMap<String, String>,
    #[serde(skip)]
    pub(super) wants_run_id: bool,
}

impl Parameters {
    /// None at all.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds one that identifies the instance, such as a file or a business date.
    #[must_use]
    pub fn with(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.identifying.insert(name.into(), value.to_string());
        self
    }

    /// Adds one that a restart may change, such as a limit.
    #[must_use]
    pub fn with_extra(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.extra.insert(name.into(), value.to_string());
        self
    }

    /// Makes each launch a new instance, by a `run_id` that counts up from 1.
    #[must_use]
    pub fn with_next_run_id(self) -> Self {
        Self { wants_run_id: true, ..self }
    }

    /// A parameter of either sort.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.identifying.get(name).or_else(|| self.extra.get(name)).map(String::as_str)
    }

    /// Those that identify the instance.
    pub fn identifying(&self) -> &BTreeMap<String, String> {
        &self.identifying
    }

    /// The others.
    pub fn extra(&self) -> &BTreeMap<String, String> {
        &self.extra
    }

    pub(super) fn instance(&self, job: &str) -> String {
        let identity = serde_json::json!([job, self.identifying.iter().collect::<Vec<_>>()]).to_string();
        hex::encode(Sha256::digest(identity))
    }

    pub(super) fn run_id(&self) -> i64 {
        self.identifying.get(RUN_ID).and_then(|id| id.parse().ok()).unwrap_or(0)
    }

    /// Such an instance does not come round again by itself, so it need not be remembered for ever.
    pub(super) fn is_one_of_a_series(&self) -> bool {
        self.identifying.contains_key(SLOT) || self.identifying.contains_key(RUN_ID)
    }
}

/// The identifying ones, as `name=value, …`.
impl fmt::Display for Parameters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .identifying
                .iter()
                .map(|(name, value)| format!("{name}={value}"))
                .collect::<Vec<_>>()
                .join(", "),
        )
    }
}

/// Where an execution or a step stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// It is going.
    Running,
    /// It did all its work.
    Completed,
    /// It met an error.
    Failed,
    /// It was asked to stop.
    Stopped,
    /// Its process stopped renewing its lease.
    Interrupted,
}

impl Status {
    /// Its name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Stopped => "stopped",
            Self::Interrupted => "interrupted",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// One launch of an instance.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Execution {
    /// It counts up from 1 over all jobs.
    pub id: i64,
    /// The batch job's name.
    pub job: String,
    /// What it was given.
    pub parameters: Parameters,
    /// Which execution of its instance it is, from 1.
    pub number: u32,
    /// Where it stands.
    pub status: Status,
    /// When it began.
    pub started_at: Timestamp,
    /// When it ended.
    pub finished_at: Option<Timestamp>,
    /// Why it did not complete.
    pub failure: Option<String>,
    /// The steps that have begun, in this execution or in those that it goes on from.
    pub steps: Vec<StepExecution>,
    pub(super) context: BTreeMap<String, serde_json::Value>,
}

impl Execution {
    /// What its steps have [`set`](super::Step::set).
    pub fn context(&self) -> &BTreeMap<String, serde_json::Value> {
        &self.context
    }

    pub(super) fn end(&mut self, status: Status, failure: Option<String>, now: Timestamp) {
        for step in self.steps.iter_mut().filter(|step| step.status == Status::Running) {
            (step.status, step.finished_at) = (status, Some(now));
        }
        (self.status, self.failure, self.finished_at) = (status, failure, Some(now));
    }
}

/// One step, as of its last commit. A restart goes on with the counts.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepExecution {
    /// The step's name.
    pub name: String,
    /// Where it stands.
    pub status: Status,
    /// What it gave to [`set_outcome`](super::Step::set_outcome).
    pub outcome: Option<String>,
    /// Why it failed.
    pub failure: Option<String>,
    /// When it first began.
    pub started_at: Timestamp,
    /// When it ended.
    pub finished_at: Option<Timestamp>,
    /// Items read, those that could not be read included. It is the sum of the next three.
    pub read: u64,
    /// Items that the processor left out.
    pub filtered: u64,
    /// Items written.
    pub written: u64,
    /// Items skipped for an error.
    pub skipped: u64,
    /// Chunks, or calls of a tasklet, that have committed.
    pub commits: u64,
    /// From 0 to 1, where the reader can tell.
    pub progress: Option<f64>,
    pub(super) reader: Option<Checkpoint>,
    pub(super) writer: Option<Checkpoint>,
    /// What a chunk step wrote before its first chunk has been committed.
    #[serde(default)]
    pub(super) is_set_up: bool,
}

impl StepExecution {
    pub(super) fn new(name: &str, now: Timestamp) -> Self {
        Self {
            name: name.to_owned(),
            status: Status::Running,
            outcome: None,
            failure: None,
            started_at: now,
            finished_at: None,
            read: 0,
            filtered: 0,
            written: 0,
            skipped: 0,
            commits: 0,
            progress: None,
            reader: None,
            writer: None,
            is_set_up: false,
        }
    }
}

/// An item that a step left out for an error.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SkippedItem {
    /// The step.
    pub step: String,
    /// What was being done with it.
    pub phase: Phase,
    /// Where it was in the input, such as `line 12`.
    pub place: String,
    /// The error, with its causes.
    pub cause: String,
}

/// A part of a chunk step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// Reading.
    Read,
    /// Processing.
    Process,
    /// Writing.
    Write,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Read => "read",
            Self::Process => "process",
            Self::Write => "write",
        })
    }
}

//! What the scheduler says about its jobs.

use jiff::Timestamp;

use crate::{Outcome, Run, Trigger};

/// One job, at the moment of asking.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobStatus {
    /// The job's id.
    pub id: String,
    /// The `#[scheduled]` function that it runs, or `None` for a closure.
    pub handler: Option<String>,
    /// Its triggers, which display as words.
    pub triggers: Vec<Trigger>,
    /// Its next slot. `None` while it is paused, while a fixed delay waits for a run to end, and
    /// when no slot is left.
    pub next_at: Option<Timestamp>,
    /// When a waiting retry is due.
    pub retry_at: Option<Timestamp>,
    /// Whether it is paused.
    pub paused: bool,
    /// How many runs are left to start, if they are counted.
    pub remaining: Option<u32>,
    /// Its data.
    pub data: Option<serde_json::Value>,
    /// How many of its runs are going.
    pub running: u32,
    /// How many attempts have ended.
    pub runs: u64,
    /// How many of those did not succeed.
    pub failures: u64,
    /// How many slots got no run.
    pub skips: u64,
    /// When the latest attempt ended.
    pub last_finished_at: Option<Timestamp>,
    /// How it ended.
    pub last_outcome: Option<Outcome>,
    /// Whether an attribute declares the job, as opposed to a call that added it.
    pub declared: bool,
    /// Whether it lives in the store, as opposed to this process alone.
    pub stored: bool,
    /// Whether it is stored and no living node has its handler and its pool.
    pub orphaned: bool,
}

impl JobStatus {
    /// All its triggers in words.
    pub fn schedule(&self) -> String {
        self.triggers.iter().map(Trigger::to_string).collect::<Vec<_>>().join("; and ")
    }
}

/// Which page of jobs to list. Jobs come in the byte order of their ids.
///
/// ```
/// # use scheduled_runtime::JobQuery;
/// let failed_reminders = JobQuery::new().search("remind/").failing().limit(50);
/// ```
#[derive(Clone, Debug)]
pub struct JobQuery {
    pub(crate) after: String,
    pub(crate) limit: usize,
    pub(crate) search: String,
    pub(crate) failing: bool,
    pub(crate) most_data: usize,
}

/// The most that one call lists.
pub(crate) const MAX_PAGE: usize = 1000;

impl JobQuery {
    /// The first 100 jobs.
    pub fn new() -> Self {
        Self {
            after: String::new(),
            limit: 100,
            search: String::new(),
            failing: false,
            most_data: usize::MAX,
        }
    }

    /// Starts after this id: the [`next`](JobPage::next) of the page before.
    #[must_use]
    pub fn after(self, id: impl Into<String>) -> Self {
        Self { after: id.into(), ..self }
    }

    /// At most this many jobs, kept between 1 and 1,000.
    #[must_use]
    pub fn limit(self, limit: usize) -> Self {
        Self { limit: limit.clamp(1, MAX_PAGE), ..self }
    }

    /// Only ids that contain `text`, in any ASCII letter case.
    #[must_use]
    pub fn search(self, text: &str) -> Self {
        Self { search: text.to_ascii_lowercase(), ..self }
    }

    /// Only jobs whose latest attempt did not succeed.
    #[must_use]
    pub fn failing(self) -> Self {
        Self { failing: true, ..self }
    }

    /// Leaves out data that is longer than this as JSON, to keep a page small.
    #[must_use]
    pub fn data_up_to(self, bytes: usize) -> Self {
        Self { most_data: bytes, ..self }
    }

    pub(crate) fn matches(&self, id: &str) -> bool {
        let wanted = self.search.as_bytes();
        wanted.is_empty() || id.as_bytes().windows(wanted.len()).any(|part| part.eq_ignore_ascii_case(wanted))
    }
}

impl Default for JobQuery {
    fn default() -> Self {
        Self::new()
    }
}

/// One page of jobs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobPage {
    /// The jobs.
    pub jobs: Vec<JobStatus>,
    /// What to pass to [`JobQuery::after`], if there are more.
    pub next: Option<String>,
}

impl JobPage {
    /// From sorted jobs, of which one past the limit shows that there are more.
    pub(crate) fn new(mut jobs: Vec<JobStatus>, limit: usize) -> Self {
        let next = (jobs.len() > limit).then(|| jobs[limit - 1].id.clone());
        jobs.truncate(limit);
        Self { jobs, next }
    }
}

/// What has just run, what is running and what comes next.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Activity {
    /// The latest runs, newest first.
    pub recent: Vec<Run>,
    /// The runs that are going, oldest first.
    pub running: Vec<RunInProgress>,
    /// The jobs that are due soonest, or overdue, without their data.
    pub upcoming: Vec<JobStatus>,
}

/// A run that has started and not ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunInProgress {
    /// The job.
    pub job_id: String,
    /// The slot.
    pub scheduled_at: Timestamp,
    /// When the attempt began.
    pub started_at: Timestamp,
    /// From 1.
    pub attempt: u32,
    /// The pool that it runs on.
    pub pool: String,
    /// The node that runs it, for a stored job.
    pub node: Option<String>,
}

/// One process on a store.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Node {
    /// Its `node_name`.
    pub name: String,
    /// When it started.
    pub started_at: Timestamp,
    /// When it last reported to the store.
    pub seen_at: Timestamp,
    /// Whether it has reported within its lease.
    pub alive: bool,
    /// The handlers whose stored jobs it takes.
    pub handlers: Vec<String>,
    /// Its pools, with `default` and `async`.
    pub pools: Vec<String>,
}

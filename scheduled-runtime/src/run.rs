//! What became of a slot: a run, or a skip.

use std::{any::Any, fmt, sync::Arc, time::Duration};

use jiff::Timestamp;

/// One finished attempt for one slot.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Run {
    /// The job.
    pub job_id: String,
    /// The slot.
    pub scheduled_at: Timestamp,
    /// When the attempt began.
    pub started_at: Timestamp,
    /// When it ended.
    pub finished_at: Timestamp,
    /// From when it was due, after any jitter or backoff, to when it began.
    pub lateness: Duration,
    /// From 1. Retries and recoveries count up.
    pub attempt: u32,
    /// How it ended.
    pub outcome: Outcome,
    /// Whether `run_now` or `run_for` asked for it.
    pub manual: bool,
    /// The pool that it ran on: `default`, `async` or a named one.
    pub pool: String,
    /// The node that ran it, for a stored job.
    pub node: Option<String>,
}

impl Run {
    /// How long it took.
    pub fn duration(&self) -> Duration {
        self.finished_at.duration_since(self.started_at).try_into().unwrap_or_default()
    }
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The function returned `()` or `Ok`.
    Succeeded,
    /// The function returned an error.
    Failed(Failure),
    /// The function panicked.
    Panicked(Failure),
    /// The run outlasted its `timeout`.
    TimedOut,
    /// The run gave up after [`cancel`](crate::Scheduler::cancel).
    Cancelled,
    /// A shutdown, a crash or a lost lease cut the run short.
    Interrupted(Failure),
}

impl Outcome {
    /// An alert on an increase misses the first failure of a series that was not there before.
    #[cfg(any(feature = "admin", feature = "metrics"))]
    pub(crate) const NAMES: [&str; 6] =
        ["succeeded", "failed", "panicked", "timed_out", "cancelled", "interrupted"];

    /// Whether this is [`Succeeded`](Self::Succeeded).
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Succeeded)
    }

    /// The error, panic or interruption, if there was one.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure) | Self::Panicked(failure) | Self::Interrupted(failure) => Some(failure),
            _ => None,
        }
    }

    /// The name used in metrics, JSON and the store, such as `timed_out`.
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Failed(_) => "failed",
            Self::Panicked(_) => "panicked",
            Self::TimedOut => "timed_out",
            Self::Cancelled => "cancelled",
            Self::Interrupted(_) => "interrupted",
        }
    }

    pub(crate) fn deserves_retry(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::Panicked(_) | Self::TimedOut)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.as_str().replace('_', " "))?;
        self.failure().map_or(Ok(()), |failure| write!(f, ": {failure}"))
    }
}

/// An error's message and those of its causes, outermost first. It displays as `a: b: c`.
#[derive(Clone, PartialEq, Eq)]
pub struct Failure(Arc<Vec<String>>);

impl Failure {
    // History holds thousands of these, and a chain of causes can be a loop.
    const MOST_CAUSES: usize = 32;
    const LONGEST_MESSAGE: usize = 4096;

    pub(crate) fn from_chain(chain: impl IntoIterator<Item = String>) -> Self {
        let shorten = |mut message: String| {
            if message.len() > Self::LONGEST_MESSAGE {
                message = format!("{}…", &message[..message.floor_char_boundary(Self::LONGEST_MESSAGE)]);
            }
            message
        };
        Self(Arc::new(chain.into_iter().take(Self::MOST_CAUSES).map(shorten).collect()))
    }

    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self::from_chain([message.into()])
    }

    pub(crate) fn from_error(error: &dyn std::error::Error) -> Self {
        let causes = std::iter::successors(error.source(), |cause| cause.source());
        Self::from_chain(std::iter::once(error.to_string()).chain(causes.map(ToString::to_string)))
    }

    pub(crate) fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let text = payload
            .downcast_ref::<&str>()
            .copied()
            .or_else(|| payload.downcast_ref::<String>().map(String::as_str));
        Self::new(text.unwrap_or("a panic whose payload is not text"))
    }

    /// The messages, outermost first: at most 32, each cut at 4 KiB.
    pub fn chain(&self) -> &[String] {
        &self.0
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(": "))
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_string(), f)
    }
}

/// Slots of one job, one after another, that got no run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skip {
    /// The job.
    pub job_id: String,
    /// The first of the slots.
    pub scheduled_at: Timestamp,
    /// How many slots.
    pub count: u64,
    /// Why.
    pub reason: SkipReason,
}

/// Why a slot got no run, or no further attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SkipReason {
    /// It was missed, and the misfire policy dropped it.
    Misfired,
    /// It came during the job's own run.
    Overlap,
    /// The job was at `max_concurrent`.
    ConcurrencyLimit,
    /// A listener vetoed it.
    Vetoed,
    /// It passed while the job was paused.
    Paused,
    /// Its retry was still waiting when the next slot came.
    RetriesEnded,
    /// An attempt for it was still waiting to begin at an edit, a `cancel` or a shutdown.
    Withdrawn,
}

impl SkipReason {
    /// Those that nobody has asked for, and that so deserve a warning or an alert.
    pub(crate) const UNWANTED: [Self; 5] =
        [Self::Misfired, Self::Overlap, Self::ConcurrencyLimit, Self::RetriesEnded, Self::Withdrawn];

    /// The name used in metrics, such as `concurrency_limit`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Misfired => "misfired",
            Self::Overlap => "overlap",
            Self::ConcurrencyLimit => "concurrency_limit",
            Self::Vetoed => "vetoed",
            Self::Paused => "paused",
            Self::RetriesEnded => "retries_ended",
            Self::Withdrawn => "withdrawn",
        }
    }
}

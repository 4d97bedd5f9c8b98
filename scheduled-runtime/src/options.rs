//! How a job runs: all its keys but the schedule.

use std::time::Duration;

use scheduled_cron::keys::{self, Key, Keys, Misfire};
use smol_str::SmolStr;

use crate::time::{self, HOUR, Nanos, SECOND};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Options {
    /// The `async` key.
    pub overlap: bool,
    pub max_concurrent: u32,
    pub pool: Option<SmolStr>,
    pub misfire: Misfire,
    pub jitter: Nanos,
    pub timeout: Option<Nanos>,
    pub retries: u32,
    pub retry_backoff: Nanos,
    pub local: bool,
    pub recover: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            overlap: false,
            max_concurrent: 32,
            pool: None,
            misfire: Misfire::RunOnce,
            jitter: 0,
            timeout: None,
            retries: 0,
            retry_backoff: SECOND,
            local: false,
            recover: true,
        }
    }
}

impl Options {
    /// These options with `keys` laid over them.
    pub fn with(&self, keys: &Keys) -> Result<Self, String> {
        let length = |key: Key, given: Option<Duration>, check: fn(Duration) -> Result<Duration, String>| {
            given
                .map(|given| check(given).map(time::length))
                .transpose()
                .map_err(|problem| format!("{key}: {problem}"))
        };
        let overlap = keys.overlap.or(self.overlap.then_some(true));
        Keys { overlap, max_concurrent: keys.max_concurrent, ..Keys::default() }
            .check_job()
            .map_err(|error| error.message)?;
        let max_concurrent = keys::nonzero(keys.max_concurrent.unwrap_or(self.max_concurrent));
        Ok(Self {
            overlap: overlap.unwrap_or(false),
            max_concurrent: max_concurrent.map_err(|problem| format!("{}: {problem}", Key::MaxConcurrent))?,
            pool: keys.pool.as_ref().map(SmolStr::new).or_else(|| self.pool.clone()),
            misfire: keys.misfire.unwrap_or(self.misfire),
            jitter: length(Key::Jitter, keys.jitter, keys::check_length)?.unwrap_or(self.jitter),
            timeout: length(Key::Timeout, keys.timeout, keys::check_interval)?.or(self.timeout),
            retries: keys.retries.unwrap_or(self.retries),
            retry_backoff: length(Key::RetryBackoff, keys.retry_backoff, keys::check_interval)?
                .unwrap_or(self.retry_backoff),
            local: keys.local.unwrap_or(self.local),
            recover: keys.recover.unwrap_or(self.recover),
        })
    }

    /// How many runs of the job may go at once.
    pub fn concurrency(&self) -> u32 {
        if self.overlap { self.max_concurrent } else { 1 }
    }

    /// The wait after the job's `failures`-th failure for one slot.
    pub fn backoff(&self, failures: u32) -> Nanos {
        time::backoff(self.retry_backoff, failures, HOUR)
    }
}

use std::time::Duration;

use serde::Serialize;

use crate::{
    Error, ErrorKind, Misfire, Result, Trigger,
    data::Data,
    engine::{Changes, Edit},
};

/// Changes for [`Scheduler::update`](crate::Scheduler::update). What it does not name stays. To move
/// a job to another pool, or change `async` or `local`, [`replace`](crate::Scheduler::replace) it.
///
/// ```
/// use scheduled_runtime::{Trigger, Update};
///
/// let update = Update::new().trigger(Trigger::cron("@hourly")?).retries(5).paused(false);
/// # Ok::<(), scheduled_runtime::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "an update does nothing until it is given to a scheduler"]
pub struct Update {
    pub(crate) changes: Box<Changes>,
    bad_data: Option<Error>,
}

impl Update {
    /// No change yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// As [`reschedule`](crate::Scheduler::reschedule), but a trigger that differs only in `times`
    /// or `end_at` keeps its next slot.
    pub fn trigger(self, trigger: Trigger) -> Self {
        self.change(|changes| changes.trigger = Some(trigger))
    }

    /// As [`set_data`](crate::Scheduler::set_data).
    pub fn data<T: Serialize + ?Sized>(self, data: &T) -> Self {
        match Data::encode(data) {
            Ok(data) => self.change(|changes| changes.data = Some(data)),
            Err(error) => Self { bad_data: Some(error), ..self },
        }
    }

    /// As [`pause`](crate::Scheduler::pause) or [`resume`](crate::Scheduler::resume).
    pub fn paused(self, paused: bool) -> Self {
        self.change(|changes| changes.paused = Some(paused))
    }

    /// As [`Job::max_concurrent`](crate::Job::max_concurrent).
    pub fn max_concurrent(self, runs: u32) -> Self {
        self.change(|changes| changes.keys.max_concurrent = Some(runs))
    }

    /// As [`Job::misfire`](crate::Job::misfire).
    pub fn misfire(self, policy: Misfire) -> Self {
        self.change(|changes| changes.keys.misfire = Some(policy))
    }

    /// As [`Job::jitter`](crate::Job::jitter).
    pub fn jitter(self, most: Duration) -> Self {
        self.change(|changes| changes.keys.jitter = Some(most))
    }

    /// As [`Job::timeout`](crate::Job::timeout), for runs that start later.
    pub fn timeout(self, limit: Duration) -> Self {
        self.change(|changes| changes.keys.timeout = Some(limit))
    }

    /// As [`Job::retries`](crate::Job::retries).
    pub fn retries(self, retries: u32) -> Self {
        self.change(|changes| changes.keys.retries = Some(retries))
    }

    /// As [`Job::retry_backoff`](crate::Job::retry_backoff).
    pub fn retry_backoff(self, first_wait: Duration) -> Self {
        self.change(|changes| changes.keys.retry_backoff = Some(first_wait))
    }

    /// As [`Job::recover`](crate::Job::recover).
    pub fn recover(self, recover: bool) -> Self {
        self.change(|changes| changes.keys.recover = Some(recover))
    }

    fn change(mut self, change: impl FnOnce(&mut Changes)) -> Self {
        change(&mut self.changes);
        self
    }

    pub(crate) fn check(self, id: &str) -> Result<Edit> {
        if let Some(error) = self.bad_data {
            return Err(Error::of_job(error.kind(), id, error));
        }
        self.changes
            .trigger
            .iter()
            .try_for_each(Trigger::check)
            .map_err(|problem| Error::of_job(ErrorKind::InvalidSchedule, id, problem))?;
        Ok(Edit::Update(self.changes))
    }
}

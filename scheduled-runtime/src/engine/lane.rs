//! The places where runs go, each with its own queue of due times.

use std::collections::BTreeSet;

use smol_str::SmolStr;

use super::JobKey;
use crate::time::{NEVER, Nanos, Now, Wake};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LaneId(pub u16);

impl LaneId {
    /// The threads that all jobs share by default.
    pub const SHARED: Self = Self(0);
    /// Plain functions under `async`.
    pub const TASK_THREADS: Self = Self(1);
    /// `async fn`s under `async`. They count against the same limit as the task threads.
    pub const TOKIO_TASKS: Self = Self(2);

    pub fn index(self) -> usize {
        self.0.into()
    }

    /// The lane that counts this one's runs.
    pub fn counter(self) -> Self {
        if self == Self::TOKIO_TASKS { Self::TASK_THREADS } else { self }
    }
}

/// Packed, since there is one for each job.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C, packed(4))]
struct Timer {
    at: Nanos,
    job: JobKey,
}

pub(crate) struct Lane {
    pub name: SmolStr,
    pub size: usize,
    pub busy: usize,
    wall: BTreeSet<Timer>,
    monotonic: BTreeSet<Timer>,
}

impl Lane {
    pub fn new(name: &str, size: usize) -> Self {
        Self { name: name.into(), size, busy: 0, wall: BTreeSet::new(), monotonic: BTreeSet::new() }
    }

    /// Moves a job's timers. Old ones are removed outright, so none is ever stale.
    pub fn rearm(&mut self, job: JobKey, old: Wake, new: Wake) {
        for (timers, old, new) in
            [(&mut self.wall, old.wall, new.wall), (&mut self.monotonic, old.monotonic, new.monotonic)]
        {
            if old != new {
                if old != NEVER {
                    timers.remove(&Timer { at: old, job });
                }
                if new != NEVER {
                    timers.insert(Timer { at: new, job });
                }
            }
        }
    }

    pub fn wake(&self) -> Wake {
        let first = |timers: &BTreeSet<Timer>| timers.first().map_or(NEVER, |timer| timer.at);
        Wake { wall: first(&self.wall), monotonic: first(&self.monotonic) }
    }

    /// The job that has been due longest.
    pub fn most_overdue(&self, now: Now) -> Option<JobKey> {
        let left =
            |timers: &BTreeSet<Timer>, now: Nanos| timers.first().map(|timer| (timer.at - now, timer.job));
        let first = left(&self.wall, now.wall).into_iter().chain(left(&self.monotonic, now.monotonic)).min();
        first.filter(|(left, _)| *left <= 0).map(|(_, job)| job)
    }

    /// Up to `most` timers of each clock, as the time left and the job.
    pub fn soonest(&self, now: Now, most: usize) -> impl Iterator<Item = (Nanos, JobKey)> {
        [(&self.wall, now.wall), (&self.monotonic, now.monotonic)].into_iter().flat_map(
            move |(timers, now)| timers.iter().take(most).map(move |timer| (timer.at - now, timer.job)),
        )
    }
}

//! The places where runs go, each with its own queue of due times.

use std::collections::VecDeque;

use smol_str::SmolStr;

use super::{
    JobKey,
    stored::Claimed,
    timers::{Links, Timers},
};
use crate::time::{Nanos, Now, Wake};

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

pub(super) struct Lane<H> {
    pub name: SmolStr,
    pub size: usize,
    pub busy: usize,
    pub claimed: VecDeque<Claimed<H>>,
    /// No local job starts before this, on the monotonic clock.
    pub held_until: Option<Nanos>,
    wall: Timers,
    monotonic: Timers,
}

#[derive(Default)]
pub(super) struct ClockLinks {
    wall: Links,
    monotonic: Links,
}

impl<H> Lane<H> {
    pub fn new(name: &str, size: usize) -> Self {
        Self {
            name: name.into(),
            size,
            busy: 0,
            claimed: VecDeque::new(),
            held_until: None,
            wall: Timers::default(),
            monotonic: Timers::default(),
        }
    }

    #[inline]
    pub fn rearm(&mut self, job: JobKey, old: Wake, new: Wake, links: &mut ClockLinks) {
        if old.wall != new.wall {
            self.wall.remove(old.wall, job, &mut links.wall);
            self.wall.insert(new.wall, job, &mut links.wall);
        }
        if old.monotonic != new.monotonic {
            self.monotonic.remove(old.monotonic, job, &mut links.monotonic);
            self.monotonic.insert(new.monotonic, job, &mut links.monotonic);
        }
    }

    #[inline]
    pub fn wake(&self) -> Wake {
        match self.held_until {
            _ if !self.claimed.is_empty() => Wake::AT_ONCE,
            Some(monotonic) => Wake { monotonic, ..Wake::NEVER },
            None => Wake { wall: self.wall.first().0, monotonic: self.monotonic.first().0 },
        }
    }

    /// The job that has been due longest.
    #[inline]
    pub fn most_overdue(&self, now: Now) -> Option<JobKey> {
        let left = |(at, job): (Nanos, JobKey), now: Nanos| (at.saturating_sub(now), job);
        let (left, job) = left(self.wall.first(), now.wall).min(left(self.monotonic.first(), now.monotonic));
        (left <= 0).then_some(job)
    }

    /// Up to `most` timers of each clock, as the time left and the job.
    pub fn soonest<'a>(
        &'a self,
        now: Now,
        most: usize,
        links: &'a ClockLinks,
    ) -> impl Iterator<Item = (Nanos, JobKey)> + use<'a, H> {
        [(self.wall.iter(&links.wall), now.wall), (self.monotonic.iter(&links.monotonic), now.monotonic)]
            .into_iter()
            .flat_map(move |(timers, now)| timers.take(most).map(move |(at, job)| (at - now, job)))
    }
}

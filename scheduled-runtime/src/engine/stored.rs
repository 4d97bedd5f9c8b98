//! Runs that a store has claimed. The engine finds them a thread and watches over them, and the
//! store keeps their jobs' state.
#![cfg_attr(not(store), allow(dead_code))]

use std::sync::Arc;

use smol_str::SmolStr;

use super::{ActiveRun, Engine, LaneId, Runnable};
use crate::{
    Outcome, SkipReason,
    time::{Nanos, Now},
};

pub(crate) struct Claimed<H> {
    pub token: i64,
    pub run: Arc<ActiveRun>,
    pub handler: H,
    pub timeout: Option<Nanos>,
}

pub(crate) struct ClaimEnded {
    pub token: i64,
    /// Or why the body never began.
    pub outcome: Result<Outcome, SkipReason>,
    /// On the monotonic clock.
    pub started: Nanos,
    pub finished: Nanos,
}

/// What the engine and the store leave for each other.
#[derive(Default)]
pub(crate) struct Exchange {
    pub ended: Vec<ClaimEnded>,
    /// The store has reason to look now, and not at its next due time.
    pub wants_attention: bool,
    pub(super) in_progress: usize,
    /// Stored jobs that are due and find no room, each since when on the monotonic clock.
    pub waiting: Vec<(LaneId, SmolStr, Nanos)>,
}

impl Exchange {
    /// Rings for the first ending and for the last, so that the store can record them together.
    pub(super) fn end(&mut self, ended: ClaimEnded) {
        self.in_progress -= 1;
        self.wants_attention |= self.ended.is_empty() || self.in_progress == 0;
        self.ended.push(ended);
    }

    pub fn is_idle(&self) -> bool {
        self.in_progress == 0
    }
}

impl<H: Runnable> Engine<H> {
    /// How many more runs could start on this lane at once.
    pub fn room(&self, lane: LaneId) -> usize {
        let sharing = self.lanes().filter(|(other, ..)| other.counter() == lane.counter());
        self.free(lane)
            .saturating_sub(sharing.map(|(other, ..)| self.lanes[other.index()].claimed.len()).sum())
    }

    /// Whether local jobs alone fill the lane. They could keep it full for ever.
    pub fn is_full_of_local_runs(&self, lane: LaneId) -> bool {
        let is_stored =
            |running: &super::Running| running.lane.counter() == lane.counter() && running.job().is_none();
        let has_claims = self.lanes().any(|(other, ..)| {
            other.counter() == lane.counter() && !self.lanes[other.index()].claimed.is_empty()
        });
        !self.is_stopping()
            && self.free(lane) == 0
            && !has_claims
            && !self.running.iter().any(|(_, running)| is_stored(running))
    }

    /// The run starts ahead of the lane's local jobs.
    pub fn admit(&mut self, lane: LaneId, claimed: Claimed<H>, now: Now) {
        self.exchange.in_progress += 1;
        self.lanes[lane.index()].claimed.push_back(claimed);
        if self.is_stopping() {
            self.return_claims(now);
        }
    }

    pub(super) fn return_claims(&mut self, now: Now) {
        for claimed in self.lanes.iter_mut().flat_map(|lane| lane.claimed.drain(..)) {
            let (started, finished) = (now.monotonic, now.monotonic);
            self.exchange.end(ClaimEnded {
                token: claimed.token,
                outcome: Err(SkipReason::Withdrawn),
                started,
                finished,
            });
        }
        self.exchange.wants_attention = true;
    }
}

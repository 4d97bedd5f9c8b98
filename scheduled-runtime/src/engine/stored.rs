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

    fn give_back(&mut self, token: i64, now: Now) {
        self.end(ClaimEnded {
            token,
            outcome: Err(SkipReason::Withdrawn),
            started: now.monotonic,
            finished: now.monotonic,
        });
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

    /// Local jobs that never leave a gap would keep stored ones out for good. So when a local run
    /// ends and a stored job is waiting, the free thread is kept for the store's claim, though not for long.
    pub(super) fn offer_to_store(&mut self, freed: LaneId, now: Now) {
        const LONGEST_HOLD: Nanos = crate::time::SECOND / 4;
        self.exchange.wants_attention = true;
        if self
            .exchange
            .waiting
            .extract_if(.., |(lane, ..)| *lane == freed.counter())
            .any(|(_, job, _)| !job.is_empty())
        {
            for (lane, index) in self.lanes.iter_mut().zip(0..) {
                lane.held_until = if LaneId(index).counter() == freed.counter() {
                    Some(now.monotonic + LONGEST_HOLD)
                } else {
                    lane.held_until
                };
            }
        }
    }

    pub fn end_holds(&mut self) {
        self.lanes.iter_mut().for_each(|lane| lane.held_until = None);
    }

    /// The run starts ahead of the lane's local jobs. If one of those has just taken the last
    /// thread, the claim goes back, since an edit could not stop it while it waited here.
    pub fn admit(&mut self, lane: LaneId, claimed: Claimed<H>, now: Now) {
        self.exchange.in_progress += 1;
        if self.room(lane) > 0 {
            self.lanes[lane.index()].claimed.push_back(claimed);
        } else {
            self.exchange.give_back(claimed.token, now);
        }
    }

    pub(super) fn return_claims(&mut self, now: Now) {
        for claimed in self.lanes.iter_mut().flat_map(|lane| lane.claimed.drain(..)) {
            self.exchange.give_back(claimed.token, now);
        }
        self.exchange.wants_attention = true;
    }
}

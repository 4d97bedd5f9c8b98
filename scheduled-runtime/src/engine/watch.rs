//! What must happen while runs are in progress: timeouts, reports, and the end of a shutdown.

use std::collections::HashMap;

use smol_str::SmolStr;

use super::{Ending, Engine, Event, LaneId, RunKey, Runnable, Stop};
use crate::time::{HOUR, NEVER, Nanos, Now, SECOND, Wake};

/// Off the whole second, so that it seldom competes with a firing.
const ROUND: Nanos = 1_130_000_000;
/// A run that keeps a due job waiting for longer is named in a warning.
const PATIENCE: Nanos = SECOND;
const MOST_NAMED: usize = 10;

pub(super) struct Watch {
    next_round: Nanos,
    next_timeout: Nanos,
    /// Rounds go on while runs keep starting, which spares each start the cost of waking the watcher.
    started_since_round: bool,
    /// When each job was last seen to hold a lane up. It is named again only after an hour without.
    holders: HashMap<SmolStr, Nanos>,
}

impl Default for Watch {
    fn default() -> Self {
        Self { next_round: NEVER, next_timeout: NEVER, started_since_round: false, holders: HashMap::new() }
    }
}

impl Watch {
    pub fn run_started(&mut self, now: Now, timeout_at: Nanos) {
        self.started_since_round = true;
        self.next_round = self.next_round.min(now.monotonic + ROUND);
        self.next_timeout = self.next_timeout.min(timeout_at);
    }
}

impl<H: Runnable> Engine<H> {
    /// When [`check`](Self::check) next has something to do.
    pub fn next_check(&self) -> Wake {
        let stop_by = self.stop_by.filter(|_| !self.running.is_empty() || self.guests > 0).unwrap_or(NEVER);
        Wake {
            wall: self.next_expiry(),
            monotonic: self.watch.next_round.min(self.watch.next_timeout).min(stop_by),
        }
    }

    /// Asks for a round of checks, and says whether none was coming anyway.
    pub fn check_again_soon(&mut self, now: Now) -> bool {
        let was_idle = self.watch.next_round == NEVER;
        self.watch.next_round = self.watch.next_round.min(now.monotonic + ROUND);
        was_idle
    }

    pub fn check(&mut self, now: Now) {
        self.drop_expired(now);
        if self.watch.next_timeout <= now.monotonic {
            self.time_out(now);
        }
        if self.watch.next_round <= now.monotonic {
            self.make_round(now);
        }
        if self.stop_by.is_some_and(|stop_by| stop_by <= now.monotonic) {
            if self.guests > 0 {
                self.events.push(Event::GuestsLeft(std::mem::take(&mut self.guests)));
            }
            for key in self.running().collect::<Vec<RunKey>>() {
                self.running[key].run.tell(Stop::Abandon);
                self.finish(key, Ending::Dropped, now);
            }
        }
    }

    fn time_out(&mut self, now: Now) {
        self.watch.next_timeout = NEVER;
        for (_, running) in &self.running {
            for (deadline, stop) in
                [(running.timeout_at, Stop::Timeout), (running.run.lease_until(), Stop::Lapse)]
            {
                if deadline <= now.monotonic {
                    running.run.tell(stop);
                } else {
                    self.watch.next_timeout = self.watch.next_timeout.min(deadline);
                }
            }
        }
    }

    fn make_round(&mut self, now: Now) {
        let goes_on = std::mem::take(&mut self.watch.started_since_round) || !self.running.is_empty();
        self.watch.next_round = if goes_on { now.monotonic + ROUND } else { NEVER };
        self.watch.holders.retain(|_, seen| now.monotonic - *seen < HOUR);
        if self.is_stopping() {
            return;
        }
        // A run that never ends would otherwise hide the slots that it costs.
        let runs: Vec<_> = self
            .running
            .iter()
            .filter_map(|(_, running)| Some((running.job()?, running.run.attempt, running.started.wall)))
            .collect();
        for (job, attempt, started) in runs {
            self.change(job, now, |entry, rules, skips| {
                if !entry.removed {
                    entry.agenda.skip_overlapped(&attempt, started, now, rules, skips);
                }
            });
        }
        for lane in (0..self.lanes.len() as u16).map(LaneId) {
            if self.free(lane) == 0 {
                self.name_holder(lane, now);
            }
        }
    }

    fn name_holder(&mut self, lane: LaneId, now: Now) {
        let runs = self
            .running
            .iter()
            .map(|(_, running)| running)
            .filter(|running| running.lane.counter() == lane.counter());
        let Some(oldest) = runs.min_by_key(|running| running.started.monotonic) else { return };
        let held_for = now.monotonic - oldest.started.monotonic;
        let local = self.lanes[lane.index()]
            .soonest(now, MOST_NAMED, &self.links)
            .map(|(left, job)| (left, &self.jobs[job as usize].agenda.id));
        let stored = self
            .exchange
            .waiting
            .iter()
            .filter(|(on, id, _)| *on == lane && !id.is_empty())
            .map(|(_, id, since)| (since - now.monotonic, id));
        let overdue: Vec<_> = local.chain(stored).filter(|(left, _)| *left <= 0).collect();
        if held_for < PATIENCE || overdue.iter().all(|(left, _)| -left < PATIENCE) {
            return;
        }
        let holder = oldest.run.id.clone();
        if self.watch.holders.insert(holder.clone(), now.monotonic).is_none() {
            let mut waiting: Vec<_> = overdue.into_iter().map(|(_, id)| id.clone()).collect();
            waiting.sort();
            waiting.dedup();
            self.events.push(Event::Starved { holder, held_for, waiting, lane });
        }
    }
}

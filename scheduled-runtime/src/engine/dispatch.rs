//! Starting runs and ending them.

use std::sync::Arc;

use super::{
    ActiveRun, Ending, Engine, Event, JobKey, LaneId, Record, Runnable, Stop,
    history::Pace,
    stored::{ClaimEnded, Claimed},
};
use crate::time::{NEVER, Nanos, Now, Wake};

pub(crate) type RunKey = usize;

pub(super) struct Running {
    pub run: Arc<ActiveRun>,
    owner: Owner,
    pub lane: LaneId,
    pub started: Now,
    /// On the monotonic clock.
    pub timeout_at: Nanos,
    /// The schedule that it belongs to has been replaced or removed.
    pub superseded: bool,
    /// The job's data has been set since it began, and that edit wins.
    pub data_edited: bool,
}

#[derive(Clone, Copy)]
enum Owner {
    Job(JobKey),
    /// The store's token for the run.
    Store(i64),
}

impl Running {
    /// `None` for a stored job.
    pub fn job(&self) -> Option<JobKey> {
        match self.owner {
            Owner::Job(job) => Some(job),
            Owner::Store(_) => None,
        }
    }
}

/// A run that the caller must now execute and then [`finish`](Engine::finish).
pub(crate) struct Started<H> {
    pub key: RunKey,
    pub run: Arc<ActiveRun>,
    pub handler: H,
}

impl<H: Runnable> Engine<H> {
    pub fn free(&self, lane: LaneId) -> usize {
        let counter = &self.lanes[lane.counter().index()];
        if self.is_stopping() { 0 } else { counter.size - counter.busy }
    }

    /// When [`start`](Self::start) next has something to do on this lane.
    pub fn wake(&self, lane: LaneId) -> Wake {
        if self.free(lane) == 0 { Wake::NEVER } else { self.lanes[lane.index()].wake() }
    }

    /// Starts the run that has been due longest, if the lane has room.
    pub fn start(&mut self, lane: LaneId, now: Now) -> Option<Started<H>> {
        if self.free(lane) == 0 {
            return None;
        }
        if let Some(Claimed { token, run, handler, timeout }) = self.lanes[lane.index()].claimed.pop_front() {
            return Some(self.occupy(lane, Owner::Store(token), run, handler, timeout, now));
        }
        let held_until = &mut self.lanes[lane.index()].held_until;
        if held_until.is_some() && held_until.take_if(|until| *until <= now.monotonic).is_none() {
            return None;
        }
        loop {
            let job = self.lanes[lane.index()].most_overdue(now)?;
            let started = self.change(job, now, |entry, rules, skips| {
                let agenda = &mut entry.agenda;
                let attempt = agenda.start(now, rules, skips)?;
                let run = ActiveRun::new(agenda.id.clone(), attempt, agenda.remaining(), entry.data.clone());
                Some((Arc::new(run), entry.handler.clone(), agenda.options.timeout))
            });
            if let Some((run, handler, timeout)) = started {
                return Some(self.occupy(lane, Owner::Job(job), run, handler, timeout, now));
            }
        }
    }

    fn occupy(
        &mut self,
        lane: LaneId,
        owner: Owner,
        run: Arc<ActiveRun>,
        handler: H,
        timeout: Option<Nanos>,
        now: Now,
    ) -> Started<H> {
        let timeout_at = timeout.map_or(NEVER, |timeout| now.monotonic + timeout);
        self.watch.run_started(now, timeout_at.min(run.lease_until()));
        self.lanes[lane.counter().index()].busy += 1;
        let running = Running {
            run: Arc::clone(&run),
            owner,
            lane,
            started: now,
            timeout_at,
            superseded: false,
            data_edited: false,
        };
        Started { key: self.running.insert(running), run, handler }
    }

    /// Does nothing for a run that a shutdown has given up on.
    pub fn finish(&mut self, key: RunKey, ending: Ending, now: Now) {
        // Nothing starts after a shutdown, so the key of an abandoned run is never used again.
        let Some(running) = self.running.try_remove(key) else { return };
        let Running { run, owner, lane, started, superseded, data_edited, .. } = running;
        self.lanes[lane.counter().index()].busy -= 1;
        let job = match owner {
            Owner::Job(job) => job,
            Owner::Store(token) => {
                let outcome = run.outcome(ending);
                return self.exchange.end(ClaimEnded {
                    token,
                    outcome,
                    started: started.monotonic,
                    finished: now.monotonic,
                });
            }
        };
        if !self.exchange.waiting.is_empty() {
            self.offer_to_store(lane, now);
        }
        let attempt = &run.attempt;
        let outcome = match run.outcome(ending) {
            Ok(outcome) => outcome,
            Err(reason) => {
                return self.change(job, now, |entry, _, skips| {
                    entry.agenda.take_back(attempt, reason, superseded, now, skips)
                });
            }
        };
        let no_retry = superseded || self.is_stopping();
        let (retry_in, pace, handler) = self.change(job, now, |entry, rules, skips| {
            let agenda = &mut entry.agenda;
            if !entry.removed {
                agenda.skip_overlapped(attempt, started.wall, now, rules, skips);
            }
            let pace = Pace::of(agenda, now.wall);
            let retry_in = agenda.finish(attempt, &outcome, no_retry, now);
            if outcome.is_success()
                && !data_edited
                && let Some(data) = run.new_data()
            {
                entry.data = data;
            }
            (retry_in, pace, entry.handler.name())
        });
        let record = Record::new(&run, outcome, lane, started, now.monotonic - started.monotonic);
        if self.reports_successes || !record.outcome.is_success() {
            self.events.push(Event::Finished { record: record.clone(), handler, retry_in, node: None });
        }
        self.history.push(record, pace);
    }

    /// Starts nothing more, and tells the runs in progress.
    pub fn shut_down(&mut self, timeout: Nanos, now: Now) {
        if self.is_stopping() {
            return;
        }
        self.stop_by = Some(now.monotonic + timeout);
        self.return_claims(now);
        self.running.iter().for_each(|(_, running)| running.run.tell(Stop::Shutdown));
        let waiting: Vec<usize> = self
            .jobs
            .iter()
            .filter(|(_, entry)| !entry.agenda.waiting().is_empty())
            .map(|(key, _)| key)
            .collect();
        for key in waiting {
            if self.jobs.contains(key) {
                self.change(key as JobKey, now, |entry, _, skips| entry.agenda.withdraw_all(now, skips));
            }
        }
    }

    pub fn is_stopping(&self) -> bool {
        self.stop_by.is_some()
    }

    pub fn running(&self) -> impl Iterator<Item = RunKey> {
        self.running.iter().map(|(key, _)| key)
    }

    pub fn timeout_at(&self, key: RunKey) -> Nanos {
        self.running[key].timeout_at
    }
}

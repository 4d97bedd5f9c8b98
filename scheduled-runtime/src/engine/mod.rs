//! Every scheduling decision, as a state machine that is handed the time.
//!
//! It has no threads, no clock and no I/O, and it calls no user code. Threads drive it in
//! production and a loop drives it in a simulation.

mod active;
mod agenda;
mod cursor;
mod dispatch;
mod edit;
mod history;
mod lane;
mod query;
mod stored;
mod timers;
mod watch;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

#[cfg(store)]
pub(crate) use self::{
    agenda::{Attempt, Rare},
    cursor::AFTER_RUN,
    edit::Impact,
    history::Pace,
    stored::{ClaimEnded, Claimed},
};
pub(crate) use active::{ActiveRun, Ending, Stop};
pub(crate) use agenda::{Agenda, Rules};
pub(crate) use cursor::Cursor;
pub(crate) use dispatch::{RunKey, Started};
pub(crate) use edit::{Changes, Edit, NewJob};
pub(crate) use history::Record;
pub(crate) use lane::LaneId;
pub(crate) use query::Snapshot;
use slab::Slab;
use smol_str::SmolStr;

use self::{dispatch::Running, history::History, lane::Lane};
use crate::{
    Error, Skip,
    data::Data,
    time::{MINUTE, NEVER, Nanos, Now, Wake},
};

/// All that the engine needs to know about a job's function.
pub(crate) trait Runnable: Clone {
    /// `None` for a closure.
    fn name(&self) -> Option<&'static str>;
    fn is_async_fn(&self) -> bool;
}

type JobKey = u32;

struct Entry<H> {
    agenda: Agenda,
    handler: H,
    data: Option<Data>,
    lane: LaneId,
    declared: bool,
    /// Gone for callers. It stays until its runs end, so that a new job with its id cannot overlap them.
    removed: bool,
}

/// Something to report or to drop once the engine's lock is released.
pub(crate) enum Event<H> {
    Finished {
        record: Record,
        handler: Option<&'static str>,
        retry_in: Option<Nanos>,
        /// For a stored job.
        node: Option<SmolStr>,
    },
    Skipped {
        skip: Skip,
        handler: Option<&'static str>,
    },
    /// A long run keeps other jobs from a lane.
    Starved {
        holder: SmolStr,
        held_for: Nanos,
        waiting: Vec<SmolStr>,
        lane: LaneId,
    },
    /// The system refused a thread. The next round of checks asks again.
    NoThread {
        lane: LaneId,
        error: Error,
    },
    /// A shutdown has stopped waiting for this many guests.
    GuestsLeft(usize),
    /// A declared job has run its last slot.
    Ended(SmolStr),
    /// Dropping a closure runs user code.
    Discarded(H),
}

pub(crate) struct Limits {
    pub pool_size: usize,
    pub async_pool_size: usize,
    pub pools: Vec<(String, usize)>,
    pub history_limit: usize,
    pub history_max_age: Nanos,
}

pub(crate) struct Engine<H> {
    jobs: Slab<Entry<H>>,
    ids: BTreeMap<SmolStr, JobKey>,
    failing: BTreeSet<SmolStr>,
    /// Added jobs that ended in failure, with when, oldest first.
    kept: VecDeque<(Nanos, SmolStr)>,
    lanes: Vec<Lane<H>>,
    links: lane::ClockLinks,
    running: Slab<Running>,
    history: History,
    rules: Rules,
    shared: edit::Shared,
    watch: watch::Watch,
    clock_offset: Nanos,
    /// When a shutdown stops waiting for runs.
    stop_by: Option<Nanos>,
    /// Work other than runs that a shutdown waits for, until then.
    pub guests: usize,
    skips: Vec<Skip>,
    pub exchange: stored::Exchange,
    pub events: Vec<Event<H>>,
    /// Whether anyone listens for successes, which are otherwise no event.
    pub reports_successes: bool,
}

impl<H: Runnable> Engine<H> {
    pub fn new(limits: &Limits, rules: Rules, now: Now) -> Self {
        let built_in = [
            ("default", limits.pool_size),
            ("async", limits.async_pool_size),
            ("async", limits.async_pool_size),
        ];
        let named = limits.pools.iter().map(|(name, size)| (name.as_str(), *size));
        Self {
            jobs: Slab::new(),
            ids: BTreeMap::new(),
            failing: BTreeSet::new(),
            kept: VecDeque::new(),
            lanes: built_in.into_iter().chain(named).map(|(name, size)| Lane::new(name, size)).collect(),
            links: lane::ClockLinks::default(),
            running: Slab::new(),
            history: History::new(limits.history_limit, limits.history_max_age),
            rules,
            shared: edit::Shared::default(),
            watch: watch::Watch::default(),
            clock_offset: now.offset,
            stop_by: None,
            guests: 0,
            skips: Vec::new(),
            exchange: stored::Exchange::default(),
            events: Vec::new(),
            reports_successes: false,
        }
    }

    /// Each lane with its name and size.
    pub fn lanes(&self) -> impl Iterator<Item = (LaneId, &SmolStr, usize)> {
        self.lanes.iter().zip(0..).map(|(lane, index)| (LaneId(index), &lane.name, lane.size))
    }

    /// Must see each reading of the clocks before any other call does.
    pub fn observe(&mut self, now: Now) {
        let step_back = std::mem::replace(&mut self.clock_offset, now.offset) - now.offset;
        if step_back > MINUTE {
            let keys: Vec<usize> = self.jobs.iter().map(|(key, _)| key).collect();
            for key in keys {
                self.change(key as JobKey, now, |entry, rules, _| {
                    entry.agenda.correct(step_back, now, rules)
                });
            }
        }
    }

    /// Every change to a job goes through here, which keeps the timers and the lists in step.
    fn change<T>(
        &mut self,
        key: JobKey,
        now: Now,
        change: impl FnOnce(&mut Entry<H>, &Rules, &mut Vec<Skip>) -> T,
    ) -> T {
        let entry = &mut self.jobs[key as usize];
        let (old_lane, old_wake) = (entry.lane, entry.wake(&self.rules));
        // A job with a timer is not over, which is quicker to tell.
        let (was_over, was_failing) = (old_wake == Wake::NEVER && entry.agenda.is_over(), entry.is_failing());
        let result = change(entry, &self.rules, &mut self.skips);

        let new_wake = entry.wake(&self.rules);
        if entry.lane == old_lane {
            self.lanes[old_lane.index()].rearm(key, old_wake, new_wake, &mut self.links);
        } else {
            self.lanes[old_lane.index()].rearm(key, old_wake, Wake::NEVER, &mut self.links);
            self.lanes[entry.lane.index()].rearm(key, Wake::NEVER, new_wake, &mut self.links);
        }
        if !self.skips.is_empty() {
            let handler = entry.handler.name();
            self.events.extend(self.skips.drain(..).map(|skip| Event::Skipped { skip, handler }));
        }
        match (was_failing, entry.is_failing()) {
            (false, true) => drop(self.failing.insert(entry.agenda.id.clone())),
            (true, false) => drop(self.failing.remove(&entry.agenda.id)),
            _ => {}
        }
        if entry.removed && entry.agenda.running == 0 {
            self.discard(key);
        } else if !was_over && new_wake == Wake::NEVER && entry.agenda.is_over() {
            if entry.declared {
                self.events.push(Event::Ended(entry.agenda.id.clone()));
            } else if entry.is_failing() {
                self.kept.push_back((entry.agenda.last_finished, entry.agenda.id.clone()));
                self.drop_expired(now);
            } else {
                self.discard(key);
            }
        }
        result
    }

    /// Forgets a job that has no timer and no run.
    fn discard(&mut self, key: JobKey) {
        let entry = self.jobs.remove(key as usize);
        self.ids.remove(&entry.agenda.id);
        if entry.is_failing() {
            self.failing.remove(&entry.agenda.id);
        }
        self.events.push(Event::Discarded(entry.handler));
    }

    /// Failed jobs stay for as long, and are as many, as the history of their runs.
    fn drop_expired(&mut self, now: Now) {
        while self.kept.len() > self.history.limit || self.next_expiry() <= now.wall {
            let Some((finished, id)) = self.kept.pop_front() else { return };
            if let Some(&key) = self.ids.get(&id) {
                let agenda = &self.jobs[key as usize].agenda;
                if agenda.is_over() && agenda.last_finished == finished {
                    self.discard(key);
                }
            }
        }
    }

    fn next_expiry(&self) -> Nanos {
        self.kept.front().map_or(NEVER, |(finished, _)| finished + self.history.max_age)
    }

    fn find(&self, id: &str) -> Option<JobKey> {
        self.ids.get(id).copied().filter(|key| !self.jobs[*key as usize].removed)
    }
}

impl<H> Entry<H> {
    #[inline]
    fn wake(&self, rules: &Rules) -> Wake {
        if self.removed { Wake::NEVER } else { self.agenda.wake(rules) }
    }

    fn is_failing(&self) -> bool {
        !self.removed && self.agenda.last_trouble().is_some()
    }
}

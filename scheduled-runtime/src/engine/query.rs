//! Reading the engine's state.

use std::ops::Bound;

use smol_str::SmolStr;

use super::{Engine, JobKey, Record, Runnable};
use crate::{
    Activity, JobQuery, JobStatus, Run, RunInProgress,
    data::Data,
    time::{self, Now},
};

/// A status whose data is still text, so that it can be parsed outside the lock.
pub(crate) struct Snapshot(pub JobStatus, pub Option<Data>);

impl Snapshot {
    pub fn into_status(self) -> JobStatus {
        JobStatus { data: self.1.and_then(|data| Data::decode(Some(&data)).ok()), ..self.0 }
    }
}

impl<H: Runnable> Engine<H> {
    fn snapshot(&self, key: JobKey, now: Now) -> Snapshot {
        let entry = &self.jobs[key as usize];
        let handler = entry.handler.name().map(str::to_owned);
        Snapshot(
            JobStatus { handler, declared: entry.declared, ..entry.agenda.status(now, &self.rules) },
            entry.data.clone(),
        )
    }

    pub fn job(&self, id: &str, now: Now) -> Option<Snapshot> {
        Some(self.snapshot(self.find(id)?, now))
    }

    /// Adds matches after `after` to `found` until it holds one past the limit. It looks at only so
    /// many jobs in one call, and gives the id to go on from, so that a search holds up no run.
    pub fn scan(
        &self,
        query: &JobQuery,
        after: &str,
        found: &mut Vec<Snapshot>,
        now: Now,
    ) -> Option<SmolStr> {
        const MOST_VISITED: usize = 2048;
        let range = (Bound::Excluded(after), Bound::Unbounded);
        let ids: &mut dyn Iterator<Item = (&SmolStr, JobKey)> = if query.failing {
            &mut self.failing.range::<str, _>(range).map(|id| (id, self.ids[id]))
        } else {
            &mut self.ids.range::<str, _>(range).map(|(id, key)| (id, *key))
        };
        for (visited, (id, key)) in ids.enumerate() {
            if query.matches(id) && !self.jobs[key as usize].removed {
                found.push(self.snapshot(key, now));
            }
            if found.len() > query.limit {
                break;
            }
            if visited == MOST_VISITED {
                return Some(id.clone());
            }
        }
        None
    }

    pub fn history(&self, id: Option<&str>, most: usize, now: Now) -> Vec<Run> {
        self.history
            .latest(id, most, now.wall)
            .iter()
            .map(|record: &Record| record.to_run(&self.lanes[record.lane.index()].name))
            .collect()
    }

    pub fn activity(&self, most: usize, now: Now) -> Activity {
        let mut timers: Vec<_> =
            self.lanes.iter().flat_map(|lane| lane.soonest(now, most, &self.links)).collect();
        timers.sort_unstable();
        let mut seen = std::collections::HashSet::new();
        let soonest = timers.into_iter().map(|(_, key)| key).filter(|key| seen.insert(*key));
        let running =
            self.running.iter().filter(|(_, running)| running.job().is_some()).map(|(_, running)| {
                RunInProgress {
                    job_id: running.run.id.to_string(),
                    scheduled_at: time::timestamp(running.run.attempt.slot),
                    started_at: time::timestamp(running.started.wall),
                    attempt: running.run.attempt.number,
                    pool: self.lanes[running.lane.index()].name.to_string(),
                    node: None,
                }
            });
        let mut running: Vec<_> = running.collect();
        running.sort_by_key(|run| run.started_at);
        Activity {
            recent: self.history(None, most, now),
            running,
            upcoming: soonest.take(most).map(|key| self.snapshot(key, now).0).collect(),
        }
    }
}

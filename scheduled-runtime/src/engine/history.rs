//! Finished runs, in bounded memory.

use std::collections::VecDeque;

use smol_str::SmolStr;

use super::{ActiveRun, Agenda, Cursor, LaneId};
use crate::{
    Outcome, Run,
    time::{self, Nanos, Now},
};

/// A [`Run`] that costs no allocation.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub id: SmolStr,
    pub slot: Nanos,
    pub started: Nanos,
    pub finished: Nanos,
    pub lateness: Nanos,
    pub outcome: Outcome,
    pub attempt: u32,
    pub manual: bool,
    pub lane: LaneId,
}

impl Record {
    #[inline]
    pub fn new(run: &ActiveRun, outcome: Outcome, lane: LaneId, started: Now, length: Nanos) -> Self {
        let attempt = &run.attempt;
        // The two clocks are read a moment apart, which must not make an interval look early.
        let wall = started.wall.max(started.monotonic + started.offset);
        Self {
            id: run.id.clone(),
            slot: attempt.slot,
            started: wall,
            finished: wall + length,
            lateness: started.monotonic - attempt.due,
            outcome,
            attempt: attempt.number,
            manual: attempt.manual,
            lane,
        }
    }

    pub fn to_run(&self, pool: &str) -> Run {
        Run {
            job_id: self.id.to_string(),
            scheduled_at: time::timestamp(self.slot),
            started_at: time::timestamp(self.started),
            finished_at: time::timestamp(self.finished),
            lateness: time::duration(self.lateness),
            attempt: self.attempt,
            outcome: self.outcome.clone(),
            manual: self.manual,
            pool: pool.to_owned(),
            node: None,
        }
    }
}

/// How often a job runs. A run displaces only runs of its own pace and sort of outcome, so a job
/// that runs every second never pushes last night's settlement out.
#[derive(Clone, Copy)]
pub(crate) enum Pace {
    Frequent,
    Rare,
    OneOff,
}

impl Pace {
    pub const SORTS: usize = 6;

    pub fn sort(self, outcome: &Outcome) -> usize {
        2 * self as usize + usize::from(outcome.is_success())
    }

    /// Of the run that is about to finish.
    #[inline]
    pub fn of(agenda: &Agenda, now: Nanos) -> Self {
        match (agenda.runs > 0).then_some(agenda.last_finished) {
            Some(previous) if now - previous < 10 * time::MINUTE => Self::Frequent,
            None if agenda.cursors().all(Cursor::has_ended) => Self::OneOff,
            _ => Self::Rare,
        }
    }
}

pub(crate) struct History {
    /// Each record has a serial number, since times can tie or run backwards.
    rings: [VecDeque<(u64, Record)>; Pace::SORTS],
    recorded: u64,
    pub limit: usize,
    pub max_age: Nanos,
}

impl History {
    pub fn new(limit: usize, max_age: Nanos) -> Self {
        Self { rings: Default::default(), recorded: 0, limit, max_age }
    }

    #[inline]
    pub fn push(&mut self, record: Record, pace: Pace) {
        let ring = &mut self.rings[pace.sort(&record.outcome)];
        if ring.len() == self.limit {
            ring.pop_front();
        }
        self.recorded += 1;
        ring.push_back((self.recorded, record));
    }

    /// Newest first; of one job, or of all.
    pub fn latest(&self, id: Option<&str>, most: usize, now: Nanos) -> Vec<Record> {
        let wanted = |(_, record): &&(u64, Record)| {
            id.is_none_or(|id| record.id == id) && now - record.finished <= self.max_age
        };
        let mut found: Vec<_> =
            self.rings.iter().flat_map(|ring| ring.iter().rev().filter(wanted).take(most)).collect();
        found.sort_unstable_by_key(|(serial, _)| std::cmp::Reverse(*serial));
        found.into_iter().take(most).map(|(_, record)| record.clone()).collect()
    }
}

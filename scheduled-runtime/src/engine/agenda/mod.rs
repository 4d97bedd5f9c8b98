//! One job's scheduling state, and the rules for misfires, overlap and retries.
//!
//! The engine keeps an agenda for each job in memory, and the store keeps one in each row. Both
//! drive it through the same few calls, so the rules exist once.

mod edits;
mod ends;
mod starts;

use std::sync::Arc;

use jiff::tz::TimeZone;
use smol_str::SmolStr;

use super::Cursor;
use crate::{
    Error, ErrorKind, JobStatus, Outcome, Result, Skip, SkipReason, Trigger,
    options::Options,
    time::{self, Clock, Nanos, Now},
};

/// What the rules need from the settings.
#[derive(Clone)]
pub(crate) struct Rules {
    pub zone: TimeZone,
    pub misfire_threshold: Nanos,
    /// Makes copies of one program draw different jitter.
    pub jitter_seed: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Agenda {
    pub id: SmolStr,
    pub options: Arc<Options>,
    pub first: Cursor,
    pub rare: Option<Box<Rare>>,
    pub runs: u64,
    pub last_finished: Nanos,
    pub running: u32,
    pub paused: bool,
}

/// What a healthy job with one trigger never needs, kept apart to make that job small.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rare {
    pub more_cursors: Vec<Cursor>,
    pub waiting: Vec<Attempt>,
    pub failures: u64,
    pub skips: u64,
    /// The latest outcome, unless it was a success.
    pub last_trouble: Option<Outcome>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Attempt {
    /// On the wall clock.
    pub slot: Nanos,
    /// On the monotonic clock.
    pub due: Nanos,
    pub number: u32,
    /// Earlier attempts for this slot that failed, as opposed to being cut short.
    pub failures: u32,
    /// Earlier attempts for this slot whose process died.
    pub crashes: u32,
    pub manual: bool,
    /// It repeats an attempt that was cut short, so no later slot may displace it.
    pub recovery: bool,
    /// A bit for each trigger whose `times` it counts against.
    pub charged: u32,
}

impl Attempt {
    fn first(slot: Nanos, due: Nanos) -> Self {
        Self { slot, due, number: 1, failures: 0, crashes: 0, manual: false, recovery: false, charged: 0 }
    }

    pub fn again(self, due: Nanos) -> Self {
        Self { due, number: self.number.saturating_add(1), recovery: false, charged: 0, ..self }
    }

    fn is_plain_retry(&self) -> bool {
        !self.manual && !self.recovery
    }
}

impl Agenda {
    pub fn new(
        id: SmolStr,
        options: Arc<Options>,
        first: Trigger,
        more: Vec<Trigger>,
        now: Now,
        rules: &Rules,
    ) -> Self {
        let begin = |trigger| Cursor::begin(trigger, now, &rules.zone);
        let rare = (!more.is_empty()).then(|| {
            Box::new(Rare { more_cursors: more.into_iter().map(begin).collect(), ..Rare::default() })
        });
        Self { id, options, first: begin(first), rare, runs: 0, last_finished: 0, running: 0, paused: false }
    }

    pub fn cursors(&self) -> impl Iterator<Item = &Cursor> {
        (0..self.cursor_count()).map(|index| self.cursor_at(index))
    }

    fn cursor_at(&self, index: usize) -> &Cursor {
        match &self.rare {
            Some(rare) if index > 0 => &rare.more_cursors[index - 1],
            _ => &self.first,
        }
    }

    fn cursor_count(&self) -> usize {
        1 + self.rare.as_ref().map_or(0, |rare| rare.more_cursors.len())
    }

    fn cursor(&mut self, index: usize) -> &mut Cursor {
        match index {
            0 => &mut self.first,
            _ => &mut self.rare().more_cursors[index - 1],
        }
    }

    pub fn each_cursor(&mut self, mut change: impl FnMut(&mut Cursor)) {
        (0..self.cursor_count()).for_each(|index| change(self.cursor(index)));
    }

    pub fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    pub fn waiting(&self) -> &[Attempt] {
        self.rare.as_ref().map_or(&[], |rare| &rare.waiting)
    }

    pub fn last_trouble(&self) -> Option<&Outcome> {
        self.rare.as_ref()?.last_trouble.as_ref()
    }

    #[inline]
    pub fn remaining(&self) -> Option<u32> {
        self.cursors().try_fold(0u32, |sum, cursor| Some(sum.saturating_add(cursor.remaining()?)))
    }

    /// Whether nothing is running, waiting or still to come.
    #[inline]
    pub fn is_over(&self) -> bool {
        self.running == 0 && self.waiting().is_empty() && self.cursors().all(Cursor::has_ended)
    }

    /// Refuses a new schedule that would do nothing.
    pub fn require_slot(&self) -> Result<()> {
        if !self.cursors().all(Cursor::has_ended) {
            return Ok(());
        }
        let problem = format!(
            "the schedule ({}) has no slot to come; check its date and its bounds",
            self.first.trigger
        );
        Err(Error::of_job(ErrorKind::InvalidSchedule, &self.id, problem))
    }

    #[inline]
    fn charge(&mut self, attempt: &Attempt, runs: i32) {
        for index in (0..self.cursor_count()).filter(|index| attempt.charged >> index & 1 == 1) {
            let cursor = self.cursor(index);
            cursor.started = cursor.started.saturating_add_signed(runs);
        }
    }

    /// A fixed delay counts from the hand-over under `async`, and otherwise from the last attempt's end.
    #[inline]
    pub fn release_delays(&mut self, now: Now) {
        if self.options.overlap || self.running == 0 && self.waiting().iter().all(|attempt| attempt.manual) {
            self.each_cursor(|cursor| cursor.release(now));
        }
    }

    #[inline]
    fn withdraw(&mut self, unwanted: impl Fn(&Attempt) -> bool, reason: SkipReason, skips: &mut Vec<Skip>) {
        let Some(rare) = &mut self.rare else { return };
        for attempt in rare.waiting.extract_if(.., |attempt| unwanted(attempt)) {
            skips.push(Skip {
                job_id: self.id.to_string(),
                scheduled_at: time::timestamp(attempt.slot),
                count: 1,
                reason,
            });
        }
    }

    #[inline]
    fn skip(&mut self, first: Nanos, count: u64, reason: SkipReason, skips: &mut Vec<Skip>) {
        if count > 0 {
            std::hint::cold_path();
            self.rare().skips += count;
            skips.push(Skip {
                job_id: self.id.to_string(),
                scheduled_at: time::timestamp(first),
                count,
                reason,
            });
        }
    }

    /// The part of a status that the agenda knows.
    pub fn status(&self, now: Now, rules: &Rules) -> JobStatus {
        let slots = self.cursors().filter_map(|cursor| Some(now.to_wall(cursor.clock, cursor.slot()?)));
        let retries = self.waiting().iter().filter(|attempt| attempt.number > 1);
        let has_run = self.runs > 0;
        JobStatus {
            id: self.id.to_string(),
            handler: None,
            triggers: self
                .cursors()
                .map(|cursor| cursor.trigger.clone().with_default_zone(&rules.zone))
                .collect(),
            next_at: slots.min().filter(|_| !self.paused).map(time::timestamp),
            retry_at: retries
                .map(|attempt| time::timestamp(now.to_wall(Clock::Monotonic, attempt.due)))
                .min(),
            paused: self.paused,
            remaining: self.remaining(),
            data: None,
            running: self.running,
            runs: self.runs,
            failures: self.rare.as_ref().map_or(0, |rare| rare.failures),
            skips: self.rare.as_ref().map_or(0, |rare| rare.skips),
            last_finished_at: has_run.then(|| time::timestamp(self.last_finished)),
            last_outcome: has_run.then(|| self.last_trouble().cloned().unwrap_or(Outcome::Succeeded)),
            declared: false,
            stored: false,
            orphaned: false,
        }
    }
}

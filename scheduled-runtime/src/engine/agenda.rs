//! One job's scheduling state, and the rules for misfires, overlap and retries.
//!
//! The engine keeps an agenda for each job in memory, and the store keeps one in each row. Both
//! drive it through the same few calls, so the rules exist once.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use jiff::tz::TimeZone;
use scheduled_cron::keys::Misfire;
use smol_str::SmolStr;

use super::cursor::{Cursor, Passed};
use crate::{
    Error, ErrorKind, JobStatus, Outcome, Result, Skip, SkipReason, Trigger,
    options::Options,
    time::{self, Clock, NEVER, Nanos, Now, Wake},
    trigger::Rule,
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

    fn has_room(&self) -> bool {
        self.running < self.options.concurrency()
    }

    fn may_start(&self, attempt: &Attempt) -> bool {
        self.has_room() && (attempt.manual || !self.paused)
    }

    /// Whether a slot that comes now is dealt with now, by a run or by a skip.
    fn takes_slots(&self) -> bool {
        let Options { overlap, misfire, .. } = *self.options;
        match (overlap, misfire) {
            _ if self.paused => false,
            (true, Misfire::RunAll) => self.has_room(),
            (true, _) => true,
            // Slots keep their order, so they wait behind a retry.
            (false, Misfire::RunAll) => {
                self.has_room() && self.waiting().iter().all(|attempt| attempt.manual)
            }
            (false, _) => self.has_room(),
        }
    }

    /// When [`start`](Self::start) next has something to do.
    #[inline]
    pub fn wake(&self, rules: &Rules) -> Wake {
        let mut wake = Wake::NEVER;
        for attempt in self.waiting().iter().filter(|attempt| self.may_start(attempt)) {
            wake.include(Clock::Monotonic, attempt.due);
        }
        if self.takes_slots() {
            for cursor in self.cursors() {
                if let Some(slot) = cursor.slot() {
                    wake.include(cursor.clock, slot.saturating_add(self.jitter(cursor, rules)));
                }
            }
        }
        wake
    }

    /// The delay of the cursor's next slot. It is a hash, so it needs no memory, and it stops short
    /// of the slot after, so slots keep their order.
    #[inline]
    fn jitter(&self, cursor: &Cursor, rules: &Rules) -> Nanos {
        if self.options.jitter == 0 { 0 } else { self.draw_jitter(cursor, rules) }
    }

    #[cold]
    fn draw_jitter(&self, cursor: &Cursor, rules: &Rules) -> Nanos {
        let mut hasher = DefaultHasher::new();
        (rules.jitter_seed, &self.id, cursor.next).hash(&mut hasher);
        (hasher.finish() % self.options.jitter.min(cursor.gap(&rules.zone)) as u64) as Nanos
    }

    /// The time on a cursor's clock less its jitter, if its next slot is due by then.
    #[inline]
    fn due_by(&self, index: usize, now: Now, rules: &Rules) -> Option<Nanos> {
        let cursor = self.cursor_at(index);
        let slot = cursor.slot()?;
        Some(now.on(cursor.clock) - self.jitter(cursor, rules)).filter(|limit| slot <= *limit)
    }

    /// Starts what is due, if anything is. Either way [`wake`](Self::wake) has moved on.
    #[inline]
    pub fn start(&mut self, now: Now, rules: &Rules, skips: &mut Vec<Skip>) -> Option<Attempt> {
        let keeps_retries = self.options.misfire == Misfire::RunAll;
        let attempt = self
            .take_waiting(now, |attempt| keeps_retries || !attempt.is_plain_retry())
            .or_else(|| {
                let attempt = self.take_slot(now, rules, skips)?;
                if !keeps_retries {
                    self.withdraw(Attempt::is_plain_retry, SkipReason::RetriesEnded, skips);
                }
                Some(attempt)
            })
            .or_else(|| self.take_waiting(now, |_| true));
        self.running += u32::from(attempt.is_some());
        self.release_delays(now);
        attempt
    }

    #[inline]
    fn take_waiting(&mut self, now: Now, wanted: impl Fn(&Attempt) -> bool) -> Option<Attempt> {
        let is_ready =
            |attempt: &Attempt| attempt.due <= now.monotonic && self.may_start(attempt) && wanted(attempt);
        let index = self.waiting().iter().position(is_ready)?;
        Some(self.rare().waiting.remove(index))
    }

    fn take_slot(&mut self, now: Now, rules: &Rules, skips: &mut Vec<Skip>) -> Option<Attempt> {
        if !self.takes_slots() {
            return None;
        }
        self.each_cursor(|cursor| cursor.recheck_end(now));
        let misfire = self.options.misfire;
        let wall_slot = |cursor: &Cursor| now.to_wall(cursor.clock, cursor.next);
        let earliest = (misfire == Misfire::RunAll).then(|| {
            let due =
                self.cursors().enumerate().filter(|(index, _)| self.due_by(*index, now, rules).is_some());
            due.map(|(_, cursor)| wall_slot(cursor)).min().unwrap_or(NEVER)
        });
        let reason = if self.has_room() { SkipReason::Misfired } else { SkipReason::ConcurrencyLimit };

        // Of all the slots that pass here, the latest gets the run.
        let mut chosen: Option<Attempt> = None;
        for index in 0..self.cursor_count() {
            let Some(limit) = self.due_by(index, now, rules) else { continue };
            let cursor = self.cursor(index);
            let wall_limit = now.to_wall(cursor.clock, limit);
            let passed = match earliest {
                Some(earliest) if wall_slot(cursor) > earliest => continue,
                Some(_) => cursor.pass(cursor.next, now, &rules.zone),
                None => cursor.pass(limit, now, &rules.zone),
            };
            self.skip(passed.first, passed.count - 1, reason, skips);
            let candidate = Attempt {
                charged: 1 << index,
                ..Attempt::first(passed.last, now.monotonic - (wall_limit - passed.last))
            };
            chosen = Some(match chosen {
                None => candidate,
                Some(other) if other.slot == candidate.slot => {
                    Attempt { charged: other.charged | candidate.charged, ..other }
                }
                Some(other) => {
                    self.skip(other.slot.min(candidate.slot), 1, reason, skips);
                    if other.slot > candidate.slot { other } else { candidate }
                }
            });
        }
        let attempt = chosen?;
        if !self.has_room()
            || misfire == Misfire::Skip && now.monotonic - attempt.due > rules.misfire_threshold
        {
            self.skip(attempt.slot, 1, reason, skips);
            return None;
        }
        self.charge(&attempt, 1);
        Some(attempt)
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

    /// Drops the slots that have come during the job's own run, which began at `started` on the
    /// wall clock. A fixed rate keeps the latest, to run right after.
    #[inline]
    pub fn skip_overlapped(&mut self, started: Nanos, now: Now, rules: &Rules, skips: &mut Vec<Skip>) {
        if self.options.overlap || self.options.misfire == Misfire::RunAll || self.paused {
            return;
        }
        for index in 0..self.cursor_count() {
            let Some(limit) = self.due_by(index, now, rules) else { continue };
            let cursor = self.cursor(index);
            let limit = match cursor.trigger.rule {
                // A slot from before the run is a missed one, and the misfire policy decides.
                Rule::Cron(_) if cursor.next > started => limit - 1,
                Rule::FixedRate(period) => limit.min(cursor.end_on_own_clock(now)) - period,
                _ => continue,
            };
            if cursor.next <= limit {
                let Passed { first, count, .. } = cursor.pass(limit, now, &rules.zone);
                self.skip(first, count, SkipReason::Overlap, skips);
            }
        }
    }

    /// Notes the end of an attempt, and gives the wait until its retry if there is one. An attempt
    /// that an edit has `superseded` gets none.
    #[inline]
    pub fn finish(
        &mut self,
        attempt: &Attempt,
        outcome: &Outcome,
        superseded: bool,
        now: Now,
    ) -> Option<Nanos> {
        self.runs += 1;
        self.last_finished = now.wall;
        let mut backoff = None;
        if !outcome.is_success() {
            self.rare().failures += 1;
            self.rare().last_trouble = Some(outcome.clone());
            if outcome.deserves_retry() && !superseded && attempt.failures < self.options.retries {
                let failures = attempt.failures + 1;
                let wait = *backoff.insert(self.options.backoff(failures));
                self.rare().waiting.push(Attempt { failures, ..attempt.again(now.monotonic + wait) });
            }
        } else if let Some(rare) = &mut self.rare {
            rare.last_trouble = None;
        }
        self.running -= 1;
        self.release_delays(now);
        backoff
    }

    /// Queues another attempt for one that was cut short, unless that has killed its process too often.
    #[cfg(store)]
    pub fn recover(&mut self, attempt: &Attempt, crashed: bool, now: Now) -> Result<(), crate::Failure> {
        const MOST_CRASHES: u32 = 3;
        let crashes = attempt.crashes + u32::from(crashed);
        if crashes >= MOST_CRASHES {
            return Err(crate::Failure::new(format!(
                "its process died in each of {crashes} attempts, so it is not tried again"
            )));
        }
        if self.options.recover {
            self.rare().waiting.push(Attempt { crashes, recovery: true, ..attempt.again(now.monotonic) });
        }
        Ok(())
    }

    /// Queues again, for any node, an attempt that this one claimed and did not begin.
    #[cfg(store)]
    pub fn put_back(&mut self, attempt: &Attempt) {
        self.rare().waiting.push(Attempt { recovery: true, ..*attempt });
        self.running -= 1;
    }

    /// Takes back an attempt whose body never began.
    pub fn take_back(
        &mut self,
        attempt: &Attempt,
        reason: SkipReason,
        superseded: bool,
        now: Now,
        skips: &mut Vec<Skip>,
    ) {
        let by_pause = reason == SkipReason::Withdrawn && !superseded;
        if by_pause && (attempt.number > 1 || self.cursors().all(Cursor::has_ended)) {
            // A pause only holds up a retry or a job's last slot.
            self.rare().waiting.push(*attempt);
        } else {
            if !superseded {
                self.charge(attempt, -1);
            }
            self.skip(attempt.slot, 1, reason, skips);
        }
        self.running -= 1;
        self.release_delays(now);
    }

    pub fn request(&mut self, slot: Nanos, now: Now) -> Result<()> {
        let requested = self.waiting().iter().filter(|attempt| attempt.manual && attempt.number == 1).count();
        if self.running as usize + requested >= self.options.concurrency() as usize {
            let problem = "it is running or about to, and may not overlap itself any further; ask again when that run has ended";
            return Err(Error::of_job(ErrorKind::AlreadyRunning, &self.id, problem));
        }
        self.rare().waiting.push(Attempt { manual: true, ..Attempt::first(slot, now.monotonic) });
        Ok(())
    }

    pub fn resume(&mut self, now: Now, rules: &Rules, skips: &mut Vec<Skip>) {
        if std::mem::take(&mut self.paused) {
            for index in 0..self.cursor_count() {
                if let Some(passed) = self.cursor(index).resume(now, &rules.zone) {
                    self.skip(passed.first, passed.count, SkipReason::Paused, skips);
                }
            }
        }
    }

    /// Takes the triggers and options of `new`. The pause, the counts and the runs in progress stay.
    pub fn adopt(&mut self, new: Self, skips: &mut Vec<Skip>) {
        self.withdraw(|attempt| !attempt.manual, SkipReason::Withdrawn, skips);
        self.options = new.options;
        self.first = new.first;
        match (new.rare, &mut self.rare) {
            (Some(new), _) => self.rare().more_cursors = new.more_cursors,
            (None, Some(rare)) => rare.more_cursors.clear(),
            (None, None) => {}
        }
    }

    /// As [`adopt`](Self::adopt), but a job that `was_removed` leaves only its runs in progress.
    pub fn replace(&mut self, new: Self, was_removed: bool, skips: &mut Vec<Skip>) {
        if was_removed {
            *self = Self { running: self.running, ..new };
        } else {
            self.adopt(new, skips);
        }
    }

    /// Drops every attempt that waits, and says whether there was one.
    pub fn withdraw_all(&mut self, now: Now, skips: &mut Vec<Skip>) -> bool {
        let any = !self.waiting().is_empty();
        self.withdraw(|_| true, SkipReason::Withdrawn, skips);
        self.release_delays(now);
        any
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

    pub fn correct(&mut self, step_back: Nanos, now: Now, rules: &Rules) {
        self.each_cursor(|cursor| cursor.correct(step_back, now, &rules.zone));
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

//! Which slot or waiting attempt gets a run, and which slots get none.

use std::hash::{DefaultHasher, Hash, Hasher};

use scheduled_cron::keys::Misfire;

use super::{Agenda, Attempt, Rules};
use crate::{
    Skip, SkipReason,
    engine::cursor::{Cursor, Passed},
    options::Options,
    time::{Clock, NEVER, Nanos, Now, Wake},
    trigger::Rule,
};

impl Agenda {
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

    /// Drops the slots that have come during the job's own run, which began at `started` on the
    /// wall clock. A fixed rate keeps the latest, to run right after. A run by hand drops none: redoing
    /// last night must not cost tonight.
    #[inline]
    pub fn skip_overlapped(
        &mut self,
        run: &Attempt,
        started: Nanos,
        now: Now,
        rules: &Rules,
        skips: &mut Vec<Skip>,
    ) {
        if self.options.overlap || self.options.misfire == Misfire::RunAll || self.paused || run.manual {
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
}

//! What callers, and a clock that is set back, do to an agenda.

use super::{Agenda, Attempt, Rules};
use crate::{
    Error, ErrorKind, Result, Skip, SkipReason,
    time::{Nanos, Now},
};

impl Agenda {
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

    pub fn correct(&mut self, step_back: Nanos, now: Now, rules: &Rules) {
        self.each_cursor(|cursor| cursor.correct(step_back, now, &rules.zone));
    }
}

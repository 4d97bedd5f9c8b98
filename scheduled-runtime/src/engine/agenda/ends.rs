//! What follows an attempt: a retry, a recovery, or nothing.

use super::{Agenda, Attempt};
use crate::{
    Outcome, Skip, SkipReason,
    engine::Cursor,
    time::{Nanos, Now},
};

impl Agenda {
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
}

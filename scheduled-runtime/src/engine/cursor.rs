//! One trigger's place among its slots.

use jiff::{Timestamp, tz::TimeZone};
use scheduled_cron::Cron;

use crate::{
    Trigger,
    time::{self, Clock, HOUR, MINUTE, NEVER, Nanos, Now},
    trigger::{Modifiers, Rule},
};

/// In place of a slot, while a fixed delay waits for its run to end.
pub(crate) const AFTER_RUN: Nanos = NEVER - 1;

#[derive(Clone, Debug)]
pub(crate) struct Cursor {
    pub trigger: Trigger,
    /// The next slot on `clock`, or [`NEVER`], or [`AFTER_RUN`].
    pub next: Nanos,
    /// Intervals are monotonic, except for a first slot that waits for `start_at`.
    pub clock: Clock,
    /// Runs that count against `times`.
    pub started: u32,
}

/// Slots in a row, on the wall clock.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Passed {
    pub first: Nanos,
    pub last: Nanos,
    pub count: u64,
}

impl Cursor {
    pub fn begin(trigger: Trigger, now: Now, default_zone: &TimeZone) -> Self {
        let modifiers = trigger.modifiers();
        let delay = modifiers.initial_delay.map_or(0, time::length);
        let start = modifiers.start_at.map_or(Nanos::MIN, time::nanos);
        let delayed = now.wall.saturating_add(delay);
        let mut cursor = Self { trigger, next: NEVER, clock: Clock::Wall, started: 0 };
        let next = match &cursor.trigger.rule {
            Rule::Cron(cron) => cursor.cron_after(cron, now.wall.max(delayed.max(start) - 1), default_zone),
            Rule::OnceAt(at) if *at < start => NEVER,
            Rule::OnceAt(at) if delay > 0 => delayed.max(*at),
            Rule::OnceAt(at) => *at,
            Rule::OnDemand | Rule::Disabled => NEVER,
            _ if start > delayed => start,
            _ => {
                cursor.clock = Clock::Monotonic;
                now.monotonic.saturating_add(delay)
            }
        };
        cursor.move_to(next, now);
        cursor
    }

    /// The next slot, if it is known and may run.
    #[inline]
    pub fn slot(&self) -> Option<Nanos> {
        (self.next < AFTER_RUN && !self.is_used_up()).then_some(self.next)
    }

    fn is_used_up(&self) -> bool {
        self.trigger.modifiers().times.is_some_and(|times| self.started >= times)
    }

    /// Whether the trigger had slots to give and has no more.
    #[inline]
    pub fn has_ended(&self) -> bool {
        !matches!(self.trigger.rule, Rule::OnDemand | Rule::Disabled)
            && (self.next == NEVER || self.is_used_up())
    }

    #[inline]
    pub fn remaining(&self) -> Option<u32> {
        match self.trigger.rule {
            _ if self.has_ended() => Some(0),
            Rule::OnceAt(_) | Rule::Once => Some(1),
            Rule::OnDemand | Rule::Disabled => None,
            _ => self.trigger.modifiers().times.map(|times| times - self.started),
        }
    }

    /// From the next slot to the one after, where a grid sets that.
    pub fn gap(&self, default_zone: &TimeZone) -> Nanos {
        match &self.trigger.rule {
            Rule::Cron(cron) => self.cron_after(cron, self.next, default_zone) - self.next,
            Rule::FixedRate(period) => *period,
            _ => NEVER,
        }
    }

    /// Moves past the next slot and all others up to `limit`, which is on this cursor's clock.
    #[inline]
    pub fn pass(&mut self, limit: Nanos, now: Now, default_zone: &TimeZone) -> Passed {
        let first = now.to_wall(self.clock, self.next);
        let limit = now.to_wall(self.clock, limit).min(self.end()).max(first);
        let mut passed = Passed { first, last: first, count: 1 };
        let next = match &self.trigger.rule {
            Rule::Cron(cron) => match self.cron_after(cron, first, default_zone) {
                next if next > limit => next,
                _ => {
                    let zone = self.zone(default_zone);
                    if let Some(more) =
                        cron.firings_between(time::timestamp(first), time::timestamp(limit), zone)
                    {
                        passed = Passed { first, last: time::nanos(more.last), count: 1 + more.count };
                    }
                    self.cron_after(cron, passed.last, default_zone)
                }
            },
            Rule::FixedRate(period) => {
                let more = (limit - first) / period;
                passed = Passed { first, last: first + more * period, count: 1 + more as u64 };
                self.clock = Clock::Monotonic;
                (passed.last - now.offset).saturating_add(*period)
            }
            Rule::FixedDelay(_) => AFTER_RUN,
            _ => NEVER,
        };
        self.move_to(next, now);
        passed
    }

    /// Goes on from where `old` stood, if only the count or the end differs. An interval would
    /// otherwise run at once, and move its grid.
    pub fn keep_place(&mut self, old: &Self, now: Now) {
        let beginning =
            |trigger: &Trigger| Modifiers { times: None, end_at: None, ..trigger.modifiers().clone() };
        if old.trigger.rule == self.trigger.rule
            && beginning(&old.trigger) == beginning(&self.trigger)
            && !old.has_ended()
        {
            self.clock = old.clock;
            self.move_to(old.next, now);
        }
    }

    /// Starts a fixed delay that was waiting for its run.
    #[inline]
    pub fn release(&mut self, now: Now) {
        if let (AFTER_RUN, Rule::FixedDelay(delay)) = (self.next, &self.trigger.rule) {
            self.clock = Clock::Monotonic;
            self.move_to(now.monotonic.saturating_add(*delay), now);
        }
    }

    /// Drops the slots that went by in a pause. A one-off slot stays, as a missed one.
    pub fn resume(&mut self, now: Now, default_zone: &TimeZone) -> Option<Passed> {
        let here = now.on(self.clock);
        self.slot().filter(|slot| *slot < here)?;
        match self.trigger.rule {
            Rule::Cron(_) | Rule::FixedRate(_) => Some(self.pass(here - 1, now, default_zone)),
            Rule::FixedDelay(_) => {
                self.move_to(here, now);
                None
            }
            _ => None,
        }
    }

    /// Starts cron afresh after the wall clock went back by so much that it was a correction.
    pub fn correct(&mut self, step_back: Nanos, now: Now, default_zone: &TimeZone) {
        if let Rule::Cron(cron) = &self.trigger.rule
            && step_back > if cron.is_fixed_time() { 3 * HOUR } else { MINUTE }
        {
            let before_start =
                self.trigger.modifiers().start_at.map_or(Nanos::MIN, |start| time::nanos(start) - 1);
            // A slot that is due already stays due.
            self.move_to(self.cron_after(cron, now.wall.max(before_start), default_zone).min(self.next), now);
        }
    }

    /// Ends an interval whose next slot a step of the wall clock has carried past `end_at`.
    #[inline]
    pub fn recheck_end(&mut self, now: Now) {
        self.move_to(self.next, now);
    }

    fn move_to(&mut self, next: Nanos, now: Now) {
        let past_end = next < AFTER_RUN && now.to_wall(self.clock, next) > self.end();
        self.next = if past_end { NEVER } else { next };
    }

    pub fn end_on_own_clock(&self, now: Now) -> Nanos {
        self.end().saturating_sub(now.to_wall(self.clock, 0))
    }

    fn end(&self) -> Nanos {
        self.trigger.modifiers().end_at.map_or(NEVER, time::nanos)
    }

    fn zone<'a>(&'a self, default: &'a TimeZone) -> &'a TimeZone {
        self.trigger.modifiers().zone.as_ref().unwrap_or(default)
    }

    #[inline]
    fn cron_after(&self, cron: &Cron, wall: Nanos, default_zone: &TimeZone) -> Nanos {
        cron.next_after(time::timestamp(wall), self.zone(default_zone)).map_or(NEVER, time::nanos)
    }
}

impl Trigger {
    /// The slots that a job would have if it were added at `now` and its runs took no time.
    /// `zone` is for a cron expression that has none. A trigger that `add` would refuse has no slots.
    pub fn slots(&self, now: Timestamp, zone: &TimeZone) -> impl Iterator<Item = Timestamp> + use<> {
        let zone = zone.clone();
        let is_valid = self.check().is_ok() && scheduled_cron::keys::check_time(now).is_ok();
        let mut cursor = is_valid.then(|| Cursor::begin(self.clone(), Now::at(time::nanos(now)), &zone));
        std::iter::from_fn(move || {
            let cursor = cursor.as_mut()?;
            let slot = cursor.slot()?;
            cursor.pass(slot, Now::at(slot), &zone);
            cursor.release(Now::at(slot));
            cursor.started = cursor.started.saturating_add(1);
            Some(time::timestamp(slot))
        })
    }
}

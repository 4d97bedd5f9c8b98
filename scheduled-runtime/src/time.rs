//! Time as the engine sees it: nanoseconds on two clocks.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

/// A length, or a reading of either clock. The wall clock counts from 1970.
pub(crate) type Nanos = i64;

pub(crate) const SECOND: Nanos = 1_000_000_000;
pub(crate) const MINUTE: Nanos = 60 * SECOND;
pub(crate) const HOUR: Nanos = 60 * MINUTE;
pub(crate) const NEVER: Nanos = Nanos::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clock {
    Wall,
    Monotonic,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Now {
    pub wall: Nanos,
    pub monotonic: Nanos,
    /// Wall less monotonic. It changes only when the wall clock is set, not with the noise
    /// between two readings, so the slots of a fixed rate stay exactly one period apart.
    pub offset: Nanos,
}

impl Now {
    /// Both clocks at one reading, as in a new simulation or on a database's clock.
    pub fn at(time: Nanos) -> Self {
        Self { wall: time, monotonic: time, offset: 0 }
    }

    pub fn on(self, clock: Clock) -> Nanos {
        match clock {
            Clock::Wall => self.wall,
            Clock::Monotonic => self.monotonic,
        }
    }

    pub fn to_wall(self, clock: Clock, time: Nanos) -> Nanos {
        match clock {
            Clock::Wall => time,
            Clock::Monotonic => time.saturating_add(self.offset),
        }
    }

    pub fn later(self, by: Nanos) -> Self {
        Self { wall: self.wall + by, monotonic: self.monotonic + by, offset: self.offset }
    }
}

/// A deadline on each clock, of which the first to pass counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Wake {
    pub wall: Nanos,
    pub monotonic: Nanos,
}

impl Wake {
    pub const NEVER: Self = Self { wall: NEVER, monotonic: NEVER };
    pub const AT_ONCE: Self = Self { wall: Nanos::MIN, monotonic: Nanos::MIN };

    pub fn include(&mut self, clock: Clock, time: Nanos) {
        let deadline = match clock {
            Clock::Wall => &mut self.wall,
            Clock::Monotonic => &mut self.monotonic,
        };
        *deadline = time.min(*deadline);
    }

    /// The time left, which is negative once it has passed.
    pub fn left(self, now: Now) -> Option<Nanos> {
        let left = |deadline: Nanos, now| (deadline != NEVER).then(|| deadline.saturating_sub(now));
        left(self.wall, now.wall).into_iter().chain(left(self.monotonic, now.monotonic)).min()
    }

    pub fn may_precede(self, other: Self) -> bool {
        self.wall < other.wall || self.monotonic < other.monotonic
    }
}

pub(crate) fn length(duration: Duration) -> Nanos {
    duration.as_nanos().try_into().unwrap_or(NEVER)
}

pub(crate) fn duration(length: Nanos) -> Duration {
    Duration::from_nanos(length.max(0) as u64)
}

#[inline]
pub(crate) fn nanos(time: Timestamp) -> Nanos {
    time.as_second().saturating_mul(SECOND).saturating_add(time.subsec_nanosecond().into())
}

#[inline]
pub(crate) fn timestamp(wall: Nanos) -> Timestamp {
    Timestamp::new(wall / SECOND, (wall % SECOND) as i32)
        .expect("64 bits of nanoseconds span under 600 years")
}

/// As users write it, such as `1h 30m`.
pub(crate) fn in_words(length: Nanos) -> String {
    format!("{:#}", SignedDuration::from_nanos(length))
}

/// The wait after the `failures`-th failure: `first`, doubled each time up to `longest`.
pub(crate) fn backoff(first: Nanos, failures: u32, longest: Nanos) -> Nanos {
    first.saturating_mul(1 << (failures - 1).min(62)).min(longest.max(first))
}

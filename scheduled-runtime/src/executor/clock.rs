//! The machine's two clocks, and noticing when the wall clock is set.

use std::{
    sync::{
        Mutex, Once, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, SystemTime},
};

use super::Executor;
use crate::{
    system,
    time::{self, Nanos, Now},
};

/// Two readings of the offset that differ by less are noise.
const NOISE: Nanos = 1_000_000;

/// For this long after a reading of both clocks, the wall clock is taken to keep pace.
const FRESH: Nanos = 20_000;

pub(crate) enum Clocks {
    /// The last reading of both clocks.
    Real(Now),
    Simulated(Now),
}

impl Clocks {
    pub fn real() -> Self {
        Self::Real(Now::at(Nanos::MIN / 2))
    }

    #[inline]
    pub fn now(&mut self) -> Now {
        match self {
            Self::Simulated(now) => *now,
            Self::Real(last) => match monotonic_clock() - last.monotonic {
                since @ ..FRESH => last.later(since),
                _ => {
                    *last = Self::read_both(last.offset);
                    *last
                }
            },
        }
    }

    fn read_both(mut offset: Nanos) -> Now {
        let (mut wall, mut monotonic) = (wall_clock(), monotonic_clock());
        if (wall - monotonic - offset).abs() > NOISE {
            // The thread may have been paused between the two reads, so take the closest of a few pairs.
            let pairs = [(); 4].map(|()| (wall_clock(), monotonic_clock()));
            (wall, monotonic) = pairs
                .into_iter()
                .max_by_key(|(wall, monotonic)| wall - monotonic)
                .unwrap_or((wall, monotonic));
            if (wall - monotonic - offset).abs() > NOISE {
                offset = wall - monotonic;
            }
        }
        Now { wall, monotonic, offset }
    }
}

fn wall_clock() -> Nanos {
    SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).map_or(0, time::length)
}

/// Unlike `Instant`, this clock goes on through a suspend.
#[cfg(linux_timers)]
#[inline]
pub(crate) fn monotonic_clock() -> Nanos {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    now.tv_sec * time::SECOND + now.tv_nsec as Nanos
}

#[cfg(not(linux_timers))]
pub(crate) use portable_monotonic_clock as monotonic_clock;

#[cfg(any(test, not(linux_timers)))]
pub(crate) fn portable_monotonic_clock() -> Nanos {
    static START: std::sync::LazyLock<std::time::Instant> = std::sync::LazyLock::new(std::time::Instant::now);
    time::length(START.elapsed())
}

/// Whether the system tells us of a clock step or a suspend.
static IS_WATCHED: AtomicBool = AtomicBool::new(false);
static SCHEDULERS: Mutex<Vec<Weak<Executor>>> = Mutex::new(Vec::new());

/// How long to sleep for a deadline that is `left` away.
pub(super) fn sleep_for(left: Nanos) -> Duration {
    capped(left, IS_WATCHED.load(Ordering::Relaxed))
}

fn capped(left: Nanos, is_watched: bool) -> Duration {
    time::duration(if is_watched { left } else { left.min(time::SECOND * 9 / 10) })
}

/// Has the executor woken whenever the wall clock is set or the machine resumes.
pub(super) fn watch(executor: Weak<Executor>) {
    static START: Once = Once::new();
    let mut schedulers = system::lock(&SCHEDULERS);
    schedulers.retain(|scheduler| scheduler.strong_count() > 0);
    schedulers.push(executor);
    #[cfg(linux_timers)]
    START.call_once(|| IS_WATCHED.store(linux::start_watching().is_ok(), Ordering::Relaxed));
    #[cfg(not(linux_timers))]
    START.call_once(|| {});
}

/// By default Linux lets a timer be 50 µs late, to save power.
pub(crate) fn sharpen_timers() {
    #[cfg(linux_timers)]
    let _ = rustix::thread::set_current_timer_slack(std::num::NonZeroU64::new(1));
}

#[cfg(linux_timers)]
mod linux {
    use rustix::{
        io::Errno,
        time::{
            Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
            timerfd_settime,
        },
    };

    use super::{IS_WATCHED, Ordering, SCHEDULERS, Weak, system};

    /// One thread for the process reads a timer that never expires. With `CANCEL_ON_SET` the read
    /// fails with `ECANCELED` at each step of the wall clock, which a resume also is.
    pub fn start_watching() -> std::io::Result<()> {
        let timer = timerfd_create(TimerfdClockId::Realtime, TimerfdFlags::CLOEXEC)?;
        let far_off = Itimerspec {
            it_interval: Timespec::default(),
            it_value: Timespec { tv_sec: 9_000_000_000, tv_nsec: 0 },
        };
        timerfd_settime(&timer, TimerfdTimerFlags::ABSTIME | TimerfdTimerFlags::CANCEL_ON_SET, &far_off)?;
        system::spawn("scheduled-clock", move || {
            let mut works = true;
            while works {
                works = matches!(rustix::io::read(&timer, &mut [0; 8]), Err(Errno::CANCELED | Errno::INTR));
                IS_WATCHED.store(works, Ordering::Relaxed);
                let schedulers = system::lock(&SCHEDULERS).clone();
                schedulers.iter().filter_map(Weak::upgrade).for_each(|executor| executor.wake_sleepers());
            }
        })
        .map_err(std::io::Error::other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_notice_of_clock_steps_no_sleep_lasts_a_second() {
        assert!(capped(time::HOUR, false) < Duration::from_secs(1));
        assert_eq!(capped(time::HOUR, true), Duration::from_hours(1));
        assert_eq!(capped(5, false), Duration::from_nanos(5));
    }

    #[test]
    fn both_monotonic_clocks_count_nanoseconds() {
        let before = (monotonic_clock(), portable_monotonic_clock());
        std::thread::sleep(Duration::from_millis(5));
        assert!(monotonic_clock() - before.0 >= 5_000_000);
        assert!(portable_monotonic_clock() - before.1 >= 5_000_000);
    }
}

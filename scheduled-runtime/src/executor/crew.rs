//! The threads of a lane.
//!
//! One idle thread, the leader, sleeps until the lane's next due time and then runs that job
//! itself, so nothing is handed over between the timer and the function. The others rest until
//! the lane has no leader. Threads are made when they are first needed.

use std::{
    sync::{
        Arc, Condvar, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use smol_str::SmolStr;

use super::{Executor, Locked, State, clock, sleep, tasks};
use crate::{
    engine::{Event, LaneId, Started},
    handler::Handler,
    system,
    time::{self, Nanos, Now, Wake},
};

/// How long a task thread rests before it ends.
const TASK_THREAD_IDLE: Duration = Duration::from_secs(60);

/// Runs shorter than this go faster on one thread than on several that fight for the lock.
const BRIEF: Nanos = 2_000;
/// How often a thread that has stepped aside looks whether the other is still getting on.
const STANDBY: Nanos = 200_000;

/// The part that needs no lock.
pub(super) struct Bench {
    pub pool: SmolStr,
    thread_prefix: String,
    most_threads: usize,
    leader: Condvar,
    resting: Condvar,
    /// Threads whose run has ended and that are about to look for more work.
    returning: AtomicUsize,
}

#[derive(Default)]
pub(super) struct Crew {
    threads: usize,
    ever_made: usize,
    /// What the leader sleeps until, if there is one.
    leader: Option<Wake>,
    resting: usize,
    /// A thread has been woken or made, and has not yet taken the lock.
    summoned: bool,
    runs_begun: i64,
}

impl Bench {
    pub fn new(lane: LaneId, pool: &SmolStr, size: usize, shared_prefix: &str) -> Self {
        let (thread_prefix, most_threads) = match lane {
            LaneId::SHARED => (shared_prefix.to_owned(), size),
            LaneId::TASK_THREADS => ("task-".to_owned(), size),
            LaneId::TOKIO_TASKS => ("task-spawner-".to_owned(), 1),
            _ => (format!("{pool}-"), size),
        };
        Self {
            pool: pool.clone(),
            thread_prefix,
            most_threads,
            leader: Condvar::new(),
            resting: Condvar::new(),
            returning: AtomicUsize::new(0),
        }
    }

    pub fn wake_all(&self) {
        self.leader.notify_all();
        self.resting.notify_all();
    }
}

impl Executor {
    /// Sees to it that some thread will be awake when the lane's next job is due.
    #[inline]
    pub(super) fn rouse(self: &Arc<Self>, state: &mut State, lane: LaneId) {
        let (bench, crew) = (&self.benches[lane.index()], &mut state.crews[lane.index()]);
        let wake = state.engine.wake(lane);
        if let Some(sleeps_until) = &mut crew.leader {
            if wake.may_precede(*sleeps_until) {
                *sleeps_until = Wake::AT_ONCE;
                bench.leader.notify_one();
            }
            return;
        }
        if wake == Wake::NEVER || crew.summoned || bench.returning.load(Ordering::Relaxed) > 0 {
            return;
        }
        self.summon(state, lane);
    }

    fn summon(self: &Arc<Self>, state: &mut State, lane: LaneId) {
        let (bench, crew) = (&self.benches[lane.index()], &mut state.crews[lane.index()]);
        if crew.resting > 0 {
            crew.summoned = true;
            bench.resting.notify_one();
        } else if crew.threads < bench.most_threads {
            let executor = Arc::clone(self);
            let name = format!("{}{}", bench.thread_prefix, crew.ever_made + 1);
            match system::spawn(name, move || executor.work(lane)) {
                Ok(()) => {
                    (crew.threads, crew.ever_made, crew.summoned) =
                        (crew.threads + 1, crew.ever_made + 1, true)
                }
                Err(error) => {
                    let now = state.clocks.now();
                    if state.engine.check_again_soon(now) {
                        state.engine.events.push(Event::NoThread { lane, error });
                    }
                }
            }
        }
    }

    fn work(self: Arc<Self>, lane: LaneId) {
        clock::sharpen_timers();
        let _runtime = self.runtime.enter_callers();
        let mut state = self.lock();
        state.crews[lane.index()].summoned = false;
        let mut now = state.now();
        loop {
            // What a run has caused is reported before the next one starts.
            if !state.engine.events.is_empty() {
                state = self.rouse_and_report(state);
            } else if state.engine.is_stopping() {
                return self.release(state);
            } else if let Some(started) = state.engine.start(lane, now) {
                if lane != LaneId::TOKIO_TASKS {
                    state = self.run(state, lane, started, &mut now);
                    continue;
                }
                let more = std::iter::from_fn(|| state.engine.start(lane, now));
                let runs = std::iter::once(started).chain(more).take(tasks::MOST_AT_ONCE).collect();
                self.release(state);
                self.spawn_tasks(runs);
                state = self.lock();
            } else if state.engine.events.is_empty() {
                let Some(woken) = self.idle(state, lane, now) else { return };
                state = woken;
            }
            now = state.now();
        }
    }

    /// Brings `now` up to date.
    #[inline]
    fn run<'a>(
        self: &'a Arc<Self>,
        mut state: Locked<'a>,
        lane: LaneId,
        started: Started<Handler>,
        now: &mut Now,
    ) -> Locked<'a> {
        let (key, began, crew) = (started.key, now.monotonic, &mut state.crews[lane.index()]);
        crew.runs_begun += 1;
        let number = crew.runs_begun;
        self.release(state);
        let ending = self.call(started);
        let mut state = self.lock_after_run(&self.benches[lane.index()]);
        *now = state.now();
        state.engine.finish(key, ending, *now);
        // The lane's pace and not this run's length, which includes the wait for the lock.
        let by_others = state.crews[lane.index()].runs_begun - number;
        if by_others > 0 && now.monotonic - began < BRIEF * (1 + by_others) {
            state = self.stand_by(state, lane);
            *now = state.now();
        }
        state
    }

    /// Leaves the lane to another thread for as long as that one gets through brief runs.
    #[cold]
    fn stand_by<'a>(self: &'a Arc<Self>, state: Locked<'a>, lane: LaneId) -> Locked<'a> {
        let (mut state, index) = (self.rouse_and_report(state), lane.index());
        // As the leader it keeps others from being woken in its place.
        let leads = state.crews[index].leader.is_none();
        state.crews[index].leader.get_or_insert(Wake::AT_ONCE);
        loop {
            let before = state.crews[index].runs_begun;
            drop(state);
            std::thread::sleep(time::duration(STANDBY));
            state = self.lock();
            if state.crews[index].runs_begun - before < STANDBY / BRIEF {
                break;
            }
        }
        state.crews[index].leader.take_if(|_| leads);
        state
    }

    /// While this thread waits for the lock, no other need be woken in its place.
    #[inline]
    fn lock_after_run(&self, bench: &Bench) -> Locked<'_> {
        if let Ok(state) = self.state.try_lock() {
            return state;
        }
        bench.returning.fetch_add(1, Ordering::Relaxed);
        let state = self.lock();
        bench.returning.fetch_sub(1, Ordering::Relaxed);
        state
    }

    /// Waits as the leader or at rest. `None` tells the thread to end.
    fn idle<'a>(self: &'a Arc<Self>, mut state: Locked<'a>, lane: LaneId, now: Now) -> Option<Locked<'a>> {
        let (bench, index) = (&self.benches[lane.index()], lane.index());
        let wake = state.engine.wake(lane);
        let leads = state.crews[index].leader.is_none();
        if leads {
            state.crews[index].leader = Some(wake);
        }
        self.rouse_all(&mut state);
        if leads {
            state = sleep(&bench.leader, state, wake, now);
            state.crews[index].leader = None;
            return Some(state);
        }
        state.crews[index].resting += 1;
        let mut is_spare = false;
        if lane == LaneId::TASK_THREADS {
            let waited =
                bench.resting.wait_timeout(state, TASK_THREAD_IDLE).unwrap_or_else(PoisonError::into_inner);
            (state, is_spare) = (waited.0, waited.1.timed_out());
        } else {
            state = bench.resting.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        let crew = &mut state.crews[index];
        crew.resting -= 1;
        if !std::mem::take(&mut crew.summoned) && is_spare && crew.leader.is_some() {
            crew.threads -= 1;
            return None;
        }
        Some(state)
    }
}

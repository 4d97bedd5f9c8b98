//! Threads, clocks, Tokio and signals: it does what the engine says.

mod call;
mod clock;
mod crew;
mod report;
mod runtime;
mod shutdown;
pub(crate) mod signals;
mod skip_log;
mod store;
mod tasks;

use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

#[cfg(store)]
pub(crate) use self::{
    clock::{monotonic_clock, sharpen_timers},
    shutdown::Hold,
};
pub(crate) use clock::Clocks;
pub(crate) use report::Reporter;
pub(crate) use runtime::UserRuntime;
#[cfg(feature = "batch")]
pub(crate) use shutdown::Guest;
pub(crate) use store::Store;

use self::{
    crew::{Bench, Crew},
    shutdown::Shutdown,
};
use crate::{
    Result,
    config::Settings,
    engine::{Engine, LaneId, Limits, Rules},
    handler::{Handler, Handlers},
    system,
    time::{self, Nanos, Now, Wake},
};

pub(crate) struct Executor {
    state: Mutex<State>,
    /// Where each lane's threads wait.
    benches: Vec<Bench>,
    watcher: Condvar,
    is_simulated: bool,
    shutdown_timeout: Nanos,
    pub handlers: Handlers,
    pub reporter: Reporter,
    pub runtime: UserRuntime,
    pub rules: Rules,
    pub store: OnceLock<Box<dyn Store>>,
    /// What the batch module keeps for this scheduler.
    #[cfg(feature = "batch")]
    pub batch: OnceLock<Arc<dyn std::any::Any + Send + Sync>>,
}

struct State {
    engine: Engine<Handler>,
    clocks: Clocks,
    crews: Vec<Crew>,
    /// What the watcher sleeps until.
    watcher_wake: Wake,
    shutdown: Shutdown,
}

type Locked<'a> = MutexGuard<'a, State>;

impl State {
    fn now(&mut self) -> Now {
        let now = self.clocks.now();
        self.engine.observe(now);
        now
    }
}

impl Executor {
    pub fn new(
        settings: &Settings,
        rules: Rules,
        mut clocks: Clocks,
        handlers: Handlers,
        reporter: Reporter,
        runtime: UserRuntime,
    ) -> Arc<Self> {
        let limits = Limits {
            pool_size: settings.pool_size,
            async_pool_size: settings.async_pool_size,
            pools: settings.pools.clone().into_iter().collect(),
            history_limit: settings.history_limit,
            history_max_age: time::length(settings.history_max_age),
        };
        let mut engine = Engine::new(&limits, rules.clone(), clocks.now());
        engine.reports_successes = reporter.hears_successes();
        let bench = |(lane, name, size): (_, &smol_str::SmolStr, _)| {
            Bench::new(lane, name, size, &settings.thread_name_prefix)
        };
        let benches: Vec<_> = engine.lanes().map(bench).collect();
        Arc::new(Self {
            is_simulated: matches!(clocks, Clocks::Simulated(_)),
            // Until `begin`, no thread is made and so nothing runs.
            state: Mutex::new(State {
                engine,
                clocks,
                crews: Vec::new(),
                watcher_wake: Wake::AT_ONCE,
                shutdown: Shutdown::default(),
            }),
            benches,
            watcher: Condvar::new(),
            shutdown_timeout: time::length(settings.shutdown_timeout),
            handlers,
            reporter,
            runtime,
            rules,
            #[cfg(feature = "batch")]
            batch: OnceLock::new(),
            store: OnceLock::new(),
        })
    }

    /// Lets jobs run, once all of start-up has gone well.
    pub fn begin(self: &Arc<Self>) -> Result<()> {
        clock::watch(Arc::downgrade(self));
        let executor = Arc::clone(self);
        system::spawn("scheduled-watch", move || executor.watch())?;
        let mut state = self.lock();
        state.crews = self.benches.iter().map(|_| Crew::default()).collect();
        self.release(state);
        Ok(())
    }

    fn lock(&self) -> Locked<'_> {
        system::lock(&self.state)
    }

    /// Changes the engine, and then does what the change calls for.
    pub fn change<T>(self: &Arc<Self>, change: impl FnOnce(&mut Engine<Handler>, Now) -> T) -> T {
        let mut state = self.lock();
        let now = state.now();
        let result = change(&mut state.engine, now);
        self.release(state);
        result
    }

    pub fn read<T>(&self, read: impl FnOnce(&Engine<Handler>, Now) -> T) -> T {
        let mut state = self.lock();
        // Not `State::now`: a clock step that it noticed would need a `release`.
        let now = state.clocks.now();
        read(&state.engine, now)
    }

    pub fn set_simulated_time(&self, now: Now) {
        self.lock().clocks = Clocks::Simulated(now);
    }

    /// Wakes whoever has something new to do.
    fn rouse_all(self: &Arc<Self>, state: &mut State) {
        for lane in 0..state.crews.len() {
            self.rouse(state, LaneId(lane as u16));
        }
        if std::mem::take(&mut state.engine.exchange.wants_attention)
            && let Some(store) = self.store.get()
        {
            store.ring();
        }
        if state.engine.next_check().may_precede(state.watcher_wake) {
            state.watcher_wake = Wake::AT_ONCE;
            self.watcher.notify_one();
        }
    }

    /// Rouses, reports what has happened, and unlocks.
    fn release<'a>(self: &'a Arc<Self>, state: Locked<'a>) {
        let state = self.rouse_and_report(state);
        if state.engine.is_stopping() {
            self.settle_shutdown(state);
        }
    }

    /// The lock is not held while there is something to report.
    #[inline]
    fn rouse_and_report<'a>(self: &'a Arc<Self>, mut state: Locked<'a>) -> Locked<'a> {
        self.rouse_all(&mut state);
        if state.engine.events.is_empty() { state } else { self.report(state) }
    }

    fn report<'a>(&'a self, mut state: Locked<'a>) -> Locked<'a> {
        let mut events = std::mem::take(&mut state.engine.events);
        let caller = state.shutdown.begin_delivery();
        drop(state);
        self.as_caller(caller, || events.drain(..).for_each(|event| self.reporter.report(event, self)));
        let mut state = self.lock();
        state.shutdown.end_delivery(caller);
        // With a listener each run has an event, and needs no new list for it.
        if state.engine.events.is_empty() && events.capacity() <= 16 {
            state.engine.events = events;
        }
        state
    }

    /// Makes every sleeping thread read the clocks again.
    fn wake_sleepers(&self) {
        let _held = self.lock();
        self.benches.iter().for_each(Bench::wake_all);
        self.watcher.notify_all();
    }

    /// The thread that sees to timeouts and warnings while all others are busy.
    fn watch(self: Arc<Self>) {
        loop {
            let mut state = self.lock();
            if state.shutdown.is_complete() {
                return;
            }
            let now = state.now();
            state.engine.check(now);
            self.rouse_all(&mut state);
            let wake = state.engine.next_check();
            if state.engine.events.is_empty() {
                state.watcher_wake = wake;
                sleep(&self.watcher, state, wake, now).watcher_wake = Wake::AT_ONCE;
            } else {
                self.release(state);
            }
        }
    }
}

fn sleep<'a>(condition: &Condvar, state: Locked<'a>, wake: Wake, now: Now) -> Locked<'a> {
    match wake.left(now) {
        Some(left) => {
            condition.wait_timeout(state, clock::sleep_for(left)).unwrap_or_else(PoisonError::into_inner).0
        }
        None => condition.wait(state).unwrap_or_else(PoisonError::into_inner),
    }
}

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    sync::{Arc, Mutex},
    time::Duration,
};

use jiff::Timestamp;
use scheduled_cron::keys;

use crate::{
    Listener, Run, Scheduler,
    engine::{Ending, LaneId, RunKey, Runnable, Stop},
    system,
    time::{self, Nanos, Now},
};

/// A scheduler on a simulated clock, from [`Builder::simulate`](crate::Builder::simulate). It makes
/// the same decisions as a real one, and calls the real functions, on the caller's thread.
///
/// ```standalone_crate
/// use std::time::Duration;
/// use scheduled_runtime::{Scheduler, scheduled};
///
/// #[scheduled(cron = "0 0 9 * * MON-FRI", zone = "Asia/Seoul")]
/// fn settle() {}
///
/// let mut simulation = Scheduler::builder().only(["settle"]).simulate("2027-03-01T12:00:00Z".parse()?)?;
/// let runs = simulation.advance(Duration::from_secs(7 * 86_400));
/// assert_eq!(runs.len(), 5);
/// assert_eq!(runs[0].scheduled_at.to_string(), "2027-03-02T00:00:00Z");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Simulation {
    scheduler: Scheduler,
    now: Now,
    run_times: HashMap<String, Nanos>,
    /// Runs whose bodies have returned and whose simulated time has not passed, by their end.
    in_progress: BTreeMap<(Nanos, RunKey), Ending>,
    finished: Arc<Recorder>,
}

#[derive(Default)]
pub(crate) struct Recorder(Mutex<Vec<Run>>);

impl Listener for Recorder {
    fn completed(&self, run: &Run) {
        system::lock(&self.0).push(run.clone());
    }
}

impl Simulation {
    pub(crate) fn recorder() -> Arc<Recorder> {
        Arc::default()
    }

    pub(crate) fn new(scheduler: Scheduler, now: Now, finished: Arc<Recorder>) -> Self {
        Self { scheduler, now, run_times: HashMap::new(), in_progress: BTreeMap::new(), finished }
    }

    /// Lets time pass, up to and including the last instant, and gives the attempts that ended in
    /// it, in the order that they ended.
    ///
    /// # Panics
    ///
    /// If the clock would pass the year 2199.
    pub fn advance(&mut self, duration: Duration) -> Vec<Run> {
        // The caller's runtime, if it has one, may be blocked by this very call.
        pollster::block_on(tokio::task::coop::unconstrained(self.pass(duration, true)))
    }

    /// [`advance`](Self::advance) for async tests. Jobs' futures run as part of the caller's task.
    ///
    /// # Panics
    ///
    /// As for `advance`.
    pub async fn advance_async(&mut self, duration: Duration) -> Vec<Run> {
        self.pass(duration, false).await
    }

    /// How long each run of this job takes from now on. The default is no time at all.
    pub fn run_time(&mut self, id: impl Into<String>, duration: Duration) {
        self.run_times.insert(id.into(), time::length(duration.min(keys::MAX_DURATION)));
    }

    /// Sets the wall clock, as an operator or NTP would. The monotonic clock stays.
    ///
    /// # Panics
    ///
    /// If `time` is outside 1970 to 2199.
    pub fn set_wall_clock(&mut self, time: Timestamp) {
        let wall = in_range(time);
        self.set(Now { wall, offset: wall - self.now.monotonic, ..self.now });
    }

    /// Lets time pass on both clocks while nothing runs, as when the machine sleeps.
    ///
    /// # Panics
    ///
    /// As for [`advance`](Self::advance).
    pub fn suspend(&mut self, duration: Duration) {
        self.set(self.after(duration));
    }

    /// The simulated wall clock.
    pub fn now(&self) -> Timestamp {
        time::timestamp(self.now.wall)
    }

    /// The scheduler, for `add`, `pause` and the rest.
    pub fn scheduler(&self) -> &Scheduler {
        &self.scheduler
    }

    fn after(&self, duration: Duration) -> Now {
        in_range(time::timestamp(self.now.wall.saturating_add(time::length(duration))));
        self.now.later(time::length(duration))
    }

    fn set(&mut self, now: Now) {
        self.now = now;
        self.scheduler.executor.set_simulated_time(now);
        self.scheduler.executor.change(|_, _| {});
    }

    async fn pass(&mut self, duration: Duration, is_blocking: bool) -> Vec<Run> {
        let executor = Arc::clone(&self.scheduler.executor);
        let lanes: Vec<LaneId> = executor.read(|engine, _| engine.lanes().map(|(lane, ..)| lane).collect());
        let end = self.after(duration);
        loop {
            executor.change(|engine, now| engine.check(now));
            self.finish_due();
            for &lane in &lanes {
                while self.start_one(lane, is_blocking).await {
                    self.finish_due();
                }
            }
            let wakes = |engine: &crate::engine::Engine<_>, now| {
                lanes
                    .iter()
                    .map(|lane| engine.wake(*lane))
                    .chain([engine.next_check()])
                    .filter_map(|wake| wake.left(now))
                    .min()
            };
            let next_end = self.in_progress.keys().next().map(|(end, _)| end - self.now.monotonic);
            match executor.read(wakes).into_iter().chain(next_end).min() {
                Some(left) if left <= end.monotonic - self.now.monotonic => {
                    self.set(self.now.later(left.max(0)))
                }
                _ => break,
            }
        }
        self.set(end);
        std::mem::take(&mut system::lock(&self.finished.0))
    }

    fn finish_due(&mut self) {
        while let Some(first) =
            self.in_progress.first_entry().filter(|first| first.key().0 <= self.now.monotonic)
        {
            let ((_, key), ending) = first.remove_entry();
            self.scheduler.executor.change(|engine, now| engine.finish(key, ending, now));
        }
    }

    async fn start_one(&mut self, lane: LaneId, is_blocking: bool) -> bool {
        let executor = &self.scheduler.executor;
        let started = executor.change(|engine, now| {
            engine.start(lane, now).map(|started| (engine.timeout_at(started.key), started))
        });
        let Some((timeout_at, started)) = started else { return false };
        let key = started.key;
        let mut end = self
            .now
            .monotonic
            .saturating_add(self.run_times.get(started.run.id.as_str()).copied().unwrap_or(0));
        // The body runs now, so it learns now of a timeout that its simulated length will bring.
        if end >= timeout_at {
            started.run.tell(Stop::Timeout);
        }
        let ending = if started.handler.is_async_fn() {
            end = end.min(timeout_at);
            let runtime = (is_blocking || tokio::runtime::Handle::try_current().is_err())
                .then(|| executor.runtime.own.handle().ok())
                .flatten();
            let mut call = std::pin::pin!(executor.call_async(started));
            std::future::poll_fn(|task| {
                let _entered = runtime.map(tokio::runtime::Handle::enter);
                call.as_mut().poll(task)
            })
            .await
        } else {
            executor.call_plain(started)
        };
        let never_began = matches!(ending, Ending::Vetoed | Ending::Revoked);
        self.in_progress.insert((if never_began { self.now.monotonic } else { end }, key), ending);
        true
    }
}

fn in_range(time: Timestamp) -> Nanos {
    time::nanos(keys::check_time(time).unwrap_or_else(|problem| panic!("the simulated clock: {problem}")))
}

impl fmt::Debug for Simulation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Simulation").field("now", &self.now()).finish_non_exhaustive()
    }
}

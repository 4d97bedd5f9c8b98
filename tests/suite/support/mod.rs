#[cfg(feature = "sqlite")]
#[macro_use]
pub mod database;
pub mod process;
#[cfg(any(feature = "postgres", feature = "mysql"))]
pub mod proxy;

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use scheduled_runtime::{
    Builder, Job, Listener, Run, Scheduler, Simulation, Skip, SkipReason, Trigger, jiff::Timestamp,
};

/// A Monday.
pub const START: Timestamp = Timestamp::constant(1_803_859_200, 0);

pub fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn at(time: &str) -> Timestamp {
    time.parse().unwrap()
}

pub fn cron(expression: &str) -> Trigger {
    Trigger::cron(expression).unwrap()
}

pub fn idle(id: &str, trigger: Trigger) -> Job {
    Job::from_fn(id, trigger, |_| {})
}

pub fn failing(id: &str, trigger: Trigger) -> Job {
    Job::from_fn(id, trigger, |_| Err::<(), _>("no"))
}

/// With none of this program's declared jobs.
pub fn builder() -> Builder {
    Scheduler::builder().only([""; 0])
}

/// Seconds from [`START`].
pub fn offset(time: Timestamp) -> i64 {
    time.duration_since(START).as_secs()
}

pub fn starts(runs: &[Run]) -> Vec<i64> {
    runs.iter().map(|run| offset(run.started_at)).collect()
}

pub fn slots(runs: &[Run]) -> Vec<i64> {
    runs.iter().map(|run| offset(run.scheduled_at)).collect()
}

pub fn of(id: &str, runs: &[Run]) -> Vec<Run> {
    runs.iter().filter(|run| run.job_id == id).cloned().collect()
}

#[derive(Default)]
pub struct Heard {
    pub runs: Mutex<Vec<Run>>,
    pub skips: Mutex<Vec<Skip>>,
}

impl Listener for Heard {
    fn completed(&self, run: &Run) {
        self.runs.lock().unwrap().push(run.clone());
    }

    fn misfired(&self, skip: &Skip) {
        assert_eq!(skip.reason, SkipReason::Misfired);
        self.skips.lock().unwrap().push(skip.clone());
    }

    fn skipped(&self, skip: &Skip) {
        assert_ne!(skip.reason, SkipReason::Misfired);
        self.skips.lock().unwrap().push(skip.clone());
    }
}

impl Heard {
    pub fn skipped_for(&self, reason: SkipReason) -> u64 {
        self.skips.lock().unwrap().iter().filter(|skip| skip.reason == reason).map(|skip| skip.count).sum()
    }

    pub fn runs(&self) -> Vec<Run> {
        self.runs.lock().unwrap().clone()
    }
}

pub fn simulate_with(builder: Builder, jobs: impl IntoIterator<Item = Job>) -> (Simulation, Arc<Heard>) {
    let heard = Arc::<Heard>::default();
    let simulation = builder.listener(Arc::clone(&heard)).simulate(START).unwrap();
    simulation.scheduler().add_all(jobs).wait().unwrap();
    (simulation, heard)
}

pub fn simulate(jobs: impl IntoIterator<Item = Job>) -> (Simulation, Arc<Heard>) {
    simulate_with(builder(), jobs)
}

/// Waits for something in real time, with a margin for a loaded machine.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + secs(90);
    while !condition() {
        assert!(Instant::now() < deadline, "it did not happen in time");
        std::thread::sleep(millis(5));
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

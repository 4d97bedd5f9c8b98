//! Random calls, run lengths and clock steps never break the scheduler's promises.

use std::collections::{BTreeSet, HashSet};

use proptest::{prelude::*, test_runner::RngSeed};
use scheduled_runtime::{
    Context, Job, Misfire, Run, Simulation, SkipReason, Trigger,
    jiff::{SignedDuration, Timestamp},
};

use crate::support::*;

#[derive(Clone, Debug)]
struct Spec {
    kind: u8,
    period: u64,
    misfire: Misfire,
    overlap: Option<u32>,
    retries: u32,
    jitter: u64,
    fails_every: i64,
}

impl Spec {
    fn trigger(&self, now: Timestamp) -> Trigger {
        match self.kind {
            0 => cron(&format!("*/{} * * * * *", self.period)),
            1 => Trigger::fixed_rate(secs(self.period)).initial_delay(millis(1)),
            2 => Trigger::fixed_delay(secs(self.period)).initial_delay(millis(1)),
            _ => Trigger::once_at(now + secs(self.period)),
        }
    }

    fn job(&self, id: usize, now: Timestamp) -> Job {
        let fails_every = self.fails_every;
        let body = move |context: Context| {
            if context.scheduled_at().as_second() % fails_every == 0 { Err("no") } else { Ok(()) }
        };
        let job = Job::from_fn(id.to_string(), self.trigger(now), body)
            .misfire(self.misfire)
            .retries(self.retries)
            .jitter(secs(self.jitter));
        match self.overlap {
            Some(limit) => job.r#async().max_concurrent(limit),
            None => job,
        }
    }
}

fn spec(kinds: std::ops::Range<u8>) -> impl Strategy<Value = Spec> {
    let misfire = prop::sample::select(vec![Misfire::RunOnce, Misfire::Skip, Misfire::RunAll]);
    let period = prop::sample::select(vec![1, 2, 3, 5, 10]);
    (kinds, period, misfire, prop::option::of(1..4u32), 0..3u32, prop_oneof![Just(0), 0..8u64], 2..9i64)
        .prop_map(|(kind, period, misfire, overlap, retries, jitter, fails_every)| Spec {
            kind,
            period,
            misfire,
            overlap,
            retries,
            jitter,
            fails_every,
        })
}

#[derive(Clone, Debug)]
enum Step {
    Advance(u64),
    Suspend(u64),
    SetClock(i64),
    RunTime(usize, u64),
    Pause(usize),
    Resume(usize),
    RunNow(usize),
    Cancel(usize),
    Remove(usize),
    Add(usize),
    Reschedule(usize, Spec),
}

const JOBS: usize = 4;

fn steady_step() -> impl Strategy<Value = Step> {
    prop_oneof![
        6 => (0..15_000u64).prop_map(Step::Advance),
        1 => (0..40_000u64).prop_map(Step::Suspend),
        2 => (0..JOBS, 0..9000u64).prop_map(|(job, length)| Step::RunTime(job, length)),
        1 => (0..JOBS).prop_map(Step::Pause),
        2 => (0..JOBS).prop_map(Step::Resume),
        1 => (0..JOBS).prop_map(Step::RunNow),
        1 => (0..JOBS).prop_map(Step::Cancel),
    ]
}

fn edit_step() -> impl Strategy<Value = Step> {
    prop_oneof![
        10 => steady_step(),
        1 => (0..JOBS).prop_map(Step::Remove),
        1 => (0..JOBS).prop_map(Step::Add),
        1 => (0..JOBS, spec(0..4)).prop_map(|(job, spec)| Step::Reschedule(job, spec)),
    ]
}

struct World {
    simulation: Simulation,
    heard: std::sync::Arc<Heard>,
    specs: Vec<Spec>,
    /// Since when each job has been paused or removed.
    off_since: [Option<Timestamp>; JOBS],
    off_spans: Vec<(usize, Timestamp, Timestamp)>,
}

impl World {
    fn new(specs: &[Spec], threads: usize) -> Self {
        let jobs = specs.iter().enumerate().map(|(id, spec)| spec.job(id, START));
        let (simulation, heard) = simulate_with(builder().pool_size(threads).async_pool_size(4), jobs);
        Self { simulation, heard, specs: specs.to_vec(), off_since: [None; JOBS], off_spans: Vec::new() }
    }

    fn take(&mut self, step: &Step) {
        let (scheduler, now) = (self.simulation.scheduler().clone(), self.simulation.now());
        match *step {
            Step::Advance(length) => drop(self.simulation.advance(millis(length))),
            Step::Suspend(length) => self.simulation.suspend(millis(length)),
            Step::SetClock(by) => self.simulation.set_wall_clock(now + SignedDuration::from_millis(by)),
            Step::RunTime(job, length) => self.simulation.run_time(job.to_string(), millis(length)),
            Step::RunNow(job) => drop(scheduler.run_now(job.to_string()).wait()),
            Step::Cancel(job) => drop(scheduler.cancel(job.to_string()).wait()),
            Step::Reschedule(job, ref spec) => {
                drop(scheduler.reschedule(job.to_string(), spec.trigger(now)).wait())
            }
            Step::Pause(job) => self.switch(job, false, scheduler.pause(job.to_string()).wait()),
            Step::Remove(job) => self.switch(job, false, scheduler.remove(job.to_string()).wait()),
            Step::Resume(job) => self.switch(job, true, scheduler.resume(job.to_string()).wait()),
            Step::Add(job) => self.switch(job, true, scheduler.add(self.specs[job].job(job, now)).wait()),
        }
    }

    fn switch(&mut self, job: usize, on: bool, answer: scheduled_runtime::Result<()>) {
        let now = self.simulation.now();
        if answer.is_ok() && on {
            self.off_spans.extend(self.off_since[job].take().map(|since| (job, since, now)));
        } else if answer.is_ok() {
            self.off_since[job].get_or_insert(now);
        }
    }

    fn runs_of(&self, job: usize) -> Vec<Run> {
        of(&job.to_string(), &self.heard.runs())
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_run_is_early_or_overlaps_or_follows_a_pause(
        specs in prop::collection::vec(spec(0..4), JOBS),
        threads in 1..4usize,
        steps in prop::collection::vec(prop_oneof![15 => edit_step(), 1 => (0..90_000i64).prop_map(Step::SetClock)], 0..60),
    ) {
        let mut world = World::new(&specs, threads);
        steps.iter().chain([&Step::Advance(20_000)]).for_each(|step| world.take(step));
        for (job, spec) in specs.iter().enumerate() {
            let runs = world.runs_of(job);
            let off = world.off_spans.iter().filter(|span| span.0 == job).map(|span| (span.1, span.2));
            let off: Vec<_> = off.chain(world.off_since[job].map(|since| (since, Timestamp::MAX))).collect();
            for run in &runs {
                prop_assert!(run.started_at >= run.scheduled_at, "early: {run:?}");
                prop_assert!(run.manual || !off.iter().any(|(from, to)| *from < run.started_at && run.started_at < *to), "while off: {run:?}");
                let at_once = runs.iter().filter(|other| other.started_at <= run.started_at && run.started_at < other.finished_at).count();
                prop_assert!(at_once <= spec.overlap.unwrap_or(1) as usize, "overlap: {run:?}");
            }
        }
    }

    #[test]
    fn every_cron_slot_runs_once_or_is_reported(
        specs in prop::collection::vec(spec(0..1), JOBS),
        threads in 1..4usize,
        steps in prop::collection::vec(prop_oneof![15 => steady_step(), 1 => (-60_000..90_000i64).prop_map(Step::SetClock)], 0..60),
    ) {
        let mut world = World::new(&specs, threads);
        steps.iter().for_each(|step| world.take(step));
        accounts_for_every_slot(world, |spec| secs(spec.period))?;
    }

    #[test]
    fn every_fixed_rate_slot_runs_once_or_is_reported(
        specs in prop::collection::vec(spec(1..2), JOBS),
        threads in 1..4usize,
        steps in prop::collection::vec(steady_step(), 0..60),
    ) {
        let mut world = World::new(&specs, threads);
        steps.iter().for_each(|step| world.take(step));
        accounts_for_every_slot(world, |_| millis(1))?;
    }
}

fn accounts_for_every_slot(
    mut world: World,
    first_slot: fn(&Spec) -> std::time::Duration,
) -> Result<(), TestCaseError> {
    for job in 0..JOBS {
        world.take(&Step::Resume(job));
        world.take(&Step::RunTime(job, 0));
    }
    world.take(&Step::Advance(120_000));
    for (job, spec) in world.specs.iter().enumerate() {
        let runs: Vec<_> = world.runs_of(job).into_iter().filter(|run| !run.manual).collect();
        let attempts: HashSet<_> = runs.iter().map(|run| (run.scheduled_at, run.attempt)).collect();
        prop_assert_eq!(attempts.len(), runs.len(), "an attempt ran twice");

        let skips = world.heard.skips.lock().unwrap();
        let skips = skips.iter().filter(|skip| {
            skip.job_id == job.to_string()
                && !matches!(skip.reason, SkipReason::RetriesEnded | SkipReason::Withdrawn)
        });
        let skipped =
            skips.flat_map(|skip| (0..skip.count).map(|index| skip.scheduled_at + secs(index * spec.period)));
        let accounted: Vec<_> =
            skipped.chain(runs.iter().filter(|run| run.attempt == 1).map(|run| run.scheduled_at)).collect();

        let next =
            world.simulation.scheduler().job(job.to_string()).wait().unwrap().unwrap().next_at.unwrap();
        let grid =
            std::iter::successors(Some(START + first_slot(spec)), |slot| Some(*slot + secs(spec.period)));
        let grid: BTreeSet<_> = grid.take_while(|slot| *slot < next).collect();
        prop_assert_eq!(accounted.len(), grid.len());
        prop_assert_eq!(accounted.into_iter().collect::<BTreeSet<_>>(), grid);
    }
    Ok(())
}

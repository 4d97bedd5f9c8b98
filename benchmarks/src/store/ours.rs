//! Our side of the store's measurements.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc,
    },
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use scheduled_runtime::{Context, Job, Scheduler, State, Trigger, jiff::Timestamp, scheduled};

use crate::{database::Session, harness};

pub const LEASE: Duration = Duration::from_secs(3);
const HOUR: Duration = Duration::from_hours(1);

#[scheduled(on_demand, async)]
async fn overlapping(count: State<Arc<AtomicUsize>>) {
    count.fetch_add(1, Relaxed);
}

#[scheduled(on_demand)]
fn plain(count: State<Arc<AtomicUsize>>) {
    count.fetch_add(1, Relaxed);
}

/// Sends when it ran, and for which slot.
#[scheduled(on_demand)]
fn stamp(context: Context, runs: State<mpsc::Sender<(Timestamp, Timestamp)>>) -> Result<()> {
    Ok(runs.send((Timestamp::now(), context.scheduled_at()))?)
}

#[scheduled(initial_delay_ms = 0)]
fn held(context: Context) {
    if context.attempt() == 1 {
        sleep(HOUR);
    }
    context.scheduler().shutdown();
}

fn hourly(handler: &str, ids: std::ops::Range<usize>, first: Timestamp) -> impl Iterator<Item = Job> {
    ids.map(move |number| {
        Job::from_handler(format!("job/{number:07}"), Trigger::fixed_rate(HOUR).start_at(first), handler)
    })
}

/// Runs a second, until the last is in history, and the smallest share that a node had.
pub fn throughput(url: &str, handler: &str, nodes: usize, due: usize, idle: usize) -> Result<(f64, f64)> {
    let counts: Vec<Arc<AtomicUsize>> = (0..nodes).map(|_| Arc::default()).collect();
    let start = |count: &Arc<AtomicUsize>| {
        Scheduler::builder()
            .only([handler])
            .store(url)
            .pool_size(10)
            .history_limit(1_000_000)
            .state(count.clone())
            .start()
    };
    let nodes = counts.iter().map(start).collect::<Result<Vec<_>, _>>()?;
    nodes[0].add_all(hourly(handler, due..due + idle, Timestamp::now() + HOUR)).wait()?;
    let first = Timestamp::now() + Duration::from_micros(1_000_000 + 40 * due as u64);
    nodes[0].add_all(hourly(handler, 0..due, first)).wait()?;
    let mut session = Session::open(url)?;
    let first = first.max(Timestamp::now());
    while counts.iter().map(|count| count.load(Relaxed)).sum::<usize>() < due {
        sleep(Duration::from_millis(2));
    }
    while session.number("SELECT COUNT(*) FROM scheduled_jobs WHERE running > 0")? > 0 {}
    let seconds = Timestamp::now().duration_since(first).as_secs_f64();
    ensure!(
        session.number("SELECT COUNT(*) FROM scheduled_runs")? == due as i64,
        "a run is missing or came twice"
    );
    Ok((
        due as f64 / seconds,
        counts.iter().map(|count| count.load(Relaxed)).min().unwrap_or(0) as f64 / due as f64,
    ))
}

pub fn adding(url: &str, at_once: bool) -> Result<f64> {
    let scheduler =
        Scheduler::builder().only(["plain"]).store(url).state(Arc::<AtomicUsize>::default()).start()?;
    let count = if at_once { 100_000 } else { 3000 };
    let (mut jobs, start) = (hourly("plain", 0..count, Timestamp::now() + HOUR), Instant::now());
    if at_once {
        scheduler.add_all(jobs).wait()
    } else {
        jobs.try_for_each(|job| scheduler.add(job).wait())
    }?;
    Ok(count as f64 / start.elapsed().as_secs_f64())
}

/// Median milliseconds from a slot to its run, and from the answer to `run_now` on another node to that run.
pub fn lateness(url: &str) -> Result<[f64; 2]> {
    let (sender, runs) = mpsc::channel::<(Timestamp, Timestamp)>();
    let worker = Scheduler::builder().only(["stamp"]).store(url).state(sender).start()?;
    let operator = Scheduler::builder().only([""; 0]).store(url).start()?;
    let millis = |to: Timestamp, from| to.duration_since(from).as_secs_f64() * 1e3;
    worker
        .add(Job::from_handler("often", Trigger::fixed_rate(Duration::from_millis(70)).times(40), "stamp"))
        .wait()?;
    let mut late: Vec<f64> = runs.iter().take(40).map(|(ran, slot)| millis(ran, slot)).collect();
    let mut after_edit = Vec::new();
    for _ in 0..9 {
        sleep(Duration::from_millis(fastrand::u64(100..400)));
        operator.run_now("stamp").wait()?;
        let answered = Timestamp::now();
        after_edit.push(millis(runs.recv()?.0, answered));
    }
    [worker, operator].iter().try_for_each(|node| node.shutdown().wait())?;
    Ok([harness::percentile(&mut late, 50), harness::percentile(&mut after_edit, 50)])
}

pub fn hold_a_run(url: &str) -> Result<()> {
    Ok(Scheduler::builder().only(["held"]).store(url).lease(LEASE).run()?)
}

/// Seconds from a kill to the end of the next attempt.
pub fn takeover(url: &str) -> Result<f64> {
    let mut owner = harness::own_program(&["hold", url]).spawn()?;
    sleep(Duration::from_secs(1));
    let heir = Scheduler::builder().only(["held"]).store(url).lease(LEASE).start()?;
    sleep(Duration::from_millis(fastrand::u64(0..1000)));
    owner.kill()?;
    let killed = Instant::now();
    heir.stopped().wait()?;
    owner.wait()?;
    Ok(killed.elapsed().as_secs_f64())
}

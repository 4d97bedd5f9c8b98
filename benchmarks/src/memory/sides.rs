//! Each scheduler, set up to call [`fired`] for every firing.

use std::{str::FromStr, time::Duration};

use anyhow::{Result, bail};
use scheduled_runtime::{
    Job, Listener, Run, Scheduler, Trigger,
    jiff::{self, tz::TimeZone},
};

use super::probe::{fired, until_next_second};

/// Zones whose offsets are whole hours, so that the minute is the same in all.
const ZONES: [&str; 4] = ["Asia/Seoul", "America/New_York", "Europe/Berlin", "Australia/Sydney"];

/// The expression of job `number`. All kinds but `yearly` fire every second for at least an hour.
pub fn expression(kind: &str, number: usize) -> String {
    match kind {
        "yearly" => "0 0 0 1 JUL *".to_owned(),
        "different" => {
            let now = jiff::Timestamp::now().to_zoned_datetime(TimeZone::UTC);
            let (minute, hour, day) = (number % 60, number / 60 % 24, 1 + number / 1440 % 31);
            let next = now.clone() + jiff::SignedDuration::from_hours(1);
            let minutes: Vec<_> = (0..4).map(|later| ((now.minute() + later) % 60).to_string()).collect();
            format!(
                "* {},{minute} {},{},{hour} {},{},{day} * *",
                minutes.join(","),
                now.hour(),
                next.hour(),
                now.day(),
                next.day()
            )
        }
        _ => "* * * * * *".to_owned(),
    }
}

/// A side is a scheduler's name, and for ours any variations after a `+`.
pub fn start(side: &str, expressions: &[String]) -> Result<()> {
    if let Some(variations) = side.strip_prefix("scheduled") {
        return ours(variations, expressions);
    }
    if side == "bare thread" {
        let count = expressions.len();
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(until_next_second());
                (0..count).for_each(|_| fired());
            }
        });
        return Ok(());
    }
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    if side.ends_with("one worker") {
        builder.worker_threads(1);
    }
    let runtime = Box::leak(Box::new(builder.enable_all().build()?));
    runtime.block_on(async {
        match side {
            "tokio task" | "tokio task, one worker" => tokio_tasks(expressions),
            "tokio-cron-scheduler" => tokio_cron_scheduler(expressions).await,
            "apalis-cron" => apalis(expressions),
            _ => bail!("unknown side {side}"),
        }
    })
}

fn ours(variations: &str, expressions: &[String]) -> Result<()> {
    struct Quiet;
    impl Listener for Quiet {
        fn completed(&self, run: &Run) {
            std::hint::black_box(run);
        }
    }
    let has = |variation| variations.split('+').any(|given| given == variation);
    let mut builder =
        Scheduler::builder().only([""; 0]).zone("UTC").pool_size(if has("pool") { 4 } else { 1 });
    if has("listener") {
        builder = builder.listener(Quiet);
    }
    if has("tracing") {
        tracing_subscriber::fmt().with_writer(std::io::sink).init();
    }
    let scheduler = builder.start()?;
    let second = Duration::from_secs(1);
    let start = jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() + 2)?;
    let (rate, delay, zones, future, overlap) =
        (has("rate"), has("delay"), has("zones"), has("async fn"), has("async"));
    for (number, expression) in expressions.iter().enumerate() {
        let trigger = match () {
            () if rate => Trigger::fixed_rate(second).start_at(start),
            () if delay => Trigger::fixed_delay(second).start_at(start),
            () if zones => Trigger::cron(expression)?.zone(TimeZone::get(ZONES[number % ZONES.len()])?),
            () => Trigger::cron(expression)?,
        };
        let id = format!("reservation/{number}");
        let job = match () {
            () if future => Job::from_async_fn(id, trigger, |_| async { fired() }),
            () if delay => {
                Job::from_fn(id, trigger, |context| super::probe::fired_for(context.scheduled_at()))
            }
            () => Job::from_fn(id, trigger, |_| fired()),
        };
        scheduler.add(if overlap { job.r#async() } else { job }).wait()?;
    }
    Ok(())
}

fn tokio_tasks(expressions: &[String]) -> Result<()> {
    for expression in expressions {
        let schedule = cron::Schedule::from_str(expression)?;
        tokio::spawn(async move {
            for slot in schedule.upcoming(chrono::Utc) {
                tokio::time::sleep((slot - chrono::Utc::now()).to_std().unwrap_or_default()).await;
                fired();
            }
        });
    }
    Ok(())
}

async fn tokio_cron_scheduler(expressions: &[String]) -> Result<()> {
    // Its default channels overflow, and drop firings, at this many jobs.
    let scheduler =
        tokio_cron_scheduler::JobScheduler::new_with_channel_size(4 * expressions.len().max(100)).await?;
    for expression in expressions {
        scheduler.add(tokio_cron_scheduler::Job::new(expression.as_str(), |_, _| fired())?).await?;
    }
    scheduler.start().await?;
    std::mem::forget(scheduler);
    Ok(())
}

fn apalis(expressions: &[String]) -> Result<()> {
    use apalis::prelude::*;
    async fn tick(_: apalis_cron::Tick) {
        fired();
    }
    for (number, expression) in expressions.iter().enumerate() {
        let backend = apalis_cron::CronScheduler::new(cron::Schedule::from_str(expression)?);
        tokio::spawn(WorkerBuilder::new(format!("reservation/{number}")).backend(backend).build(tick).run());
    }
    Ok(())
}

//! Runs the jobs named on the command line. `ENTRY` picks how the scheduler is entered.

use std::{thread::sleep, time::Duration};

use scheduled_runtime::{Context, Job, Misfire, Scheduler, Trigger, jiff::Timestamp, scheduled};

#[scheduled(fixed_delay_ms = 1)]
fn until_told(context: Context) {
    println!("start");
    while !context.is_cancelled() {
        sleep(Duration::from_millis(5));
    }
    sleep(Duration::from_millis(200));
    println!("end");
}

#[scheduled(fixed_delay_ms = 1)]
fn waiter() {
    println!("waiter");
}

#[scheduled(initial_delay_ms = 0)]
fn deaf() {
    println!("start");
    sleep(Duration::from_hours(1));
}

#[scheduled(fixed_rate = "5h", initial_delay = "5h")]
fn far_off() {}

#[scheduled(cron = "${CRON:-}")]
fn optional() {
    println!("optional");
}

#[scheduled(cron = "${REQUIRED_CRON}", zone = "Asia/Seoul")]
fn required() {}

#[scheduled(cron = "0 0 9 * * MON-FRI", zone = "Asia/Seoul", name = "nightly-settle")]
fn settle() {}

#[scheduled(initial_delay_ms = 0)]
fn fails() -> Result<(), String> {
    Err("first line\nERROR forged".into())
}

#[scheduled(initial_delay_ms = 0)]
async fn sleeps_then_stops(context: Context) -> scheduled_runtime::Result<()> {
    tokio::time::sleep(Duration::from_millis(10)).await;
    println!("slept");
    context.scheduler().shutdown().await
}

fn main() -> scheduled_runtime::Result<()> {
    let builder = Scheduler::builder().only(std::env::args().skip(1));
    let runtime = |mut flavor: tokio::runtime::Builder| flavor.enable_all().build().unwrap();
    match std::env::var("ENTRY").as_deref() {
        Ok("current_thread") => {
            runtime(tokio::runtime::Builder::new_current_thread()).block_on(async { builder.run() })
        }
        Ok("multi_thread") => {
            runtime(tokio::runtime::Builder::new_multi_thread()).block_on(async { builder.run() })
        }
        Ok("future") => runtime(tokio::runtime::Builder::new_current_thread()).block_on(builder.run_async()),
        Ok("builder") => builder.job_setting("nightly-settle", "cron", "0 3 9 * * *").run(),
        Ok("tracing") => {
            tracing_subscriber::fmt().with_ansi(false).init();
            builder.run()
        }
        Ok("filtered") => {
            use tracing_subscriber::{filter::Targets, prelude::*};
            let only_ours = Targets::new().with_target("my_app", tracing::Level::INFO);
            tracing_subscriber::fmt().finish().with(only_ours).init();
            builder.run()
        }
        Ok("flood") => {
            let scheduler = builder.start()?;
            let late = || Trigger::once_at(Timestamp::now() - Duration::from_hours(1));
            scheduler
                .add_all(
                    (0..150).map(|id| Job::from_fn(id.to_string(), late(), |_| {}).misfire(Misfire::Skip)),
                )
                .wait()?;
            scheduler.stopped().wait()
        }
        _ => builder.run(),
    }
}

//! A job that times out, then fails, then succeeds, and the history that this leaves.

use std::time::Duration;

use anyhow::{Context as _, anyhow};
use scheduled_runtime::{Context, Scheduler, scheduled};

#[scheduled(initial_delay_ms = 0, retries = 5, retry_backoff = "200ms", timeout = "500ms")]
async fn settle(context: Context) -> anyhow::Result<()> {
    match context.attempt() {
        1 => tokio::time::sleep(Duration::from_secs(60)).await,
        2 => Err(anyhow!("connection refused")).context("the bank did not answer")?,
        _ => context.scheduler().shutdown().await?,
    }
    Ok(())
}

fn main() -> scheduled_runtime::Result<()> {
    let scheduler = Scheduler::builder().start()?;
    scheduler.stopped().wait()?;
    for run in scheduler.history("settle", 10).wait()?.iter().rev() {
        println!("attempt {}: {}", run.attempt, run.outcome);
    }
    Ok(())
}

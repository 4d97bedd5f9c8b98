//! The API and the page, with a few lively jobs to look at.
//!
//! It listens on `SCHEDULED_ADMIN__LISTEN`, or else `127.0.0.1:8080`. Without `SCHEDULED_ADMIN__TOKEN`
//! it makes a token up and prints it.

use std::{env, thread::sleep, time::Duration};

use anyhow::{Context as _, anyhow};
use scheduled_runtime::{
    Context, Result, Scheduler,
    batch::{BatchJob, Chunks, Execution, JsonLinesReader, Repeat},
    scheduled,
};

#[scheduled(on_demand, async)]
fn hello(context: Context) -> Result<()> {
    let remaining = context.remaining().map_or("unlimited".to_owned(), |left| left.to_string());
    println!(
        "hello from {:?}: data {}, remaining {remaining}",
        context.job_id(),
        context.data::<serde_json::Value>()?
    );
    Ok(())
}

#[scheduled(fixed_rate = "2s")]
fn heartbeat() {
    sleep(Duration::from_millis(150));
}

/// It holds the one shared thread, and the timeline shows the others waiting.
#[scheduled(cron = "*/20 * * * * *")]
fn slow_report() {
    sleep(Duration::from_secs(5));
}

#[scheduled(cron = "*/10 * * * * *", retries = 1, retry_backoff = "3s")]
fn sync_rates(context: Context) -> anyhow::Result<()> {
    sleep(Duration::from_millis(300 + context.scheduled_at().as_second() as u64 % 7 * 80));
    if context.scheduled_at().as_second() % 30 == 0 {
        Ok(())
    } else {
        Err(anyhow!("connection refused")).context("the bank did not answer")
    }
}

#[scheduled(cron = "0 0 2 * * MON-FRI", zone = "Asia/Seoul")]
fn settle() {}

#[scheduled(fixed_delay = "30s", pool = "batch")]
fn import_orders(context: Context) -> Result<Execution> {
    context.launch("import").wait()
}

fn import(folder: tempfile::TempDir) -> BatchJob {
    let file = folder.path().join("orders.jsonl");
    BatchJob::new("import")
        .tasklet("download", move |_| {
            let orders: String = (1..=2000)
                .map(|order| if order % 450 == 0 { "\"n/a\"\n".into() } else { format!("{order}\n") })
                .collect();
            Ok(std::fs::write(folder.path().join("orders.jsonl"), orders).map(|()| Repeat::Finished)?)
        })
        .chunks("load", move |_| {
            let slowly = |_: &[u32], _: &mut _| {
                sleep(Duration::from_millis(250));
                Ok(())
            };
            Ok(Chunks::read(JsonLinesReader::new(&file)).write_with(slowly).size(50).skip_limit(10))
        })
}

fn main() -> anyhow::Result<()> {
    let is_set = |name| env::var(name).is_ok_and(|value| !value.is_empty());
    let mut builder = Scheduler::builder().pool("batch", 1).batch_job(import(tempfile::tempdir()?));
    if !is_set("SCHEDULED_ADMIN__LISTEN") {
        builder = builder.admin_listen("127.0.0.1:8080");
    }
    if !is_set("SCHEDULED_ADMIN__TOKEN") {
        let token = format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?);
        println!("Open the address below, and sign in with the token {token}");
        builder = builder.admin_token(token);
    }
    Ok(builder.run()?)
}

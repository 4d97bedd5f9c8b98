//! Start this in several terminals: each slot of `settle` runs on one of them. Kill one in the middle
//! of a run, and another takes it over.
//!
//! Across machines, set `SCHEDULED_STORE=postgres://…` or `mysql://…`, and add `--features postgres`
//! or `mysql`.

use std::time::Duration;

use scheduled_runtime::{Context, Scheduler, scheduled};

#[scheduled(cron = "*/2 * * * * *")]
fn settle(context: Context) {
    println!(
        "settling {}, attempt {}, in process {}",
        context.scheduled_at(),
        context.attempt(),
        std::process::id()
    );
    std::thread::sleep(Duration::from_secs(1));
}

#[scheduled(fixed_rate = "10s", local, async)]
fn refresh_cache() {
    println!("every node refreshes its own cache");
}

fn main() -> scheduled_runtime::Result<()> {
    Scheduler::builder().store(std::env::var("SCHEDULED_STORE").unwrap_or("sqlite://cluster.db".into())).run()
}

//! A job whose count survives restarts, in an SQLite file. Stop it, start it again, and it goes on.

use scheduled_runtime::{Context, Result, Scheduler, scheduled};

#[scheduled(fixed_rate = "1s")]
fn count(context: Context) -> Result<()> {
    let count = context.data::<Option<u64>>()?.unwrap_or(0) + 1;
    println!("run {count}");
    context.set_data(&count)
}

fn main() -> Result<()> {
    Scheduler::builder().store(std::env::var("SCHEDULED_STORE").unwrap_or("sqlite://jobs.db".into())).run()
}

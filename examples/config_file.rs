//! An operator changes schedules with no rebuild: in `config_file.toml`, or with variables such as
//! `SCHEDULED_JOBS__REPORT__CRON='*/5 * * * * *'` and `SCHEDULED_JOBS__CLEAN_UP__ENABLED=true`.
//!
//! A real program would call `run_scheduled()`, which reads `scheduled.toml` in the working directory.

use scheduled_runtime::{Scheduler, scheduled};

#[scheduled(cron = "0 0 9 * * MON-FRI", zone = "Asia/Seoul")]
fn report() {
    println!("report, on {}", std::thread::current().name().unwrap_or("?"));
}

#[scheduled(fixed_rate = "${CLEAN_UP_EVERY:1s}")]
fn clean_up() {
    println!("clean up");
}

fn main() -> scheduled_runtime::Result<()> {
    let beside_this_file = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/config_file.toml");
    Scheduler::builder()
        .config_file(std::env::var("SCHEDULED_CONFIG").unwrap_or(beside_this_file.into()))
        .run()
}

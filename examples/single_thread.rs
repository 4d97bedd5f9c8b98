//! By default all jobs share one thread. The quick job wants to run every second, but takes turns
//! with the slow one on `scheduling-1`, and a warning says so.

use std::{thread, time::Duration};

use scheduled_runtime::{jiff::Timestamp, run_scheduled, scheduled};

#[scheduled(fixed_delay_ms = 1000)]
fn slow() {
    say("slow starts");
    thread::sleep(Duration::from_secs(5));
    say("slow ends");
}

#[scheduled(fixed_delay_ms = 1000)]
fn quick() {
    say("quick runs");
}

fn say(what: &str) {
    println!("{:.3} [{}] {what}", Timestamp::now(), thread::current().name().unwrap_or("?"));
}

fn main() -> scheduled_runtime::Result<()> {
    run_scheduled()
}

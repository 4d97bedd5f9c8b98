//! With `async` the delay counts from the hand-over, so the slow job starts every second, on
//! `task-1`, `task-2` and so on, and its runs overlap.

use std::{thread, time::Duration};

use scheduled_runtime::{jiff::Timestamp, run_scheduled, scheduled};

#[scheduled(fixed_delay_ms = 1000, async)]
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

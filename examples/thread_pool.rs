//! On a pool the quick job runs every second. The slow one still never overlaps itself: it starts a
//! second after it ends, however many threads are free.

use std::{thread, time::Duration};

use scheduled_runtime::{Scheduler, jiff::Timestamp, scheduled};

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
    Scheduler::builder().pool_size(5).run()
}

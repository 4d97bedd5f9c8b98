//! A cron job and a fixed-delay job. Stop them with Ctrl-C.

use scheduled_runtime::{Context, run_scheduled, scheduled};

#[scheduled(cron = "*/2 * * * * *")]
fn every_even_second(context: Context) {
    println!("cron: the slot is {}", context.scheduled_at());
}

#[scheduled(fixed_delay_ms = 1000)]
fn a_second_after_the_last() {
    println!("fixed delay: a second after the last run");
}

fn main() -> scheduled_runtime::Result<()> {
    run_scheduled()
}

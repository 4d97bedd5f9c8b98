//! A node of a cluster, with the jobs named on the command line. Each run prints
//! `start|end <job> <slot in ms> <attempt>`.

use std::{thread::sleep, time::Duration};

use scheduled_runtime::{Context, Scheduler, scheduled};

fn say(what: &str, context: &Context) {
    println!("{what} {} {} {}", context.job_id(), context.scheduled_at().as_millisecond(), context.attempt());
}

fn work(context: &Context, millis: u64) {
    say("start", context);
    sleep(Duration::from_millis(millis));
    say("end", context);
}

#[scheduled(fixed_rate = "100ms", misfire = "run_all")]
fn tick(context: Context) {
    work(&context, 10);
}

#[scheduled(cron = "* * * * * *", misfire = "run_all")]
fn each_second(context: Context) {
    work(&context, 300);
}

#[scheduled(fixed_rate = "200ms", misfire = "run_all", async, max_concurrent = 4)]
fn overlapping(context: Context) {
    work(&context, 450);
}

#[scheduled(fixed_rate = "100ms", local, async)]
fn own(context: Context) {
    work(&context, 0);
}

#[scheduled(on_demand)]
fn timer(context: Context) {
    work(&context, 0);
}

/// Its first attempt lasts until it is told to stop, and then sets data and fails or succeeds.
#[scheduled(initial_delay_ms = 0)]
fn long(context: Context) -> Result<(), &'static str> {
    say("start", &context);
    context.set_data(&context.attempt()).unwrap();
    if context.attempt() > 1 {
        return Ok(());
    }
    while !context.is_cancelled() || std::env::var_os("DEAF").is_some() {
        sleep(Duration::from_millis(10));
    }
    say("told", &context);
    if std::env::var_os("SUCCEED").is_some() { Ok(()) } else { Err("gave up") }
}

#[scheduled(initial_delay_ms = 0)]
fn deadly(context: Context) {
    say("start", &context);
    std::process::exit(9);
}

fn main() -> scheduled_runtime::Result<()> {
    Scheduler::builder().only(std::env::args().skip(1)).run()
}

//! A month of schedule, checked in milliseconds. `cargo test --example testing` runs the tests below.

use std::time::Duration;

use scheduled_runtime::{Run, Scheduler, scheduled};

#[scheduled(cron = "0 30 2 * * *", zone = "America/New_York")]
fn settle() {}

fn march() -> anyhow::Result<Vec<Run>> {
    let mut simulation =
        Scheduler::builder().only(["settle"]).simulate("2027-03-01T00:00:00-05:00".parse()?)?;
    simulation.run_time("settle", Duration::from_mins(20));
    Ok(simulation.advance(Duration::from_hours(31 * 24)))
}

fn main() -> anyhow::Result<()> {
    for run in march()? {
        println!("{}", run.started_at.in_tz("America/New_York")?.strftime("%F %R %Z"));
    }
    Ok(())
}

#[test]
fn settles_once_a_night() {
    assert_eq!(march().unwrap().len(), 31);
}

#[test]
fn settles_at_three_on_the_night_that_has_no_half_past_two() {
    assert_eq!(march().unwrap()[13].started_at, "2027-03-14T03:00:00-04:00".parse().unwrap());
}

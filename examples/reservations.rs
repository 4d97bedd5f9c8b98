//! One timer for each reservation, which customers make, move and cancel.

use std::time::Duration;

use scheduled_runtime::{Context, Job, JobQuery, Result, Scheduler, Trigger, jiff::Timestamp, scheduled};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Reservation {
    guest: String,
}

#[scheduled(on_demand, retries = 3)]
fn remind(context: Context) -> Result<()> {
    let reservation: Reservation = context.data()?;
    println!("{}: your table is ready, {}", context.job_id(), reservation.guest);
    Ok(())
}

fn in_millis(millis: u64) -> Trigger {
    Trigger::once_at(Timestamp::now() + Duration::from_millis(millis))
}

fn main() -> Result<()> {
    let scheduler = Scheduler::builder().start()?;
    let reminders = (1..).zip(["Ada", "Min-jun", "Zoë"]).map(|(number, guest)| {
        Job::from_handler(format!("remind/{number}"), in_millis(1000), "remind")
            .data(&Reservation { guest: guest.into() })
    });
    scheduler.add_all(reminders).wait()?;

    scheduler.reschedule("remind/1", in_millis(1500)).wait()?;
    scheduler.remove("remind/3").wait()?;

    // A job is dropped after its last slot.
    while !scheduler.jobs(JobQuery::new().search("remind/")).wait()?.jobs.is_empty() {
        std::thread::sleep(Duration::from_millis(200));
    }
    scheduler.shutdown().wait()
}

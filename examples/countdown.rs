//! A counted timer whose runs read and update its data.

use std::time::Duration;

use scheduled_runtime::{Context, Job, Result, Scheduler, Trigger};

fn count(context: Context) -> Result<()> {
    let fuel: u32 = context.data()?;
    println!("{} to go, fuel {fuel}", context.remaining().unwrap_or(0));
    if context.remaining() == Some(0) {
        println!("lift-off");
        context.scheduler().shutdown();
    }
    context.set_data(&(fuel + 20))
}

fn main() -> Result<()> {
    let scheduler = Scheduler::builder().start()?;
    let trigger =
        Trigger::fixed_rate(Duration::from_millis(400)).initial_delay(Duration::from_millis(200)).times(5);
    scheduler.add(Job::from_fn("countdown", trigger, count).data(&20)).wait()?;
    scheduler.stopped().wait()
}

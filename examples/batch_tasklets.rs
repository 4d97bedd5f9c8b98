//! Two batch jobs on two schedules. It stops after ten seconds, or on Ctrl-C, and lists their executions.

use scheduled_runtime::{
    Context, Result, Scheduler,
    batch::{BatchJob, Execution, Repeat},
    scheduled,
};

fn greeting(word: &'static str) -> BatchJob {
    BatchJob::new(word).tasklet("greet", move |step| {
        println!("{word}, for the slot {}", step.parameter("slot")?);
        Ok(Repeat::Finished)
    })
}

#[scheduled(fixed_rate = "3s")]
fn hello(context: Context) -> Result<Execution> {
    context.launch("hello").wait()
}

#[scheduled(fixed_rate = "2s")]
fn goodbye(context: Context) -> Result<Execution> {
    context.launch("goodbye").wait()
}

#[scheduled(initial_delay = "9500ms")]
fn finish(context: Context) {
    context.scheduler().shutdown();
}

fn main() -> Result<()> {
    let scheduler =
        Scheduler::builder().batch_job(greeting("hello")).batch_job(greeting("goodbye")).start()?;
    scheduler.shutdown_on_signal()?;
    scheduler.stopped().wait()?;
    for execution in scheduler.batch().executions(None, None, 100).wait()?.iter().rev() {
        println!(
            "execution {}: {} {} ({})",
            execution.id, execution.job, execution.status, execution.parameters
        );
    }
    Ok(())
}

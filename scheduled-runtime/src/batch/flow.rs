//! Takes one execution through its steps.

use std::panic::{AssertUnwindSafe, catch_unwind};

use scheduled_cron::keys::quoted;

use super::{Execution, Next, Status, Step, StepExecution, job::StepDefinition};
use crate::{
    Failure, Result,
    log::{one_line, say},
};

/// An error means that the repository could not be told, and the lease is left to expire.
pub(super) fn run(mut step: Step) -> Result<Execution> {
    let job = step.job.clone();
    job.tell(|listener| listener.started(&step.execution));
    let (status, failure) = follow(&mut step)?;
    let now = step.now();
    step.execution.end(status, failure, now);
    step.session.commit(&step.execution, &[])?;
    job.tell(|listener| listener.ended(&step.execution));
    Ok(step.execution)
}

/// A restart begins at the first step. Completed steps branch by their recorded outcomes, and others run again.
fn follow(step: &mut Step) -> Result<(Status, Option<String>)> {
    let job = step.job.clone();
    let (mut position, mut failure) = (0, None);
    while let Some(definition) = job.steps.get(position) {
        let record = run_step(step, definition)?;
        let next = match record.status {
            Status::Completed => {
                let branch = definition
                    .on_outcome
                    .iter()
                    .find(|(outcome, _)| record.outcome.as_ref() == Some(outcome));
                branch.map(|(_, next)| next).or(definition.then.as_ref())
            }
            Status::Failed => {
                failure =
                    record.failure.map(|cause| format!("step {} failed: {cause}", quoted(&record.name)));
                if let Some(failure) = failure.as_ref().filter(|_| definition.on_failure.is_some()) {
                    say!(
                        ERROR,
                        "batch job {} (execution {}) takes its `on_failure` branch: {}",
                        quoted(&job.name),
                        step.execution.id,
                        one_line(failure)
                    );
                }
                definition.on_failure.as_ref().or(Some(&Next::Fail))
            }
            _ => return Ok((Status::Stopped, None)),
        };
        position = match next {
            None => position + 1,
            Some(Next::Step(name)) => {
                job.steps.iter().position(|other| other.name == *name).unwrap_or(job.steps.len())
            }
            Some(Next::Complete) => break,
            Some(Next::Fail) => {
                return Ok((
                    Status::Failed,
                    failure
                        .or_else(|| Some(format!("step {} led to `Next::Fail`", quoted(&definition.name)))),
                ));
            }
        };
    }
    Ok((Status::Completed, None))
}

fn run_step(step: &mut Step, definition: &StepDefinition) -> Result<StepExecution> {
    let fresh = StepExecution::new(&definition.name, step.now());
    let steps = &mut step.execution.steps;
    step.index = steps.iter().position(|record| record.name == definition.name).unwrap_or(steps.len());
    match steps.get_mut(step.index) {
        Some(record) if record.status == Status::Completed && !definition.reruns => return Ok(record.clone()),
        Some(record) if record.status == Status::Completed => *record = fresh,
        Some(record) => (record.status, record.failure, record.finished_at) = (Status::Running, None, None),
        None => steps.push(fresh),
    }
    step.session.commit(&step.execution, &[])?;

    let result = catch_unwind(AssertUnwindSafe(|| (definition.body)(step)));
    step.before_last_commit.clear();
    step.is_replaying = false;
    let failure = result.map_or_else(
        |payload| Some(format!("it panicked: {}", Failure::from_panic(&*payload))),
        |result| result.err().map(|error| error.to_string()),
    );
    if failure.is_some() || step.record().status != Status::Completed {
        // Only the repository knows whether a commit that went unanswered did happen.
        step.execution = step.session.roll_back_to_stored(step.execution.id)?;
        let now = step.now();
        let record = step.record();
        if record.status != Status::Completed {
            let status = if failure.is_some() { Status::Failed } else { Status::Stopped };
            (record.status, record.failure, record.finished_at) = (status, failure, Some(now));
        }
    }
    if let skipped @ 1.. = step.record().skipped {
        let (job, name, id) = (quoted(&step.job.name), quoted(&definition.name), step.execution.id);
        say!(
            WARN,
            "step {name} of batch job {job} has skipped {skipped} items; `skipped_items` lists them for execution {id}"
        );
    }
    step.job.tell(|listener| listener.step_ended(&step.execution.steps[step.index]));
    Ok(step.record().clone())
}

//! Batch jobs.

mod files;
pub mod flow;
#[cfg(feature = "sqlite")]
pub mod kills;
#[cfg(any(feature = "postgres", feature = "mysql"))]
mod outages;
#[cfg(feature = "sqlite")]
mod sql;

use scheduled_runtime::{
    Builder,
    batch::{Batch, BatchJob, Checkpoint, Execution, Parameters, Reader, Step, StepExecution, StepResult},
};

use crate::support::builder;

/// The numbers from 1 to its first field.
struct CountTo(i64, i64);

fn count_to(last: i64) -> CountTo {
    CountTo(last, 0)
}

impl Reader for CountTo {
    type Item = i64;

    fn open(&mut self, from: Option<&Checkpoint>, _: &mut Step) -> StepResult {
        self.1 = from.map_or(Ok(0), Checkpoint::get)?;
        Ok(())
    }

    fn read(&mut self) -> StepResult<Option<i64>> {
        self.1 += 1;
        Ok(Some(self.1).filter(|number| *number <= self.0))
    }

    fn checkpoint(&mut self) -> Checkpoint {
        Checkpoint::new(&self.1)
    }
}

fn open_on(builder: Builder, job: BatchJob) -> Batch {
    builder.batch_job(job).open_batch().unwrap()
}

fn open(job: BatchJob) -> Batch {
    open_on(builder(), job)
}

fn launch(batch: &Batch) -> scheduled_runtime::Result<Execution> {
    batch.launch("job", Parameters::new()).wait()
}

fn latest(batch: &Batch) -> Execution {
    batch.executions(None, None, 1).wait().unwrap().remove(0)
}

/// Read, filtered, written and skipped.
fn counts(step: &StepExecution) -> [u64; 4] {
    [step.read, step.filtered, step.written, step.skipped]
}

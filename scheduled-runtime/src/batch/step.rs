use std::{fmt, sync::Arc, time::Duration};

use jiff::Timestamp;
use scheduled_cron::keys::{did_you_mean, quoted};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    BatchJob, Execution, SkippedItem, Status, StepExecution, StepResult,
    launcher::StopSignal,
    repository::{Mark, Session},
};
use crate::{Scheduler, data::Data, time};

/// A step in progress: its parameters, the job's context, and its transaction.
///
/// What a step does through here commits together with its checkpoint, or not at all.
pub struct Step {
    pub(super) job: Arc<BatchJob>,
    pub(super) execution: Execution,
    /// Of this step in the execution's.
    pub(super) index: usize,
    pub(super) session: Session,
    pub(super) stop: StopSignal,
    pub(super) scheduler: Scheduler,
    /// A restart is going through a set-up whose writes have been committed before.
    pub(super) is_replaying: bool,
    pub(super) before_last_commit: Vec<Box<dyn FnOnce() -> StepResult + Send + Sync>>,
}

impl Step {
    /// A parameter of the launch. A scheduled launch has `slot`.
    ///
    /// # Errors
    ///
    /// If there is none of that name.
    pub fn parameter(&self, name: &str) -> StepResult<&str> {
        let parameters = &self.execution.parameters;
        parameters.get(name).ok_or_else(|| {
            let names: Vec<_> = parameters.identifying().keys().chain(parameters.extra().keys()).collect();
            format!("the launch has no parameter {}; {}", quoted(name), did_you_mean(name, &names)).into()
        })
    }

    /// The execution so far.
    pub fn execution(&self) -> &Execution {
        &self.execution
    }

    /// A value from the job's context, which steps hand on and a restart brings back.
    ///
    /// # Errors
    ///
    /// If it is not a `T`.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> StepResult<Option<T>> {
        let value = self.execution.context.get(name).map(T::deserialize).transpose();
        value.map_err(|error| {
            format!("{} in the context is not a `{}`: {error}", quoted(name), std::any::type_name::<T>())
                .into()
        })
    }

    /// Puts a value in the job's context.
    ///
    /// # Errors
    ///
    /// If it cannot be written as JSON, or takes the context over 1 MiB.
    pub fn set<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) -> StepResult {
        let mut context = self.execution.context.clone();
        context.insert(name.to_owned(), serde_json::to_value(value)?);
        Data::encode(&context)?;
        self.execution.context = context;
        Ok(())
    }

    /// Names how the step went, for [`on_outcome`](BatchJob::on_outcome).
    pub fn set_outcome(&mut self, outcome: impl Into<String>) {
        self.record().outcome = Some(outcome.into());
    }

    /// Whether the execution will stop at its next commit. A long tasklet should then answer
    /// [`Continue`](super::Repeat::Continue).
    pub fn is_stopping(&self) -> bool {
        self.stop.is_raised(&self.scheduler)
    }

    /// Calls a chunk step's `make`. A `DELETE` there must not undo the chunks that a restart goes on from.
    pub(super) fn set_up<T>(&mut self, make: impl FnOnce(&mut Self) -> StepResult<T>) -> StepResult<T> {
        if !self.record().is_set_up && self.record().reader.is_none() {
            return make(self);
        }
        let context = self.execution.context.clone();
        self.is_replaying = true;
        let made = make(self);
        self.is_replaying = false;
        self.execution.context = context;
        // A query can write too.
        self.session.settle(Mark::TransactionStart, false)?;
        made
    }

    pub(super) fn record(&mut self) -> &mut StepExecution {
        &mut self.execution.steps[self.index]
    }

    pub(super) fn now(&self) -> Timestamp {
        self.scheduler.executor.read(|_, now| time::timestamp(now.wall))
    }

    /// Cut short by a stop, which it notices within a tenth of a second.
    pub(super) fn sleep(&self, mut left: Duration) {
        while !left.is_zero() && !self.is_stopping() {
            let nap = left.min(Duration::from_millis(100));
            std::thread::sleep(nap);
            left -= nap;
        }
    }

    pub(super) fn commit(&mut self, is_complete: bool, skipped: &[SkippedItem]) -> StepResult {
        if is_complete {
            self.before_last_commit.drain(..).try_for_each(|finish| finish())?;
        }
        let now = self.now();
        let record = self.record();
        record.commits += 1;
        if is_complete {
            (record.status, record.finished_at) = (Status::Completed, Some(now));
        }
        self.session.commit(&self.execution, skipped)?;
        skipped.iter().for_each(|item| self.job.tell(|listener| listener.skipped(item)));
        self.job.tell(|listener| listener.progressed(&self.execution.steps[self.index]));
        Ok(())
    }
}

#[cfg(store)]
impl Step {
    /// Runs a statement on the store's database, in the step's transaction, which begins with its
    /// first statement. `?` stands for a value on every database. Gives the number of rows changed.
    ///
    /// # Errors
    ///
    /// If the database refuses, or there is no store.
    pub fn execute(&mut self, sql: &str, values: &[super::SqlValue]) -> crate::Result<u64> {
        if self.is_replaying {
            return Ok(0);
        }
        self.session.transaction()?.run(async |link| link.execute(sql, values).await)
    }

    /// As [`execute`](Self::execute), for a statement that gives rows.
    ///
    /// # Errors
    ///
    /// As for `execute`.
    pub fn query(&mut self, sql: &str, values: &[super::SqlValue]) -> crate::Result<Vec<super::SqlRow>> {
        // Its rows would be of writes that are about to be rolled back.
        let mut words = sql.split(|character: char| !character.is_alphanumeric() && character != '_');
        if self.is_replaying && words.any(|word| word.eq_ignore_ascii_case("returning")) {
            let problem = "this step's closure made its writes before the restart; keep what they return with `step.set`, and write only if `step.get` finds nothing";
            return Err(crate::Error::new(crate::ErrorKind::Store, problem));
        }
        self.session.transaction()?.run(async |link| link.query(sql, values).await)
    }

    /// Which kind of database the store is, if there is one.
    pub fn backend(&self) -> Option<crate::Backend> {
        self.session.database().ok().map(|database| database.backend())
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Step").field("execution", &self.execution.id).finish_non_exhaustive()
    }
}

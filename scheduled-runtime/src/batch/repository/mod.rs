//! Where executions are kept: in the store's database, or in memory when there is none.

#[cfg(store)]
mod database;
mod memory;

use std::sync::Arc;

use jiff::Timestamp;

#[cfg(store)]
pub(super) use self::database::{Connection, Transaction};
use super::{BatchJob, Execution, Parameters, SkippedItem, Status, launcher::StopSignal};
use crate::{Reply, Result, config::Settings, time::Nanos};

pub(super) enum Repository {
    Memory(Arc<memory::Memory>),
    #[cfg(store)]
    Database(database::Lazy),
}

pub(super) enum Admission {
    Admitted(Execution),
    Complete(Execution),
    /// It is running, until this time on the database's clock unless that is renewed.
    Leased(Execution, Option<Nanos>),
}

impl Admission {
    /// The one rule for launches. `latest` is the instance's latest execution, whose lease has not
    /// expired if it still says that it is running.
    fn decide(
        job: &BatchJob,
        parameters: Parameters,
        latest: Option<(Execution, Option<Nanos>)>,
        id: i64,
        now: Timestamp,
    ) -> Self {
        let (number, steps, context) = match latest {
            None => (1, Vec::new(), Default::default()),
            Some((latest, until)) if latest.status == Status::Running => return Self::Leased(latest, until),
            Some((latest, _)) if latest.status != Status::Completed => {
                (latest.number + 1, latest.steps, latest.context)
            }
            Some((latest, _)) if job.may_repeat => (latest.number + 1, Vec::new(), Default::default()),
            Some((latest, _)) => return Self::Complete(latest),
        };
        let job = job.name.clone();
        Self::Admitted(Execution {
            id,
            job,
            parameters,
            number,
            status: Status::Running,
            started_at: now,
            finished_at: None,
            failure: None,
            steps,
            context,
        })
    }
}

fn with_run_id(parameters: &Parameters, last: i64) -> Parameters {
    let mut parameters = parameters.clone();
    if std::mem::take(&mut parameters.wants_run_id) {
        parameters.with(super::execution::RUN_ID, last.saturating_add(1))
    } else {
        parameters
    }
}

/// Calls the same method of whichever kind there is.
macro_rules! either {
    ($self:ident.$method:ident($($argument:expr),*)) => {
        match $self {
            Self::Memory(memory) => memory.$method($($argument),*).into(),
            #[cfg(store)]
            Self::Database(database) => database.$method($($argument),*),
        }
    };
}

impl Repository {
    /// A program with no batch job of its own connects only when it is asked about others'.
    #[cfg_attr(not(store), allow(unused_variables))]
    pub fn open(settings: &Settings, connects_now: bool) -> Result<Self> {
        #[cfg(store)]
        if settings.store.is_some() {
            return database::Lazy::new(settings, connects_now).map(Self::Database);
        }
        Ok(Self::Memory(Arc::new(memory::Memory::new(settings))))
    }

    #[allow(clippy::useless_conversion)]
    pub fn admit(&self, job: &BatchJob, parameters: &Parameters, now: Timestamp) -> Result<Admission> {
        either!(self.admit(job, parameters, now))
    }

    pub fn request_stop(&self, id: i64) -> Reply<()> {
        either!(self.request_stop(id))
    }

    pub fn execution(&self, id: i64) -> Reply<Option<Execution>> {
        either!(self.execution(id))
    }

    pub fn executions(&self, job: Option<&str>, before: i64, most: usize) -> Reply<Vec<Execution>> {
        either!(self.executions(job, before, most))
    }

    pub fn skipped_items(&self, id: i64, from: usize, most: usize) -> Reply<Vec<SkippedItem>> {
        either!(self.skipped_items(id, from, most))
    }

    #[cfg_attr(not(store), allow(unused_variables))]
    pub fn session(&self, execution: &Execution, stop: &StopSignal) -> Result<Session> {
        Ok(match self {
            Self::Memory(memory) => Session::Memory(Arc::clone(memory)),
            #[cfg(store)]
            Self::Database(database) => Session::Database(Box::new(database.session(execution, stop)?)),
        })
    }
}

/// A running execution's hold on the repository.
pub(super) enum Session {
    Memory(Arc<memory::Memory>),
    #[cfg(store)]
    Database(Box<Transaction>),
}

/// A point that a failed write goes back to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mark {
    TransactionStart,
    #[cfg(store)]
    Savepoint,
}

impl Session {
    /// Stores the execution, in one transaction with what its step has written.
    #[allow(clippy::useless_conversion)]
    pub fn commit(&mut self, execution: &Execution, skipped: &[SkippedItem]) -> Result<()> {
        either!(self.commit(execution, skipped))
    }

    #[allow(clippy::useless_conversion)]
    pub fn roll_back_to_stored(&mut self, id: i64) -> Result<Execution> {
        either!(self.roll_back_to_stored(id))
    }

    #[cfg_attr(not(store), allow(unused_variables))]
    pub fn mark(&mut self, keeps_earlier_writes: bool) -> Result<Mark> {
        match self {
            #[cfg(store)]
            Self::Database(transaction) if keeps_earlier_writes => transaction.mark(),
            _ => Ok(Mark::TransactionStart),
        }
    }

    /// Keeps or undoes what has been written since the mark.
    #[cfg_attr(not(store), allow(unused_variables))]
    pub fn settle(&mut self, mark: Mark, keep: bool) -> Result<()> {
        match self {
            Self::Memory(_) => Ok(()),
            #[cfg(store)]
            Self::Database(transaction) => transaction.settle(mark, keep),
        }
    }

    #[cfg(store)]
    pub fn transaction(&mut self) -> Result<&mut Transaction> {
        match self {
            Self::Memory(_) => Err(no_store()),
            Self::Database(transaction) => Ok(transaction),
        }
    }

    #[cfg(store)]
    pub fn database(&self) -> Result<&Arc<Connection>> {
        match self {
            Self::Memory(_) => Err(no_store()),
            Self::Database(transaction) => Ok(&transaction.connection),
        }
    }
}

#[cfg(store)]
fn no_store() -> crate::Error {
    crate::Error::new(
        crate::ErrorKind::Store,
        "a step's SQL runs on the store's database, and there is none; set `store`",
    )
}

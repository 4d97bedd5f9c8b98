//! A running execution's transaction and lease.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use tokio::task::JoinHandle;

use super::{Connection, EXECUTIONS, Lazy, READ_TIMEOUT, store};
use crate::{
    Backend, Error, ErrorKind, Result,
    batch::{Execution, SkippedItem, launcher::StopSignal, repository::Mark},
    executor::monotonic_clock,
    sql::{Link, SqlValue, to_json, values, within},
    time::{Nanos, SECOND},
};

impl Lazy {
    pub fn session(&self, execution: &Execution, stop: &StopSignal) -> Result<Transaction> {
        let (connection, id, asked) = (Arc::clone(&self.0), execution.id, Arc::clone(&stop.asked));
        let renewal = self.0.runtime.handle()?.spawn(async move {
            loop {
                tokio::time::sleep((connection.settings.lease / 4).min(Duration::from_millis(900))).await;
                let must_stop = within(connection.lease(), async {
                    let mut link = connection.link().await?;
                    renew(&mut link, id, connection.lease()).await?;
                    let sql =
                        format!("SELECT stop_asked FROM {EXECUTIONS} WHERE id = ? AND status = 'running'");
                    Ok(link.query_int(&sql, &values![id]).await? != Some(0))
                });
                // In an outage the next commit fails or is fenced off, whichever applies.
                asked.fetch_or(must_stop.await.unwrap_or(false), Ordering::Relaxed);
            }
        });
        Ok(Transaction { connection: Arc::clone(&self.0), link: None, skips: 0, renewed: 0, renewal })
    }
}

async fn renew(link: &mut Link, id: i64, lease: Nanos) -> Result<()> {
    let until = link.clock().await? + lease;
    link.execute(
        &format!("UPDATE {EXECUTIONS} SET lease_until = ? WHERE id = ? AND lease_until < ?"),
        &values![until, id, until],
    )
    .await
    .map(drop)
}

/// A step's transaction. It begins with its first statement, so that a step which is busy with
/// something else holds no lock.
pub(in crate::batch) struct Transaction {
    pub connection: Arc<Connection>,
    /// With when it was last used, on the monotonic clock.
    link: Option<(Link, Nanos)>,
    skips: i64,
    renewed: Nanos,
    renewal: JoinHandle<()>,
}

impl Transaction {
    pub fn run<T>(&mut self, work: impl AsyncFnOnce(&mut Link) -> Result<T>) -> Result<T> {
        let Self { connection, link, .. } = self;
        connection.block_on(async {
            // The pool checks a connection that has been idle, which the server may have closed.
            let now = monotonic_clock();
            let kept = link.take().filter(|(link, used)| link.is_in_transaction() || now - used < SECOND);
            let mut current = match kept {
                Some((link, _)) => link,
                None => connection.steps_link().await?,
            };
            if !current.is_in_transaction() {
                within(connection.patience(), current.begin()).await?;
            }
            connection.watching(current.session, work(&mut link.insert((current, now)).0)).await
        })
    }

    /// Unlike users' statements, ours are known to be quick.
    fn run_own<T>(&mut self, work: impl AsyncFnOnce(&mut Link) -> Result<T>) -> Result<T> {
        let limit = self.connection.patience();
        self.run(async |link| within(limit, work(link)).await)
    }

    pub fn commit(&mut self, execution: &Execution, skipped: &[SkippedItem]) -> Result<()> {
        let lease = self.connection.lease();
        let rows: Vec<SqlValue> = (self.skips..)
            .zip(skipped)
            .flat_map(|(number, item)| values![execution.id, number, to_json(item)])
            .collect();
        self.skips += skipped.len() as i64;
        let now = monotonic_clock();
        let is_renewal_due = now - self.renewed > lease / 8;
        if is_renewal_due {
            self.renewed = now;
        }
        self.run_own(async |link| {
            link.insert("scheduled_batch_skips", &["execution", "number", "item"], &rows).await?;
            // While this transaction had SQLite's one lock, the lease could not be renewed.
            if link.backend() == Backend::Sqlite && is_renewal_due {
                renew(link, execution.id, lease).await?;
            }
            if !store(link, execution).await? {
                return Err(Error::new(
                    ErrorKind::Store,
                    "its lease expired, and another launch has taken the instance over",
                ));
            }
            link.commit().await
        })
    }

    /// Tries for as long as a lease lasts, so that a short outage ends the execution in good order.
    pub fn roll_back_to_stored(&mut self, id: i64) -> Result<Execution> {
        self.roll_back();
        let give_up_at = monotonic_clock() + self.connection.lease();
        loop {
            let stored = self.run_own(async |link| {
                // The lock waits for a commit that is still on its way.
                let rows = link
                    .query(
                        &format!("SELECT record FROM {EXECUTIONS} WHERE id = ?{}", link.for_update()),
                        &values![id],
                    )
                    .await?;
                rows.first().ok_or_else(|| Error::unknown_execution(id))?.json(0)
            });
            self.roll_back();
            if stored.is_ok() || monotonic_clock() > give_up_at {
                return stored;
            }
            std::thread::sleep(Duration::from_millis(200));
        }
    }

    /// If this fails, the connection is closed, which does the same.
    fn roll_back(&mut self) {
        let link = self.link.take();
        drop(self.connection.block_on(async {
            match link {
                Some((mut link, _)) => within(READ_TIMEOUT, link.rollback()).await,
                None => Ok(()),
            }
        }));
    }

    pub fn mark(&mut self) -> Result<Mark> {
        if self.link.as_ref().is_some_and(|(link, _)| link.is_in_transaction()) {
            return self.run_own(async |link| link.script("SAVEPOINT item").await.map(|_| Mark::Savepoint));
        }
        Ok(Mark::TransactionStart)
    }

    pub fn settle(&mut self, mark: Mark, keep: bool) -> Result<()> {
        let sql = match (mark, keep) {
            (Mark::TransactionStart, true) => return Ok(()),
            (Mark::TransactionStart, false) => {
                self.roll_back();
                return Ok(());
            }
            (Mark::Savepoint, true) => "RELEASE SAVEPOINT item",
            (Mark::Savepoint, false) => "ROLLBACK TO SAVEPOINT item; RELEASE SAVEPOINT item",
        };
        self.run_own(async |link| link.script(sql).await.map(drop))
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        self.renewal.abort();
        self.roll_back();
    }
}

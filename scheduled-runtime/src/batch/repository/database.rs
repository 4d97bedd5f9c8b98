//! The repository in the store's database. An execution is one row, and `status = 'running'` in
//! each of its writes fences off a process that has lost it.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use jiff::Timestamp;
use tokio::{runtime::Runtime, sync::OnceCell, task::JoinHandle};

use super::{Admission, BatchJob, Execution, Mark, Parameters, SkippedItem, Status, StopSignal, with_run_id};
use crate::{
    Backend, Error, ErrorKind, Reply, Result,
    config::Settings,
    sql::{Database, Fault, Link, Purpose, SqlRow, SqlValue, to_json, to_key, values, within},
    time::{self, Nanos, SECOND},
};

const EXECUTIONS: &str = "scheduled_batch_executions";
const READ_TIMEOUT: Nanos = 30 * SECOND;

pub(in crate::batch) struct Lazy(Arc<Connection>);

pub(in crate::batch) struct Connection {
    settings: Settings,
    /// Made when first needed, and taken only to be dropped.
    runtime: std::sync::OnceLock<Result<Runtime>>,
    pools: OnceCell<Pools>,
}

struct Pools {
    own: Database,
    for_steps: Database,
}

impl Connection {
    fn runtime(&self) -> Result<&Runtime> {
        let build = || {
            tokio::runtime::Builder::new_multi_thread()
                .worker_threads(1)
                .thread_name("scheduled-batch")
                .enable_all()
                .build()
        };
        self.runtime
            .get_or_init(|| build().map_err(|error| Error::system("start a Tokio runtime", &error)))
            .as_ref()
            .map_err(Error::clone)
    }

    async fn pools(&self) -> Result<&Pools> {
        let (url, settings) = (self.settings.store.as_deref().unwrap_or_default(), &self.settings);
        let open = async {
            let own = Database::open(url, Purpose::store(settings.lease), 8, settings.migrate).await?;
            own.link().await?.migrate(settings.migrate).await?;
            Ok(Pools { own, for_steps: Database::open(url, Purpose::Batch, 64, false).await? })
        };
        self.pools.get_or_try_init(|| open).await
    }

    async fn link(&self) -> Result<Link> {
        self.pools().await?.own.link().await
    }

    /// For a batch thread, which is in no runtime.
    pub fn block_on<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.runtime()?.block_on(work)
    }

    /// A connection for users' statements.
    pub async fn steps_link(&self) -> Result<Link> {
        self.pools().await?.for_steps.link().await
    }

    pub fn backend(&self) -> Backend {
        self.pools.get().expect("an execution has been admitted").own.backend()
    }

    /// How long a silent connection is waited for. SQLite is never silent, only busy.
    fn patience(&self) -> Nanos {
        if self.backend() == Backend::Sqlite { 24 * time::HOUR } else { 2 * time::MINUTE }
    }

    fn lease(&self) -> Nanos {
        time::length(self.settings.lease)
    }

    fn reply<T: Send + 'static, F>(
        self: &Arc<Self>,
        limit: Nanos,
        work: impl FnOnce(Link) -> F + Send + 'static,
    ) -> Reply<T>
    where
        F: Future<Output = Result<T>> + Send,
    {
        let (responder, reply) = Reply::channel();
        let connection = Arc::clone(self);
        let task = async move {
            responder.send(within(limit, async { work(connection.link().await?).await }).await)
        };
        self.runtime().map(|runtime| runtime.spawn(task)).map_or_else(|error| Err(error).into(), |_| reply)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // A plain drop would block, and panic if the last handle goes inside a task.
        if let Some(Ok(runtime)) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// From the columns `record` and `lease_until`. One whose lease has expired reads as interrupted.
fn read(row: &SqlRow, now: Nanos) -> Result<(Execution, Option<Nanos>)> {
    let (mut execution, until): (Execution, _) = (row.json(0)?, row.int(1)?);
    if execution.status == Status::Running && until <= now {
        execution.end(
            Status::Interrupted,
            Some("its process stopped renewing the lease".to_owned()),
            time::timestamp(until),
        );
    }
    Ok((execution, Some(until)))
}

async fn store(link: &mut Link, execution: &Execution) -> Result<bool> {
    let sql = format!("UPDATE {EXECUTIONS} SET record = ?, status = ? WHERE id = ? AND status = 'running'");
    Ok(link.execute(&sql, &values![to_json(execution), execution.status.as_str(), execution.id]).await? == 1)
}

impl Lazy {
    pub fn new(settings: &Settings, connects_now: bool) -> Result<Self> {
        let connection = Arc::new(Connection {
            settings: settings.clone(),
            runtime: Default::default(),
            pools: OnceCell::new(),
        });
        if connects_now {
            connection.reply(time::HOUR, async |_| Ok(())).wait()?;
        }
        Ok(Self(connection))
    }

    pub fn admit(&self, job: &BatchJob, parameters: &Parameters, _: Timestamp) -> Result<Admission> {
        self.0.block_on(async {
            let mut link = self.0.link().await?;
            // Launches that race draw the same id or number, and the table's keys let only one in.
            loop {
                match within(self.0.patience(), self.try_admit(&mut link, job, parameters)).await {
                    Err(error) if matches!(error.fault, Some(Fault::Duplicate | Fault::Conflict)) => {
                        link.rollback().await?
                    }
                    other => return other,
                }
            }
        })
    }

    async fn try_admit(&self, link: &mut Link, job: &BatchJob, parameters: &Parameters) -> Result<Admission> {
        let (now, name) = (link.begin().await?, to_key(&job.name));
        // The id is drawn first, so that any launch that gets in after this point takes it away.
        let id = 1 + link.query_int(&format!("SELECT MAX(id) FROM {EXECUTIONS}"), &[]).await?.unwrap_or(0);
        let last_run_id = link
            .query_int(&format!("SELECT MAX(run_id) FROM {EXECUTIONS} WHERE job = ?"), &values![&name])
            .await?;
        let (must_be_new, parameters) =
            (parameters.wants_run_id, with_run_id(parameters, last_run_id.unwrap_or(0)));
        let instance = parameters.instance(&job.name);
        let sql = format!(
            "SELECT record, lease_until FROM {EXECUTIONS} WHERE instance = ? ORDER BY number DESC LIMIT 1{}",
            link.for_update()
        );
        let latest =
            link.query(&sql, &values![&instance]).await?.first().map(|row| read(row, now)).transpose()?;
        if must_be_new && latest.is_some() && last_run_id != Some(i64::MAX) {
            return Err(Error::new(ErrorKind::Store, "another launch drew this run id")
                .with_fault(Some(Fault::Conflict)));
        }
        if let Some((latest, _)) = latest.as_ref().filter(|(latest, _)| latest.status == Status::Interrupted)
        {
            store(link, latest).await?;
        }
        let admission = Admission::decide(job, parameters, latest, id, time::timestamp(now));
        if let Admission::Admitted(new) = &admission {
            let columns = [
                "id",
                "instance",
                "number",
                "job",
                "run_id",
                "in_series",
                "status",
                "started_at",
                "lease_until",
                "stop_asked",
                "record",
            ];
            let (run_id, in_series) =
                (new.parameters.run_id(), i64::from(new.parameters.is_one_of_a_series()));
            link.insert(
                EXECUTIONS,
                &columns,
                &values![
                    id,
                    instance,
                    new.number,
                    &name,
                    run_id,
                    in_series,
                    "running",
                    now,
                    now + self.0.lease(),
                    0,
                    to_json(new)
                ],
            )
            .await?;
            self.prune(link, &name, now).await?;
        }
        link.commit().await.map(|()| admission)
    }

    /// Each launch forgets a few of its job's old instances, if they completed and are of a series.
    async fn prune(&self, link: &mut Link, job: &str, now: Nanos) -> Result<()> {
        let sql = format!(
            "SELECT instance FROM {EXECUTIONS} WHERE job = ? AND in_series = 1 AND status = 'completed' AND started_at < ? ORDER BY started_at LIMIT 4"
        );
        let cutoff = now - time::length(self.0.settings.history_max_age);
        for row in link.query(&sql, &values![job, cutoff]).await? {
            let sql = format!(
                "SELECT id FROM {EXECUTIONS} WHERE instance = ? AND started_at < ? AND status <> 'running'"
            );
            for execution in link.query(&sql, &values![row.text(0)?, cutoff]).await? {
                link.execute(
                    "DELETE FROM scheduled_batch_skips WHERE execution = ?",
                    &values![execution.int(0)?],
                )
                .await?;
                link.execute(&format!("DELETE FROM {EXECUTIONS} WHERE id = ?"), &values![execution.int(0)?])
                    .await?;
            }
        }
        Ok(())
    }

    pub fn request_stop(&self, id: i64) -> Reply<()> {
        self.0.reply(READ_TIMEOUT, move |mut link| async move {
            let found = link
                .execute(&format!("UPDATE {EXECUTIONS} SET stop_asked = 1 WHERE id = ?"), &values![id])
                .await?;
            if found == 0 { Err(Error::unknown_execution(id)) } else { Ok(()) }
        })
    }

    pub fn execution(&self, id: i64) -> Reply<Option<Execution>> {
        self.0.reply(READ_TIMEOUT, move |mut link| async move {
            Ok(select(&mut link, "id = ?", &values![id]).await?.pop())
        })
    }

    pub fn executions(&self, job: Option<&str>, before: i64, most: usize) -> Reply<Vec<Execution>> {
        let filter =
            format!("{}id < ? ORDER BY id DESC LIMIT ?", if job.is_some() { "job = ? AND " } else { "" });
        let values: Vec<SqlValue> =
            job.map(|job| to_key(job).into()).into_iter().chain(values![before, most as i64]).collect();
        self.0.reply(READ_TIMEOUT, move |mut link| async move { select(&mut link, &filter, &values).await })
    }

    pub fn skipped_items(&self, id: i64, from: usize, most: usize) -> Reply<Vec<SkippedItem>> {
        self.0.reply(READ_TIMEOUT, move |mut link| async move {
            let rows =
                link.query(&format!("SELECT instance FROM {EXECUTIONS} WHERE id = ?"), &values![id]).await?;
            let instance = rows.first().ok_or_else(|| Error::unknown_execution(id))?.text(0)?;
            let sql = format!(
                "SELECT item FROM scheduled_batch_skips s JOIN {EXECUTIONS} e ON e.id = s.execution \
                 WHERE e.instance = ? AND e.id <= ? ORDER BY s.execution, s.number LIMIT ? OFFSET ?"
            );
            link.query(&sql, &values![instance, id, most as i64, from.min(i32::MAX as usize) as i64])
                .await?
                .iter()
                .map(|row| row.json(0))
                .collect()
        })
    }

    pub fn session(&self, execution: &Execution, stop: &StopSignal) -> Result<Transaction> {
        let (connection, id, asked) = (Arc::clone(&self.0), execution.id, Arc::clone(&stop.asked));
        let renewal = self.0.runtime()?.spawn(async move {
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

async fn select(link: &mut Link, filter: &str, values: &[SqlValue]) -> Result<Vec<Execution>> {
    let now = link.clock().await?;
    let rows =
        link.query(&format!("SELECT record, lease_until FROM {EXECUTIONS} WHERE {filter}"), values).await?;
    rows.iter().map(|row| Ok(read(row, now)?.0)).collect()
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
            let now = crate::executor::monotonic_clock();
            let kept = link.take().filter(|(link, used)| link.is_in_transaction() || now - used < SECOND);
            let mut current = match kept {
                Some((link, _)) => link,
                None => connection.steps_link().await?,
            };
            if !current.is_in_transaction() {
                within(connection.patience(), current.begin()).await?;
            }
            work(&mut link.insert((current, now)).0).await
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
        let now = crate::executor::monotonic_clock();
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
        let give_up_at = crate::executor::monotonic_clock() + self.connection.lease();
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
            if stored.is_ok() || crate::executor::monotonic_clock() > give_up_at {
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

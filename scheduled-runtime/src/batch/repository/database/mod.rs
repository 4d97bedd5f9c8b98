//! The repository in the store's database. An execution is one row, and `status = 'running'` in
//! each of its writes fences off a process that has lost it.

mod connection;
mod transaction;

use std::sync::Arc;

use jiff::Timestamp;

pub(in crate::batch) use self::{connection::Connection, transaction::Transaction};
use super::{Admission, BatchJob, Execution, Parameters, SkippedItem, Status, with_run_id};
use crate::{
    Error, ErrorKind, Reply, Result,
    config::Settings,
    sql::{Fault, Link, SqlRow, SqlValue, to_json, to_key, values, within},
    time::{self, Nanos, SECOND},
};

const EXECUTIONS: &str = "scheduled_batch_executions";
const READ_TIMEOUT: Nanos = 30 * SECOND;

pub(in crate::batch) struct Lazy(Arc<Connection>);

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
        let connection = Arc::new(Connection::new(settings));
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

    /// Each launch forgets a few of its job's old instances, if they are of a series.
    async fn prune(&self, link: &mut Link, job: &str, now: Nanos) -> Result<()> {
        const OLD: &str = "started_at < ? AND (status <> 'running' OR lease_until < ?)";
        let cutoff = now - time::length(self.0.settings.history_max_age);
        let sql = format!(
            "SELECT instance FROM {EXECUTIONS} WHERE job = ? AND in_series = 1 AND {OLD} ORDER BY started_at LIMIT 4"
        );
        for row in link.query(&sql, &values![job, cutoff, cutoff]).await? {
            let instance = row.text(0)?;
            let old = select(
                link,
                &format!("instance = ? AND {OLD} ORDER BY number"),
                &values![instance, cutoff, cutoff],
            )
            .await?;
            // Without its checkpoint, a restart would write its chunks again.
            let is_half_done = old.last().is_some_and(|last| {
                last.status != Status::Completed && last.steps.iter().any(|step| step.commits > 0)
            });
            for id in old.iter().map(|execution| execution.id) {
                if is_half_done {
                    link.execute(
                        &format!("UPDATE {EXECUTIONS} SET in_series = 0 WHERE id = ?"),
                        &values![id],
                    )
                    .await?;
                } else {
                    link.execute("DELETE FROM scheduled_batch_skips WHERE execution = ?", &values![id])
                        .await?;
                    link.execute(&format!("DELETE FROM {EXECUTIONS} WHERE id = ?"), &values![id]).await?;
                }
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
}

async fn select(link: &mut Link, filter: &str, values: &[SqlValue]) -> Result<Vec<Execution>> {
    let now = link.clock().await?;
    let rows =
        link.query(&format!("SELECT record, lease_until FROM {EXECUTIONS} WHERE {filter}"), values).await?;
    rows.iter().map(|row| Ok(read(row, now)?.0)).collect()
}

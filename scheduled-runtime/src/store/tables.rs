//! The statements on jobs and their history. Those that write run in the caller's transaction.

use super::{
    Member, format,
    row::{COLUMNS, JobRow, Standing},
};
use crate::{
    JobQuery, Result, Run,
    engine::{Pace, Record},
    sql::{Backend, Link, SqlRow, SqlValue, marks, to_json, to_key, values},
    time::{self, NEVER, Nanos},
};

const JOBS: &str = "scheduled_jobs";
const STATE_COLUMNS: [&str; 6] = ["id", "pool", "due_at", "running", "standing", "state"];
const ALL_COLUMNS: [&str; 10] =
    ["id", "pool", "due_at", "running", "standing", "state", "handler", "spec", "data", "declaration"];
const RUN_COLUMNS: [&str; 13] = [
    "job_id",
    "finished_at",
    "scheduled_at",
    "started_at",
    "lateness",
    "attempt",
    "by_hand",
    "outcome",
    "error",
    "pool",
    "node",
    "token",
    "sort",
];

pub(super) const CHANNEL: &str = "scheduled";

/// MySQL would scan a table that it takes for small, and lock or wait for every row on the way.
fn jobs_by(index: &str, link: &Link) -> String {
    match link.backend() {
        Backend::MySql => format!("{JOBS} FORCE INDEX ({index})"),
        _ => JOBS.to_owned(),
    }
}

/// Waits for the rows. Every transaction takes those that it waits for first, and in order.
pub(super) async fn lock(link: &mut Link, ids: impl Iterator<Item: AsRef<str>>) -> Result<Vec<SqlRow>> {
    let mut keys: Vec<String> = ids.map(|id| to_key(id.as_ref())).collect();
    keys.sort_unstable();
    keys.dedup();
    let sql = format!(
        "SELECT {COLUMNS}, data FROM {} WHERE id {{keys}} ORDER BY id{}",
        jobs_by("PRIMARY", link),
        link.for_update()
    );
    link.query_keys(&sql, &keys).await
}

/// These rows come without their data.
pub(super) async fn read(link: &mut Link, ids: impl Iterator<Item: AsRef<str>>) -> Result<Vec<SqlRow>> {
    let keys: Vec<String> = ids.map(|id| to_key(id.as_ref())).collect();
    link.query_keys(&format!("SELECT {COLUMNS}, NULL FROM {JOBS} WHERE id {{keys}}"), &keys).await
}

fn of_our_handlers(pool: &str, link: &Link, member: &Member) -> (String, Vec<SqlValue>) {
    let sql = format!(
        "{} WHERE pool = ? AND handler IN ({})",
        jobs_by("scheduled_jobs_due", link),
        marks(member.handlers.len())
    );
    (
        sql,
        std::iter::once(pool)
            .chain(member.handlers.keys().copied())
            .map(|name| to_key(name).into())
            .collect(),
    )
}

/// Locks due rows that no other node has locked, longest due first.
pub(super) async fn lock_due(
    link: &mut Link,
    member: &Member,
    pool: &str,
    now: Nanos,
    most: usize,
) -> Result<Vec<SqlRow>> {
    let (source, mut values) = of_our_handlers(pool, link, member);
    values.extend(values![now, most as i64]);
    let locking = if link.backend() == Backend::Sqlite { "" } else { " FOR UPDATE SKIP LOCKED" };
    link.query(
        &format!("SELECT {COLUMNS}, data FROM {source} AND due_at <= ? ORDER BY due_at LIMIT ?{locking}"),
        &values,
    )
    .await
}

/// The job of this pool that is due soonest, and when.
pub(super) async fn next_due(
    link: &mut Link,
    member: &Member,
    pool: &str,
) -> Result<Option<(String, Nanos)>> {
    if member.handlers.is_empty() {
        return Ok(None);
    }
    let (source, values) = of_our_handlers(pool, link, member);
    let rows = link
        .query(
            &format!("SELECT id, due_at FROM {source} AND due_at < {NEVER} ORDER BY due_at LIMIT 1"),
            &values,
        )
        .await?;
    rows.first().map(|row| Ok((row.key(0)?, row.int(1)?))).transpose()
}

/// Rows on their way into the table.
#[derive(Default)]
pub(super) struct Writes {
    new: Vec<SqlValue>,
    state_only: Vec<SqlValue>,
    redefined: Vec<SqlValue>,
    deleted: Vec<String>,
    runs: Vec<SqlValue>,
    earliest_due: Option<Nanos>,
}

impl Writes {
    fn values(
        &mut self,
        row: &JobRow,
        due_at: Nanos,
        in_full: bool,
    ) -> impl Iterator<Item = SqlValue> + use<> {
        self.earliest_due = Some(self.earliest_due.map_or(due_at, |earliest| earliest.min(due_at)));
        let state = values![
            to_key(&row.agenda.id),
            to_key(&row.pool),
            due_at,
            row.leases.len() as i64,
            row.standing() as i64,
            row.state()
        ];
        let rest = in_full.then(|| {
            values![
                to_key(&row.handler),
                &row.spec,
                row.data.as_ref().map(|data| data.0.as_str()),
                row.declaration.as_ref()
            ]
        });
        state.into_iter().chain(rest.into_iter().flatten())
    }

    pub fn insert(&mut self, row: &JobRow, now: Nanos, member: &Member) {
        let values = self.values(row, row.due_at(now, member).unwrap_or(now), true);
        self.new.extend(values);
    }

    /// Writes a locked row back, or deletes it if its job is over.
    pub fn update(&mut self, row: &JobRow, now: Nanos, member: &Member) {
        match row.due_at(now, member) {
            Some(due_at) => {
                let values = self.values(row, due_at, row.is_redefined);
                if row.is_redefined { &mut self.redefined } else { &mut self.state_only }.extend(values);
            }
            None => self.delete(&row.agenda.id),
        }
    }

    pub fn delete(&mut self, id: &str) {
        self.deleted.push(to_key(id));
    }

    pub fn record(&mut self, record: &Record, pace: Pace, token: i64, pool: &str, node: &str) {
        self.runs.extend(values![
            to_key(&record.id),
            record.finished,
            record.slot,
            record.started,
            record.lateness,
            record.attempt,
            i64::from(record.manual),
            record.outcome.as_str(),
            record.outcome.failure().map(|failure| to_json(&failure.chain())),
            to_key(pool),
            to_key(node),
            token,
            pace.sort(&record.outcome) as i64,
        ]);
    }

    pub fn earliest_due(&self) -> Nanos {
        self.earliest_due.unwrap_or(NEVER)
    }

    pub async fn apply(&self, link: &mut Link) -> Result<()> {
        let delete = match link.backend() {
            Backend::MySql => format!("DELETE {JOBS} FROM {} WHERE id {{keys}}", jobs_by("PRIMARY", link)),
            _ => format!("DELETE FROM {JOBS} WHERE id {{keys}}"),
        };
        link.query_keys(&delete, &self.deleted).await?;
        link.insert(JOBS, &ALL_COLUMNS, &self.new).await?;
        link.update(JOBS, &STATE_COLUMNS, &["handler", "spec"], &self.state_only).await?;
        link.update(JOBS, &ALL_COLUMNS, &[], &self.redefined).await?;
        link.insert("scheduled_runs", &RUN_COLUMNS, &self.runs).await
    }
}

/// Puts a row that this node cannot read out of the way for a while.
pub(super) async fn postpone(link: &mut Link, id: &str, until: Nanos) -> Result<()> {
    link.execute(&format!("UPDATE {JOBS} SET due_at = ? WHERE id = ?"), &values![until, to_key(id)])
        .await
        .map(drop)
}

/// Moves a handler's added jobs along with its attribute. Those with a pool of their own move back
/// when they are next due.
pub(super) async fn move_pool(link: &mut Link, handler: &str, from: &str, to: &str) -> Result<()> {
    let sql = format!("UPDATE {JOBS} SET pool = ? WHERE pool = ? AND handler = ?");
    link.execute(&sql, &values![to_key(to), to_key(from), to_key(handler)]).await.map(drop)
}

/// Wakes the other nodes when the transaction commits, where the database can.
pub(super) async fn notify(link: &mut Link) -> Result<()> {
    if link.backend() == Backend::Postgres {
        link.script(&format!("NOTIFY {CHANNEL}")).await?;
    }
    Ok(())
}

pub(super) async fn one(link: &mut Link, id: &str) -> Result<Vec<SqlRow>> {
    link.query(
        &format!(
            "SELECT {COLUMNS}, data FROM {JOBS} WHERE id = ? AND standing < {}",
            Standing::Removed as i64
        ),
        &values![to_key(id)],
    )
    .await
}

/// One row past the limit, to show whether there are more.
pub(super) async fn page(link: &mut Link, query: &JobQuery) -> Result<Vec<SqlRow>> {
    let (standing, index) =
        if query.failing { ("= 1", "scheduled_jobs_failing") } else { ("< 2", "PRIMARY") };
    let contains = match link.backend() {
        _ if query.search.is_empty() => "? = ''",
        Backend::Sqlite => "instr(lower(id), ?) > 0",
        Backend::Postgres => "strpos(lower(id), ?) > 0",
        Backend::MySql => "INSTR(LOWER(CONVERT(id USING utf8mb4)) COLLATE utf8mb4_bin, LOWER(?)) > 0",
    };
    let sql = format!(
        "SELECT {COLUMNS}, CASE WHEN length(data) <= ? THEN data END FROM {} WHERE standing {standing} AND id > ? AND {contains} ORDER BY id LIMIT ?",
        jobs_by(index, link)
    );
    link.query(
        &sql,
        &values![
            query.most_data.min(1 << 30) as i64,
            to_key(&query.after),
            to_key(&query.search),
            query.limit as i64 + 1
        ],
    )
    .await
}

/// These rows come without their data.
pub(super) async fn running(link: &mut Link) -> Result<Vec<SqlRow>> {
    link.query(
        &format!(
            "SELECT {COLUMNS}, NULL FROM {} WHERE running > 0 LIMIT 1000",
            jobs_by("scheduled_jobs_running", link)
        ),
        &[],
    )
    .await
}

/// These rows come without their data.
pub(super) async fn due_soonest(link: &mut Link, pool: &str, most: usize) -> Result<Vec<SqlRow>> {
    let source = jobs_by("scheduled_jobs_due", link);
    let sql = format!(
        "SELECT {COLUMNS}, NULL FROM {source} WHERE pool = ? AND due_at < {NEVER} AND standing < 2 ORDER BY due_at LIMIT ?"
    );
    link.query(&sql, &values![to_key(pool), most as i64]).await
}

pub(super) async fn ids_after(link: &mut Link, after: &str, most: i64) -> Result<Vec<String>> {
    let rows = link
        .query(
            &format!("SELECT id FROM {JOBS} WHERE id > ? ORDER BY id LIMIT ?"),
            &values![to_key(after), most],
        )
        .await?;
    rows.iter().map(|row| row.key(0)).collect()
}

/// Each handler and pool that has jobs due, with one such job.
pub(super) async fn overdue_kinds(link: &mut Link, before: Nanos) -> Result<Vec<[String; 3]>> {
    let rows = link
        .query(
            &format!("SELECT handler, pool, MIN(id) FROM {JOBS} WHERE due_at < ? GROUP BY handler, pool"),
            &values![before],
        )
        .await?;
    rows.iter().map(|row| Ok([row.key(0)?, row.key(1)?, row.key(2)?])).collect()
}

pub(super) async fn history(link: &mut Link, id: &str, most: usize) -> Result<Vec<Run>> {
    latest_runs(link, "job_id", to_key(id).into(), most).await
}

/// Up to `most` of each sort, in no order.
pub(super) async fn recent_runs(link: &mut Link, most: usize) -> Result<Vec<Run>> {
    let mut runs = Vec::new();
    for sort in 0..Pace::SORTS as i64 {
        runs.extend(latest_runs(link, "sort", sort.into(), most).await?);
    }
    Ok(runs)
}

async fn latest_runs(link: &mut Link, column: &str, value: SqlValue, most: usize) -> Result<Vec<Run>> {
    let sql = format!(
        "SELECT {} FROM scheduled_runs WHERE {column} = ? ORDER BY finished_at DESC LIMIT ?",
        RUN_COLUMNS.join(", ")
    );
    let run = |row: &SqlRow| {
        Ok(Run {
            job_id: row.key(0)?,
            finished_at: time::timestamp(row.int(1)?),
            scheduled_at: time::timestamp(row.int(2)?),
            started_at: time::timestamp(row.int(3)?),
            lateness: time::duration(row.int(4)?),
            attempt: row.int(5)? as u32,
            manual: row.int(6)? != 0,
            outcome: format::outcome(row.text(7)?, row.json::<Option<_>>(8)?.unwrap_or_default()),
            pool: row.key(9)?,
            node: Some(row.key(10)?),
        })
    };
    link.query(&sql, &[value, (most as i64).into()]).await?.iter().map(run).collect()
}

/// Deletes the runs that are too old or too many, a few thousand a statement.
pub(super) async fn prune_history(link: &mut Link, now: Nanos, member: &Member) -> Result<()> {
    let nth = |order: &str| {
        format!(
            "SELECT finished_at FROM scheduled_runs WHERE sort = ? AND finished_at > ? ORDER BY finished_at {order} LIMIT 1 OFFSET ?"
        )
    };
    for sort in 0..Pace::SORTS as i64 {
        let first_too_many =
            link.query_int(&nth("DESC"), &values![sort, 0, member.history_limit as i64]).await?;
        let cutoff = first_too_many.unwrap_or(0).max(now - member.history_max_age);
        let mut done = 0;
        while done < cutoff {
            let upto =
                link.query_int(&nth("ASC"), &values![sort, done, 5000]).await?.unwrap_or(NEVER).min(cutoff);
            link.execute(
                "DELETE FROM scheduled_runs WHERE sort = ? AND finished_at > ? AND finished_at <= ?",
                &values![sort, done, upto],
            )
            .await?;
            done = upto;
        }
    }
    Ok(())
}

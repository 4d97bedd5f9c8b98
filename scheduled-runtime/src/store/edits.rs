//! Calls that change stored jobs. Each is one transaction.

use std::collections::HashMap;

use super::{
    Member,
    row::JobRow,
    tables::{self, Writes},
};
use crate::{
    Error, Result, Skip,
    engine::{Edit, Event, NewJob},
    handler::Handler,
    sql::{Fault, Link},
    time::{Nanos, SECOND},
};

/// How often a call is tried again for having lost to another transaction.
const MOST_CONFLICTS: usize = 10;

/// What to do about a job whose id is taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Taken {
    Refuse,
    Replace,
    /// Change it only if its declaration differs.
    Redeclare,
}

pub(super) async fn put(
    link: &mut Link,
    member: &Member,
    jobs: &[NewJob<Handler>],
    taken: Taken,
) -> Result<()> {
    // Most ids are new, and then an insert is all that it takes.
    let mut looks_first = taken != Taken::Refuse;
    for _ in 0..MOST_CONFLICTS {
        match try_put(link, member, jobs, taken, looks_first).await {
            Err(error) if matches!(error.fault, Some(Fault::Duplicate | Fault::Conflict)) => {
                link.rollback().await?
            }
            other => return other,
        }
        looks_first = true;
    }
    try_put(link, member, jobs, taken, true).await
}

async fn try_put(
    link: &mut Link,
    member: &Member,
    jobs: &[NewJob<Handler>],
    taken: Taken,
    looks_first: bool,
) -> Result<()> {
    let is_one_statement = jobs.len() == 1 && !looks_first;
    let now = if is_one_statement { link.clock().await? } else { link.begin().await? };
    let (mut skips, mut earliest_due) = (Vec::new(), Nanos::MAX);
    for jobs in jobs.chunks(5000) {
        let mut old_rows = HashMap::new();
        if looks_first {
            for row in tables::lock(link, jobs.iter().map(|job| &job.id)).await? {
                old_rows.insert(row.key(0)?, JobRow::read(&row, member));
            }
        }
        let mut writes = Writes::default();
        for job in jobs {
            let new = JobRow::new(job, now, member)?;
            match old_rows.remove(job.id.as_str()) {
                None => writes.insert(&new, now, member),
                Some(old) if taken == Taken::Refuse && !old.as_ref().is_ok_and(|old| old.removed) => {
                    return Err(Error::duplicate_job(&job.id));
                }
                Some(Err(_)) => writes.update(&new, now, member),
                Some(Ok(old))
                    if taken == Taken::Redeclare && old.declaration == new.declaration && !old.removed => {}
                Some(Ok(mut old)) => {
                    if taken != Taken::Redeclare {
                        old.replace(new, &mut skips);
                    } else {
                        if old.pool != new.pool {
                            tables::move_pool(link, &new.handler, &old.pool, &new.pool).await?;
                        }
                        old.redeclare(new, now, &mut skips);
                    }
                    writes.update(&old, now, member);
                }
            }
        }
        writes.apply(link).await?;
        earliest_due = earliest_due.min(writes.earliest_due());
    }
    let is_urgent = is_soon(earliest_due, now);
    if is_one_statement {
        // The job is stored. If this fails, the others find it when they next look.
        if is_urgent {
            drop(tables::notify(link).await);
            member.announce_news();
        }
        return Ok(());
    }
    conclude(link, member, is_urgent, skips, "").await
}

pub(super) async fn edit(link: &mut Link, member: &Member, id: &str, edit: Edit) -> Result<()> {
    for _ in 0..MOST_CONFLICTS {
        match try_edit(link, member, id, edit.clone()).await {
            Err(error) if error.fault == Some(Fault::Conflict) => link.rollback().await?,
            other => return other,
        }
    }
    try_edit(link, member, id, edit).await
}

async fn try_edit(link: &mut Link, member: &Member, id: &str, edit: Edit) -> Result<()> {
    let now = link.begin().await?;
    let rows = tables::lock(link, std::iter::once(id)).await?;
    let (mut writes, mut skips) = (Writes::default(), Vec::new());
    let mut row = match JobRow::read(rows.first().ok_or_else(|| Error::unknown_job(id))?, member) {
        Ok(row) if row.removed => return Err(Error::unknown_job(id)),
        Err(_) if matches!(edit, Edit::Remove) => {
            writes.delete(id);
            writes.apply(link).await?;
            return link.commit().await;
        }
        other => other?,
    };
    row.edit(edit, now, member, &mut skips)?;
    writes.update(&row, now, member);
    writes.apply(link).await?;
    let is_urgent = is_soon(writes.earliest_due(), now) || row.leases.iter().any(|lease| lease.cancelled);
    conclude(link, member, is_urgent, skips, &row.handler).await
}

/// Every node looks at the table more often than this anyway.
fn is_soon(due_at: Nanos, now: Nanos) -> bool {
    due_at < now + SECOND
}

async fn conclude(
    link: &mut Link,
    member: &Member,
    is_urgent: bool,
    skips: Vec<Skip>,
    handler: &str,
) -> Result<()> {
    if is_urgent {
        tables::notify(link).await?;
    }
    link.commit().await?;
    if is_urgent {
        member.announce_news();
    }
    member.report(
        skips
            .into_iter()
            .map(|skip| Event::Skipped { skip, handler: member.handler_name(handler) })
            .collect(),
    );
    Ok(())
}

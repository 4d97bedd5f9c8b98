//! Calls that read stored jobs, with the answers for local ones merged in.

use std::{cmp::Reverse, collections::BTreeSet};

use super::{Member, nodes, row::JobRow, tables};
use crate::{
    Activity, JobPage, JobQuery, JobStatus, Result, RunInProgress,
    engine::Attempt,
    log::{one_line, say},
    sql::{Link, SqlRow},
    time,
};

pub(super) async fn job(link: &mut Link, member: &Member, id: &str) -> Result<Option<JobStatus>> {
    let rows =
        tables::one(link, id).await?.iter().map(|row| JobRow::read(row, member)).collect::<Result<_>>()?;
    Ok(statuses(link, member, rows).await?.pop())
}

pub(super) async fn jobs(
    link: &mut Link,
    member: &Member,
    query: JobQuery,
    mut jobs: Vec<JobStatus>,
) -> Result<JobPage> {
    let rows = tables::page(link, &query).await?;
    let last_read = rows.get(query.limit).map(|row| row.key(0)).transpose()?;
    jobs.extend(statuses(link, member, readable(&rows, member)).await?);
    // The sort is stable, so a local job hides a stored one with its id.
    jobs.sort_by(|a, b| a.id.cmp(&b.id));
    jobs.dedup_by(|later, earlier| later.id == earlier.id);
    jobs.retain(|job| last_read.as_ref().is_none_or(|last| job.id <= *last));
    let page = JobPage::new(jobs, query.limit);
    Ok(JobPage { next: page.next.or(last_read), ..page })
}

pub(super) async fn activity(
    link: &mut Link,
    member: &Member,
    most: usize,
    mut activity: Activity,
) -> Result<Activity> {
    activity.recent.extend(tables::recent_runs(link, most).await?);
    activity.recent.sort_by_key(|run| Reverse(run.finished_at));
    activity.recent.truncate(most);

    for row in readable(&tables::running(link).await?, member) {
        activity.running.extend(row.leases.iter().map(|lease| {
            let attempt = Attempt::from(lease.attempt);
            RunInProgress {
                job_id: row.agenda.id.to_string(),
                scheduled_at: time::timestamp(attempt.slot),
                started_at: time::timestamp(lease.since),
                attempt: attempt.number,
                pool: row.pool.clone(),
                node: Some(lease.node.to_string()),
            }
        }));
    }
    activity.running.sort_by_key(|run| run.started_at);

    for pool in nodes::list(link).await?.into_iter().flat_map(|node| node.pools).collect::<BTreeSet<_>>() {
        let rows = readable(&tables::due_soonest(link, &pool, most).await?, member);
        activity.upcoming.extend(statuses(link, member, rows).await?);
    }
    let next = |job: &JobStatus| job.next_at.into_iter().chain(job.retry_at).min();
    activity.upcoming.retain(|job| next(job).is_some());
    activity.upcoming.sort_by_key(next);
    activity.upcoming.truncate(most);
    Ok(activity)
}

/// One damaged row must not hide all the others.
fn readable(rows: &[SqlRow], member: &Member) -> Vec<JobRow> {
    rows.iter()
        .filter_map(|row| {
            JobRow::read(row, member).inspect_err(|error| say!(ERROR, "{}", one_line(error))).ok()
        })
        .collect()
}

async fn statuses(link: &mut Link, member: &Member, rows: Vec<JobRow>) -> Result<Vec<JobStatus>> {
    let is_ours = |row: &JobRow| {
        member.handler_name(&row.handler).is_some() && member.pools.iter().any(|(name, _)| *name == row.pool)
    };
    let nodes = if rows.iter().all(is_ours) { Vec::new() } else { nodes::list(link).await? };
    let status = |row: JobRow| {
        let orphaned = !is_ours(&row) && !nodes::any_can_run(&nodes, &row.handler, &row.pool);
        JobStatus { orphaned, ..row.into_status(member) }
    };
    Ok(rows.into_iter().map(status).collect())
}

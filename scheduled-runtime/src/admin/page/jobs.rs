//! The list of jobs, and one job with its history.

use std::time::Duration;

use askama::Template;
use axum::{
    Form,
    extract::Query,
    response::{Redirect, Response},
};
use jiff::civil::DateTime;
use scheduled_cron::keys::Value;
use serde::Deserialize;

use super::{Frame, html};
use crate::{
    Error, JobQuery, JobStatus, Run,
    admin::{
        Shared,
        paths::encoded,
        problem::{Answer, Problem},
    },
};

const PAGE: usize = 50;
const MOST_FAILING_COUNTED: usize = 99;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Filter {
    q: String,
    after: String,
    failing: bool,
}

impl Filter {
    fn query_after(&self, after: &str) -> String {
        format!("q={}&after={}&failing={}", encoded(&self.q), encoded(after), self.failing)
    }
}

#[derive(Template)]
#[template(path = "jobs.html")]
struct Jobs {
    frame: Frame,
    filter: Filter,
    jobs: Vec<JobStatus>,
    next: Option<String>,
    failing: usize,
    /// Whether there are more than were counted.
    has_more_failing: bool,
}

pub(super) async fn list(app: Shared, frame: Frame, Query(filter): Query<Filter>) -> Answer<Response> {
    let query = JobQuery::new().limit(PAGE).after(&filter.after).search(filter.q.trim()).data_up_to(0);
    let page = app.scheduler.jobs(if filter.failing { query.failing() } else { query });
    let failing =
        app.scheduler.jobs(JobQuery::new().failing().limit(MOST_FAILING_COUNTED).data_up_to(0)).await?;
    let page = page.await?;
    Ok(html(&Jobs {
        frame,
        filter,
        jobs: page.jobs,
        next: page.next,
        failing: failing.jobs.len(),
        has_more_failing: failing.next.is_some(),
    }))
}

#[derive(Deserialize)]
pub(super) struct Id {
    pub id: String,
}

struct Chart {
    title: &'static str,
    most: Duration,
    bars: Vec<Bar>,
}

/// In percent of the chart.
struct Bar {
    x: f64,
    width: f64,
    height: f64,
    outcome: &'static str,
    label: String,
}

impl Chart {
    fn new(title: &'static str, newest_first: &[Run], measure: fn(&Run) -> Duration, frame: &Frame) -> Self {
        let most = newest_first.iter().map(measure).max().unwrap_or_default();
        let step = 100.0 / newest_first.len().max(30) as f64;
        let bar = |(index, run): (usize, &Run)| Bar {
            x: 100.0 - step * (index + 1) as f64,
            width: step * 0.75,
            height: (100.0 * measure(run).as_secs_f64() / most.as_secs_f64()).max(2.0),
            outcome: run.outcome.as_str(),
            label: format!("{}: {}", frame.exact(&run.started_at), frame.length(measure(run))),
        };
        Self { title, most, bars: newest_first.iter().enumerate().map(bar).collect() }
    }
}

#[derive(Template)]
#[template(path = "job.html")]
struct Job {
    frame: Frame,
    id: String,
    /// `None` once only its history is left.
    job: Option<JobStatus>,
    data: Option<String>,
    runs: Vec<Run>,
    charts: [Chart; 2],
}

pub(super) async fn one(app: Shared, frame: Frame, Query(Id { id }): Query<Id>) -> Answer<Response> {
    let (job, runs) = (app.scheduler.job(&id), app.scheduler.history(&id, 60));
    let (job, runs) = (job.await?, runs.await?);
    if job.is_none() && runs.is_empty() {
        return Err(Error::unknown_job(&id).into());
    }
    let frame = frame.in_zone_of(job.iter().flat_map(|job| &job.triggers));
    let data = job.as_ref().and_then(|job| job.data.as_ref()).map(show_data);
    let charts = [
        Chart::new("Duration", &runs, Run::duration, &frame),
        Chart::new("Lateness", &runs, |run| run.lateness, &frame),
    ];
    Ok(html(&Job { frame, id, job, data, runs, charts }))
}

/// Indenting could make large data many times larger.
pub(super) fn show_data(data: &serde_json::Value) -> String {
    Some(data.to_string()).filter(|compact| compact.len() > 4096).unwrap_or_else(|| format!("{data:#}"))
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Pause,
    Resume,
    Run,
    Cancel,
    Delete,
}

#[derive(Deserialize)]
pub(super) struct Action {
    verb: Verb,
    #[serde(default)]
    slot: String,
    /// A slot on the job's own clock.
    local_slot: Option<DateTime>,
    /// The query of the list to go back to. Without it, the job's own view follows.
    list: Option<String>,
}

/// The id is in the query, since a browser rewrites line breaks in a form's values.
pub(super) async fn act(
    app: Shared,
    mut frame: Frame,
    Query(Id { id }): Query<Id>,
    Form(action): Form<Action>,
) -> Answer<Redirect> {
    let scheduler = &app.scheduler;
    let reply = match action.verb {
        Verb::Pause => scheduler.pause(&id),
        Verb::Resume => scheduler.resume(&id),
        Verb::Run if let Some(slot) = action.local_slot => {
            frame = frame.in_zone_of(&app.job(&id).await?.triggers);
            let slot = frame.zone.to_timestamp(slot).map_err(|error| Problem::invalid(error.to_string()))?;
            scheduler.run_for(&id, slot)
        }
        Verb::Run if action.slot.is_empty() => scheduler.run_now(&id),
        Verb::Run => scheduler.run_for(&id, Value::from(action.slot).time().map_err(Problem::invalid)?),
        Verb::Cancel => scheduler.cancel(&id),
        Verb::Delete => scheduler.remove(&id),
    };
    reply.await?;
    Ok(Redirect::to(&match (
        action.list.filter(|query| query.bytes().all(|byte| byte.is_ascii_graphic())),
        action.verb,
    ) {
        (Some(query), _) => format!("{}?{query}", frame.base.home()),
        (None, Verb::Delete) => frame.base.home().to_owned(),
        (None, _) => frame.link("/job", &id),
    }))
}

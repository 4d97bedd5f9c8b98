//! Recent and coming runs side by side, so that a job which keeps others waiting stands out.

use std::{collections::BTreeMap, time::Duration};

use askama::Template;
use axum::{extract::Query, response::Response};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::{Frame, html};
use crate::{
    Activity, JobStatus,
    admin::{Shared, problem::Answer},
};

const SPANS: [(u32, &str); 4] = [(60, "1 minute"), (600, "10 minutes"), (3600, "1 hour"), (86_400, "1 day")];
const MOST_RUNS: usize = 300;
const MOST_ROWS: usize = 40;
const MOST_COMING: usize = 40;
/// Where the present is, in percent from the left.
const NOW_AT: f64 = 75.0;

#[derive(Deserialize)]
pub(super) struct Span {
    seconds: Option<u32>,
}

/// In percent of the width.
struct Mark {
    x: f64,
    width: f64,
    class: &'static str,
    label: String,
}

#[derive(Default)]
struct Row {
    pool: String,
    marks: Vec<Mark>,
    note: Option<(&'static str, String)>,
}

#[derive(Template)]
#[template(path = "timeline.html")]
struct Timeline {
    frame: Frame,
    seconds: u32,
    rows: BTreeMap<String, Row>,
    is_partial: bool,
}

pub(super) async fn show(app: Shared, frame: Frame, Query(span): Query<Span>) -> Answer<Response> {
    let activity = app.scheduler.activity(MOST_RUNS).await?;
    let seconds =
        span.seconds.filter(|seconds| SPANS.iter().any(|(span, _)| span == seconds)).unwrap_or(SPANS[0].0);
    let mut timeline = Timeline {
        frame: Frame { now: Timestamp::now(), ..frame },
        seconds,
        rows: BTreeMap::new(),
        is_partial: false,
    };
    timeline.draw(&activity);
    Ok(html(&timeline))
}

impl Timeline {
    /// What is happening now is drawn first, so that it gets its rows.
    fn draw(&mut self, activity: &Activity) {
        let now = self.frame.now;
        for run in &activity.running {
            let length = self.frame.length(now.duration_since(run.started_at).unsigned_abs());
            if let Some(row) =
                self.mark(&run.job_id, run.started_at, now, "running", format!("running for {length}"))
            {
                (row.pool, row.note) = (run.pool.clone(), Some(("running", format!("running {length}"))));
            }
        }
        for (job, due) in activity
            .upcoming
            .iter()
            .filter_map(|job| Some((job, job.next_at.filter(|due| *due < now && job.running == 0)?)))
        {
            let note = format!("waiting {}", self.frame.length(now.duration_since(due).unsigned_abs()));
            if let Some(row) = self.mark(&job.id, due, now, "waiting", note.clone()) {
                row.note = Some(("waiting", note));
            }
        }
        for run in &activity.recent {
            let label = format!(
                "{}: {} in {}",
                self.frame.exact(&run.started_at),
                run.outcome.as_str().replace('_', " "),
                self.frame.length(run.duration())
            );
            if run.lateness.as_secs_f64() > f64::from(self.seconds) / 500.0 {
                let due = run.started_at.checked_sub(run.lateness).unwrap_or(run.started_at);
                self.mark(
                    &run.job_id,
                    due,
                    run.started_at,
                    "waiting",
                    format!("waited {}", self.frame.length(run.lateness)),
                );
            }
            if let Some(row) =
                self.mark(&run.job_id, run.started_at, run.finished_at, run.outcome.as_str(), label)
            {
                row.pool.clone_from(&run.pool);
            }
        }
        self.is_partial |= activity.recent.len() == MOST_RUNS
            && activity.recent.last().is_some_and(|run| self.percent(run.finished_at) > 0.0);
        for job in &activity.upcoming {
            for slot in self.coming(job) {
                self.mark(&job.id, slot, slot, "coming", format!("due {}", self.frame.exact(&slot)));
            }
        }
    }

    fn coming(&self, job: &JobStatus) -> Vec<Timestamp> {
        let is_shown = |slot: &Timestamp| *slot > self.frame.now && self.percent(*slot) < 100.0;
        let later = match (&job.triggers[..], job.next_at.filter(is_shown)) {
            // As if the job were added just before its next slot.
            ([trigger], Some(next)) if job.remaining != Some(1) => Some(
                trigger
                    .clone()
                    .initial_delay(Duration::from_nanos(1))
                    .slots(next - SignedDuration::from_nanos(1), &self.frame.zone)
                    .skip(1),
            ),
            _ => None,
        };
        let slots = job.next_at.into_iter().chain(later.into_iter().flatten()).take_while(is_shown);
        slots
            .take(job.remaining.map_or(MOST_COMING, |left| MOST_COMING.min(left as usize)))
            .chain(job.retry_at.filter(is_shown))
            .collect()
    }

    fn percent(&self, time: Timestamp) -> f64 {
        NOW_AT + NOW_AT * time.duration_since(self.frame.now).as_secs_f64() / f64::from(self.seconds)
    }

    fn mark(
        &mut self,
        job: &str,
        from: Timestamp,
        to: Timestamp,
        class: &'static str,
        label: String,
    ) -> Option<&mut Row> {
        let (x, end) = (self.percent(from).max(0.0), self.percent(to));
        if end < 0.0 {
            return None;
        }
        if self.rows.len() == MOST_ROWS && !self.rows.contains_key(job) {
            self.is_partial = true;
            return None;
        }
        let row = self.rows.entry(job.to_owned()).or_default();
        row.marks.push(Mark { x, width: (end - x).max(0.3), class, label });
        Some(row)
    }

    fn ticks(&self) -> Vec<String> {
        let format = if self.seconds < 3600 { "%T" } else { "%R" };
        let at = |third: i64| {
            self.frame.now + SignedDuration::from_secs(i64::from(self.seconds) * (third - 3) / 3)
        };
        (0..3)
            .map(|third| at(third).to_zoned_datetime(self.frame.zone.clone()).strftime(format).to_string())
            .chain(["now".to_owned()])
            .collect()
    }
}

//! The form for a new job and for an edit. Its fields are named as the attribute's keys.

use std::collections::BTreeMap;

use askama::Template;
use axum::{
    Form,
    extract::Query,
    response::{IntoResponse, Redirect, Response},
};
use jiff::Timestamp;
use scheduled_cron::keys::Key;
use serde::Deserialize;

use super::{
    Frame, html,
    jobs::{Id, show_data},
};
use crate::{
    JobStatus, Trigger,
    admin::{
        App, Shared,
        job_keys::{self, Given},
        problem::{Answer, Problem},
    },
};

const KINDS: [(Key, &str); 5] = [
    (Key::Cron, "Cron"),
    (Key::FixedRate, "Fixed rate"),
    (Key::FixedDelay, "Fixed delay"),
    (Key::OnceAt, "Once at"),
    (Key::OnDemand, "On demand"),
];

#[derive(Default, Deserialize)]
#[serde(transparent)]
pub(super) struct Fields(BTreeMap<String, String>);

impl Fields {
    fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", |value| value.trim())
    }

    fn is(&self, name: &str, value: &str) -> bool {
        self.get(name) == value
    }

    fn keys(&self) -> Given {
        let kind =
            KINDS.iter().map(|(key, _)| *key).find(|key| key.name() == self.get("kind")).unwrap_or(Key::Cron);
        let schedule = if kind == Key::OnDemand { "true" } else { self.get("schedule") };
        // The form shows every field, whichever kind is chosen.
        let applies = |key: &&Key| match key {
            Key::Zone | Key::Dialect => kind == Key::Cron,
            _ => !key.is_timing() && (kind != Key::OnDemand || !key.is_of_trigger()),
        };
        let others = Key::ALL.iter().filter(applies).map(|key| (*key, self.get(key.name())));
        [(kind, schedule)]
            .into_iter()
            .chain(others)
            .filter(|(_, text)| !text.is_empty())
            .map(|(key, text)| (key, Some(text.to_owned().into())))
            .collect()
    }

    fn data(&self) -> Answer<serde_json::Value> {
        let text = Some(self.get("data")).filter(|text| !text.is_empty()).unwrap_or("null");
        serde_json::from_str(text).map_err(|error| {
            Problem::invalid(format!("the data is not JSON: {error}; put text in double quotes"))
        })
    }

    /// The `was_` fields keep what the form first showed, so that an edit changes only what was touched.
    fn of(job: &JobStatus) -> Self {
        let mut fields = Self::default();
        for (name, text) in job.triggers[0].keys() {
            let is_timing = KINDS.iter().any(|(key, _)| key.name() == name);
            let text = if name == Key::Times.name() {
                job.remaining.filter(|left| *left > 0).map_or(text, |left| left.to_string())
            } else {
                text
            };
            fields.0.insert(if is_timing { "schedule" } else { name }.to_owned(), text);
            fields.0.extend(is_timing.then(|| ("kind".to_owned(), name.to_owned())));
        }
        let data = job.data.as_ref().map(show_data).unwrap_or_default();
        fields.0.insert("data".to_owned(), data);
        fields.0.insert("was_trigger".to_owned(), fields.trigger_text());
        fields.0.insert("was_times".to_owned(), fields.get("times").to_owned());
        fields.0.insert("was_data".to_owned(), fields.data_digest());
        fields
    }

    fn trigger_text(&self) -> String {
        job_keys::trigger(&self.keys()).map(|trigger| format!("{:?}", trigger.keys())).unwrap_or_default()
    }

    fn data_digest(&self) -> String {
        use sha2::{Digest, Sha256};
        hex::encode(Sha256::digest(self.data().unwrap_or_default().to_string()))
    }
}

#[derive(Template)]
#[template(path = "form.html")]
struct Editor {
    frame: Frame,
    /// The job being edited.
    job: Option<JobStatus>,
    fields: Fields,
    handlers: Vec<&'static str>,
    preview: Option<Result<(Trigger, Vec<Timestamp>), String>>,
    error: Option<String>,
}

impl Editor {
    fn new(app: &App, frame: Frame, job: Option<JobStatus>, fields: Fields) -> Self {
        let preview = (!fields.keys().is_empty()).then(|| {
            let trigger = job_keys::trigger(&fields.keys())
                .map_err(|problem| problem.error)?
                .with_default_zone(&frame.zone);
            let slots = trigger.slots(frame.now, &frame.zone).take(5).collect();
            Ok((trigger, slots))
        });
        let frame = frame.in_zone_of(preview.iter().flatten().map(|(trigger, _)| trigger));
        Self { frame, job, fields, handlers: app.scheduler.handlers(), preview, error: None }
    }
}

pub(super) async fn blank(app: Shared, frame: Frame) -> Response {
    html(&Editor::new(&app, frame, None, Fields::default()))
}

pub(super) async fn filled(app: Shared, frame: Frame, Query(Id { id }): Query<Id>) -> Answer<Response> {
    let job = app.job(&id).await?;
    let fields = Fields::of(&job);
    Ok(html(&Editor::new(&app, frame, Some(job), fields)))
}

#[derive(Deserialize)]
pub(super) struct Edited {
    id: Option<String>,
}

pub(super) async fn submit(
    app: Shared,
    frame: Frame,
    Query(edited): Query<Edited>,
    Form(fields): Form<Fields>,
) -> Answer<Response> {
    let job = match &edited.id {
        Some(id) => Some(app.job(id).await?),
        None => None,
    };
    if fields.get("verb") != "save" {
        return Ok(html(&Editor::new(&app, frame, job, fields)));
    }
    Ok(match save(&app, edited.id.as_deref(), &fields).await {
        Ok(()) => Redirect::to(&frame.link("/job", edited.id.as_deref().unwrap_or(fields.get("id"))))
            .into_response(),
        Err(problem) => (
            problem.status,
            html(&Editor { error: Some(problem.error), ..Editor::new(&app, frame, job, fields) }),
        )
            .into_response(),
    })
}

async fn save(app: &App, edited: Option<&str>, fields: &Fields) -> Answer<()> {
    let (keys, data) = (fields.keys(), fields.data()?);
    let Some(id) = edited else {
        return Ok(app
            .scheduler
            .add(job_keys::job(fields.get("id"), fields.get("handler"), keys)?.data(&data))
            .await?);
    };
    let (mut update, trigger) = (job_keys::update(&keys)?, job_keys::trigger(&keys)?);
    if fields.trigger_text() != fields.get("was_trigger") {
        update.changes.keeps_count =
            trigger.modifiers().times.is_some() && fields.is("was_times", fields.get("times"));
        update = update.trigger(trigger);
    }
    if fields.data_digest() != fields.get("was_data") {
        update = update.data(&data);
    }
    Ok(app.scheduler.update(id, update).await?)
}

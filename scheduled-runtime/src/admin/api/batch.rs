//! `/api/batch`.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Json,
    body::Bytes,
    extract::{Path, Query},
    http::StatusCode,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{jobs::Limit, json};
use crate::{
    admin::{App, Shared, problem::Answer},
    batch::{self, Parameters},
};

pub(super) fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(batch_jobs))
        .routes(routes!(launch))
        .routes(routes!(executions))
        .routes(routes!(execution))
        .routes(routes!(skipped))
        .routes(routes!(stop))
        .routes(routes!(restart))
}

#[derive(Serialize, ToSchema)]
struct Execution {
    id: i64,
    job: String,
    /// Those that identify the instance.
    parameters: BTreeMap<String, String>,
    extra: BTreeMap<String, String>,
    /// Which execution of its instance it is.
    number: u32,
    /// `running`, `completed`, `failed`, `stopped` or `interrupted`.
    status: &'static str,
    #[schema(value_type = String, format = DateTime)]
    started_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    finished_at: Option<Timestamp>,
    error: Option<String>,
    steps: Vec<Step>,
}

#[derive(Serialize, ToSchema)]
struct Step {
    name: String,
    status: &'static str,
    outcome: Option<String>,
    error: Option<String>,
    read: u64,
    filtered: u64,
    written: u64,
    skipped: u64,
    commits: u64,
    /// From 0 to 1, where the reader can tell.
    progress: Option<f64>,
}

impl From<batch::Execution> for Execution {
    fn from(execution: batch::Execution) -> Self {
        Self {
            id: execution.id,
            job: execution.job,
            parameters: execution.parameters.identifying().clone(),
            extra: execution.parameters.extra().clone(),
            number: execution.number,
            status: execution.status.as_str(),
            started_at: execution.started_at,
            finished_at: execution.finished_at,
            error: execution.failure,
            steps: execution.steps.into_iter().map(Into::into).collect(),
        }
    }
}

impl From<batch::StepExecution> for Step {
    fn from(step: batch::StepExecution) -> Self {
        Self {
            name: step.name,
            status: step.status.as_str(),
            outcome: step.outcome,
            error: step.failure,
            read: step.read,
            filtered: step.filtered,
            written: step.written,
            skipped: step.skipped,
            commits: step.commits,
            progress: step.progress,
        }
    }
}

#[derive(Serialize, ToSchema)]
struct BatchJobs {
    jobs: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Executions {
    executions: Vec<Execution>,
}

#[derive(Serialize, ToSchema)]
struct SkippedItem {
    step: String,
    /// `read`, `process` or `write`.
    phase: String,
    place: String,
    cause: String,
}

#[derive(Serialize, ToSchema)]
struct SkippedItems {
    items: Vec<SkippedItem>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct Launch {
    /// Those that identify the instance.
    parameters: BTreeMap<String, String>,
    extra: BTreeMap<String, String>,
    /// Makes a new instance, by a `run_id` that counts up.
    next_run_id: bool,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Id {
    /// The execution's id.
    #[param(example = 1)]
    id: i64,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Filter {
    /// Only this job's.
    job: Option<String>,
    /// Only those with a lower id: the last of the page before.
    before: Option<i64>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Offset {
    /// How many to pass over.
    from: Option<i32>,
}

/// The batch jobs that this node has.
#[utoipa::path(get, path = "/api/batch/jobs", responses((status = 200, description = "Their names.", body = BatchJobs)))]
async fn batch_jobs(app: Shared) -> Json<BatchJobs> {
    Json(BatchJobs { jobs: app.scheduler.batch().jobs().into_iter().map(str::to_owned).collect() })
}

/// Begins an execution on this node.
#[utoipa::path(post, path = "/api/batch/jobs/{name}/launch", params(("name" = String, Path, min_length = 1, example = "import")), request_body = Option<Launch>, responses((status = 202, description = "It has begun.", body = Execution)))]
async fn launch(app: Shared, Path(name): Path<String>, body: Bytes) -> Answer<(StatusCode, Json<Execution>)> {
    let launch: Launch = json(&body)?;
    let parameters =
        if launch.next_run_id { Parameters::new().with_next_run_id() } else { Parameters::new() };
    let parameters =
        launch.parameters.into_iter().fold(parameters, |all, (name, value)| all.with(name, value));
    let parameters =
        launch.extra.into_iter().fold(parameters, |all, (name, value)| all.with_extra(name, value));
    Ok((StatusCode::ACCEPTED, Json(app.scheduler.batch().start(&name, parameters).await?.into())))
}

/// Executions, newest first.
#[utoipa::path(get, path = "/api/batch/executions", params(Limit, Filter), responses((status = 200, description = "One page.", body = Executions)))]
async fn executions(
    app: Shared,
    Query(limit): Query<Limit>,
    Query(filter): Query<Filter>,
) -> Answer<Json<Executions>> {
    let found = app.scheduler.batch().executions(filter.job.as_deref(), filter.before, limit.get()?).await?;
    Ok(Json(Executions { executions: found.into_iter().map(Into::into).collect() }))
}

/// One execution, with its steps.
#[utoipa::path(get, path = "/api/batch/executions/{id}", params(Id), responses((status = 200, description = "The execution.", body = Execution)))]
async fn execution(app: Shared, Path(Id { id }): Path<Id>) -> Answer<Json<Execution>> {
    Ok(Json(app.execution(id).await?.into()))
}

/// The items that the execution, and those before it in its instance, have skipped.
#[utoipa::path(get, path = "/api/batch/executions/{id}/skipped", params(Id, Limit, Offset), responses((status = 200, description = "One page.", body = SkippedItems)))]
async fn skipped(
    app: Shared,
    Path(Id { id }): Path<Id>,
    Query(limit): Query<Limit>,
    Query(offset): Query<Offset>,
) -> Answer<Json<SkippedItems>> {
    let items = app
        .scheduler
        .batch()
        .skipped_items(id, offset.from.unwrap_or(0).max(0) as usize, limit.get()?)
        .await?;
    let item = |batch::SkippedItem { step, phase, place, cause }| SkippedItem {
        step,
        phase: phase.to_string(),
        place,
        cause,
    };
    Ok(Json(SkippedItems { items: items.into_iter().map(item).collect() }))
}

/// Asks the execution to stop at its next commit.
#[utoipa::path(post, path = "/api/batch/executions/{id}/stop", params(Id), responses((status = 202, description = "Asked.")))]
async fn stop(app: Shared, Path(Id { id }): Path<Id>) -> Answer<StatusCode> {
    Ok(app.scheduler.batch().stop(id).await.map(|()| StatusCode::ACCEPTED)?)
}

/// Launches the execution's instance again, on this node, from its last checkpoint.
#[utoipa::path(post, path = "/api/batch/executions/{id}/restart", params(Id), responses((status = 202, description = "The new execution.", body = Execution)))]
async fn restart(app: Shared, Path(Id { id }): Path<Id>) -> Answer<(StatusCode, Json<Execution>)> {
    Ok((StatusCode::ACCEPTED, Json(app.restart(id).await?.into())))
}

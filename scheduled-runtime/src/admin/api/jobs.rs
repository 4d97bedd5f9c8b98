//! `/api/jobs`.

use std::sync::Arc;

use axum::{
    Json,
    body::Bytes,
    extract::{Path, Query},
    http::{StatusCode, header},
    response::IntoResponse,
};
use scheduled_cron::keys::Value;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    bodies::{NewJob, Patch},
    json,
    views::{Job, Jobs, Runs},
};
use crate::{
    JobQuery,
    admin::{
        App, Shared, job_keys,
        paths::{Base, encoded},
        problem::{Answer, Problem},
    },
};

pub(super) fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(list, create))
        .routes(routes!(read, update, delete))
        .routes(routes!(pause))
        .routes(routes!(resume))
        .routes(routes!(run))
        .routes(routes!(cancel))
        .routes(routes!(runs))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Id {
    /// The job's id, percent-encoded.
    #[param(min_length = 1, example = "hello")]
    id: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Limit {
    /// How many at most. The default is 100, and over 1,000 counts as 1,000.
    #[param(value_type = Option<u64>)]
    limit: Option<String>,
}

impl Limit {
    pub fn get(self) -> Answer<usize> {
        let limit = self
            .limit
            .filter(|text| !text.is_empty())
            .map_or(Ok(100), |text| Value::from(text).number::<i64>());
        limit
            .map(|limit| limit.try_into().unwrap_or(usize::MAX))
            .map_err(|problem| Problem::invalid(format!("`limit`: {problem}")))
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Filter {
    /// The `next` of the page before.
    after: Option<String>,
    /// Only ids that contain this.
    q: Option<String>,
    /// Only jobs whose latest attempt did not succeed.
    failing: Option<bool>,
}

#[derive(Deserialize, IntoParams, ToSchema)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Slot {
    /// The slot to run for, in RFC 3339. Default: now.
    #[serde(alias = "scheduled_at")]
    slot: Option<String>,
}

/// Jobs, in the byte order of their ids.
#[utoipa::path(get, path = "/api/jobs", params(Limit, Filter), responses((status = 200, description = "One page.", body = Jobs)))]
async fn list(app: Shared, Query(limit): Query<Limit>, Query(filter): Query<Filter>) -> Answer<Json<Jobs>> {
    let query = JobQuery::new()
        .limit(limit.get()?)
        .after(filter.after.unwrap_or_default())
        .search(&filter.q.unwrap_or_default())
        .data_up_to(4096);
    let page = app.scheduler.jobs(if filter.failing == Some(true) { query.failing() } else { query }).await?;
    Ok(Json(Jobs { jobs: page.jobs.into_iter().map(Into::into).collect(), next: page.next }))
}

/// Adds a job that runs a handler.
#[utoipa::path(post, path = "/api/jobs", request_body = NewJob, responses((status = 201, description = "The job, or null if it has already run its last slot.", body = Option<Job>)))]
async fn create(app: Shared, base: Base, body: Bytes) -> Answer<impl IntoResponse> {
    let NewJob { id, handler, data, keys } = NewJob::read(json(&body)?)?;
    app.scheduler.add(job_keys::job(&id, &handler, keys)?.data(&data)).await?;
    let location = format!("{base}/api/jobs/{}", encoded(&id));
    Ok((StatusCode::CREATED, [(header::LOCATION, location)], as_it_stands(&app, &id).await))
}

/// The change has been made, so a failure to read the job back is no reason to refuse.
async fn as_it_stands(app: &App, id: &str) -> Json<Option<Job>> {
    Json(app.scheduler.job(id).await.ok().flatten().map(Into::into))
}

/// One job.
#[utoipa::path(get, path = "/api/jobs/{id}", params(Id), responses((status = 200, description = "The job.", body = Job)))]
async fn read(app: Shared, Path(Id { id }): Path<Id>) -> Answer<Json<Job>> {
    Ok(Json(app.job(&id).await?.into()))
}

/// Changes the keys that are given, all or none. Null takes a key of the trigger away.
#[utoipa::path(patch, path = "/api/jobs/{id}", params(Id), request_body = Option<Patch>, responses((status = 200, description = "The job, or null if it has already run its last slot.", body = Option<Job>)))]
async fn update(app: Shared, Path(Id { id }): Path<Id>, body: Bytes) -> Answer<Json<Option<Job>>> {
    let (job, Patch { data, paused, keys }) = (app.job(&id).await?, Patch::read(json(&body)?)?);
    let update = job_keys::patch_trigger(job_keys::update(&keys)?, &job, &keys)?;
    let update = paused.into_iter().fold(update, crate::Update::paused);
    app.scheduler.update(&id, data.iter().fold(update, crate::Update::data)).await?;
    Ok(as_it_stands(&app, &id).await)
}

/// Removes the job. A run in progress goes on.
#[utoipa::path(delete, path = "/api/jobs/{id}", params(Id), responses((status = 204, description = "Removed.")))]
async fn delete(app: Shared, Path(Id { id }): Path<Id>) -> Answer<StatusCode> {
    Ok(app.scheduler.remove(id).await.map(|()| StatusCode::NO_CONTENT)?)
}

/// No slot starts until it is resumed.
#[utoipa::path(post, path = "/api/jobs/{id}/pause", params(Id), responses((status = 204, description = "Paused.")))]
async fn pause(app: Shared, Path(Id { id }): Path<Id>) -> Answer<StatusCode> {
    Ok(app.scheduler.pause(id).await.map(|()| StatusCode::NO_CONTENT)?)
}

/// Goes on from now, with no backlog.
#[utoipa::path(post, path = "/api/jobs/{id}/resume", params(Id), responses((status = 204, description = "Resumed.")))]
async fn resume(app: Shared, Path(Id { id }): Path<Id>) -> Answer<StatusCode> {
    Ok(app.scheduler.resume(id).await.map(|()| StatusCode::NO_CONTENT)?)
}

/// Tells the runs in progress to stop, and drops waiting retries.
#[utoipa::path(post, path = "/api/jobs/{id}/cancel", params(Id), responses((status = 202, description = "Told.")))]
async fn cancel(app: Shared, Path(Id { id }): Path<Id>) -> Answer<StatusCode> {
    Ok(app.scheduler.cancel(id).await.map(|()| StatusCode::ACCEPTED)?)
}

/// Asks for a run, whatever the schedule or a pause says. The slot may be in the body or the query.
#[utoipa::path(post, path = "/api/jobs/{id}/run", params(Id, Slot), request_body = Option<Slot>, responses((status = 202, description = "Asked for.")))]
async fn run(
    app: Shared,
    Path(Id { id }): Path<Id>,
    Query(query): Query<Slot>,
    body: Bytes,
) -> Answer<StatusCode> {
    // An offset's `+` that was not percent-encoded arrives as a space.
    let in_query = query.slot.map(|slot| if slot.contains('T') { slot.replace(' ', "+") } else { slot });
    let slot = json::<Slot>(&body)?.slot.or(in_query).map(|slot| Value::from(slot).time());
    match slot.transpose().map_err(|problem| Problem::invalid(format!("`slot`: {problem}")))? {
        Some(slot) => app.scheduler.run_for(id, slot).await?,
        None => app.scheduler.run_now(id).await?,
    }
    Ok(StatusCode::ACCEPTED)
}

/// The job's history, newest first. It outlives the job.
#[utoipa::path(get, path = "/api/jobs/{id}/runs", params(Id, Limit), responses((status = 200, description = "The runs.", body = Runs)))]
async fn runs(app: Shared, Path(Id { id }): Path<Id>, Query(limit): Query<Limit>) -> Answer<Json<Runs>> {
    let runs = app.scheduler.history(&id, limit.get()?.max(1)).await?;
    if runs.is_empty() {
        app.job(&id).await?;
    }
    Ok(Json(Runs { runs: runs.into_iter().map(Into::into).collect() }))
}

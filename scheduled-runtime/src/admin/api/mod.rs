//! The JSON API, and the spec that is made from it.

#[cfg(feature = "batch")]
mod batch;
mod bodies;
mod jobs;
mod views;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::Query,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use scheduled_cron::keys::Key;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use utoipa::{
    IntoParams, OpenApi, ToSchema,
    openapi::{
        self, ContentBuilder, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    App, Shared, job_keys,
    paths::Base,
    problem::{Answer, Problem},
};

#[derive(OpenApi)]
#[openapi(info(title = "scheduled", description = "Jobs, their runs, and batch executions."), components(schemas(Problem)), security(("token" = [])))]
struct Spec;

/// Any guarded route can refuse in these ways.
const REFUSALS: [(&str, &str); 9] = [
    ("400", "The path, the query or the JSON is malformed."),
    ("401", "The token is missing or wrong."),
    ("403", "The request came from another site."),
    ("404", "There is no such job or execution."),
    ("408", "The request took too long."),
    ("409", "The id is taken, or the job is running or complete."),
    ("413", "The body is over 2 MiB."),
    ("422", "A value is wrong. The error says which, and what to write."),
    ("503", "The scheduler is shutting down, or its store does not answer."),
];

pub(super) fn routes() -> Router<Arc<App>> {
    let api = OpenApiRouter::with_openapi(Spec::openapi())
        .merge(jobs::routes())
        .routes(routes!(cron))
        .routes(routes!(nodes))
        .routes(routes!(metrics))
        .routes(routes!(health));
    #[cfg(feature = "batch")]
    let api = api.merge(batch::routes());
    let (router, mut spec) = api.split_for_parts();
    spec.components
        .get_or_insert_default()
        .add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    let guarded = spec.paths.paths.iter_mut().filter(|(path, _)| *path != "/health");
    for operation in guarded
        .flat_map(|(_, item)| [&mut item.get, &mut item.post, &mut item.patch, &mut item.delete])
        .flatten()
    {
        for (status, meaning) in REFUSALS {
            let problem = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
            operation.responses.responses.insert(
                status.to_owned(),
                ResponseBuilder::new()
                    .description(meaning)
                    .content("application/json", problem)
                    .build()
                    .into(),
            );
        }
    }
    let spec = Arc::new(spec);
    let serve_spec = async move |base: Base| {
        let mut spec = openapi::OpenApi::clone(&spec);
        spec.servers = Some(vec![openapi::Server::new(base.home())]);
        Json(spec)
    };
    router.route("/api/openapi.json", get(serve_spec))
}

/// Whatever the `Content-Type`, since `curl -d` sends a form's. No body reads as `{}`.
fn json<T: DeserializeOwned>(body: &[u8]) -> Answer<T> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii();
    let malformed = |error| {
        Problem::new(StatusCode::BAD_REQUEST, "malformed", format!("the body is not valid JSON: {error}"))
    };
    let value: serde_json::Value =
        serde_json::from_slice(if body.is_empty() { b"{}" } else { body }).map_err(malformed)?;
    if !value.is_object() {
        return Err(Problem::invalid("the body must be a JSON object"));
    }
    serde_path_to_error::deserialize(value).map_err(|error| Problem::invalid(error.to_string()))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct CronQuery {
    /// The expression.
    #[param(example = "0 15 10 ? * FRIL")]
    expr: String,
    /// Default: the scheduler's.
    zone: Option<String>,
    /// `spring`, `quartz` or `unix`. Default: automatic.
    dialect: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Explanation {
    description: String,
    /// Up to five.
    #[schema(value_type = Vec<String>)]
    next: Vec<jiff::Timestamp>,
}

/// A cron expression in words, with its next firings.
#[utoipa::path(get, path = "/api/cron", params(CronQuery), responses((status = 200, description = "What it means.", body = Explanation)))]
async fn cron(app: Shared, Query(query): Query<CronQuery>) -> Answer<Json<Explanation>> {
    let optional = |text: Option<String>| text.filter(|text| !text.is_empty()).map(Into::into);
    let trigger = job_keys::trigger(&vec![
        (Key::Cron, Some(query.expr.into())),
        (Key::Zone, optional(query.zone)),
        (Key::Dialect, optional(query.dialect)),
    ])?;
    Ok(Json(Explanation {
        description: trigger.to_string(),
        next: trigger.slots(jiff::Timestamp::now(), app.scheduler.zone()).take(5).collect(),
    }))
}

/// The processes on the store.
#[utoipa::path(get, path = "/api/nodes", responses((status = 200, description = "The nodes; none without a store.", body = views::Nodes)))]
async fn nodes(app: Shared) -> Answer<Json<views::Nodes>> {
    Ok(Json(views::Nodes { nodes: app.scheduler.nodes().await?.into_iter().map(Into::into).collect() }))
}

/// This node's figures.
#[utoipa::path(get, path = "/metrics", responses((status = 200, description = "Prometheus text.", body = String, content_type = "text/plain")))]
async fn metrics(app: Shared) -> impl IntoResponse {
    (
        [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
        app.metrics.text(app.scheduler.is_healthy()),
    )
}

/// Whether the scheduler and its store are up. It needs no token.
#[utoipa::path(get, path = "/health", security(()), responses((status = 200, description = "Up."), (status = 503, description = "Down.")))]
async fn health(app: Shared) -> StatusCode {
    if app.scheduler.is_healthy() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
}

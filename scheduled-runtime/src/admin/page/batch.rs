//! Batch executions.

use askama::Template;
use axum::{
    Form,
    extract::Query,
    response::{Redirect, Response},
};
use serde::Deserialize;

use super::{Frame, html};
use crate::{
    admin::{Shared, problem::Answer},
    batch::{Execution, SkippedItem, Status},
};

const PAGE: usize = 50;

#[derive(Deserialize)]
pub(super) struct Before {
    before: Option<i64>,
}

#[derive(Template)]
#[template(path = "executions.html")]
struct Executions {
    frame: Frame,
    executions: Vec<Execution>,
}

pub(super) async fn list(app: Shared, frame: Frame, Query(page): Query<Before>) -> Answer<Response> {
    Ok(html(&Executions {
        frame,
        executions: app.scheduler.batch().executions(None, page.before, PAGE).await?,
    }))
}

#[derive(Deserialize)]
pub(super) struct Id {
    id: i64,
    #[serde(default)]
    from: u32,
}

#[derive(Template)]
#[template(path = "execution.html")]
struct One {
    frame: Frame,
    execution: Execution,
    skipped: Vec<SkippedItem>,
    next_from: usize,
}

pub(super) async fn one(app: Shared, frame: Frame, Query(Id { id, from }): Query<Id>) -> Answer<Response> {
    let skipped = app.scheduler.batch().skipped_items(id, from as usize, PAGE).await?;
    Ok(html(&One { frame, execution: app.execution(id).await?, skipped, next_from: from as usize + PAGE }))
}

#[derive(Deserialize)]
#[serde(tag = "verb", rename_all = "snake_case")]
pub(super) enum Action {
    Stop,
    Restart,
}

pub(super) async fn act(
    app: Shared,
    frame: Frame,
    Query(Id { id, .. }): Query<Id>,
    Form(action): Form<Action>,
) -> Answer<Redirect> {
    let shown = match action {
        Action::Stop => app.scheduler.batch().stop(id).await.map(|()| id)?,
        Action::Restart => app.restart(id).await?.id,
    };
    Ok(Redirect::to(&frame.link("/execution", &shown.to_string())))
}

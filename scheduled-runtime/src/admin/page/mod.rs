//! The page: HTML made on the server, which works without its one script.

#[cfg(feature = "batch")]
mod batch;
mod form;
mod frame;
mod jobs;
mod nodes;
mod timeline;

use std::sync::Arc;

use askama::Template;
use axum::{
    Form, Router,
    http::{HeaderMap, StatusCode, header},
    response::{Html, IntoResponse, Redirect, Response},
    routing::{get, post},
};
use serde::Deserialize;

use self::frame::Frame;
use super::{App, Shared, paths::Base, problem::Problem};

pub(super) fn routes() -> Router<Arc<App>> {
    let asset =
        |kind: &'static str, text: &'static str| get(async move || ([(header::CONTENT_TYPE, kind)], text));
    let routes = Router::new()
        .route("/", get(jobs::list))
        .route("/job", get(jobs::one).post(jobs::act))
        .route("/new", get(form::blank).post(form::submit))
        .route("/edit", get(form::filled).post(form::submit))
        .route("/timeline", get(timeline::show))
        .route("/nodes", get(nodes::show))
        .route("/sign-in", get(async |base: Base| Redirect::to(base.home())).post(sign_in))
        .route("/sign-out", post(sign_out))
        .route("/style.css", asset("text/css; charset=utf-8", include_str!("../assets/style.css")))
        .route("/page.js", asset("text/javascript; charset=utf-8", include_str!("../assets/page.js")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("../assets/icon.svg")));
    #[cfg(feature = "batch")]
    let routes =
        routes.route("/batch", get(batch::list)).route("/execution", get(batch::one).post(batch::act));
    routes
}

fn html(page: &impl Template) -> Response {
    page.render().map(Html).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR).into_response()
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn {
    frame: Frame,
    was_wrong: bool,
}

#[derive(Template)]
#[template(path = "refusal.html")]
struct Refusal<'a> {
    frame: Frame,
    error: &'a str,
}

pub(super) fn refusal(problem: &Problem, base: Base) -> Response {
    match problem.status {
        StatusCode::UNAUTHORIZED => html(&SignIn { frame: Frame::bare(base), was_wrong: false }),
        _ => html(&Refusal { frame: Frame::bare(base), error: &problem.error }),
    }
}

#[derive(Deserialize)]
struct Credentials {
    token: String,
}

async fn sign_in(app: Shared, base: Base, headers: HeaderMap, Form(given): Form<Credentials>) -> Response {
    if app.token.matches(given.token.as_bytes()) {
        ([(header::SET_COOKIE, app.token.cookie(true, &base, &headers))], Redirect::to(base.home()))
            .into_response()
    } else {
        (StatusCode::UNAUTHORIZED, html(&SignIn { frame: Frame::bare(base), was_wrong: true }))
            .into_response()
    }
}

async fn sign_out(app: Shared, base: Base, headers: HeaderMap) -> impl IntoResponse {
    ([(header::SET_COOKIE, app.token.cookie(false, &base, &headers))], Redirect::to(base.home()))
}

//! An HTTP API and a page for operators. This needs the `admin` feature.
//!
//! The settings `admin.listen` and `admin.token` serve them on a port of their own. [`router`] puts
//! them in your own `axum` app.

mod api;
mod finish;
mod guard;
mod job_keys;
mod metrics;
mod page;
mod paths;
mod problem;
mod server;

use std::{sync::Arc, time::Duration};

use axum::{Router, extract::DefaultBodyLimit, http::StatusCode, middleware};
use tower_http::{csrf::CsrfLayer, timeout::TimeoutLayer};

pub(crate) use self::server::Server;
use crate::{Error, JobStatus, Result, Scheduler};

struct App {
    scheduler: Scheduler,
    token: guard::Token,
    metrics: Arc<metrics::Metrics>,
}

impl App {
    async fn job(&self, id: &str) -> problem::Answer<JobStatus> {
        Ok(self.scheduler.job(id).await?.ok_or_else(|| Error::unknown_job(id))?)
    }
}

#[cfg(feature = "batch")]
impl App {
    async fn execution(&self, id: i64) -> problem::Answer<crate::batch::Execution> {
        Ok(self.scheduler.batch().execution(id).await?.ok_or_else(|| Error::unknown_execution(id))?)
    }

    async fn restart(&self, id: i64) -> problem::Answer<crate::batch::Execution> {
        let old = self.execution(id).await?;
        Ok(self.scheduler.batch().start(&old.job, old.parameters).await?)
    }
}

type Shared = axum::extract::State<Arc<App>>;

/// The API and the page, to serve as they are or under a prefix. Call it once for a scheduler.
///
/// ```standalone_crate
/// use scheduled_runtime::{Scheduler, admin};
///
/// let scheduler = Scheduler::builder().start()?;
/// # let token = "at least sixteen characters";
/// let app: axum::Router = axum::Router::new().nest("/ops", admin::router(&scheduler, token)?);
/// # Ok::<(), scheduled_runtime::Error>(())
/// ```
///
/// # Errors
///
/// If the token has fewer than 16 characters.
pub fn router<S: Clone + Send + Sync + 'static>(scheduler: &Scheduler, token: &str) -> Result<Router<S>> {
    let app = Arc::new(App {
        scheduler: scheduler.clone(),
        token: guard::Token::new(token)?,
        metrics: Arc::default(),
    });
    scheduler.add_listener(metrics::Counter::new(&app.metrics, scheduler));
    let routes = api::routes()
        .merge(page::routes())
        .fallback(async || {
            problem::Problem::new(
                StatusCode::NOT_FOUND,
                "not_found",
                "there is nothing at this path; an id must be percent-encoded",
            )
        })
        .layer(middleware::from_fn_with_state(Arc::clone(&app), guard::admit))
        .layer(CsrfLayer::new())
        .layer(DefaultBodyLimit::max(guard::MAX_BODY_BYTES))
        .layer(TimeoutLayer::with_status_code(StatusCode::REQUEST_TIMEOUT, Duration::from_secs(40)))
        .layer(middleware::from_fn(finish::finish));
    Ok(routes.with_state(app))
}

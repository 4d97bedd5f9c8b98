//! The scheduler beside your own server. They share one runtime, one state and one shutdown.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use axum::{
    Router,
    routing::{get, post},
};
use scheduled_runtime::{Scheduler, State, scheduled};

#[derive(Clone, Default)]
struct Rates {
    version: Arc<AtomicU64>,
}

#[scheduled(fixed_delay = "1m")]
async fn refresh(rates: State<Rates>) {
    println!("rates are at version {}", rates.version.fetch_add(1, Ordering::Relaxed) + 1);
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let rates = Rates::default();
    let scheduler = Scheduler::builder().state(rates.clone()).start()?;
    scheduler.shutdown_on_signal()?;

    let refresher = scheduler.clone();
    let app = Router::new()
        .route("/version", get(async move || rates.version.load(Ordering::Relaxed).to_string()))
        .route(
            "/refresh",
            post(async move || {
                refresher
                    .run_now("refresh")
                    .await
                    .map_err(|error| (axum::http::StatusCode::CONFLICT, error.to_string()))
            }),
        );

    let listener =
        tokio::net::TcpListener::bind(std::env::var("LISTEN").unwrap_or("127.0.0.1:3000".into())).await?;
    println!("listening on http://{}", listener.local_addr()?);
    let stopped = scheduler.stopped();
    axum::serve(listener, app).with_graceful_shutdown(async { drop(stopped.await) }).await?;
    Ok(())
}

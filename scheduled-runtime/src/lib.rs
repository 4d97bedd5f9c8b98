//! Runs functions on cron schedules and intervals.
//!
//! ```no_run
//! use scheduled_runtime::{run_scheduled, scheduled};
//!
//! #[scheduled(cron = "0 0 9 * * MON-FRI", zone = "Asia/Seoul")]
//! fn settle() -> std::io::Result<()> {
//!     Ok(())
//! }
//!
//! #[scheduled(fixed_delay_ms = 1000, async)]
//! fn poll() {}
//!
//! fn main() -> scheduled_runtime::Result<()> {
//!     run_scheduled()
//! }
//! ```
//!
//! [`#[scheduled]`](macro@scheduled) lists the keys, [`Builder`] the settings, and [`Scheduler`] the
//! calls that add and control jobs while the program runs. [`Simulation`] tests a week of
//! schedule in milliseconds.
//!
//! No Cargo feature is on by default: `sqlite`, `postgres` and `mysql` add a store, `batch`
//! restartable batch jobs, `admin` an HTTP API and a page, and `metrics` figures for that crate.

#[cfg(feature = "admin")]
pub mod admin;
#[cfg(feature = "batch")]
pub mod batch;
mod builder;
mod config;
mod context;
mod data;
mod engine;
mod error;
mod executor;
mod handler;
mod job;
mod listener;
mod log;
#[cfg(feature = "metrics")]
mod metrics;
mod options;
mod registry;
mod reply;
mod run;
mod scheduler;
mod simulation;
#[cfg(store)]
mod sql;
#[cfg(any(store, feature = "batch"))]
mod sql_value;
mod startup;
mod state;
mod status;
#[cfg(store)]
mod store;
mod system;
mod time;
mod trigger;
mod update;

pub use jiff;
pub use scheduled_cron::keys::Misfire;
/// Makes a function a job.
///
/// The function is a free `fn` or `async fn`, and stays callable as it was. It may take a
/// [`Context`] and any number of [`State<T>`](State), and returns a [`JobResult`]. Several
/// attributes on one function make one job with several triggers.
///
/// ```
/// use scheduled_runtime::{Context, scheduled};
///
/// #[scheduled(cron = "${REPORT_CRON:0 0 9 * * MON-FRI}", zone = "Europe/Berlin", retries = 3)]
/// #[scheduled(cron = "0 0 12 L * *", zone = "Europe/Berlin")]
/// async fn report(context: Context) -> std::io::Result<()> {
///     println!("the report for {}", context.scheduled_at());
///     Ok(())
/// }
/// ```
///
#[doc = include_str!("keys.md")]
pub use scheduled_macros::scheduled;

pub use self::{
    builder::{Builder, Zone},
    context::Context,
    error::{Error, ErrorKind, Result},
    handler::JobResult,
    job::Job,
    listener::Listener,
    reply::Reply,
    run::{Failure, Outcome, Run, Skip, SkipReason},
    scheduler::Scheduler,
    simulation::Simulation,
    startup::{run_scheduled, run_scheduled_async},
    state::State,
    status::{Activity, JobPage, JobQuery, JobStatus, Node, RunInProgress},
    trigger::Trigger,
    update::Update,
};

#[cfg(store)]
pub use self::sql::{Backend, schema_sql};

/// Cron expressions on their own: parsing, the next firing, and a description.
pub mod cron {
    pub use scheduled_cron::{Cron, CronError, Dialect, Firings};
}

/// What the attribute's output calls.
#[doc(hidden)]
pub mod __private {
    pub use inventory::submit;
    pub use scheduled_cron::keys::Key;

    pub use crate::{
        handler::Handler,
        registry::{Declaration, Literal},
        state::parameter,
    };
}

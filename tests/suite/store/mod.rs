//! One conformance suite, run on each real database.

mod calls;
mod cluster;
#[cfg(any(feature = "postgres", feature = "mysql"))]
mod outages;
mod schema;
#[cfg(all(feature = "postgres", feature = "mysql", feature = "admin", feature = "batch"))]
mod soak;

use scheduled_runtime::{JobStatus, Run, Scheduler};

use crate::support::{
    database::Database,
    eventually,
    process::{Process, example},
};

fn status(scheduler: &Scheduler, id: &str) -> JobStatus {
    scheduler.job(id).wait().unwrap().unwrap()
}

/// Oldest first.
fn history(scheduler: &Scheduler, id: &str) -> Vec<Run> {
    scheduler.history(id, 1000).wait().unwrap().into_iter().rev().collect()
}

#[track_caller]
fn wait_for_runs(scheduler: &Scheduler, id: &str, count: usize) -> Vec<Run> {
    eventually(|| history(scheduler, id).len() >= count);
    history(scheduler, id)
}

fn outcomes(runs: &[Run]) -> Vec<(u32, &'static str)> {
    runs.iter().map(|run| (run.attempt, run.outcome.as_str())).collect()
}

pub fn node_command(url: &str, jobs: &[&str]) -> std::process::Command {
    let mut command = example("test_node");
    command.args(jobs).env("SCHEDULED_STORE", url).env("SCHEDULED_LEASE", "2s");
    command
}

fn node(database: &Database, jobs: &[&str]) -> Process {
    Process::start(&mut node_command(&database.url, jobs))
}

/// The slot and attempt of each line that starts with `prefix`, sorted.
fn printed(nodes: &[Process], prefix: &str) -> Vec<(i64, u32)> {
    let lines = nodes.iter().flat_map(|node| node.lines_with(prefix));
    let parse = |line: String| {
        let (slot, attempt) = line.strip_prefix(prefix)?.trim().split_once(' ')?;
        Some((slot.parse().ok()?, attempt.parse().ok()?))
    };
    let mut runs: Vec<_> = lines.filter_map(parse).collect();
    runs.sort_unstable();
    runs
}

//! The limit: SQL alone that claims 100 rows, completes them and writes their history.

use std::time::Instant;

use anyhow::{Result, ensure};
use sqlx::Row;

use crate::database::Session;

/// Runs a second.
pub fn throughput(kind: &str, url: &str, jobs: usize, clients: usize) -> Result<f64> {
    let mut session = Session::open(url)?;
    session.run(
        "CREATE TABLE jobs (id BIGINT PRIMARY KEY, due_at BIGINT NOT NULL, owner BIGINT); CREATE INDEX jobs_due ON jobs (due_at);
         CREATE TABLE runs (job_id BIGINT, finished_at BIGINT, outcome VARCHAR(20), PRIMARY KEY (job_id, finished_at))",
    )?;
    for ids in Vec::from_iter(0..jobs).chunks(5000) {
        session.run(&format!(
            "INSERT INTO jobs VALUES {}",
            ids.iter().map(|id| format!("({id}, 0, NULL)")).collect::<Vec<_>>().join(",")
        ))?;
    }
    if kind == "postgres" {
        session.run("ANALYZE; SET enable_seqscan = off")?;
    }
    let sessions = (0..clients).map(|_| Session::open(url)).collect::<Result<Vec<_>>>()?;
    let start = Instant::now();
    std::thread::scope(|scope| {
        let clients: Vec<_> =
            sessions.into_iter().map(|session| scope.spawn(move || drain(kind, session))).collect();
        clients.into_iter().try_for_each(|client| client.join().expect("no panic"))
    })?;
    let rate = jobs as f64 / start.elapsed().as_secs_f64();
    ensure!(session.number("SELECT COUNT(*) FROM runs")? == jobs as i64);
    Ok(rate)
}

fn drain(kind: &str, mut session: Session) -> Result<()> {
    const DUE: &str = "SELECT id FROM jobs WHERE due_at <= 0 ORDER BY due_at LIMIT 100";
    const CLAIM: &str = "UPDATE jobs SET owner = 1, due_at = 15 WHERE id IN";
    if kind == "postgres" {
        session.run("SET enable_seqscan = off; SET enable_bitmapscan = off")?;
    }
    loop {
        let claimed = session.run(&match kind {
            "postgres" => format!("{CLAIM} ({DUE} FOR UPDATE SKIP LOCKED) RETURNING id"),
            "sqlite" => format!("{CLAIM} ({DUE}) RETURNING id"),
            _ => format!("BEGIN; {DUE} FOR UPDATE SKIP LOCKED"),
        })?;
        let ids = claimed.iter().map(|row| row.get::<i64, _>(0).to_string()).collect::<Vec<_>>().join(",");
        if ids.is_empty() {
            return Ok(());
        }
        if kind == "mysql" {
            session.run(&format!("{CLAIM} ({ids}); COMMIT"))?;
        }
        let history = ids.replace(',', ", 1, 'succeeded'), (");
        session.run(&format!("BEGIN; UPDATE jobs SET owner = NULL, due_at = 3600 WHERE id IN ({ids}); INSERT INTO runs VALUES ({history}, 1, 'succeeded'); COMMIT"))?;
    }
}

/// Milliseconds for a statement that does nothing, and for one that commits a change.
pub fn round_trips(url: &str) -> Result<[f64; 2]> {
    let mut session = Session::open(url)?;
    session.run("CREATE TABLE one (value BIGINT); INSERT INTO one VALUES (0)")?;
    let mut median = |sql| {
        let mut times = Vec::new();
        for _ in 0..40 {
            // From idle, as the scheduler's are.
            std::thread::sleep(std::time::Duration::from_millis(20));
            let start = Instant::now();
            session.run(sql)?;
            times.push(start.elapsed().as_secs_f64() * 1e3);
        }
        anyhow::Ok(crate::harness::percentile(&mut times, 50))
    };
    Ok([median("SELECT 1")?, median("UPDATE one SET value = value + 1")?])
}

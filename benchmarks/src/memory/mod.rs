//! Schedulers with no store: lateness, CPU, memory and idleness.

mod probe;
mod sides;

use std::{
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};

use crate::harness::{self, Figures, Side, at_least, at_most, percentile, status_field};

const MEDIAN: &str = "median ms late";
const P99: &str = "p99 ms late";
const CPU: &str = "µs CPU a firing";
const DELIVERED: &str = "% delivered";
const JDK: &str = "JDK executor";
const PEERS: [&str; 5] = ["tokio task", "tokio task, one worker", "tokio-cron-scheduler", "apalis-cron", JDK];

fn firings(sides: &[&str], jobs: &str, kind: &str, seconds: &str) -> Result<Vec<Side>> {
    let sides = harness::compare(sides, |side| match side {
        JDK => {
            let mut java = Command::new("java");
            java.args([concat!(env!("CARGO_MANIFEST_DIR"), "/java/Executor.java"), jobs, seconds]);
            java
        }
        "scheduled+metrics" => {
            let mut cargo = harness::cargo(env!("CARGO_MANIFEST_DIR"));
            cargo.args([
                "run",
                "--release",
                "--features",
                "metrics",
                "--bin",
                "with-metrics",
                side,
                jobs,
                kind,
                seconds,
            ]);
            cargo
        }
        _ => harness::own_program(&["firings", side, jobs, kind, seconds]),
    })?;
    harness::table(
        &format!("{jobs} jobs a second, {kind} expressions"),
        &sides,
        &[MEDIAN, P99, CPU, DELIVERED],
    );
    Ok(sides)
}

/// A side that drops firings has not won.
fn best(peers: &[Side], figure: &str) -> f64 {
    let complete = peers.iter().filter(|peer| peer.get(DELIVERED).median > 99.0);
    complete.map(|peer| peer.get(figure).median).fold(f64::MAX, f64::min)
}

pub fn single() -> Result<()> {
    let sides = firings(&["scheduled", "bare thread", "tokio task", "apalis-cron", JDK], "1", "shared", "9")?;
    at_most(
        "median lateness over the bare thread's",
        sides[0].get(MEDIAN).median / sides[1].get(MEDIAN).median,
        1.1,
    );
    Ok(())
}

pub fn burst() -> Result<()> {
    // The JDK's executor has no cron, so it has no expressions to differ.
    for (kind, peers, target) in [("shared", &PEERS[..], 4.0), ("different", &PEERS[..2], 2.0)] {
        let sides = firings(&[&["scheduled", "bare thread"], peers].concat(), "10000", kind, "5")?;
        for figure in [P99, CPU] {
            at_least(
                &format!("{figure}, best peer over ours"),
                best(&sides[2..], figure) / sides[0].get(figure).median,
                target,
            );
        }
        println!();
    }
    Ok(())
}

pub fn wide() -> Result<()> {
    let variations = [
        "",
        "+rate",
        "+delay",
        "+zones",
        "+async fn",
        "+pool",
        "+async",
        "+async+async fn",
        "+listener",
        "+tracing",
        "+metrics",
    ];
    let sides: Vec<String> = variations.iter().map(|variation| format!("scheduled{variation}")).collect();
    let sides: Vec<&str> = sides.iter().map(String::as_str).chain(PEERS[..2].iter().copied()).collect();
    firings(&sides, "10000", "shared", "3")?;
    firings(&["scheduled", PEERS[0], PEERS[1]], "100000", "shared", "3").map(drop)
}

pub fn footprint() -> Result<()> {
    for kind in ["yearly", "different"] {
        let sides = harness::compare(&["scheduled", PEERS[0]], |side| {
            harness::own_program(&["footprint", side, kind])
        })?;
        harness::table(&format!("100,000 jobs, {kind} expressions"), &sides, &["bytes a job", "ms to add"]);
        let ratio = |figure| sides[1].get(figure).median / sides[0].get(figure).median;
        at_least("memory, the peer's over ours", ratio("bytes a job"), 3.0);
        at_least("time to add, the peer's over ours", ratio("ms to add"), 2.0);
        println!();
    }
    Ok(())
}

pub fn idle() -> Result<()> {
    let sides = harness::compare(&["scheduled", PEERS[0]], |side| harness::own_program(&["idle", side]))?;
    harness::table("idle for 10 s", &sides, &["wake-ups"]);
    at_most("wake-ups", sides[0].get("wake-ups").median, 1.0);
    Ok(())
}

fn expressions(kind: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| sides::expression(kind, number)).collect()
}

pub fn measure_firings(arguments: &[&str]) -> Result<Figures> {
    let [side, jobs, kind, seconds] = *arguments else {
        bail!("expected a side, a count, a kind and seconds")
    };
    let (jobs, seconds): (usize, usize) = (jobs.parse()?, seconds.parse()?);
    sides::start(side, &expressions(kind, jobs))?;
    let room = probe::room(2 * jobs * seconds);
    // Two seconds warm up, and the window opens and closes between bursts.
    sleep(probe::until_next_second() + Duration::from_millis(1900));
    probe::begin(room);
    let cpu_before = harness::cpu_time();
    sleep(Duration::from_secs(seconds as u64));
    let cpu = harness::cpu_time() - cpu_before;
    let mut lateness = probe::lateness_in_millis();
    Ok(harness::figures([
        (MEDIAN, percentile(&mut lateness, 50)),
        (P99, percentile(&mut lateness, 99)),
        (CPU, cpu.as_secs_f64() * 1e6 / lateness.len().max(1) as f64),
        (DELIVERED, 100.0 * lateness.len() as f64 / (jobs * seconds) as f64),
    ]))
}

pub fn measure_footprint(arguments: &[&str]) -> Result<Figures> {
    const JOBS: usize = 100_000;
    let [side, kind] = *arguments else { bail!("expected a side and a kind") };
    let expressions = expressions(kind, JOBS);
    let resident = || status_field("/proc/self/status", "RssAnon");
    let (before, start) = (resident()?, Instant::now());
    sides::start(side, &expressions)?;
    let time = start.elapsed();
    sleep(Duration::from_millis(1500));
    Ok(harness::figures([
        ("bytes a job", (resident()? - before) * 1024.0 / JOBS as f64),
        ("ms to add", time.as_secs_f64() * 1e3),
    ]))
}

pub fn measure_idle(arguments: &[&str]) -> Result<Figures> {
    let [side] = *arguments else { bail!("expected a side") };
    sides::start(side, &expressions("yearly", 100))?;
    let switches = || -> Result<f64> {
        let others = std::fs::read_dir("/proc/self/task")?
            .flatten()
            .filter(|task| task.file_name() != *std::process::id().to_string());
        others.map(|task| status_field(task.path().join("status"), "voluntary_ctxt_switches")).sum()
    };
    sleep(Duration::from_secs(1));
    let before = switches()?;
    sleep(Duration::from_secs(10));
    Ok(harness::figures([("wake-ups", switches()? - before)]))
}

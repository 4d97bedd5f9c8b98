//! Stored jobs, beside clustered Quartz and bare SQL.

mod bare;
mod ours;

use std::process::Command;

use anyhow::{Result, bail};

use crate::{
    database,
    harness::{self, Figures, Side, at_least, at_most},
};
pub use ours::hold_a_run;

const RUNS: &str = "runs a second";
const ADDS: &str = "adds a second";

fn command(kind: &str, side: &str) -> Command {
    let Some(threads_and_batch) = side.strip_prefix("Quartz ") else {
        return harness::own_program(&["store", kind, side]);
    };
    database::fresh(kind).expect("an empty database");
    let jars = ["quartz2", "postgresql", "c3p0", "slf4j-api", "slf4j-nop"]
        .map(|jar| format!("/usr/share/java/{jar}.jar"));
    let mut java = Command::new("java");
    java.args(["-cp", &jars.join(":"), concat!(env!("CARGO_MANIFEST_DIR"), "/java/Quartz.java")])
        .args(threads_and_batch.split('×'));
    java
}

fn measure_sides(kind: &str, sides: &[&str], figures: &[&str]) -> Result<Vec<Side>> {
    let sides = harness::compare(sides, |side| command(kind, side))?;
    harness::table(kind, &sides, figures);
    Ok(sides)
}

pub fn throughput() -> Result<()> {
    for kind in database::ALL {
        let count = if kind == "postgres" {
            7
        } else if kind == "mysql" {
            4
        } else {
            3
        };
        let names = [
            "async",
            "three nodes",
            "bare SQL",
            "bare SQL, two clients",
            "pool of 10",
            "Quartz 100×100",
            "Quartz 10×1",
        ];
        let sides = measure_sides(kind, &names[..count], &[RUNS])?;
        let rate = |index: usize| sides.get(index).map_or(0.0, |side| side.get(RUNS).median);
        at_least("share of the best bare SQL", rate(0) / rate(2).max(rate(3)), 0.6);
        at_least("three nodes over one", rate(1) / rate(0), 1.0);
        println!("- the least share of one of the three: {}", sides[1].get("least share"));
        if kind == "postgres" {
            at_least("`async` over Quartz", rate(0) / rate(5), 30.0);
            at_least("a pool of 10 over Quartz", rate(4) / rate(6), 10.0);
            let adding = measure_sides(kind, &["add", "add_all"], &[ADDS])?;
            let quartz = sides[5].get(ADDS);
            println!("- Quartz adds a second: {quartz}");
            at_least("`add` over Quartz", adding[0].get(ADDS).median / quartz.median, 2.0);
            at_least("`add_all` over Quartz", adding[1].get(ADDS).median / quartz.median, 30.0);
        }
        println!();
    }
    Ok(())
}

pub fn scale() -> Result<()> {
    for kind in database::ALL {
        let sides = measure_sides(kind, &["10000 stored", "1000000 stored"], &[RUNS])?;
        at_most(
            "time of a claim, large over small",
            sides[0].get(RUNS).median / sides[1].get(RUNS).median,
            1.5,
        );
        println!();
    }
    Ok(())
}

pub fn latency() -> Result<()> {
    let figures = [
        "ms late",
        "ms after an edit elsewhere",
        "ms a round trip",
        "ms a round trip that commits",
        "s to take over",
    ];
    for kind in database::ALL {
        let side = measure_sides(kind, &["idle"], &figures)?.remove(0);
        let value = |index: usize| side.get(figures[index]).median;
        if kind == "postgres" {
            at_most("lateness in round trips", value(0) / value(2), 10.0);
            at_most("an edit elsewhere in round trips", value(1) / value(2), 10.0);
        }
        at_most("takeover less the lease, in seconds", value(4) - ours::LEASE.as_secs_f64(), 1.0);
        println!();
    }
    Ok(())
}

pub fn measure(arguments: &[&str]) -> Result<Figures> {
    const JOBS: usize = 50_000;
    let [kind, side] = *arguments else { bail!("expected a database and a side") };
    let url = database::fresh(kind)?;
    let run = |handler, nodes, due, idle| {
        ours::throughput(&url, handler, nodes, due, idle)
            .map(|(rate, least)| harness::figures([(RUNS, rate), ("least share", least)]))
    };
    match side {
        "async" => run("overlapping", 1, JOBS, 0),
        "three nodes" => run("overlapping", 3, JOBS, 0),
        "pool of 10" => run("plain", 1, JOBS / 5, 0),
        "10000 stored" => run("overlapping", 1, 10_000, 0),
        "1000000 stored" => run("overlapping", 1, 10_000, 990_000),
        "bare SQL" => Ok(harness::figures([(RUNS, bare::throughput(kind, &url, JOBS, 1)?)])),
        "bare SQL, two clients" => Ok(harness::figures([(RUNS, bare::throughput(kind, &url, JOBS, 2)?)])),
        "add" | "add_all" => Ok(harness::figures([(ADDS, ours::adding(&url, side == "add_all")?)])),
        _ => {
            let ([late, edit], [trip, commit]) = (ours::lateness(&url)?, bare::round_trips(&url)?);
            let takeover = ours::takeover(&url)?;
            Ok(harness::figures([
                ("ms late", late),
                ("ms after an edit elsewhere", edit),
                ("ms a round trip", trip),
                ("ms a round trip that commits", commit),
                ("s to take over", takeover),
            ]))
        }
    }
}

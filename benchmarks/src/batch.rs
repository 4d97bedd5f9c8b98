//! CSV into SQL beside a hand-written loop, and the other readers and writers.

use std::{
    fmt::Write as _,
    io::Write,
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::{Result, bail, ensure};
use scheduled_runtime::{Scheduler, batch::*};
use serde::{Deserialize, Serialize};
use sqlx::{Connection, Executor};

use crate::{
    database::{self, Session},
    harness::{self, Figures, at_least, at_most},
};

const RATE: &str = "rows a second";
const MEMORY: &str = "peak MiB";
const CHUNK: usize = 1000;

#[derive(Clone, Deserialize, Serialize)]
struct Customer {
    id: i64,
    name: String,
    email: String,
    cents: i64,
}

fn input(rows: &str) -> Result<PathBuf> {
    let path = std::env::temp_dir().join(format!("scheduled-benchmark-{rows}.csv"));
    if !path.exists() {
        let mut file = std::io::BufWriter::new(std::fs::File::create(path.with_extension("part"))?);
        writeln!(file, "id,name,email,cents")?;
        (0..rows.parse::<u64>()?).try_for_each(|id| {
            writeln!(file, "{id},\"Kim, Number {id}\",c{id}@example.com,{}", id * 7919 % 100_000)
        })?;
        file.flush()?;
        std::fs::rename(path.with_extension("part"), &path)?;
    }
    Ok(path)
}

fn sizes(kind: &str, sizes: &[&str]) -> Result<()> {
    let mut peaks = Vec::new();
    for rows in sizes {
        input(rows)?;
        let sides = harness::compare(&["scheduled", "hand-written"], |side| {
            harness::own_program(&["batch", kind, rows, side])
        })?;
        harness::table(&format!("{rows} rows into {kind}"), &sides, &[RATE, MEMORY]);
        at_least(
            "share of the hand-written loop",
            sides[0].get(RATE).median / sides[1].get(RATE).median,
            0.9,
        );
        peaks.push(sides[0].get(MEMORY).median);
        println!();
    }
    if let [small, large] = peaks[..] {
        at_most("peak memory, large over small", large / small, 1.1);
        println!();
    }
    Ok(())
}

pub fn small() -> Result<()> {
    database::ALL.iter().try_for_each(|kind| sizes(kind, &["100000"]))?;
    let sides =
        harness::compare(&["postgres"], |kind| harness::own_program(&["batch", kind, "500000", "formats"]))?;
    harness::table("rows a second, checkpoints in", &sides, &sides[0].figure_names().collect::<Vec<_>>());
    Ok(())
}

pub fn large() -> Result<()> {
    database::ALL.iter().try_for_each(|kind| sizes(kind, &["100000", "10000000"]))
}

pub fn measure(arguments: &[&str]) -> Result<Figures> {
    let [kind, rows, side] = *arguments else { bail!("expected a database, a size and a side") };
    let (url, file) = (database::fresh(kind)?, input(rows)?);
    let mut session = Session::open(&url)?;
    session.run("CREATE TABLE customers (id BIGINT PRIMARY KEY, name TEXT NOT NULL, email TEXT NOT NULL, cents BIGINT NOT NULL)")?;
    let rate = |seconds: f64| Ok::<_, anyhow::Error>(rows.parse::<f64>()? / seconds);
    if side == "formats" {
        return ours(&url, &file, true)?
            .into_iter()
            .map(|(step, seconds)| Ok((step, rate(seconds)?)))
            .collect();
    }
    let seconds = if side == "hand-written" {
        database::runtime().block_on(by_hand(kind, &url, &file))?
    } else {
        ours(&url, &file, false)?[0].1
    };
    let peak = harness::status_field("/proc/self/status", "VmHWM")? / 1024.0;
    ensure!(session.number("SELECT COUNT(*) FROM customers")? == rows.parse::<i64>()?);
    Ok(harness::figures([(RATE, rate(seconds)?), (MEMORY, peak)]))
}

/// Each step's name and seconds. The first includes the launch.
fn ours(url: &str, file: &Path, tries_all_formats: bool) -> Result<Vec<(String, f64)>> {
    let folder = tempfile::tempdir()?;
    let (file, json, csv) = (file.to_owned(), folder.path().join("all.jsonl"), folder.path().join("all.csv"));
    let mut job = BatchJob::new("job").chunks("CSV to SQL", move |_| {
        Ok(Chunks::read(CsvReader::<Customer>::new(&file)).write(SqlWriter::new("customers")).size(CHUNK))
    });
    if tries_all_formats {
        let written = json.clone();
        job = job
            .chunks("SQL to JSON Lines", move |_| {
                Ok(Chunks::read(SqlReader::<Customer>::new("SELECT * FROM customers", "id"))
                    .write(JsonLinesWriter::new(&written)))
            })
            .chunks("JSON Lines to CSV", move |_| {
                Ok(Chunks::read(JsonLinesReader::<Customer>::new(&json)).write(CsvWriter::new(&csv)))
            });
    }
    let batch = Scheduler::builder().store(url).batch_job(job).open_batch()?;
    let start = Instant::now();
    let execution = batch.launch("job", Parameters::new()).wait()?;
    let seconds = |step: &StepExecution| match step.finished_at {
        Some(end) if tries_all_formats => end.duration_since(step.started_at).as_secs_f64(),
        _ => start.elapsed().as_secs_f64(),
    };
    Ok(execution.steps.iter().map(|step| (step.name.clone(), seconds(step))).collect())
}

/// `COPY` on PostgreSQL and one prepared insert of many rows on the others, each chunk committing by itself.
async fn by_hand(kind: &str, url: &str, file: &Path) -> Result<f64> {
    let mut rows = csv::Reader::from_path(file)?.into_deserialize::<Customer>();
    let mut next_chunk = || {
        rows.by_ref()
            .take(CHUNK)
            .collect::<Result<Vec<_>, _>>()
            .map(|chunk| Some(chunk).filter(|chunk| !chunk.is_empty()))
    };
    macro_rules! insert_all {
        ($connection:ident) => {{
            let (sql, start) = (
                std::sync::Arc::<str>::from(format!(
                    "INSERT INTO customers VALUES {}",
                    ["(?, ?, ?, ?)"; CHUNK].join(", ")
                )),
                Instant::now(),
            );
            while let Some(chunk) = next_chunk()? {
                let query = sqlx::query(sqlx::AssertSqlSafe(sql.clone()));
                $connection
                    .execute(chunk.into_iter().fold(query, |query, row| {
                        query.bind(row.id).bind(row.name).bind(row.email).bind(row.cents)
                    }))
                    .await?;
            }
            start
        }};
    }
    let start = match kind {
        "sqlite" => {
            let mut connection = sqlx::SqliteConnection::connect(url).await?;
            insert_all!(connection)
        }
        "mysql" => {
            let mut connection = sqlx::MySqlConnection::connect(url).await?;
            insert_all!(connection)
        }
        _ => {
            let (mut connection, mut text, start) =
                (sqlx::PgConnection::connect(url).await?, String::new(), Instant::now());
            while let Some(chunk) = next_chunk()? {
                text.clear();
                chunk.iter().try_for_each(|row| {
                    writeln!(text, "{}\t{}\t{}\t{}", row.id, row.name, row.email, row.cents)
                })?;
                let mut copy = connection.copy_in_raw("COPY customers FROM STDIN").await?;
                copy.send(text.as_bytes()).await?;
                copy.finish().await?;
            }
            start
        }
    };
    Ok(start.elapsed().as_secs_f64())
}

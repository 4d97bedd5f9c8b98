//! Imports `id,name,email,balance` into the table `customers`:
//! `cargo run --release --example batch_import -- customers.csv sqlite://shop.db`
//!
//! Kill it at any point and launch it again, and it goes on where it stopped. If a bad row stops it,
//! correct that row and add `--corrected`. For another database, add `--features postgres` or `mysql`.

mod cents;

use std::process::ExitCode;

use anyhow::{Context, bail};
use indicatif::{ProgressBar, ProgressStyle};
use scheduled_runtime::{
    ErrorKind, Scheduler,
    batch::{BatchJob, BatchListener, Chunks, CsvReader, Parameters, Repeat, SqlWriter, StepExecution},
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Deserialize, Serialize)]
struct Customer {
    id: i64,
    name: String,
    email: String,
    #[serde(rename(serialize = "balance_cents"), deserialize_with = "cents::deserialize")]
    balance: i64,
}

const TABLE: &str = "CREATE TABLE IF NOT EXISTS customers \
    (id BIGINT PRIMARY KEY, name TEXT NOT NULL, email TEXT NOT NULL, balance_cents BIGINT NOT NULL)";

fn import(was_corrected: bool) -> BatchJob {
    BatchJob::new("import")
        .tasklet("create table", |step| Ok(step.execute(TABLE, &[]).map(|_| Repeat::Finished)?))
        .chunks("load", move |step| {
            let reader = CsvReader::<Customer>::new(step.parameter("file")?)
                .allow_changes_after_checkpoint(was_corrected);
            Ok(Chunks::read(reader).write(SqlWriter::new("customers")))
        })
}

struct Progress(ProgressBar);

impl BatchListener for Progress {
    fn progressed(&self, step: &StepExecution) {
        self.0.set_position((step.progress.unwrap_or(0.0) * 1000.0) as u64);
        self.0.set_message(format!("{} rows", step.written));
    }
}

fn run() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (file, database, was_corrected) = match &arguments[..] {
        [file, database] => (file, database, false),
        [file, database, flag] if flag == "--corrected" => (file, database, true),
        _ => bail!("usage: batch_import <file.csv> <database-url> [--corrected]"),
    };
    let file = std::fs::canonicalize(file).with_context(|| format!("cannot open {file}"))?;
    let bar = ProgressBar::new(1000).with_style(ProgressStyle::with_template("{wide_bar} {percent}% {msg}")?);

    let job = import(was_corrected).listener(Progress(bar.clone()));
    let batch = Scheduler::builder().store(database).batch_job(job).open_batch()?;
    batch.stop_on_signal()?;
    let result = batch.launch("import", Parameters::new().with("file", file.display())).wait();
    bar.finish_and_clear();
    match result {
        Ok(execution) => println!("imported {} rows", execution.steps[1].written),
        Err(error) if error.kind() == ErrorKind::AlreadyComplete => {
            println!("nothing to do: this file's import is already complete")
        }
        Err(error) => bail!(error),
    }
    Ok(())
}

fn main() -> ExitCode {
    run().inspect_err(|error| eprintln!("error: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

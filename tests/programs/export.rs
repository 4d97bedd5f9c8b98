//! Exports the table `customers` to the file named on the command line, as CSV or JSON Lines.

use scheduled_runtime::{
    ErrorKind, Scheduler,
    batch::{BatchJob, Chunks, CsvWriter, JsonLinesWriter, Parameters, SqlReader},
};

#[derive(Clone, serde::Deserialize, serde::Serialize)]
struct Customer {
    id: i64,
    name: String,
    email: String,
    balance_cents: i64,
}

fn main() -> scheduled_runtime::Result<()> {
    let export = BatchJob::new("export").chunks("dump", |step| {
        let (file, chunks) = (
            step.parameter("file")?,
            Chunks::read(SqlReader::<Customer>::new("SELECT * FROM customers", "id")),
        );
        Ok(if file.ends_with(".csv") {
            chunks.write(CsvWriter::new(file))
        } else {
            chunks.write(JsonLinesWriter::new(file))
        }
        .size(700))
    });
    let parameters = Parameters::new().with("file", std::env::args().nth(1).unwrap());
    match Scheduler::builder().batch_job(export).open_batch()?.launch("export", parameters).wait() {
        Err(error) if error.kind() != ErrorKind::AlreadyComplete => Err(error),
        _ => Ok(()),
    }
}

//! Jobs of steps that restart where they stopped. This needs the `batch` feature.
//!
//! ```standalone_crate
//! use scheduled_runtime::{
//!     Scheduler,
//!     batch::{BatchJob, Chunks, CsvReader, JsonLinesWriter, Parameters},
//! };
//!
//! #[derive(Clone, serde::Deserialize, serde::Serialize)]
//! struct Order { id: u32, cents: i64 }
//!
//! let refunds = BatchJob::new("refunds").chunks("convert", |step| {
//!     let file = step.parameter("file")?;
//!     Ok(Chunks::read(CsvReader::<Order>::new(file))
//!         .process(|order| Ok((order.cents < 0).then_some(order)))
//!         .write(JsonLinesWriter::new(format!("{file}.jsonl"))))
//! });
//! # let file = std::env::temp_dir().join(format!("orders-{}.csv", std::process::id())).display().to_string();
//! # std::fs::write(&file, "id,cents\n1,250\n2,-100\n")?;
//!
//! let batch = Scheduler::builder().batch_job(refunds).open_batch()?;
//! let execution = batch.launch("refunds", Parameters::new().with("file", &file)).wait()?;
//! assert_eq!((execution.steps[0].read, execution.steps[0].written), (2, 1));
//! # std::fs::remove_file(format!("{file}.jsonl"))?;
//! # std::fs::remove_file(file)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod chunks;
mod error;
mod execution;
mod flow;
mod io;
mod job;
mod launcher;
mod repository;
mod step;

#[cfg(store)]
pub use self::io::{SqlReader, SqlWriter};
pub(crate) use self::launcher::Launcher;
pub use self::{
    chunks::{ChunkStep, Chunks},
    error::{StepError, StepResult},
    execution::{Execution, Parameters, Phase, SkippedItem, Status, StepExecution},
    io::{Checkpoint, CsvReader, CsvWriter, JsonLinesReader, JsonLinesWriter, Place, Reader, Writer},
    job::{BatchJob, BatchListener, Next, Repeat},
    launcher::Batch,
    step::Step,
};
#[cfg(store)]
pub use crate::sql::SqlRow;
pub use crate::sql_value::SqlValue;

//! Readers and writers.

mod csv_header;
mod csv_item;
mod csv_reader;
mod csv_records;
mod csv_writer;
mod input_file;
mod json_lines;
mod output_file;
mod row;
#[cfg(store)]
mod sql_reader;
#[cfg(store)]
mod sql_writer;

use std::fmt;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub use self::{
    csv_reader::CsvReader,
    csv_writer::CsvWriter,
    json_lines::{JsonLinesReader, JsonLinesWriter},
};
#[cfg(store)]
pub use self::{sql_reader::SqlReader, sql_writer::SqlWriter};
use super::{Step, StepError, StepResult};

/// Gives a chunk step its items.
///
/// ```
/// use scheduled_runtime::batch::{Checkpoint, Reader, Step, StepResult};
///
/// struct CountTo { last: u64, reached: u64 }
///
/// impl Reader for CountTo {
///     type Item = u64;
///
///     fn open(&mut self, from: Option<&Checkpoint>, _: &mut Step) -> StepResult {
///         self.reached = from.map_or(Ok(0), Checkpoint::get)?;
///         Ok(())
///     }
///
///     fn read(&mut self) -> StepResult<Option<u64>> {
///         self.reached += 1;
///         Ok(Some(self.reached).filter(|number| *number <= self.last))
///     }
///
///     fn checkpoint(&mut self) -> Checkpoint {
///         Checkpoint::new(&self.reached)
///     }
/// }
/// ```
pub trait Reader: Send + 'static {
    /// It is cloned only where processing may be retried.
    type Item: Clone + Send;

    /// Goes to the start, or on a restart to the last checkpoint that committed.
    ///
    /// # Errors
    ///
    /// Any error fails the step.
    fn open(&mut self, from: Option<&Checkpoint>, step: &mut Step) -> StepResult;

    /// The next item, or `None` at the end.
    ///
    /// # Errors
    ///
    /// A bad item is an error after which reading can go on. Make any other [fatal](StepError::fatal).
    fn read(&mut self) -> StepResult<Option<Self::Item>>;

    /// What [`open`](Self::open) needs to go on after the last item read.
    fn checkpoint(&mut self) -> Checkpoint;

    /// Where the last item read was. By default items are numbered.
    fn place(&self) -> Option<Place> {
        None
    }

    /// How much has been read, from 0 to 1.
    fn progress(&self) -> Option<f64> {
        None
    }
}

/// Takes a chunk step's items. What it writes through the [`Step`] is written exactly once. What it
/// writes elsewhere is written at least once, unless it can [`rewind`](Self::rewind).
pub trait Writer<T> {
    /// Writes some items; never none.
    ///
    /// # Errors
    ///
    /// An error rolls the write back, and the step's policy decides what follows.
    fn write(&mut self, items: &[T], step: &mut Step) -> StepResult;

    /// Takes back all that was written after `to`, or everything. It is called before the first
    /// write, and after each that fails.
    ///
    /// # Errors
    ///
    /// Any error fails the step.
    #[allow(unused_variables)]
    fn rewind(&mut self, to: Option<&Checkpoint>, step: &mut Step) -> StepResult {
        Ok(())
    }

    /// What `rewind` needs to come back to this point.
    fn checkpoint(&self) -> Option<Checkpoint> {
        None
    }

    /// Makes what has been written durable. It is called before each commit.
    ///
    /// # Errors
    ///
    /// Any error fails the step.
    fn flush(&mut self) -> StepResult {
        Ok(())
    }
}

/// A reader's or a writer's position, kept as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    at: serde_json::Value,
}

impl Checkpoint {
    /// Keeps a position.
    ///
    /// # Panics
    ///
    /// If it cannot be written as JSON, as a map whose keys are not text cannot.
    pub fn new<T: Serialize + ?Sized>(position: &T) -> Self {
        Self { at: serde_json::to_value(position).expect("a checkpoint can be written as JSON") }
    }

    /// Gives the position back.
    ///
    /// # Errors
    ///
    /// If it is not a `T`, as after a deploy that gave the step another reader.
    pub fn get<T: DeserializeOwned>(&self) -> StepResult<T> {
        T::deserialize(&self.at).map_err(|error| {
            StepError::fatal(format!(
                "the checkpoint is from another kind of reader or writer ({error}); launch a new instance"
            ))
        })
    }
}

/// Where an item was in its input.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// The line that it begins on, from 1.
    Line(u64),
    /// Its number, from 1.
    Item(u64),
    /// Its key.
    Key(String),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(line) => write!(f, "line {line}"),
            Self::Item(number) => write!(f, "item {number}"),
            Self::Key(key) => write!(f, "key {}", scheduled_cron::keys::quoted(key)),
        }
    }
}

fn not_open() -> StepError {
    StepError::fatal("it is used before it has been opened")
}

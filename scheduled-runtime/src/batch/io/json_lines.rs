//! One JSON value a line.

use std::{marker::PhantomData, path::PathBuf};

use scheduled_cron::keys::quoted;
use serde::{Serialize, de::DeserializeOwned};

use super::{
    Checkpoint, Place, Reader, Step, StepResult, Writer,
    input_file::{InputFile, MAX_RECORD_BYTES, Source, not_utf8, record_too_long},
    not_open,
    output_file::OutputFile,
};

/// Reads a file of one JSON value a line. Blank lines and a byte-order mark are passed over, and a
/// line over 16 MiB is refused. So is a restart on a file that has changed.
pub struct JsonLinesReader<T> {
    source: Source,
    file: Option<InputFile>,
    line: Vec<u8>,
    place: u64,
    item: PhantomData<fn() -> T>,
}

impl<T> JsonLinesReader<T> {
    /// The file is opened when the step begins.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { source: Source::new(path.into()), file: None, line: Vec::new(), place: 0, item: PhantomData }
    }

    /// As [`CsvReader::encoding`](super::CsvReader::encoding).
    #[must_use]
    pub fn encoding(mut self, label: impl Into<String>) -> Self {
        self.source.encoding = Some(label.into());
        self
    }

    /// As [`CsvReader::allow_changes_after_checkpoint`](super::CsvReader::allow_changes_after_checkpoint).
    #[must_use]
    pub fn allow_changes_after_checkpoint(mut self, allow: bool) -> Self {
        self.source.may_change_ahead = allow;
        self
    }
}

impl<T: DeserializeOwned + Clone + Send + 'static> Reader for JsonLinesReader<T> {
    type Item = T;

    fn open(&mut self, from: Option<&Checkpoint>, _: &mut Step) -> StepResult {
        self.file = Some(InputFile::open(&self.source, from, (0, 1))?);
        Ok(())
    }

    fn read(&mut self) -> StepResult<Option<T>> {
        let file = self.file.as_mut().ok_or_else(not_open)?;
        self.line.clear();
        self.place = file.line;
        loop {
            let bytes = file.peek()?;
            let (end, is_at_end) = (memchr::memchr2(b'\n', b'\r', bytes), bytes.is_empty());
            let piece = &bytes[..end.map_or(bytes.len(), |end| end + 1)];
            self.line.extend_from_slice(piece);
            let size = piece.len();
            file.consume(size);
            file.line += u64::from(end.is_some() && self.line.ends_with(b"\n"));
            match self.line.trim_ascii() {
                _ if self.line.len() > MAX_RECORD_BYTES => return Err(record_too_long()),
                _ if end.is_none() && !is_at_end => {}
                [] if is_at_end => return Ok(None),
                [] => {
                    self.line.clear();
                    self.place = file.line;
                }
                json => {
                    let json = str::from_utf8(json).map_err(|_| not_utf8())?;
                    return serde_json::from_str(json)
                        .map(Some)
                        .map_err(|error| explain::<T>(json, &error).into());
                }
            }
        }
    }

    fn checkpoint(&mut self) -> Checkpoint {
        self.file.as_mut().map_or_else(|| Checkpoint::new(&()), InputFile::checkpoint)
    }

    fn place(&self) -> Option<Place> {
        Some(Place::Line(self.place))
    }

    fn progress(&self) -> Option<f64> {
        self.file.as_ref().map(InputFile::progress)
    }
}

fn explain<T: DeserializeOwned>(json: &str, error: &serde_json::Error) -> String {
    let cause = error.to_string().replace("at line 1 column", "at column");
    if !error.is_data() {
        return format!("{cause}; each line must be one whole JSON value");
    }
    // Only now, since keeping track of the field slows reading down.
    match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(json)) {
        Err(traced) if traced.path().iter().len() > 0 => {
            format!("field {}: {cause}", quoted(&traced.path().to_string()))
        }
        _ => cause,
    }
}

/// Writes one JSON value a line. The file is `<path>.partial` until the step is complete, and then
/// replaces any at `path`. A restart goes back to its last checkpoint, so each item is in it once.
pub struct JsonLinesWriter(OutputFile);

impl JsonLinesWriter {
    /// The file is opened when the step begins.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(OutputFile::new(path.into()))
    }
}

impl<T: Serialize> Writer<T> for JsonLinesWriter {
    fn write(&mut self, items: &[T], _: &mut Step) -> StepResult {
        for item in items {
            serde_json::to_writer(&mut self.0.pending, item)?;
            self.0.pending.push(b'\n');
        }
        Ok(())
    }

    fn rewind(&mut self, to: Option<&Checkpoint>, step: &mut Step) -> StepResult {
        self.0.rewind(to, step)
    }

    fn checkpoint(&self) -> Option<Checkpoint> {
        Some(self.0.checkpoint())
    }

    fn flush(&mut self) -> StepResult {
        self.0.flush()
    }
}

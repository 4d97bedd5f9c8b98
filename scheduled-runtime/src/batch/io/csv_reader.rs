use std::{marker::PhantomData, path::PathBuf};

use csv::{ByteRecord, StringRecord};
use scheduled_cron::keys::quoted;
use serde::de::DeserializeOwned;

use super::{
    Checkpoint, Place, Reader, Step, StepResult,
    csv_header::{self, Header},
    csv_item,
    csv_records::Records,
    input_file::{InputFile, Source, not_utf8},
    not_open,
};

/// Reads a CSV file into a struct whose fields are named as its columns.
///
/// It takes the file as people save it: separated by `,`, `;`, tab or `|`; in UTF-8, or UTF-16 with
/// a byte-order mark; with any line ends, a title above the header, empty rows, and line breaks in
/// quotes. Letter case, spaces and punctuation in the header do not count, and columns that the
/// struct lacks are passed over. Spaces round a value are dropped unless it is in quotes.
///
/// A record over 16 MiB is refused. So is a restart on a file that has changed.
pub struct CsvReader<T> {
    source: Source,
    separator: Option<u8>,
    open: Option<(Header, Records)>,
    record: ByteRecord,
    item: PhantomData<fn() -> T>,
}

impl<T> CsvReader<T> {
    /// The file is opened when the step begins.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            source: Source::new(path.into()),
            separator: None,
            open: None,
            record: ByteRecord::new(),
            item: PhantomData,
        }
    }

    /// A separator other than the usual four.
    #[must_use]
    pub fn separator(self, separator: u8) -> Self {
        Self { separator: Some(separator), ..self }
    }

    /// The encoding of a file with no byte-order mark, such as `windows-1252` or `euc-kr`.
    #[must_use]
    pub fn encoding(mut self, label: impl Into<String>) -> Self {
        self.source.encoding = Some(label.into());
        self
    }

    /// Lets a restart go on with a file that has been corrected, if the part already read is as it was.
    #[must_use]
    pub fn allow_changes_after_checkpoint(mut self, allow: bool) -> Self {
        self.source.may_change_ahead = allow;
        self
    }
}

impl<T: DeserializeOwned + Clone + Send + 'static> Reader for CsvReader<T> {
    type Item = T;

    fn open(&mut self, from: Option<&Checkpoint>, _: &mut Step) -> StepResult {
        let header = csv_header::find::<T>(&self.source, self.separator)?;
        let mut records = Records::new(InputFile::open(&self.source, from, header.start)?, header.separator);
        if from.is_none() {
            records.read(&mut self.record).map_err(|error| self.source.blame(error))?;
        }
        self.open = Some((header, records));
        Ok(())
    }

    fn read(&mut self) -> StepResult<Option<T>> {
        let (header, records) = self.open.as_mut().ok_or_else(not_open)?;
        loop {
            if !records.read(&mut self.record)? {
                return Ok(None);
            }
            if !self.record.as_slice().is_empty() {
                break;
            }
        }
        let (cells, width) = (self.record.len(), header.names.len());
        if !(width..=header.cells).contains(&cells)
            || self.record.iter().skip(width).any(|cell| !cell.is_empty())
        {
            let separator = quoted(&char::from(header.separator).to_string());
            return Err(format!("the row has {cells} cells and the header has {width}; fill it in, or put quotes round a value that holds {separator}").into());
        }
        self.record.truncate(width);
        let mut record =
            StringRecord::from_byte_record(std::mem::take(&mut self.record)).map_err(|_| not_utf8())?;
        let item = csv_item::read(&mut record, header);
        self.record = record.into_byte_record();
        item.map(Some)
    }

    fn checkpoint(&mut self) -> Checkpoint {
        self.open.as_mut().map_or_else(|| Checkpoint::new(&()), |(_, records)| records.file.checkpoint())
    }

    fn place(&self) -> Option<Place> {
        self.open.as_ref().map(|(_, records)| Place::Line(records.line))
    }

    fn progress(&self) -> Option<f64> {
        self.open.as_ref().map(|(_, records)| records.file.progress())
    }
}

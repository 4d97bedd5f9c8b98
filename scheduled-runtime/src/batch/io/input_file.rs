//! A text file that is read once through, over any number of restarts, and must not change meanwhile.

use std::{
    fs::File,
    hash::Hasher,
    io::{self, BufRead, BufReader, Read},
    path::PathBuf,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::{Checkpoint, StepError, StepResult};

pub(super) const MAX_RECORD_BYTES: usize = 16 << 20;

pub(super) fn record_too_long() -> StepError {
    StepError::fatal(
        "the record is over 16 MiB; check for a quote that is not closed, and that this is the right file",
    )
}

pub(super) fn not_utf8() -> StepError {
    // Other rows would pass, with their letters wrong.
    StepError::fatal(
        "the text is not UTF-8; save the file as UTF-8, or name its encoding with `.encoding(…)`",
    )
}

pub(super) struct Source {
    pub path: PathBuf,
    pub encoding: Option<String>,
    pub may_change_ahead: bool,
}

type Text = BufReader<Box<dyn Read + Send>>;

impl Source {
    pub fn new(path: PathBuf) -> Self {
        Self { path, encoding: None, may_change_ahead: false }
    }

    /// The file as UTF-8. A byte-order mark wins over the encoding that was named.
    pub fn text(&self) -> StepResult<Text> {
        let named = |label: &String| {
            // The web's list of labels lacks the name that Windows users know.
            let known = if label.eq_ignore_ascii_case("cp949") { "euc-kr" } else { label };
            encoding_rs::Encoding::for_label(known.as_bytes()).ok_or_else(|| {
                StepError::fatal(format!("`{label}` is no encoding; write, say, `windows-1252` or `euc-kr`"))
            })
        };
        let encoding = self.encoding.as_ref().map(named).transpose()?;
        let file = File::open(&self.path).map_err(|error| self.blame(error))?;
        let is_transcoded = encoding.is_some_and(|encoding| encoding != encoding_rs::UTF_8);
        let decoded = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(file);
        let text: Box<dyn Read + Send> =
            if is_transcoded { Box::new(Strict(decoded)) } else { Box::new(decoded) };
        Ok(BufReader::with_capacity(1 << 16, text))
    }

    pub fn blame(&self, error: impl Into<StepError>) -> StepError {
        StepError::fatal(error).at(self.path.display())
    }
}

/// Refuses the U+FFFD that a decoder puts for bytes which are not in its encoding.
struct Strict<R>(R);

impl<R: Read> Read for Strict<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        match memchr::memmem::find(&buffer[..length], "\u{fffd}".as_bytes()) {
            Some(_) => Err(io::Error::other(
                "the text is not in the encoding that was named; correct `.encoding(…)`, or save the file as UTF-8",
            )),
            None => Ok(length),
        }
    }
}

/// Offsets and hashes are of the decoded text.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Position {
    offset: u64,
    line: u64,
    hash_so_far: u64,
    hash_of_all: u64,
}

pub(super) struct InputFile {
    text: Text,
    /// The hash of the bytes that have left the buffer, and how many of those in it are consumed.
    hasher: XxHash3_64,
    used: usize,
    offset: u64,
    /// The line that the next byte is on.
    pub line: u64,
    length: u64,
    hash_of_all: u64,
}

impl InputFile {
    /// Begins at the checkpoint or, without one, at this offset and line.
    pub fn open(source: &Source, from: Option<&Checkpoint>, (offset, line): (u64, u64)) -> StepResult<Self> {
        let from: Option<Position> = from.map(Checkpoint::get).transpose()?;
        let mut hasher = XxHash3_64::new();
        let length = digest(source.text()?, &mut hasher).map_err(|error| source.blame(error))?;
        let hash_of_all = hasher.finish();

        let (mut text, mut hasher) = (source.text()?, XxHash3_64::new());
        let (offset, line) = from.map_or((offset, line), |from| (from.offset, from.line));
        digest((&mut text).take(offset), &mut hasher).map_err(|error| source.blame(error))?;
        match from {
            Some(from) if from.hash_so_far != hasher.finish() => Err(source.blame(format!(
                "the file has changed before line {line}, which earlier executions have read; put it back as it was, or launch a new instance"
            ))),
            Some(from) if from.hash_of_all != hash_of_all && !source.may_change_ahead => Err(source.blame(format!(
                "the file has changed since the last execution; put it back as it was or, if you have corrected it from line {line} on, \
                 give the reader `allow_changes_after_checkpoint`"
            ))),
            _ => Ok(Self { text, hasher, used: 0, offset, line, length, hash_of_all }),
        }
    }

    /// The bytes to come, which are none only at the end.
    #[inline]
    pub fn peek(&mut self) -> StepResult<&[u8]> {
        if self.used == self.text.buffer().len() {
            self.refill()?;
        }
        Ok(&self.text.buffer()[self.used..])
    }

    fn refill(&mut self) -> StepResult {
        self.hash_used();
        if self.text.fill_buf().map_err(StepError::fatal)?.is_empty()
            && self.hasher.finish() != self.hash_of_all
        {
            return Err(StepError::fatal(
                "the file changed while it was being read; launch the job once the file is whole",
            ));
        }
        Ok(())
    }

    #[inline]
    pub fn consume(&mut self, bytes: usize) {
        self.used += bytes;
        self.offset += bytes as u64;
    }

    fn hash_used(&mut self) {
        self.hasher.write(&self.text.buffer()[..self.used]);
        self.text.consume(std::mem::take(&mut self.used));
    }

    pub fn checkpoint(&mut self) -> Checkpoint {
        self.hash_used();
        Checkpoint::new(&Position {
            offset: self.offset,
            line: self.line,
            hash_so_far: self.hasher.finish(),
            hash_of_all: self.hash_of_all,
        })
    }

    pub fn progress(&self) -> f64 {
        self.offset as f64 / self.length.max(1) as f64
    }
}

/// Hashes all that is left to read, and gives its length.
pub(super) fn digest(mut bytes: impl BufRead, hasher: &mut XxHash3_64) -> io::Result<u64> {
    let mut length = 0;
    while let piece @ [_, ..] = bytes.fill_buf()? {
        hasher.write(piece);
        let size = piece.len();
        bytes.consume(size);
        length += size as u64;
    }
    Ok(length)
}

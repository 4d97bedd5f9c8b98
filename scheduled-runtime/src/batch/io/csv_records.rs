//! Splits CSV into records, a field at a time. That way it is known which fields were quoted, and
//! so keep their spaces, and which line each record begins on.

use csv::ByteRecord;
use csv_core::ReadFieldResult;

use super::{
    StepError, StepResult,
    input_file::{InputFile, MAX_RECORD_BYTES, record_too_long},
};

pub(super) struct Records {
    pub file: InputFile,
    parser: csv_core::Reader,
    field: Vec<u8>,
    /// Where the last record began.
    pub line: u64,
}

impl Records {
    pub fn new(file: InputFile, separator: u8) -> Self {
        let mut parser = csv_core::ReaderBuilder::new().delimiter(separator).build();
        // The parser would drop a byte-order mark from its first input, wherever in the file that is.
        parser.read_field(b"\n", &mut [0]);
        Self { line: file.line, file, parser, field: vec![0; 1024] }
    }

    /// `false` at the end of the file.
    pub fn read(&mut self, record: &mut ByteRecord) -> StepResult<bool> {
        record.clear();
        let mut previous = 0;
        while let Some(&byte @ (b'\r' | b'\n' | 0x1a)) = self.file.peek()?.first() {
            self.file.line += u64::from(byte == b'\r' || byte == b'\n' && previous != b'\r');
            self.file.consume(1);
            previous = byte;
        }
        self.line = self.file.line;
        if self.file.peek()?.is_empty() {
            return Ok(false);
        }
        let mut size = 0;
        while !self.read_field(record, &mut size)? {}
        Ok(true)
    }

    /// Says whether the field ended the record.
    fn read_field(&mut self, record: &mut ByteRecord, size: &mut usize) -> StepResult<bool> {
        while self.file.peek()?.first() == Some(&b' ') {
            self.file.consume(1);
        }
        let first = self.file.peek()?.first().copied();
        if record.is_empty() && matches!(first, None | Some(b'\r' | b'\n')) {
            return Ok(true);
        }
        let (mut length, size_before, is_quoted) = (0, *size, first == Some(b'"'));
        // How the field's bytes in the file end: in a quote or not, and then in how many spaces.
        let (mut ends_in_quote, mut padding) = (false, 0);
        loop {
            let bytes = self.file.peek()?;
            let is_at_end = bytes.is_empty();
            // A last line with no line break gets one. If that does not end it, it is inside quotes.
            let (result, read, written) =
                self.parser.read_field(if is_at_end { b"\n" } else { bytes }, &mut self.field[length..]);
            if is_quoted && !is_at_end {
                let own = &bytes[..read - usize::from(matches!(result, ReadFieldResult::Field { .. }))];
                match own.iter().rposition(|byte| *byte != b' ') {
                    Some(last) => (ends_in_quote, padding) = (own[last] == b'"', own.len() - 1 - last),
                    None => padding += own.len(),
                }
            }
            let last = if is_at_end { None } else { bytes[..read].last().copied() };
            self.file.consume(if is_at_end { 0 } else { read });
            (length, *size) = (length + written, *size + read);
            match result {
                _ if *size > MAX_RECORD_BYTES => return Err(record_too_long()),
                ReadFieldResult::OutputFull => self.field.resize(2 * self.field.len(), 0),
                ReadFieldResult::InputEmpty | ReadFieldResult::End if is_at_end => {
                    return Err(StepError::fatal(
                        "a quote opens here and is never closed; close it, or double it if it is part of the text",
                    ));
                }
                ReadFieldResult::InputEmpty | ReadFieldResult::End => {}
                ReadFieldResult::Field { record_end } => {
                    let field = &self.field[..length];
                    if is_quoted {
                        // The parser reads on past a stray quote, and would swallow the rows up to the next.
                        let unquoted_length = length + memchr::memchr_iter(b'"', field).count();
                        if !ends_in_quote || *size - size_before != unquoted_length + "\"\",".len() {
                            return Err(StepError::fatal(
                                "a value opens with a quote and does not end with one; close it, and double any quote inside it",
                            ));
                        }
                        let field = &field[..length - padding];
                        self.file.line += memchr::memchr_iter(b'\n', field).count() as u64;
                        record.push_field(field);
                    } else {
                        record.push_field(field.trim_ascii());
                    }
                    if record_end {
                        self.file.line += 1;
                        if last == Some(b'\r') && self.file.peek()?.first() == Some(&b'\n') {
                            self.file.consume(1);
                        }
                    }
                    return Ok(record_end);
                }
            }
        }
    }
}
